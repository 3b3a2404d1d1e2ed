"""Extremely randomised trees, for steps and interactions that a smooth kernel blurs.

A leaf holds the mean of at least three pairs and its thresholds are random, so no row is stored.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fewpair.model.arrays import Floats, Integers
from fewpair.model.file.graph import Graph
from fewpair.training.starts.regression import principal_axes

_TREES = 64
_LEAF_ROWS = 3
_MAX_LEAVES, _MAX_DEPTH = 128, 14
_MAX_ROWS = 4000
_MAX_TRIED_FEATURES = 100
_MAX_OUTPUTS = 24


@dataclass(frozen=True)
class Forest:
    """The nodes of all trees in one list. A leaf's children are itself."""

    roots: Integers  # [tree]
    tested: Integers  # [node]: the feature
    thresholds: Floats  # [node], float32
    lower: Integers  # [node]: the child for values up to the threshold
    upper: Integers
    values: Floats  # [node, output]
    depth: int
    axes: Floats  # [output, y]
    mean: Floats  # [y]

    def predict(self, features: Floats) -> Floats:
        # In float32, so that every row takes the branch that it takes in the graph.
        features, nodes = features.astype(np.float32), np.tile(self.roots, (len(features), 1))
        for _ in range(self.depth):
            above = np.take_along_axis(features, self.tested[nodes], 1) > self.thresholds[nodes]
            nodes = np.where(above, self.upper[nodes], self.lower[nodes])
        return sum(self.values[tree] for tree in nodes.T) / len(self.roots) @ self.axes + self.mean

    def emit(self, graph: Graph, features: str) -> str:
        tested, thresholds, lower, upper = map(
            graph.constant, (self.tested, self.thresholds, self.lower, self.upper)
        )
        nodes = graph.constant(self.roots)
        for level in range(self.depth):
            # Every row starts at the same nodes; after that each has its own.
            gather = "GatherElements" if level else "Gather"
            cells = graph(gather, features, graph("Gather", tested, nodes), axis=1)
            above = graph("Greater", cells, graph("Gather", thresholds, nodes))
            nodes = graph("Where", above, *(graph("Gather", way, nodes) for way in (upper, lower)))
        outputs = graph("ReduceMean", graph("Gather", self.values, nodes), [1], keepdims=0)
        return graph.affine(outputs, self.axes, self.mean)


def fit_forest(features: Floats, u: Floats, rng: np.random.Generator) -> Forest:
    # Imported here, as it takes half as long as a whole quick fit.
    from sklearn.ensemble import ExtraTreesRegressor

    rows = rng.permutation(len(features))[:_MAX_ROWS]
    mean = u.mean(axis=0)
    axes = principal_axes(u[rows])[:_MAX_OUTPUTS]
    outputs = (u[rows] - mean) @ axes.T
    grown = ExtraTreesRegressor(
        _TREES,
        min_samples_leaf=_LEAF_ROWS,
        max_leaf_nodes=_MAX_LEAVES,
        max_depth=_MAX_DEPTH,
        max_features=min(features.shape[1], _MAX_TRIED_FEATURES),
        random_state=int(rng.integers(2**31)),
    ).fit(features[rows], outputs if len(axes) > 1 else outputs[:, 0])
    return _flattened([each.tree_ for each in grown.estimators_], axes, mean)


def _flattened(trees: list[Any], axes: Floats, mean: Floats) -> Forest:
    def joined(field: str) -> np.ndarray:
        return np.concatenate([getattr(tree, field) for tree in trees])

    sizes = np.array([tree.node_count for tree in trees])
    roots = sizes.cumsum() - sizes
    leaf, own = joined("children_left") < 0, np.arange(sizes.sum())
    return Forest(
        roots=roots,
        tested=joined("feature").clip(min=0),
        thresholds=joined("threshold").astype(np.float32),
        lower=np.where(leaf, own, joined("children_left") + roots.repeat(sizes)),
        upper=np.where(leaf, own, joined("children_right") + roots.repeat(sizes)),
        values=joined("value")[..., 0] * leaf[:, None],
        depth=max(1, *(tree.max_depth for tree in trees)),
        axes=axes,
        mean=mean,
    )
