"""What the measurements say of two logs' clocks: which periods they share, and any shift.

Each way to pair them is judged by the leave-one-out error of a ridge on x and its squares.
"""

from dataclasses import dataclass

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.cells.periods import FINER, HOUR, MONTH, Periods
from fewpair.model.cells.times import DAY
from fewpair.training.data.logs import Log
from fewpair.training.stats.ridge import left_out_errors

_SHIFTS = np.arange(-28, 29) * HOUR / 2  # as far as zones lie from UTC
_MOST_ROWS, _FEWEST_ROWS = 1000, 10
_CLEARLY, _FAINT = 1.11, 0.04  # the factor and the margin by which a signal is stronger
_USUAL_MEANS = {60.0 * each for each in (1, 5, 10, 15, 30, 60, 1440, 7 * 1440)} | {
    MONTH,
    3 * MONTH,
    12 * MONTH,
}
_NATS = 6.0  # of evidence, that no one of so many shifts would have by chance


@dataclass(frozen=True)
class Fit:
    error: float = 1.0  # the share of y's variance that is left
    # The same, of what the row before doesn't foretell. Any two series that wander seem related
    # at some shift, but not in this.
    surprise: float = 1.0
    count: int = 0

    @property
    def signal(self) -> float:
        """Over the noise."""
        return 1 / self.error - 1

    def beats(self, other: "Fit", factor: float) -> bool:
        evidence = self.count / 2 * np.log(other.surprise / self.surprise)
        return factor * self.error < other.error and evidence > _NATS


class Comparison:
    """A log of x and one of y. The `coarse` one's rows are each given means of the other's."""

    def __init__(self, x: Log, y: Log) -> None:
        self.x, self.y = x, y
        self.coarse, self.fine = (x, y) if FINER * y.step <= x.step else (y, x)
        coarse, fine = self.coarse, self.fine
        self._origin = np.nanmin(np.r_[x.times, y.times, np.inf])
        # Rows with other keys lie far apart on one line.
        self._span = np.nanmax(np.r_[x.times, y.times, -np.inf]) - self._origin + 800 * DAY
        order = np.flatnonzero(~np.isnan(fine.times) & (fine.keys >= 0))
        places = fine.keys[order] * self._span + (fine.times[order] - self._origin)
        self._places, values = np.sort(places), fine.numbers[order[places.argsort()]]
        totals = np.c_[np.nan_to_num(values), ~np.isnan(values)].cumsum(axis=0)
        self._totals = np.r_[np.zeros((1, totals.shape[1])), totals]
        rows = np.flatnonzero(~np.isnan(coarse.times) & ~np.isnan(coarse.numbers).all(axis=1))
        near = self._windows(rows, coarse.times[rows] - DAY, 2 * DAY)
        rows = rows[(near[1] > near[0]) | (coarse.step > DAY)]
        rows = rows[np.lexsort((coarse.times[rows], coarse.keys[rows]))]
        self._rows = rows[:: 1 + len(rows) // _MOST_ROWS]

    def candidates(self) -> list[Periods | None]:
        """The most usual first. None is to match stamps exactly."""
        own, fine = self.coarse.periods, self.fine
        spot = fine.periods.centred if fine.periods else None  # for readings at a moment
        if own and fine.is_finer(own):
            means = self._means(own)
            # Every fifth day is more likely a choice of rows than a mean over five days.
            return [*means, spot] if own.seconds in _USUAL_MEANS else [spot, *means]
        if own and fine.step < FINER * own.seconds and not fine.is_near(own):
            # The two tick at different times. The nearest row may be the one, or either neighbour.
            leads = [own.seconds / 2, 0.0, own.seconds]
            return [own.model_copy(update={"lead": each}) for each in leads]
        return [spot]

    def _means(self, own: Periods) -> list[Periods | None]:
        found: list[Periods | None] = []
        # A day's sample may be taken every third day.
        parts = [each for each in (DAY, HOUR) if own.seconds % each == 0 and own.seconds < 28 * DAY]
        for length in dict.fromkeys([own.seconds, *parts[:1]]):
            # The coarse stamps start or end their periods, the fine ones end theirs too, or both.
            # A week may also go by its last day.
            step, starts, ends = self.fine.step, 0.0, length
            leads = [starts, ends, ends - step, starts - step, length / 2, max(ends - DAY, starts)]
            leads = list(dict.fromkeys(leads)) if FINER * step <= length else []
            found += [own.model_copy(update={"seconds": length, "lead": each}) for each in leads]
        return found

    def best_periods(self) -> tuple[Periods | None, Fit]:
        best, *others = self.candidates()
        fit = self.fit(best)
        for periods in others:
            own = self.fit(periods)
            if own.signal > _CLEARLY * fit.signal + _FAINT and 2 * own.count >= fit.count:
                best, fit = periods, own
        return best, fit

    def shifted(self) -> dict[float, Fit]:
        """By the seconds that x's stamps are behind y's, among those that leave most pairs."""
        candidates = self.candidates()
        first = next((c for c in candidates if c and self.fine.is_finer(c)), candidates[0])
        sign = 1 if self.coarse is self.y else -1
        shifts = _SHIFTS
        if first and not self.fine.is_finer(first) and self.fine.periods and self.coarse.periods:
            # Between its steps, a shift only pairs the same rows again.
            offsets = self.coarse.periods.phase - self.fine.periods.phase - sign * shifts
            misses = abs((offsets + first.seconds / 2) % first.seconds - first.seconds / 2)
            shifts = shifts[misses < misses.min() + HOUR / 4]
        fits = {each: self.fit(first, sign * each) for each in shifts.tolist()}
        most = max(each.count for each in fits.values())
        return {shift: each for shift, each in fits.items() if 2 * each.count >= most}

    def fit(self, periods: Periods | None, shift: float = 0.0) -> Fit:
        rows, times = self._rows, self.coarse.times[self._rows] - shift
        if periods:
            starts, ends = self._windows(rows, times - periods.lead - 1e-4, periods.seconds)
        else:
            starts, ends = self._windows(rows, times - 1e-3, 2e-3)
        sums, counts = np.split(self._totals[ends] - self._totals[starts], 2, axis=1)
        met = counts.any(axis=1)
        sides = (sums / np.where(counts, counts, np.nan))[met], self.coarse.numbers[rows[met]]
        x, y = sides if self.coarse is self.y else sides[::-1]
        # The best of y's columns speaks for them all.
        fits = [_fit(x, column) for column in y.T[:: 1 + y.shape[1] // 6]]
        return min(fits, key=lambda each: each.error, default=Fit())

    def _windows(self, rows: np.ndarray, starts: Floats, length: float) -> np.ndarray:
        """[2, row]: the first of the fine rows in each, and the one after the last."""
        places = self.coarse.keys[rows] * self._span + (starts - self._origin)
        return self._places.searchsorted([places, places + length])


def _fit(x: Floats, y: Floats) -> Fit:
    x, y = x[~np.isnan(y)], y[~np.isnan(y)]
    if len(y) < _FEWEST_ROWS or not np.ptp(y):
        return Fit(count=len(y))
    x = x[:, ~np.isnan(x).all(axis=0)]
    x = np.nan_to_num(x - np.nanmean(x, axis=0))
    x /= x.std(axis=0) + 1e-300
    errors = left_out_errors(np.c_[x, np.minimum(x**2, 9) / 3], (y / y.std())[:, None])[:, 0]
    error = float(np.mean(errors**2)) + 1e-6
    alike = float(errors[1:] @ errors[:-1]) / len(y) / error
    return Fit(
        min(error, 1.0), float(np.mean((errors[1:] - alike * errors[:-1]) ** 2)) + 1e-6, len(y)
    )
