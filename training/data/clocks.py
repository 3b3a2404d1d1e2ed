"""What the measurements say of two logs' clocks: which periods they share, and any shift.

Each way to pair them is judged by a line's leave-one-out error.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.cells.periods import FINER, HOUR, MONTH, Periods
from fewpair.model.cells.times import DAY
from fewpair.training.data.logs import Log
from fewpair.training.stats.ridge import left_out_errors

_SHIFTS = np.arange(-28, 29) * HOUR / 2  # as far as zones lie from UTC
_MOST_ROWS, _FEWEST_ROWS = 1000, 10
_CLEARLY = 0.9  # an error that is below this share of another's is better
_NATS = 6.0  # of evidence, that no one of so many shifts would have by chance


@dataclass(frozen=True)
class Fit:
    error: float = 1.0  # the share of y's variance that is left
    # The same, of what the row before doesn't foretell. Any two series that wander seem related
    # at some shift, but not in this.
    surprise: float = 1.0
    count: int = 0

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

    def candidates(self) -> Iterator[Periods | None]:
        """The most usual first. None is to match stamps exactly."""
        coarse, fine = self.coarse, self.fine
        own = coarse.periods
        if own and fine.is_finer(own):
            # A day's sample may be taken every third day.
            units = [
                each for each in (DAY, HOUR) if own.seconds % each == 0 and own.seconds % MONTH
            ]
            for length in dict.fromkeys([own.seconds, *units[:1]]):
                # Either log's stamps may start or end their periods.
                leads = [0.0, length, length - fine.step, -fine.step, length / 2]
                if FINER * fine.step <= length:
                    yield from (
                        own.model_copy(update={"seconds": length, "lead": each}) for each in leads
                    )
        elif (
            own
            and own.seconds < FINER * fine.step < FINER**2 * own.seconds
            and not fine.is_near(own)
        ):
            # The two tick at different times. The nearest row may be the one, or either neighbour.
            leads = [own.seconds / 2, 0.0, own.seconds]
            yield from (own.model_copy(update={"lead": each}) for each in leads)
            return
        # The coarse rows are readings at a moment.
        yield fine.periods.centred if fine.periods else None

    def best_periods(self) -> tuple[Periods | None, Fit]:
        best, *others = self.candidates()
        fit = self.fit(best)
        for periods in others:
            own = self.fit(periods)
            if own.error < _CLEARLY * fit.error and 2 * own.count >= fit.count:
                best, fit = periods, own
        return best, fit

    def shifted(self) -> dict[float, Fit]:
        """By the seconds that x's stamps are behind y's, among those that leave most pairs."""
        first = next(self.candidates())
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
    errors = left_out_errors(x / (x.std(axis=0) + 1e-300), (y / y.std())[:, None])[:, 0]
    error = float(np.mean(errors**2)) + 1e-6
    alike = float(errors[1:] @ errors[:-1]) / len(y) / error
    return Fit(
        min(error, 1.0), float(np.mean((errors[1:] - alike * errors[:-1]) ** 2)) + 1e-6, len(y)
    )
