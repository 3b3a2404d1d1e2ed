"""Regressions in the columns' own scales, with their bends undone.

A bend brings a column nearer to normal, but spoils a relation that was linear in the user's
units, such as a difference of two columns. Only held-out pairs can tell which matters more.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.columns import Transform
from fewpair.model.file.graph import Graph
from fewpair.training.prepare.problem import Problem
from fewpair.training.starts.regression import Regression, Start

# How far beyond the training rows a straightened feature still grows: to twice their reach.
_REACH = 0.7


@dataclass(frozen=True)
class Bends:
    """Maps [row, column] between bent values u and standardised sinh(u · unit + shift)."""

    bent: Floats  # [column]: 1, or 0 for a column that is left as it is
    unit: Floats
    shift: Floats
    low: Floats  # the range of u · unit + shift, beyond which a value is clipped
    high: Floats
    mean: Floats
    deviation: Floats

    def undo(self, values: Floats) -> Floats:
        angles = (values * self.unit + self.shift).clip(self.low, self.high)
        return np.where(self.bent, (np.sinh(angles) - self.mean) / self.deviation, values)

    def redo(self, values: Floats) -> Floats:
        angles = np.arcsinh(values * self.deviation + self.mean).clip(self.low, self.high)
        return np.where(self.bent, (angles - self.shift) / self.unit, values)

    def emit_undo(self, graph: Graph, values: str) -> str:
        angles = self._clipped(graph, graph("Add", graph("Mul", values, self.unit), self.shift))
        twice = graph("Sub", graph("Exp", angles), graph("Exp", graph("Neg", angles)))
        centred = graph("Sub", twice, 2 * self.mean)
        return self._where_bent(graph, graph("Mul", centred, 0.5 / self.deviation), values)

    def emit_redo(self, graph: Graph, values: str) -> str:
        sinh = graph("Add", graph("Mul", values, self.deviation), self.mean)
        square = graph("Mul", sinh, sinh)
        # By size and sign, since the usual formula cancels for negative values.
        cosh = graph("Sqrt", graph("Add", square, 1.0))
        size = graph("Log", graph("Add", graph("Sqrt", square), cosh))
        angles = graph("Where", graph("Greater", sinh, 0.0), size, graph("Neg", size))
        centred = graph("Sub", self._clipped(graph, angles), self.shift)
        return self._where_bent(graph, graph("Mul", centred, 1 / self.unit), values)

    def _clipped(self, graph: Graph, angles: str) -> str:
        angles = graph("Where", graph("Greater", angles, self.high), self.high, angles)
        return graph("Where", graph("Greater", angles, self.low), angles, self.low)

    def _where_bent(self, graph: Graph, changed: str, values: str) -> str:
        return graph("Where", graph("Greater", self.bent, 0.0), changed, values)


@dataclass(frozen=True)
class Straightened:
    inner: Regression
    x: Bends
    y: Bends

    def predict(self, features: Floats) -> Floats:
        return self.y.redo(self.inner.predict(self.x.undo(features)))

    def emit(self, graph: Graph, features: str) -> str:
        return self.y.emit_redo(graph, self.inner.emit(graph, self.x.emit_undo(graph, features)))


class StraightView:
    """A problem without its bends, and the way back for a start that was fitted to it."""

    def __init__(self, problem: Problem) -> None:
        numeric = problem.x.numbers.columns
        self._x = _bends([each.transform for each in numeric], problem.features, _REACH)
        self._y = _bends(
            [each.transform for each in problem.y.numbers.columns], problem.transformed, 0.0
        )
        self.differs = bool(self._x.bent.any() or self._y.bent.any())
        features, u = self._x.undo(problem.features), self._y.undo(problem.transformed)
        self.problem = replace(problem, features=features, transformed=u)

    def bent(self, start: Start) -> Start:
        if not self.differs:
            return start
        return Start(Straightened(start.regression, self._x, self._y), self._y.redo(start.held_out))


def _bends(transforms: Sequence[Transform], values: Floats, reach: float) -> Bends:
    """`transforms` are those of the first columns of `values`."""
    bent, unit, shift = np.outer([0.0, 1.0, 0.0], np.ones(values.shape[1]))
    for index, transform in enumerate(transforms):
        if transform.bent:
            bent[index], unit[index], shift[index] = 1.0, transform.unit, transform.shift
    angles = (values * unit + shift) * bent
    low, high = angles.min(axis=0) - reach, angles.max(axis=0) + reach
    straight = np.sinh(angles)
    return Bends(bent, unit, shift, low, high, straight.mean(axis=0), straight.std(axis=0) + 1e-9)
