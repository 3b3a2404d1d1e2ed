"""Errors that last: standard normal processes in time, each with a lifetime of its own.

A process has an independent normal at every multiple of its lifetime, and turns from each into the
next. Those come from a seed and their place alone, so rows may come in any order, and in chunks.
"""

import numpy as np

from fewpair.model.arrays import Floats, Integers

_KNOTS = 16  # from one generator


def knots_at(steps: Floats, lifetime: float) -> tuple[Integers, Floats, Floats]:
    """[row]: the knot before each time, its weight and that of the next. Their squares sum to 1."""
    before, fraction = np.divmod(steps / lifetime, 1)
    angles = (np.pi / 2 * fraction).astype(np.float32)
    return before.astype(np.int64), np.cos(angles), np.sin(angles)


def process(steps: Floats, lifetime: float, seed: list[int], shape: tuple[int, int]) -> Floats:
    """[score, row, draw], for a `shape` of scores and draws."""
    before, first, second = knots_at(steps, lifetime)
    knots, places = np.unique(np.r_[before, before + 1], return_inverse=True)
    values = np.empty((shape[0], len(knots), shape[1]), np.float32)
    blocks, starts = np.unique(knots // _KNOTS, return_index=True)
    for block, start, end in zip(blocks.tolist(), starts, [*starts[1:], len(knots)], strict=True):
        rng = np.random.default_rng([*seed, block % 2**64])
        normals = rng.standard_normal((shape[0], _KNOTS, shape[1]), np.float32)
        values[:, start:end] = normals[:, knots[start:end] % _KNOTS]
    earlier, later = (values.take(each, axis=1) for each in np.split(places, 2))
    return earlier * first[:, None] + later * second[:, None]
