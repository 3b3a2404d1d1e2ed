"""Regressions in the columns' own scales, with their bends undone.

A bend brings a column nearer to normal, but spoils a relation that was linear in the user's
units, such as a difference of two columns. Only held-out pairs can tell which matters more.
"""

from dataclasses import dataclass, replace

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.columns import Layout, Outcomes
from fewpair.model.file.graph import Graph
from fewpair.training.regression.start import Examples, Start

# How far beyond the training rows a value may go, in asinh's units: out along a tail, and towards
# the bend's centre, where a small error in the user's units is a large one.
_OUTWARDS, _INWARDS = 3.0, 0.3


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

    @staticmethod
    def of(layout: Layout | Outcomes, values: Floats) -> "Bends":
        bent, unit, shift = np.outer([0.0, 1.0, 0.0], np.ones(layout.width))
        own = layout.numbers.transforms
        bent[own.bent], unit[own.bent], shift[own.bent] = (
            1.0,
            own.unit[own.bent],
            own.shift[own.bent],
        )
        angles = (values * unit + shift) * bent
        low, high, straight = angles.min(axis=0), angles.max(axis=0), np.sinh(angles)
        low, high = (
            low - np.where(low > 0, _INWARDS, _OUTWARDS),
            high + np.where(high < 0, _INWARDS, _OUTWARDS),
        )
        return Bends(bent, unit, shift, low, high, straight.mean(0), straight.std(0) + 1e-9)

    def undo(self, values: Floats) -> Floats:
        angles = (values * self.unit + self.shift).clip(self.low, self.high)
        return np.where(self.bent, (np.sinh(angles) - self.mean) / self.deviation, values)

    def redo(self, values: Floats) -> Floats:
        angles = np.arcsinh(values * self.deviation + self.mean).clip(self.low, self.high)
        return np.where(self.bent, (angles - self.shift) / self.unit, values)

    def emit_undo(self, graph: Graph, values: str) -> str:
        angles = graph.clip(
            graph("Add", graph("Mul", values, self.unit), self.shift), self.low, self.high
        )
        twice = graph("Sub", graph("Exp", angles), graph("Exp", graph("Neg", angles)))
        straight = graph(
            "Mul", graph("Sub", twice, 2 * self.mean), 0.5 * self.bent / self.deviation
        )
        return graph("Add", straight, graph("Mul", values, 1 - self.bent))

    def emit_redo(self, graph: Graph, values: str) -> str:
        sinh = graph("Add", graph("Mul", values, self.deviation), self.mean)
        # By size and sign, since the usual formula cancels for negative values.
        cosh = graph("Sqrt", graph("Add", graph("Mul", sinh, sinh), 1.0))
        size = graph("Log", graph("Add", graph("Abs", sinh), cosh))
        angles = graph.clip(graph("Mul", size, graph("Sign", sinh)), self.low, self.high)
        bent = graph("Mul", graph("Sub", angles, self.shift), self.bent / self.unit)
        return graph("Add", bent, graph("Mul", values, 1 - self.bent))


@dataclass(frozen=True)
class StraightView:
    x: Bends
    y: Bends

    @property
    def differs(self) -> bool:
        return bool(self.x.bent.any() or self.y.bent.any())

    def straight(self, examples: Examples) -> Examples:
        filled = examples.filled and {at: self.y.undo(u) for at, u in examples.filled.items()}
        asked, u = self.x.undo(examples.asked), self.y.undo(examples.u)
        return replace(examples, asked=asked, u=u, filled=filled)

    def bent(self, start: Start) -> Start:
        """The way back, for a start that was fitted to straight examples."""
        held_out, predicted = self.y.redo(start.held_out), self.y.redo(start.predicted)
        return replace(start, held_out=held_out, predicted=predicted)
