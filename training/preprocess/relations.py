"""Finds the y columns that are parts of a whole."""

import numpy as np
from scipy.optimize import nnls

from fewpair.model.arrays import Floats, Integers
from fewpair.model.columns.relations import ROUNDING, Relation

_MAX_ROWS = 2000
# With fewer rows than this beyond the columns, some of them would sum to the total by chance.
_SPARE_ROWS = 5


def find_shares(y: Floats) -> list[Relation]:
    """Sets of columns that are parts of a whole, each with its total: 1 or 100."""
    found: list[Relation] = []
    y = y[:_MAX_ROWS]
    free = (y.min(axis=0) >= 0) & (np.ptp(y, axis=0) > 0)
    for total in (1.0, 100.0):
        while True:
            candidates = np.flatnonzero(free & (y.max(axis=0) <= total))
            columns = candidates[_likeliest_set(y[:, candidates] / total)]
            if len(columns) < 2 or not _sum_to_one(y[:, columns] / total):
                break
            found.append(Relation(columns=columns.tolist(), total=total))
            free[columns] = False
    return found


def _likeliest_set(parts: Floats) -> Integers:
    rows, columns = parts.shape
    if not 2 < columns <= rows - _SPARE_ROWS:
        return np.arange(columns)
    # Any blend of several sets sums to 1, so one part is fixed and the rest of its own are sought.
    first = nnls(parts, np.ones(rows))[0].argmax()
    others = np.delete(np.arange(columns), first)
    weights = nnls(parts[:, others], 1 - parts[:, first])[0]
    chosen = np.sort(np.r_[first, others[weights > 0.5]])
    # A small column's weight is mostly noise, so each must also bring the sums nearer to 1.
    misses = parts[:, chosen].sum(axis=1) - 1
    return chosen[((misses[:, None] - parts[:, chosen]) ** 2).sum(axis=0) > misses @ misses]


def _sum_to_one(parts: Floats) -> bool:
    """But for their rounding, and far more nearly than parts that vary by themselves would."""
    misses = parts.sum(axis=1) - 1
    usual = np.sqrt(np.mean(misses**2))
    near = usual <= ROUNDING / 2 and abs(misses).max() <= 2 * ROUNDING
    return bool(near and usual <= 0.1 * np.sqrt(parts.var(axis=0).sum()))
