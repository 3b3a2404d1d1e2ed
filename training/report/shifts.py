"""Whether the pairs are another population than the other rows, which no held-out score shows."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from fewpair.model.arrays import Integers
from fewpair.training.data.rows import Data, Side
from fewpair.training.report.contents import Shift

_MAX_LABELS, _SHIFT_ROWS = 50, 20_000
# The chance of a false alarm in a whole table.
_SHIFT_ALARM = 0.001


def shifts_in(data: Data) -> list[Shift]:
    """The columns that differ beyond chance, the clearest first."""
    found = [*_side_shifts(data.x, data.pairs), *_side_shifts(data.y, data.pairs)]
    threshold = -ndtri(_SHIFT_ALARM / (2 * max(len(found), 1)))
    strongest = {each.column: each for each in sorted(found, key=lambda each: abs(each.z))}
    ranked = sorted(strongest.values(), key=lambda each: -abs(each.z))
    return [each for each in ranked if abs(each.z) > threshold]


def _side_shifts(side: Side, pairs: int) -> Iterator[Shift]:
    """The z score of the pairs' mean rank in each column, or of their share of each category."""
    step = max(1, (len(side.cells) - pairs) // _SHIFT_ROWS)
    rows: Integers = np.r_[np.arange(pairs), np.arange(pairs, len(side.cells), step)]
    for index, name in enumerate(side.names):
        if index in side.times:
            continue
        values = side.cells[rows, index]
        paired, values = rows[~np.isnan(values)] < pairs, values[~np.isnan(values)]
        if min(paired.sum(), (~paired).sum()) < 10:
            continue
        _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
        if index in side.labels:
            common = np.flatnonzero(counts * min(paired.mean(), 1 - paired.mean()) >= 5)
            statistics = [(inverse == code).astype(float) for code in common[:_MAX_LABELS]]
        else:
            statistics = [(counts.cumsum() - counts / 2)[inverse]]
        for each in statistics:
            error = each.std() * np.sqrt(1 / paired.sum() + 1 / (~paired).sum())
            if error:
                yield Shift(column=name, z=(each[paired].mean() - each[~paired].mean()) / error)
