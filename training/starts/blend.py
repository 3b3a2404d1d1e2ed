"""A weighted mean of several starts, with weights for each y column from held-out errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.optimize import nnls

from model.arrays import Floats
from training.graph import Graph
from training.starts.regression import Regression, Start

_LEAST_WEIGHT = 0.05


@dataclass(frozen=True)
class Blend:
    parts: list[tuple[Regression, Floats]]  # each with its weights [y]

    def predict(self, features: Floats) -> Floats:
        return np.sum([part.predict(features) * weights for part, weights in self.parts], axis=0)

    def emit(self, graph: Graph, features: str) -> str:
        terms = [graph("Mul", part.emit(graph, features), weights) for part, weights in self.parts]
        return reduce(lambda total, term: graph("Add", total, term), terms)


def blend(starts: Sequence[Start], targets: Floats) -> Start:
    if len(starts) == 1:
        return starts[0]
    errors = np.stack([start.held_out - targets for start in starts], axis=-1)  # [pair, y, start]
    errors /= np.sqrt((errors**2).mean(axis=0).min(axis=1))[:, None] + 1e-12
    overall = _convex_weights(errors.reshape(-1, len(starts)))
    own = np.array([_convex_weights(column) for column in errors.swapaxes(0, 1)])
    # A column's own weights are noisy, so they count for more as the pairs grow in number.
    trust = len(targets) / (len(targets) + 100)
    weights = trust * own + (1 - trust) * overall
    kept = np.flatnonzero(weights.mean(axis=0) >= _LEAST_WEIGHT).tolist()
    weights = weights[:, kept] + 1e-9
    weights /= weights.sum(axis=1, keepdims=True)
    chosen = [(starts[index], weight) for index, weight in zip(kept, weights.T, strict=True)]
    held_out = np.sum([start.held_out * weight for start, weight in chosen], axis=0)
    return Start(Blend([(start.regression, weight) for start, weight in chosen]), held_out)


def _convex_weights(errors: Floats) -> Floats:
    """Weights ≥ 0 that sum to 1 and make the weighted error [row, start] least."""
    rows, starts = errors.shape
    # The identity is a mild pull towards equal weights; the last row holds the sum at 1.
    system = np.r_[errors, 2 * np.eye(starts), np.full((1, starts), 10.0 * np.sqrt(rows))]
    weights = nnls(system, np.r_[np.zeros(rows + starts), 10.0 * np.sqrt(rows)])[0]
    return weights / weights.sum()
