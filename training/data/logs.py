"""A table as a log: when its rows were taken, and what it measured."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewpair.model.arrays import Floats, Integers
from fewpair.model.cells import parse_labels
from fewpair.model.cells.missing import AS_WRITTEN
from fewpair.model.cells.periods import (
    FINER,
    HOUR,
    MONTH,
    UNITS,
    Averaging,
    Periods,
    gaps_of,
    series_of,
    step_of,
)
from fewpair.model.cells.times import DAY, as_stamps
from fewpair.model.cells.zones import wall_clock
from fewpair.training.stats.column_outliers import find_outliers
from fewpair.training.tables import Table
from fewpair.training.tables.averaged import Averaged, likely_units
from fewpair.training.tables.dates import date_columns, day_first
from fewpair.training.tables.derived import with_columns

_USUAL_STEPS = (MONTH, DAY, HOUR, 1800.0, 900.0, 600.0, 300.0, 60.0, 1.0)
_ON_TIME, _MOSTLY = 0.1, 0.9  # a stamp may be off by that share of a step, and so many must not be
_COMPARED = 30  # columns of numbers
_LABELS = 3  # columns of labels, and labels of each


@dataclass(frozen=True)
class Log:
    table: Table
    time: str
    times: Floats
    keys: Integers  # [row]: a number for its other keys together
    used: Sequence[str]  # its columns of x or y

    @cached_property
    def series(self) -> tuple[str | None, Integers]:
        return series_of(self.times, likely_units(self.table), self.keys + 1)

    @cached_property
    def step(self) -> float:
        """The usual gap within a series, or the length of its periods. NaN if it has no gap."""
        return self.periods.seconds if self.periods else step_of(self.times, self.series[1])

    @cached_property
    def periods(self) -> Periods | None:
        """The longest on whose stamps its rows lie, with or without gaps. None if it has none."""
        gaps, times = gaps_of(self.times, self.series[1]), self.times[~np.isnan(self.times)]
        if len(gaps) < 2:
            return None
        usual = step_of(self.times, self.series[1])
        # Any stamps lie on whole seconds, so a short length must be one that the log steps by.
        lengths = [
            each
            for each in {_round(usual), _round(gaps.min()), *_USUAL_STEPS}
            if each >= HOUR or np.mean(abs(gaps / each - 1) < 2 * _ON_TIME) >= 0.05
        ]
        for length in sorted((each for each in lengths if each <= 1.1 * usual), reverse=True):
            plain = Periods(seconds=length, zone=self.table.zone)
            nearest = plain.centred.stamps(times)
            offsets = wall_clock(times, plain.zone) - wall_clock(nearest, plain.zone)
            # The stamps may lie either side of halfway between two of those.
            phase = np.quantile((offsets - offsets[0] + length / 2) % length, 0.5, method="lower")
            periods = plain.model_copy(update={"phase": round(offsets[0] + phase - length / 2, 3)})
            if self.is_near(periods):
                return periods
        return None

    def is_near(self, periods: Periods) -> bool:
        """Whether its stamps are theirs, but for a clock's jitter."""
        times = self.times[~np.isnan(self.times)]
        misses = abs(periods.centred.stamps(times) - times)
        return bool(np.mean(misses <= _ON_TIME * periods.seconds) >= _MOSTLY)

    def is_finer(self, periods: Periods) -> bool:
        return FINER * self.step <= periods.seconds

    @cached_property
    def _numeric(self) -> list[str]:
        findings = {name: self.table.finding(name) for name in self.used}
        names = [name for name, each in findings.items() if not (each.texts or each.fault)]
        dates = {self.time, *date_columns(self.table, names)}
        return [name for name in names if name not in dates]

    @cached_property
    def numbers(self) -> Floats:
        """[row, column]: some of its numbers, without outliers, and its commonest labels."""
        names, columns = self._numeric[:: 1 + len(self._numeric) // (_COMPARED + 1)], []
        for parts in zip(*self.table.chunks(names), strict=True) if names else ():
            values = np.concatenate(parts)
            columns.append(np.where(find_outliers(values)[0], np.nan, values))
        for name in [name for name in self.used if self.table.finding(name).texts][:_LABELS]:
            codes, _ = parse_labels(self.table.column(name, text=True), AS_WRITTEN)
            commonest = np.argsort(-np.bincount(codes[codes >= 0]))[:_LABELS]
            columns += [np.where(codes < 0, np.nan, codes == each) for each in commonest]
        return np.reshape(columns, (-1, self.table.rows)).T

    def over(self, periods: Periods) -> Table:
        """The table with those stamps: averaged if it is finer, and else moved to them."""
        if self.is_finer(periods):
            averaging = Averaging(periods, self.times, self.series[1])
            return Averaged(self.table, self.time, averaging, self._codes(), self.series[0], "UTC")
        moved = (periods.centred if self.is_near(periods) else periods).stamps(self.times)
        if not (abs(moved - self.times) > 5e-4).any():
            return self.table
        day_first(self.table, self.time)  # kept, for new rows
        stamps = as_stamps(moved, "UTC")
        return with_columns(self.table, {self.time: stamps.__getitem__})

    def _codes(self) -> dict[str, list[float]]:
        """A spike belongs in its period's mean, but a code such as −999 doesn't."""
        found = {}
        for name in self._numeric:
            values = self.table.column(name)
            outlying, codes = find_outliers(values)
            distinct, counts = np.unique(values[outlying], return_counts=True)
            if own := distinct[(counts > 2) | np.isin(distinct, values[codes])].tolist():
                found[name] = own[:10]
        return found


def _round(step: float) -> float:
    """To whole months, days, hours, minutes or seconds, if it is nearly so."""
    for unit in UNITS.values():
        whole = round(step / unit) * unit
        # February is a month, but four weeks in a row are none.
        tolerance = 0.02 if unit != MONTH else 0.05 * bool(step % (7 * DAY))
        if abs(whole - step) < tolerance * step:
            return whole
    return float(f"{step:.2g}") if step < 1 else float(step)
