"""Which unpaired rows are most worth pairing next.

One at a time, it takes the row whose y would most lower the posterior variance over all the rows.
That favours rows unlike the pairs, but only where many other rows lie near them.
"""

from collections.abc import Callable, Iterable

import numpy as np

from fewpair.model.arrays import Flags, Floats, Integers
from fewpair.model.errors import InputError
from fewpair.model.inputs.encoding import Given

MAX_COUNT = 1000
_MAX_ROWS = 2000  # of each kind: from more, so many are taken at random


class _Sample:
    """A fair sample of the rows that pass by, in flat memory."""

    def __init__(self) -> None:
        self._rng, self._keys = np.random.default_rng(0), np.zeros(0)
        self.positions: Integers = np.zeros(0, int)
        self.basis: Floats = np.zeros(0)

    def add(self, first: int, basis: Floats, wanted: Flags) -> None:
        rows = np.flatnonzero(wanted)
        keys = np.r_[self._keys, self._rng.random(len(rows))]
        kept = np.sort(np.argsort(keys)[:_MAX_ROWS])
        self._keys, self.positions = keys[kept], np.r_[self.positions, first + rows][kept]
        self.basis = np.r_[self.basis.reshape(-1, basis.shape[1]), basis[rows]][kept]


def suggested(
    basis_of: Callable[[Floats], Floats], chunks: Iterable[tuple[Given, Flags]], count: int
) -> Integers:
    """Positions, the best first. A chunk is some rows' x, and which of them have a y.

    `basis_of` gives the posterior's ψ at rows of features.
    """
    if not isinstance(count, int | np.integer) or not 1 <= count <= MAX_COUNT:
        raise InputError(f"count must be a whole number from 1 to {MAX_COUNT:,}", field="count")
    pairs, others, first = _Sample(), _Sample(), 0
    for given, has_y in chunks:
        # A row with no x, or with one beyond all sense, would teach nothing.
        usable, basis = given.fade < 1, basis_of(given.features)
        pairs.add(first, basis, usable & has_y)
        others.add(first, basis, usable & ~has_y)
        first += len(given)
    if len(others.positions) < count:
        message = (
            f"count is {count:,}, but only {len(others.positions):,} rows have a usable x and no y"
        )
        raise InputError(message, field="count")
    return others.positions[_greedy(pairs.basis, others.basis, count)]


def _greedy(pairs: Floats, rows: Floats, count: int) -> list[int]:
    """The table's pairs may be newer than the model, so they count as evidence.

    Any that trained it then count twice, which only favours the rows that are unlike them.
    """
    covariance = np.linalg.inv(np.eye(rows.shape[1]) + pairs.T @ pairs)
    pulls = rows @ covariance
    # A stray row's variance is vast, and says nothing of the others'.
    variances = np.vecdot(pulls, rows).clip(min=1e-300)
    weights = np.minimum(1, np.quantile(variances, 0.95) / variances)
    moments = (rows.T * weights) @ rows
    chosen: list[int] = []
    for _ in range(count):
        predictive = 1 + np.vecdot(pulls, rows).clip(min=0)
        gains = np.vecdot(pulls @ moments, pulls) / predictive
        gains[chosen] = -np.inf
        chosen.append(best := int(gains.argmax()))
        pulls = pulls - np.outer(rows @ pulls[best], pulls[best] / predictive[best])
    return chosen
