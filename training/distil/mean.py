"""The compact model's mean: linear plus Gaussian bumps, so that far out it carries on straight."""

from dataclasses import dataclass, field

import numpy as np

from fewpair.model.arrays import Floats, Integers
from fewpair.model.file.graph import Graph
from fewpair.training.regression.straight import StraightView


@dataclass(frozen=True)
class Bumps:
    """exp(−Σ precision · (x − centre)²), for each bump."""

    centres: Floats  # [bump, feature]
    precisions: Floats  # [bump, feature]

    def __getitem__(self, chosen: Integers) -> "Bumps":
        return Bumps(self.centres[chosen], self.precisions[chosen])

    def _table(self) -> tuple[Floats, Floats]:
        """The exponents are [x², x] times the first, plus the second."""
        pulls = self.precisions * self.centres
        return np.c_[-self.precisions, 2 * pulls].T, -np.vecdot(pulls, self.centres)

    def __call__(self, x: Floats) -> Floats:
        weight, bias = self._table()
        return np.exp(np.maximum(np.c_[x * x, x] @ weight + bias, -40))

    def emit(self, graph: Graph, x: str) -> str:
        exponents = graph.affine(graph("Concat", graph("Mul", x, x), x, axis=1), *self._table())
        # The floor keeps later products out of denormal numbers, which are many times slower.
        return graph("Exp", graph("Clip", exponents, -40.0))


@dataclass(frozen=True)
class Mean:
    view: StraightView | None  # if it works in the columns' own scales
    bumps: Bumps | None
    precise: bool  # whether its weights nearly cancel, and so need float64
    weights: Floats = field(default_factory=lambda: np.zeros(0))  # [1 + feature + bump, y]

    def terms(self, features: Floats) -> Floats:
        x = self.view.x.undo(features) if self.view else features
        return np.c_[np.ones(len(x)), x, self.bumps(x) if self.bumps else x[:, :0]]

    def __call__(self, features: Floats) -> Floats:
        outputs = self.terms(features) @ self.weights
        return self.view.y.redo(outputs) if self.view else outputs

    def emit(self, graph: Graph, features: str) -> tuple[str, str | None]:
        """The prediction, and the bumps if they are in float32."""
        with graph.precision(np.float64 if self.precise else np.float32):
            x = graph.cast(features, np.float64) if self.precise else features
            x = self.view.x.emit_undo(graph, x) if self.view and self.view.x.bent.any() else x
            bumps = self.bumps.emit(graph, x) if self.bumps else None
            count = len(self.bumps.centres) if self.bumps else 0
            linear, curved = np.split(self.weights[1:], [len(self.weights) - 1 - count])
            u = graph.affine(x, linear, self.weights[0])
            u = graph.affine(bumps, curved, u) if bumps else u
            u = self.view.y.emit_redo(graph, u) if self.view and self.view.y.bent.any() else u
        return (graph.cast(u, np.float32), None) if self.precise else (u, bumps)
