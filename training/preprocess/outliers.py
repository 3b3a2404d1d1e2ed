"""Sets aside the far cells that are mistakes or stand for "missing", and keeps those that the other
side of the pairs explains."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fewpair.model.arrays import Flags, Floats
from fewpair.model.errors import InputError
from fewpair.training.data.limits import MIN_PAIRS
from fewpair.training.data.rows import Data, Side
from fewpair.training.preprocess.far import far_cells
from fewpair.training.preprocess.outlier_cell import WildCell

_MAX_NAMED = 50
# Far cells are explained together if their distances from the rest are within this factor.
_ALIKE = 5.0
# In ranges of the rest: a pair beyond this would have the fit to itself, even if it is right.
_MAX_LEVERAGE = 100.0


@dataclass(frozen=True)
class _Searched:
    side: Side
    far: Flags  # [row, column]
    codes: Flags


def without_outliers(data: Data) -> tuple[Data, list[WildCell]]:
    """Empty the far cells that the other side does not explain."""
    searched_x, searched_y = _search(data.x), _search(data.y)
    x, in_x = _cleaned(searched_x, searched_y, data.pairs)
    y, in_y = _cleaned(searched_y, searched_x, data.pairs)
    return _without_emptied(replace(data, x=x, y=y), in_x + in_y), in_x + in_y


def _search(side: Side) -> _Searched:
    far, codes = np.zeros((2, *side.cells.shape), bool)
    for index in set(range(len(side.names))) - {*side.labels, *side.times, *side.scales}:
        far[:, index], codes[:, index] = far_cells(side.cells[:, index])
    return _Searched(side, far, codes)


def _cleaned(own: _Searched, other: _Searched, pairs: int) -> tuple[Side, list[WildCell]]:
    side = own.side
    if not own.far.any():
        return side, []
    cells, found, sentinels = side.cells.copy(), [], {}
    for index in np.flatnonzero(own.far.any(axis=0)).tolist():
        values, far, code = side.cells[:, index], own.far[:, index], own.codes[:, index]
        wild, usual = far.copy(), ~far & ~np.isnan(values)
        for suspects in _alike(values - np.median(values[usual]), far & ~code):
            if _explained(values[:pairs], suspects[:pairs], usual[:pairs], other):
                wild &= ~suspects
        cells[wild, index] = np.nan
        named = np.flatnonzero(wild)[:_MAX_NAMED].tolist()
        found += [WildCell(place=side.place(row), column=side.names[index]) for row in named]
        distinct, counts = np.unique(values[wild], return_counts=True)
        if recurring := distinct[(counts > 1) | np.isin(distinct, values[code])].tolist():
            sentinels[index] = recurring[:_MAX_NAMED]
    return replace(side, cells=cells, sentinels=sentinels), found


def _alike(offsets: Floats, far: Flags) -> Iterator[Flags]:
    """The far cells, in sets that lie on one side and about as far."""
    for distances in (offsets, -offsets):
        ordered = np.unique(distances[far & (distances > 0)])
        for some in np.split(ordered, np.flatnonzero(ordered[1:] > _ALIKE * ordered[:-1]) + 1):
            yield np.isin(distances, some)


def _explained(values: Floats, suspects: Flags, usual: Flags, other: _Searched) -> bool:
    """Whether some column of the other side accounts for the pairs that are `suspects`."""
    pairs, columns = len(values), len(other.side.names)
    if not suspects.any():
        return False
    # A sentinel often lasts for a stretch, in which other columns hardly move.
    stuck = np.ptp(values[suspects]) == 0
    for index, cells in enumerate(other.side.cells[:pairs].T):
        known = ~np.isnan(cells) & ~other.codes[:pairs, index]
        plain = known & ~other.far[:pairs, index]
        own, rest = suspects & known, usual & plain
        if own.sum() < suspects.sum() / 2 or rest.sum() < 2:
            continue
        if index in other.side.labels:
            explains = _own_labels(cells[own], cells[rest])
        elif plain[own].all():
            explains = _crowded(cells[own], cells[rest], 0.01 / columns, at_an_end=stuck)
        else:
            explains = _on_the_line(cells, values, own, rest)
        if explains:
            return True
    return False


def _own_labels(own: Floats, rest: Floats) -> bool:
    labels = np.unique(own)
    together = len(own) >= 2 * len(labels) or len(np.unique(rest)) <= len(rest) / 5
    return bool(together and np.isin(rest, labels).sum() <= len(own) / 4)


def _crowded(own: Floats, rest: Floats, chance: float, at_an_end: bool) -> bool:
    """Whether so many rows would hardly fall this close together in a column's order."""
    if at_an_end and rest.min() < own.min() and own.max() < rest.max():
        return False
    among = np.count_nonzero((rest >= own.min()) & (rest <= own.max()))
    share = (len(own) + among) / (len(own) + len(rest))
    return bool(among <= 2 * len(own) and len(own) * share ** (len(own) - 1) < chance)


def _on_the_line(causes: Floats, values: Floats, own: Flags, rest: Flags) -> bool:
    """Whether pairs that are far on both sides lie about where the rest point."""
    steps, rises = causes - causes[rest].mean(), values - values[rest].mean()
    too_far = abs(rises[own]).max() > _MAX_LEVERAGE * np.ptp(rises[rest])
    # The same number on both sides is one sentinel.
    if too_far or (causes[own] == values[own]).all() or not steps[rest].any():
        return False
    slope = steps[rest] @ rises[rest] / (steps[rest] @ steps[rest])
    ratios = slope * steps[own] / rises[own]
    return bool(((ratios > 0.5) & (ratios < 2)).all())


def _without_emptied(data: Data, found: list[WildCell]) -> Data:
    """A pair that has lost one side keeps the other, as an unpaired row."""
    has_x = (~np.isnan(data.x.cells)).sum(axis=1) > 0
    has_y = (np.all if data.whole_y else np.any)(~np.isnan(data.y.cells), axis=1)
    if has_x.all() and has_y.all():
        return data
    kept = has_x[: data.pairs] & has_y[: data.pairs]
    if kept.sum() < MIN_PAIRS:
        message = f"too few pairs are left without wild values, such as at {found[-1].place}"
        raise InputError(message, field="y")
    has_x[: data.pairs] &= ~kept
    has_y[: data.pairs] &= ~kept
    return data.take(np.flatnonzero(kept), np.flatnonzero(has_x), np.flatnonzero(has_y))
