"""The monotone maps between the user's units and the space that the mixture lives in.

With t = (value − centre) / scale and the angle s = u · unit + shift, a raw column has t = s. A
`bent` one has t = sinh s up to |s| = knot, and follows the tangent beyond: an exponential that went
on for ever would let a Gaussian's far tail decide the column's mean.
"""

from collections.abc import Sequence

import numpy as np
from pydantic import Field, PositiveFloat

from fewpair.model.arrays import Floats
from fewpair.model.record import Record

# Squares of anything within this stay finite in float64, even over a tiny variance.
_MAX_SCALED = 1e100
MAX_KNOT = 230.0  # about asinh of that


class Transform(Record):
    centre: float
    scale: PositiveFloat
    bent: bool = False
    shift: float = 0.0
    unit: PositiveFloat = 1.0
    knot: float = Field(MAX_KNOT, gt=0, le=MAX_KNOT)


def linear_tailed_sinh(angles: Floats, knot: Floats | float) -> Floats:
    inner = np.minimum(np.maximum(angles, -knot), knot)
    return np.sinh(inner) + (angles - inner) * np.cosh(knot)


def linear_tailed_asinh(scaled: Floats, knot: Floats | float) -> Floats:
    end = np.sinh(knot)
    inner = np.minimum(np.maximum(scaled, -end), end)
    return np.arcsinh(inner) + (scaled - inner) / np.cosh(knot)


class Transforms:
    """The transforms of several columns, applied along the last axis."""

    def __init__(self, transforms: Sequence[Transform]) -> None:
        self.centre = np.array([each.centre for each in transforms])
        self.scale = np.array([each.scale for each in transforms])
        self.shift = np.array([each.shift for each in transforms])
        self.unit = np.array([each.unit for each in transforms])
        self.bent = np.flatnonzero([each.bent for each in transforms])
        self._knots = np.array([each.knot for each in transforms if each.bent])

    def _scaled(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            scaled = values - self.centre
            scaled /= self.scale
        return np.minimum(np.maximum(scaled, -_MAX_SCALED, out=scaled), _MAX_SCALED, out=scaled)

    def forward(self, values: Floats) -> Floats:
        scaled = self._scaled(values)
        if len(self.bent):
            scaled[..., self.bent] = linear_tailed_asinh(scaled[..., self.bent], self._knots)
        scaled -= self.shift
        scaled /= self.unit
        return scaled

    def inverse(self, transformed: Floats) -> Floats:
        scaled = transformed * self.unit
        scaled += self.shift
        if len(self.bent):
            scaled[..., self.bent] = linear_tailed_sinh(scaled[..., self.bent], self._knots)
        scaled *= self.scale
        scaled += self.centre
        return scaled

    def _sinh_slopes(self, values: Floats) -> Floats:
        """dt/ds [..., bent column]"""
        return np.minimum(np.hypot(1.0, self._scaled(values)[..., self.bent]), np.cosh(self._knots))

    def slopes(self, values: Floats) -> Floats:
        """dvalue/du [..., column]"""
        slopes = np.ones(values.shape)
        slopes[..., self.bent] = self._sinh_slopes(values)
        return slopes * (self.scale * self.unit)

    def log_jacobian(self, values: Floats) -> Floats:
        """Σ over the filled columns of log du/dvalue."""
        curved = np.nansum(np.log(self._sinh_slopes(values)), axis=-1)
        return (values == values) @ -np.log(self.scale * self.unit) - curved
