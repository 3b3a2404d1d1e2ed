"""Extremely randomised trees, for steps and interactions that a smooth kernel blurs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.training.regression.linear import imputed
from fewpair.training.regression.regressor import Regressor
from fewpair.training.stats.pca import principal_axes

_TREES, _MAX_LEAVES = 40, 400
_MAX_ROWS, _MAX_TRIED_FEATURES, _MAX_OUTPUTS = 4000, 100, 24


def tree_settings(x: Floats, seed: int, least_leaf: int) -> dict[str, Any]:
    """What bounds the cost of a forest."""
    return {
        "n_estimators": _TREES,
        "min_samples_leaf": max(least_leaf, len(x) // _MAX_LEAVES),
        "max_features": min(x.shape[1], _MAX_TRIED_FEATURES),
        "random_state": np.random.default_rng([seed, len(x)]).integers(2**31),
    }


@dataclass(frozen=True)
class Forest(Regressor):
    seed: int

    def fit(self, x: Floats, y: Floats) -> "_Grown":
        # Imported here, as it takes as long as a whole quick fit.
        from sklearn.ensemble import ExtraTreesRegressor

        rows = np.random.default_rng(self.seed).permutation(len(x))[:_MAX_ROWS]
        x, y = x[rows], imputed(x[rows], y[rows])
        mean, axes = y.mean(axis=0), principal_axes(y)[:_MAX_OUTPUTS]
        outputs = (y - mean) @ axes.T
        trees = ExtraTreesRegressor(**tree_settings(x, self.seed, least_leaf=1))
        return _Grown(trees.fit(x, outputs if len(axes) > 1 else outputs[:, 0]), mean, axes)


@dataclass(frozen=True)
class _Grown:
    trees: Any
    mean: Floats
    axes: Floats  # [output, y]

    def predict(self, x: Floats) -> Floats:
        return self.trees.predict(x).reshape(len(x), -1) @ self.axes + self.mean
