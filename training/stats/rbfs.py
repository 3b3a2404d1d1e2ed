"""Gaussian radial basis functions (RBFs)."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from fewpair.model.arrays import Floats, Integers
from fewpair.model.file.graph import LEAST_EXPONENT, Graph

_BLUR = 0.1  # of a column's deviation
_SEARCHED_ROWS, _NEIGHBOURS, _AVERAGED = 1000, 12, 4


@dataclass(frozen=True)
class Rbfs:
    """exp(−Σ precision · (x − centre)²), for each RBF."""

    centres: Floats  # [RBF, feature]
    precisions: Floats  # [RBF, feature]

    def __len__(self) -> int:
        return len(self.centres)

    def __getitem__(self, chosen: Integers) -> "Rbfs":
        return Rbfs(self.centres[chosen], self.precisions[chosen])

    def narrowed(self, factor: Floats | float) -> "Rbfs":
        return Rbfs(self.centres, factor * self.precisions)

    def __call__(self, x: Floats) -> Floats:
        pulls = self.precisions * self.centres
        exponents = 2 * x @ pulls.T - x**2 @ self.precisions.T - np.vecdot(pulls, self.centres)
        return np.exp(np.maximum(exponents, LEAST_EXPONENT))

    def emit(self, graph: Graph, x: str) -> str:
        return graph.rbfs(x, self.centres, self.precisions)


def rbfs_among(rows: Floats, relevance: Floats, count: int, rng: np.random.Generator) -> Rbfs:
    """Each takes a row of `relevance` [shape, feature], scaled to a variance of 1 over the rows.

    A centre is the blurred mean of a few neighbouring rows, and so gives none of them away.
    """
    shapes = relevance / (relevance @ rows.var(axis=0) + 1e-12)[:, None]
    anchors = rows[np.resize(rng.permutation(len(rows)), count)]
    others = neighbours(anchors, rows, rng, np.sqrt(shapes.mean(axis=0)))[:, : _AVERAGED - 1]
    centres = (anchors + others.sum(axis=1)) / (1 + others.shape[1])
    centres += blur(rows, count, rng)
    return Rbfs(centres, np.resize(shapes, centres.shape))


def neighbours(
    anchors: Floats, rows: Floats, rng: np.random.Generator, metric: Floats | float = 1.0
) -> Floats:
    """A few rows near each anchor, in random order: [anchor, neighbour, feature]."""
    others = rows[rng.permutation(len(rows))[:_SEARCHED_ROWS]]
    distances = cdist(anchors * metric, others * metric)
    nearest = np.argpartition(distances, min(_NEIGHBOURS, len(others) - 1), axis=1)
    return others[rng.permuted(nearest[:, :_NEIGHBOURS], axis=1)]


def blur(rows: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Noise [count, feature] that hides a row in whatever the model file keeps of it."""
    return _BLUR * rows.std(axis=0) * rng.standard_normal((count, rows.shape[1]))
