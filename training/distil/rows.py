"""The rows of x at which the regressions, and then the stack, are asked for their answers."""

import numpy as np
from scipy.spatial.distance import cdist

from fewpair.model.arrays import Floats
from fewpair.training.preprocess.problem import Problem

UNPAIRED_ROWS = 4000
_MADE_ROWS, _LEAST_MADE, _SCATTERED_ROWS = 2500, 700, 1500
_NEIGHBOURS, _SEARCHED_ROWS = 12, 1000


def lesson_rows(problem: Problem, seed: int) -> Floats:
    """The pairs' features, some unpaired rows', and then rows that are made up near those.

    A made-up row is a real one moved along the line to a neighbour, and so stays like the data.
    """
    rng = np.random.default_rng([seed, 1])
    real = problem.features[: problem.pairs + UNPAIRED_ROWS].astype(float)
    count, numbers = max(_MADE_ROWS - len(real), _LEAST_MADE), problem.x.numbers.width
    # A third start from pairs, where the answers matter most however few they are among all rows.
    origins = np.r_[
        rng.integers(problem.pairs, size=count // 3), rng.integers(len(real), size=count)
    ]
    origins, others = origins[:count], real[rng.permutation(len(real))[:_SEARCHED_ROWS]]
    distinct, inverse = np.unique(origins, return_inverse=True)
    nearest = np.argsort(cdist(real[distinct], others), axis=1)[:, 1 : _NEIGHBOURS + 1]
    neighbours = others[nearest[inverse, rng.integers(nearest.shape[1], size=count)]]
    made = real[origins]
    steps = rng.uniform(-0.6, 1.0, (count, 1))
    made[:, :numbers] += steps * (neighbours - made)[:, :numbers]
    if numbers < made.shape[1]:
        # Categories are not mixed, but each meets other rows' numbers.
        swapped = rng.random(count) < 0.3
        made[swapped, numbers:] = real[rng.integers(len(real), size=swapped.sum()), numbers:]
    # New rows lie off those lines too, where a mean that was fitted on them alone would stray.
    scattered, one, other = real[rng.integers(len(real), size=(3, _SCATTERED_ROWS))]
    scattered[:, :numbers] += 0.4 * rng.random((_SCATTERED_ROWS, 1)) * (one - other)[:, :numbers]
    return np.r_[real, made.astype(np.float32), scattered.astype(np.float32)]
