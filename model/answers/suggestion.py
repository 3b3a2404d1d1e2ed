"""Which unpaired rows are most worth pairing next.

One at a time, it takes the row whose y would most lower a Gaussian process's variance over all the
rows. That favours rows unlike the pairs, but only where many other rows lie near them.
"""

from collections.abc import Iterable

import numpy as np

from fewpair.model.arrays import Flags, Floats, Integers
from fewpair.model.errors import InputError
from fewpair.model.inputs.encoding import Given
from fewpair.model.kernel import Kernel

MAX_COUNT = 1000
_MAX_ROWS = 2000  # of each kind: from more, so many are taken at random


class _Sample:
    """A fair sample of the rows that pass by, in flat memory."""

    def __init__(self, width: int) -> None:
        self._rng, self._keys = np.random.default_rng(0), np.zeros(0)
        self.positions: Integers = np.zeros(0, int)
        self.features: Floats = np.zeros((0, width))

    def add(self, first: int, features: Floats, wanted: Flags) -> None:
        rows = np.flatnonzero(wanted)
        keys = np.r_[self._keys, self._rng.random(len(rows))]
        kept = np.sort(np.argsort(keys)[:_MAX_ROWS])
        self._keys, self.positions = keys[kept], np.r_[self.positions, first + rows][kept]
        self.features = np.r_[self.features, features[rows]][kept]


def suggested(
    kernel: Kernel, chunks: Iterable[tuple[Given, Flags]], count: int, usual: Floats
) -> Integers:
    """Positions, the best first. A chunk is some rows' x, and which of them have a y.

    `usual` [row, feature] stands in for the pairs, if the chunks have none.
    """
    if not isinstance(count, int | np.integer) or not 1 <= count <= MAX_COUNT:
        raise InputError(f"count must be a whole number from 1 to {MAX_COUNT:,}", field="count")
    pairs, others, first = _Sample(usual.shape[1]), _Sample(usual.shape[1]), 0
    for given, has_y in chunks:
        # A row with no x, or with one beyond all sense, would teach nothing.
        usable = given.fade < 1
        pairs.add(first, given.features, usable & has_y)
        others.add(first, given.features, usable & ~has_y)
        first += len(given)
    if len(others.positions) < count:
        message = f"count is {count:,}, but only {len(others.positions):,} rows have an x and no y"
        raise InputError(message, field="count")
    known = pairs.features if len(pairs.features) else usual
    return others.positions[_greedy(kernel, known, others.features, count)]


def _greedy(kernel: Kernel, known: Floats, rows: Floats, count: int) -> list[int]:
    across = kernel(known, rows)
    covariance = kernel(rows, rows) - across.T @ np.linalg.solve(kernel.noisy(known), across)
    # A stray row's own variance is vast, and says nothing of the others'.
    variances = covariance.diagonal().clip(min=1e-12)
    weights = np.minimum(1, np.quantile(variances, 0.95) / variances)
    chosen: list[int] = []
    for _ in range(count):
        doubts = covariance.diagonal().clip(min=0) + kernel.noise
        gains = np.einsum("r,rc,rc->c", weights, covariance, covariance) / doubts
        gains[chosen] = -1.0
        chosen.append(best := int(gains.argmax()))
        covariance -= np.outer(covariance[best], covariance[best] / doubts[best])
    return chosen
