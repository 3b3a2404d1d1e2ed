"""The rows of x at which the ensemble is asked for its answers."""

from dataclasses import dataclass

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.training.preprocess.problem import Problem
from fewpair.training.stats.rbfs import neighbours

_LIKE_DATA, _LEAST_MADE, _SCATTERED = 2500, 700, 1500
_BACKWARDS, _SCATTER = 0.6, 0.4  # shares of the step between two rows
_THIRD = 1 / 3


@dataclass(frozen=True)
class Rows:
    x: Floats  # [row, feature]: the pairs, unpaired rows, rows made like those, and scattered ones
    like_data: int  # how many come before the scattered ones


def distillation_rows(problem: Problem) -> Rows:
    """A made row is a real one moved along the line to a neighbour, and so stays like the data."""
    rng, real, numbers = problem.rng("rows"), problem.sampled_x, problem.x.numbers.width
    count = max(_LIKE_DATA - len(real), _LEAST_MADE)
    # A third start from pairs, where the answers matter most however few they are among all rows.
    made = real[rng.integers(np.where(rng.random(count) < _THIRD, problem.pairs, len(real)))]
    steps = rng.uniform(-_BACKWARDS, 1.0, (count, 1)) * (neighbours(made, real, rng)[:, 0] - made)
    made[:, :numbers] += steps[:, :numbers]
    # Categories can't be interpolated, but each meets other rows' numbers.
    swapped = rng.random(count) < _THIRD
    made[swapped, numbers:] = real[rng.integers(len(real), size=swapped.sum()), numbers:]
    # New rows lie off those lines too, where a mean that was fitted on them alone would stray.
    scattered, one, other = real[rng.integers(len(real), size=(3, _SCATTERED))]
    scattered[:, :numbers] += _SCATTER * rng.random((_SCATTERED, 1)) * (one - other)[:, :numbers]
    # As the served model will see them.
    x = np.r_[real, made, scattered].astype(np.float32).astype(float)
    return Rows(x, len(real) + count)
