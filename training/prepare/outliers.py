"""Cells that are mistakes or stand for "missing", and not measurements.

The search runs over a column's distinct values, and looks for a gap with few of them beyond it. So
a sentinel counts once however often it recurs, and outliers can't hide each other.
"""

import re
from dataclasses import replace

import numpy as np

from fewpair.model.arrays import Flags, Floats, Integers
from fewpair.model.errors import InputError
from fewpair.training.data import Data, Side
from fewpair.training.limits import MIN_PAIRS
from fewpair.training.prepare.shapes import fit_transform, forward
from fewpair.training.report.contents import WildCell

# A gap, in ranges of the values within it. A value that recurs needs less: chance doesn't repeat.
_GAP, _GAP_IF_REPEATED, _GAP_IF_ONLY_NEGATIVE = 3.0, 1.0, 0.05
_REPEATS = 3
_MAX_NAMED = 50
_NINES = re.compile(r"-?9{2,}(\.\d+)?")


def far_cells(values: Floats) -> Flags:
    """Cells so far from the rest, even for a column of this skew, that they need explaining."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) < 3:
        return np.zeros(len(values), bool)
    most = min(int(max(2 + np.log2(len(distinct)) / 2, len(distinct) / 200)), len(distinct) // 3)
    low, high = distinct[0], distinct[-1]
    # From the inside out, so that whatever lies beyond the first gap goes with it.
    for cut in range(most, 0, -1):
        if high == distinct[-1] and _apart(distinct[most:], counts[most:], cut):
            high = distinct[-cut - 1]
        if low == distinct[0] and _apart(-distinct[::-1][most:], counts[::-1][most:], cut):
            low = distinct[cut]
    only_negative = distinct[0] < 0 <= distinct[1] and counts[0] >= _REPEATS and len(distinct) > 10
    if only_negative and -distinct[0] > _GAP_IF_ONLY_NEGATIVE * (high - distinct[1]):
        # Far below its neighbours, on the scale of their own spacing.
        if distinct[1] - distinct[0] > 3 * (distinct[6] - distinct[1]):
            low = max(low, distinct[1])
    # Zero is an amount in its own right, as in a dry day.
    repeated_zero = (values == 0) & ((values == 0).sum() >= _REPEATS)
    return ((values < low) | (values > high)) & ~repeated_zero


def _apart(ordered: Floats, counts: Integers, cut: int) -> bool:
    """Whether the last `cut` of some distinct values lie beyond a gap."""
    inner, first = ordered[:-cut], ordered[-cut]
    if len(inner) < 2:
        return False
    repeated = counts[-cut] >= _REPEATS and len(inner) >= 20
    reach = _GAP_IF_REPEATED if repeated else _GAP * max(1.0, (20 / counts[:-cut].sum()) ** 2)
    if first - inner[-1] <= reach * (inner[-1] - inner[0]):
        return False
    if inner[0] > 0 and first / inner[-1] <= inner[-1] / inner[0] and len(inner) < 20:
        return False  # the next of a series of doses
    ends = forward(fit_transform(inner, bend=True), np.array([inner[0], inner[-1], first]))
    return bool(ends[2] - ends[1] > reach / 3 * (ends[1] - ends[0]))


def _explained(far: Flags, other: Side, usable: Flags) -> bool:
    """Whether some column of the other side singles out the `far` pairs."""
    for index, (values, fine) in enumerate(zip(other.cells[: len(far)].T, usable.T, strict=True)):
        own, rest = values[far & fine], values[~far & fine]
        if len(own) < max(1, far.sum() / 2) or not len(rest):
            continue
        if index in other.labels:
            labels = np.unique(own)
            together = len(own) >= 2 * len(labels) or len(np.unique(rest)) <= len(rest) / 5
            if together and np.isin(rest, labels).sum() <= len(own) / 4:
                return True
        elif len(own) >= 2:
            # The chance that so many rows fall this close together in the column's order.
            among = np.count_nonzero((rest >= own.min()) & (rest <= own.max()))
            share = (len(own) + among) / (len(own) + len(rest))
            crowded = share <= 3 * len(own) / (len(own) + len(rest))
            if crowded and len(own) * share ** (len(own) - 1) < 0.01 / usable.shape[1]:
                return True
    return False


def set_aside_wild(data: Data) -> tuple[Data, list[WildCell]]:
    """Empty the far cells that the other side does not explain."""
    far_x, far_y = _far_cells_of(data.x), _far_cells_of(data.y)
    x, in_x = _cleaned(data.x, far_x, data.y, ~far_y[: data.pairs])
    y, in_y = _cleaned(data.y, far_y, data.x, ~far_x[: data.pairs])
    return _without_emptied(replace(data, x=x, y=y), in_x + in_y), in_x + in_y


def _cleaned(side: Side, far: Flags, other: Side, usable: Flags) -> tuple[Side, list[WildCell]]:
    """`usable` [pair, column] are the other side's cells that may explain a far one."""
    if not far.any():
        return side, []
    cells, found, sentinels = side.cells.copy(), [], {}
    usable = usable & ~np.isnan(other.cells[: len(usable)])
    for index in np.flatnonzero(far.any(axis=0)).tolist():
        values, wild = side.cells[:, index], far[:, index].copy()
        nines = [each for each in np.unique(values[wild]) if _NINES.fullmatch(f"{each:.10g}")]
        above = values > np.nanmedian(values[~wild])
        for end in (above, ~above):
            suspects = wild & end & ~np.isin(values, nines)
            if _explained(suspects[: len(usable)], other, usable):
                wild &= ~suspects
        cells[wild, index] = np.nan
        named = np.flatnonzero(wild)[:_MAX_NAMED].tolist()
        found += [WildCell(place=side.place(row), column=side.names[index]) for row in named]
        distinct, counts = np.unique(values[wild], return_counts=True)
        if recurring := distinct[(counts > 1) | np.isin(distinct, nines)].tolist():
            sentinels[index] = recurring[:_MAX_NAMED]
    return replace(side, cells=cells, sentinels=sentinels), found


def _far_cells_of(side: Side) -> Flags:
    far = np.zeros(side.cells.shape, bool)
    for index in range(len(side.names)):
        if index not in side.labels:
            far[:, index] = far_cells(side.cells[:, index])
    return far


def _without_emptied(data: Data, found: list[WildCell]) -> Data:
    """A pair that has lost one side keeps the other, as an unpaired row."""
    has_x = (~np.isnan(data.x.cells)).sum(axis=1) > 0
    has_y = np.isnan(data.y.cells).sum(axis=1) == 0
    if has_x.all() and has_y.all():
        return data
    kept = has_x[: data.pairs] & has_y[: data.pairs]
    if kept.sum() < MIN_PAIRS:
        message = f"too few pairs are left without wild values, such as at {found[-1].place}"
        raise InputError(message, field="y")
    has_x[: data.pairs] &= ~kept
    has_y[: data.pairs] &= ~kept
    return data.take(np.flatnonzero(kept), np.flatnonzero(has_x), np.flatnonzero(has_y))
