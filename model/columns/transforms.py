"""The monotone maps between the user's units and the space that the mixture lives in."""

from collections.abc import Sequence

import numpy as np
from pydantic import PositiveFloat

from fewpair.model.arrays import Floats
from fewpair.model.record import Record

# Squares of anything within this stay finite in float64, even over a tiny variance.
_FAR = 1e100
_FAR_BENT = 230.0


class Transform(Record):
    """u = (g((value − centre) / scale) − shift) / unit, where g is asinh if bent, else identity."""

    centre: float
    scale: PositiveFloat
    bent: bool = False
    shift: float = 0.0
    unit: PositiveFloat = 1.0


class Transforms:
    """The transforms of several columns, applied along the last axis."""

    def __init__(self, transforms: Sequence[Transform]) -> None:
        self.centre = np.array([each.centre for each in transforms])
        self.scale = np.array([each.scale for each in transforms])
        self.shift = np.array([each.shift for each in transforms])
        self.unit = np.array([each.unit for each in transforms])
        self.bent = np.flatnonzero([each.bent for each in transforms])

    def _scaled(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            scaled = values - self.centre
            scaled /= self.scale
        return np.minimum(np.maximum(scaled, -_FAR, out=scaled), _FAR, out=scaled)

    def forward(self, values: Floats) -> Floats:
        scaled = self._scaled(values)
        if len(self.bent):
            scaled[..., self.bent] = np.arcsinh(scaled[..., self.bent])
        scaled -= self.shift
        scaled /= self.unit
        return scaled

    def inverse(self, transformed: Floats) -> Floats:
        scaled = transformed * self.unit
        scaled += self.shift
        if len(self.bent):
            scaled[..., self.bent] = np.sinh(scaled[..., self.bent].clip(-_FAR_BENT, _FAR_BENT))
        scaled *= self.scale
        scaled += self.centre
        return scaled

    def log_jacobian(self, values: Floats) -> Floats:
        """Σ over the filled columns of log du/dvalue."""
        bends = np.log(np.hypot(1.0, self._scaled(values)[..., self.bent]))
        return (values == values) @ -np.log(self.scale * self.unit) - np.nansum(bends, axis=-1)
