"""Ridge regression, with a penalty for each column chosen by leave-one-out error."""

from dataclasses import dataclass

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.file.graph import Graph

_PENALTIES = np.logspace(-5, 5, 31)


@dataclass(frozen=True)
class Linear:
    weight: Floats  # [feature, y]
    bias: Floats  # [y]

    def predict(self, features: Floats) -> Floats:
        return features @ self.weight + self.bias

    def emit(self, graph: Graph, features: str) -> str:
        return graph.affine(features, self.weight, self.bias)


def fit_ridge(features: Floats, u: Floats) -> Linear:
    """The mean of two ridges: on y's own columns, and on its principal components."""
    rows = len(features)
    x_mean, y_mean = features.mean(axis=0), u.mean(axis=0)
    left, singular, right = np.linalg.svd(features - x_mean, full_matrices=False)
    axes = np.linalg.svd(u - y_mean, full_matrices=False)[2]
    both = np.c_[u - y_mean, (u - y_mean) @ axes.T]
    projected = left.T @ both
    kept = singular**2 / (singular**2 + _PENALTIES[:, None])
    errors = np.empty((len(_PENALTIES), both.shape[1]))
    for index, share in enumerate(kept):
        freedom = np.maximum(1 - left**2 @ share - 1 / rows, 1e-12)
        residuals = (both - left @ (share[:, None] * projected)) / freedom[:, None]
        errors[index] = (residuals**2).mean(axis=0)
    # Averaging penalties by their evidence is steadier than taking the best on few rows.
    evidence = -rows / 2 * np.log(errors + 1e-300)
    belief = np.exp(evidence - evidence.max(axis=0))
    gains = singular / (singular**2 + _PENALTIES[:, None])
    weight = right.T @ ((gains.T @ (belief / belief.sum(axis=0))) * projected)
    width = u.shape[1]
    weight = (weight[:, :width] + weight[:, width:] @ axes) / 2
    return Linear(weight, y_mean - x_mean @ weight)
