"""Periods of time that follow each other, and the means of a log's rows over them."""

from collections.abc import Iterable

import numpy as np
from pydantic import Field

from fewpair.model.arrays import Floats, Integers
from fewpair.model.cells.labels import parse_labels
from fewpair.model.cells.missing import AS_WRITTEN
from fewpair.model.cells.text import Cells
from fewpair.model.cells.times import DAY
from fewpair.model.cells.zones import Zone, moments_at, wall_clock
from fewpair.model.record import Record

HOUR, MONTH = 3600.0, 2_629_746.0  # a mean month
UNITS = {"mo": MONTH, "d": DAY, "h": HOUR, "min": 60.0, "s": 1.0}
FINER = 1.5  # a log is finer than another if that one's step is so many times its own
_RARE, _UNEVEN = 0.01, 0.25  # shares of a log's gaps


class Periods(Record):
    """A stamp lies `phase` seconds after a multiple of their length since 1970.

    Its period starts `lead` seconds before it: 0 if the stamp starts it, and its length if it ends.
    """

    seconds: float = Field(ge=1e-3, le=1e14)  # a multiple of MONTH means the calendar's months
    phase: float = Field(0.0, ge=-1e13, le=1e13)
    lead: float = Field(0.0, ge=-1e13, le=1e13)
    zone: Zone | None = None  # whose clock they follow

    @property
    def centred(self) -> "Periods":
        """Those in which each time gets the nearest stamp."""
        return self.model_copy(update={"lead": self.seconds / 2})

    def stamps(self, times: Floats) -> Floats:
        """[row]: the stamp of each time's period."""
        # A day may have 23 hours, but an hour that the clocks show twice is two periods.
        zone = self.zone if self.seconds > HOUR else None
        ahead = round(self.lead / self.seconds)
        # Less than a millisecond is rounding.
        shifted = wall_clock(times, zone) + (self.lead - ahead * self.seconds - self.phase) + 1e-4
        if months := 0 if self.seconds % MONTH else int(self.seconds / MONTH):
            index = np.floor(np.nan_to_num(shifted)).astype("M8[s]").astype("M8[M]").astype(int)
            starts = ((index // months + ahead) * months).astype("M8[M]").astype("M8[s]")
            found = np.where(np.isnan(times), np.nan, starts.astype(int))
        else:
            found = (shifted // self.seconds + ahead) * self.seconds
        return moments_at(found + self.phase, zone)


def duration(seconds: float) -> str:
    """As in 5 h."""
    unit = next((unit for unit, size in UNITS.items() if seconds % size == 0), "s")
    return f"{seconds / UNITS[unit]:g} {unit}"


def gaps_of(times: Floats, series: Integers | None = None) -> Floats:
    """Between the different times of each series in a log."""
    series = np.zeros(len(times), int) if series is None else series
    order = np.lexsort((times, series))
    gaps = np.diff(times[order]).round(3)
    return gaps[(gaps > 0) & (np.diff(series[order]) == 0)]


def step_of(times: Floats, series: Integers | None = None) -> float:
    """The usual gap. NaN if there is none."""
    gaps = gaps_of(times, series)
    return float(np.quantile(gaps, 0.5, method="lower")) if len(gaps) else np.nan


def series_of(
    times: Floats, columns: Iterable[tuple[str, Cells]], keys: Integers | None = None
) -> tuple[str | None, Integers]:
    """The column that names the units of a log of several, and each row's series among `keys`.

    Units show by stamps that repeat or come unevenly, where each unit's own don't.
    """
    keys = np.zeros(len(times), int) if keys is None else keys
    repeated, uneven = _disorder(times, keys)
    if repeated < _RARE and uneven < _UNEVEN:
        return None, keys
    found: list[tuple[int, str, Integers]] = []
    for name, cells in columns:
        codes, labels = parse_labels(cells, AS_WRITTEN)
        if not 1 < len(labels) <= len(codes) / 3:
            continue
        own = _disorder(times, series := keys * (len(labels) + 1) + codes + 1)
        if repeated >= _RARE:
            explains = own[0] <= repeated / 10 and own[1] < 1 - _UNEVEN
        else:
            # Not the days of the week, in a log that stops at weekends.
            explains = own[1] <= uneven / 2 and step_of(times, series) < DAY
        if explains:
            found.append((len(labels), name, series))
    return min(found, key=lambda each: each[0])[1:] if found else (None, keys)


def _disorder(times: Floats, series: Integers) -> tuple[float, float]:
    """The shares of the gaps within series that are 0, and that are unlike the one before."""
    order = np.lexsort((times, series))
    gaps = np.diff(times[order])[np.diff(series[order]) == 0]
    if len(gaps := gaps[~np.isnan(gaps)]) < 2:
        return 0.0, 0.0
    return float(np.mean(gaps == 0)), float(np.mean(abs(np.diff(gaps)) >= 0.2 * gaps[1:]))


class Averaging:
    """A row for each period and series. One whose rows span under half the usual is left out."""

    def __init__(self, periods: Periods, times: Floats, series: Integers) -> None:
        stamps = periods.stamps(times)
        keys = np.unique(stamps, return_inverse=True)[1] * (series.max() + 1) + series
        _, firsts, inverse, counts = np.unique(keys, True, True, True)
        ordered = times[np.lexsort((times, inverse))]
        spans = ordered[counts.cumsum() - 1] - ordered[counts.cumsum() - counts]
        timed = ~np.isnan(stamps[firsts])
        kept = timed & (spans >= np.median(spans[timed]) / 2)
        self.periods, self.firsts, self.stamps = periods, firsts[kept], stamps[firsts[kept]]
        self.left_out = int(counts[~kept].sum())
        # Rows that are left out go to one more, at the end.
        self._of_row = np.where(kept, kept.cumsum() - 1, kept.sum())[inverse]

    def __len__(self) -> int:
        return len(self.firsts)

    def means(self, values: Floats) -> Floats:
        """Of the filled cells. Taken about the first, so that a constant stays exact."""
        filled, firsts = ~np.isnan(values), np.r_[np.nan_to_num(values[self.firsts]), 0]
        offsets = np.where(filled, values - firsts[self._of_row], 0)
        sums, counts = (np.bincount(self._of_row, each, len(firsts)) for each in (offsets, filled))
        return (firsts + sums / np.where(counts, counts, np.nan))[:-1]

    def commonest(self, cells: Cells) -> Integers:
        """For each period, a row that has its commonest label."""
        codes, labels = parse_labels(cells, AS_WRITTEN)
        keys = self._of_row * (len(labels) + 1) + codes + 1
        _, rows, counts = np.unique(keys, return_index=True, return_counts=True)
        rows = rows[np.lexsort((-counts * (codes[rows] >= 0), self._of_row[rows]))]
        return rows[np.unique(self._of_row[rows], return_index=True)[1]][: len(self)]

    def __str__(self) -> str:
        length, lead = self.periods.seconds, self.periods.lead
        if lead == length / 2:
            place = "are centred on"
        else:
            place = "end at" if lead > length / 2 else "start at"
        note = f"averaged its rows over periods of {duration(length)} that {place} their stamps"
        if self.left_out:
            note += f" (rows left out, in part periods or with no time: {self.left_out:,})"
        return note
