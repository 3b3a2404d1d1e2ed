"""The proposal's model of y alone: a Gaussian mixture with full covariances."""

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.training.stats.em import Mixture, Prior, fit_full

_MAX_ROWS, _ROWS_PER_COMPONENT, _ROUNDS = 10_000, 30, 12
# A smaller component would be little more than a copy of its rows.
_MIN_SIZE = 8


def fit_clusters(z: Floats, components: int, rng: np.random.Generator) -> Mixture:
    points = rng.permutation(z)[:_MAX_ROWS].astype(np.float32)
    rows, width = points.shape
    prior = Prior(
        rows=1.0,
        floors=1e-4 * float(points.var(axis=0).mean()) + 1e-6,
        independence=(width / (rows + width)) ** 2,
        min_size=_MIN_SIZE,
    )
    components = max(1, min(components, rows // _ROWS_PER_COMPONENT))
    return fit_full(points, components, prior, _ROUNDS)
