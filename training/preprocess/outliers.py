"""Treats outliers and missing-value codes as missing, but keeps an outlier that the other side of
the pairs explains."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fewpair.model.arrays import Flags, Floats
from fewpair.model.errors import InputError
from fewpair.training.data.limits import MIN_PAIRS, may_be_identifier
from fewpair.training.data.rows import Data, Side
from fewpair.training.preprocess.outlier_cell import Outliers, WildCell
from fewpair.training.preprocess.rough import UNLIKELY
from fewpair.training.stats.column_outliers import find_outliers

_MAX_NAMED = 50
# Outliers are explained together if their distances from the median are within this factor.
_ALIKE = 5.0
# In ranges of the other values: a pair beyond this would dominate the fit, even if it is right.
_MAX_LEVERAGE = 100.0


@dataclass(frozen=True)
class _Searched:
    side: Side
    outlying: Flags  # [row, column]
    codes: Flags


def without_outliers(data: Data) -> tuple[Data, Outliers]:
    """Empty the outlying cells that the other side does not explain."""
    searched_x, searched_y = _search(data.x), _search(data.y)
    x, in_x = _cleaned(searched_x, searched_y, data.pairs)
    y, in_y = _cleaned(searched_y, searched_x, data.pairs)
    found = Outliers(in_x.count + in_y.count, (in_x.named + in_y.named)[:_MAX_NAMED])
    return _without_emptied(replace(data, x=x, y=y), found), found


def _search(side: Side) -> _Searched:
    outlying, codes = np.zeros((2, *side.cells.shape), bool)
    for index in set(range(len(side.names))) - {*side.labels, *side.times, *side.scales}:
        # A limit, such as >999, is no value of its own.
        is_limit = False if side.sides is None else side.sides[:, index] != 0
        values = np.where(is_limit, np.nan, side.cells[:, index])
        outlying[:, index], codes[:, index] = find_outliers(values)
    return _Searched(side, outlying, codes)


def _cleaned(searched: _Searched, other: _Searched, pairs: int) -> tuple[Side, Outliers]:
    side = searched.side
    if not searched.outlying.any():
        return side, Outliers()
    cells, count, sentinels = side.cells.copy(), 0, dict(side.sentinels)
    named: list[WildCell] = []
    for index in np.flatnonzero(searched.outlying.any(axis=0)).tolist():
        values, code = side.cells[:, index], searched.codes[:, index]
        dropped = searched.outlying[:, index].copy()
        usual = ~dropped & ~np.isnan(values)
        for suspects in _alike(values - np.median(values[usual]), dropped & ~code):
            if _explained(values[:pairs], suspects[:pairs], usual[:pairs], other):
                dropped &= ~suspects
        cells[dropped, index] = np.nan
        count += int(dropped.sum())
        rows = np.flatnonzero(dropped)[: _MAX_NAMED - len(named)].tolist()
        named += [WildCell(place=side.place(row), column=side.names[index]) for row in rows]
        distinct, counts = np.unique(values[dropped], return_counts=True)
        if recurring := distinct[(counts > 1) | np.isin(distinct, values[code])].tolist():
            sentinels[index] = [*sentinels.get(index, []), *recurring][:_MAX_NAMED]
    return replace(side, cells=cells, sentinels=sentinels), Outliers(count, named)


def _alike(offsets: Floats, outlying: Flags) -> Iterator[Flags]:
    """The outliers, in sets that lie on one side of the median and about as far from it."""
    for distances in (offsets, -offsets):
        ordered = np.unique(distances[outlying & (distances > 0)])
        for some in np.split(ordered, np.flatnonzero(ordered[1:] > _ALIKE * ordered[:-1]) + 1):
            yield np.isin(distances, some)


def _explained(values: Floats, suspects: Flags, usual: Flags, other: _Searched) -> bool:
    """Whether some column of the other side accounts for the pairs that are `suspects`."""
    pairs, columns = len(values), len(other.side.names)
    if not suspects.any():
        return False
    # A code often lasts through an outage, whose rows are close in any column that drifts. So
    # one repeated value is explained only by an extreme of the other column.
    constant = np.ptp(values[suspects]) == 0
    for index, cells in enumerate(other.side.cells[:pairs].T):
        known = ~np.isnan(cells) & ~other.codes[:pairs, index]
        plain = known & ~other.outlying[:pairs, index]
        these, rest = suspects & known, usual & plain
        if these.sum() < suspects.sum() / 2 or rest.sum() < 2:
            continue
        if index in other.side.labels:
            explains = _labels_set_apart(cells[these], cells[rest])
        elif plain[these].all():
            explains = _clustered(cells[these], cells[rest], UNLIKELY / columns, at_an_end=constant)
        else:
            explains = _on_the_line(cells, values, these, rest)
        if explains:
            return True
    return False


def _labels_set_apart(suspects: Floats, rest: Floats) -> bool:
    """Whether the suspects' labels are nearly theirs alone, and not just for being IDs."""
    labels = np.unique(suspects)
    together = len(suspects) >= 2 * len(labels) or not may_be_identifier(rest)
    return bool(together and np.isin(rest, labels).sum() <= len(suspects) / 4)


def _clustered(suspects: Floats, rest: Floats, level: float, at_an_end: bool) -> bool:
    """Whether so many rows would hardly fall this close together in a column's order."""
    low, high, count = suspects.min(), suspects.max(), len(suspects)
    if at_an_end and rest.min() < low and high < rest.max():
        return False
    among = np.count_nonzero((rest >= low) & (rest <= high))
    share = (count + among) / (count + len(rest))
    return bool(among <= 2 * count and count * share ** (count - 1) < level)


def _on_the_line(causes: Floats, values: Floats, suspects: Flags, rest: Flags) -> bool:
    """Whether pairs that are outlying on both sides are within a factor of 2 of the rest's line."""
    steps, rises = causes - causes[rest].mean(), values - values[rest].mean()
    dominant = abs(rises[suspects]).max() > _MAX_LEVERAGE * np.ptp(rises[rest])
    # The same number on both sides is a missing-value code.
    if dominant or (causes[suspects] == values[suspects]).all() or not steps[rest].any():
        return False
    slope = steps[rest] @ rises[rest] / (steps[rest] @ steps[rest])
    ratios = slope * steps[suspects] / rises[suspects]
    return bool(((ratios > 0.5) & (ratios < 2)).all())


def _without_emptied(data: Data, found: Outliers) -> Data:
    """A pair that has lost one side keeps the other, as an unpaired row."""
    has_x = (~np.isnan(data.x.cells)).sum(axis=1) > 0
    has_y = (np.all if data.whole_y else np.any)(~np.isnan(data.y.cells), axis=1)
    if has_x.all() and has_y.all():
        return data
    kept = has_x[: data.pairs] & has_y[: data.pairs]
    if kept.sum() < MIN_PAIRS:
        message = f"too few pairs are left without outliers, such as at {found.named[-1].place}"
        raise InputError(message, field="y")
    has_x[: data.pairs] &= ~kept
    has_y[: data.pairs] &= ~kept
    return data.take(np.flatnonzero(kept), np.flatnonzero(has_x), np.flatnonzero(has_y))
