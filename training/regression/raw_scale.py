"""Columns in the user's own scale: their asinh transforms are undone."""

from dataclasses import dataclass

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.columns import Layout, Outcomes
from fewpair.model.file.graph import Graph

# How far past the training rows a value may go, in asinh's units. Towards asinh's centre, a small
# error in the user's units is a large one, so there it is less.
_OUTWARDS, _INWARDS = 3.0, 0.3


@dataclass(frozen=True)
class RawScale:
    """Maps [row, column] between transformed values u and sinh(u · unit + shift) / deviation.

    They are not centred, which would cost the small values of a column their digits.
    """

    asinh: Floats  # [column]: 1, or 0 for a column that is left as it is
    unit: Floats
    shift: Floats
    low: Floats  # the range of u · unit + shift, beyond which a value is clipped
    high: Floats
    deviation: Floats

    @staticmethod
    def of(layout: Layout | Outcomes, values: Floats) -> "RawScale":
        asinh, unit, shift = np.outer([0.0, 1.0, 0.0], np.ones(layout.width))
        transforms = layout.numbers.transforms
        at = transforms.bent
        asinh[at], unit[at], shift[at] = 1.0, transforms.unit[at], transforms.shift[at]
        angles = (values * unit + shift) * asinh
        low, high, raw = angles.min(axis=0), angles.max(axis=0), np.sinh(angles)
        low = low - np.where(low > 0, _INWARDS, _OUTWARDS)
        high = high + np.where(high < 0, _INWARDS, _OUTWARDS)
        return RawScale(asinh, unit, shift, low, high, raw.std(axis=0) + 1e-9)

    @property
    def differs(self) -> bool:
        return bool(self.asinh.any())

    def raw(self, values: Floats) -> Floats:
        angles = (values * self.unit + self.shift).clip(self.low, self.high)
        return np.where(self.asinh, np.sinh(angles) / self.deviation, values)

    def transformed(self, values: Floats) -> Floats:
        angles = np.arcsinh(values * self.deviation).clip(self.low, self.high)
        return np.where(self.asinh, (angles - self.shift) / self.unit, values)

    def slopes(self, values: Floats) -> Floats:
        """d raw / du"""
        angles = (values * self.unit + self.shift).clip(self.low, self.high)
        return np.where(self.asinh, np.cosh(angles) * self.unit / self.deviation, 1.0)

    def emit_raw(self, graph: Graph, values: str) -> str:
        if not self.differs:
            return values
        angles = graph("Add", graph("Mul", values, self.unit), self.shift)
        angles = graph.clip(angles, self.low, self.high)
        raw = graph("Mul", graph.sinh(angles), self.asinh / self.deviation)
        return graph("Add", raw, graph("Mul", values, 1 - self.asinh))

    def emit_transformed(self, graph: Graph, values: str) -> str:
        if not self.differs:
            return values
        sinh = graph("Mul", values, self.deviation)
        angles = graph.clip(graph.asinh(sinh), self.low, self.high)
        transformed = graph("Mul", graph("Sub", angles, self.shift), self.asinh / self.unit)
        return graph("Add", transformed, graph("Mul", values, 1 - self.asinh))
