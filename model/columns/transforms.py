"""The monotone maps between the user's units and the space that the mixture lives in."""

from collections.abc import Sequence

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.columns import Transform, YColumn

# Squares of anything within this stay finite in float64, even over a tiny variance.
_FAR = 1e100
_FAR_BENT = 230.0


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
            return ((values - self.centre) / self.scale).clip(-_FAR, _FAR)

    def forward(self, values: Floats) -> Floats:
        scaled = self._scaled(values)
        if len(self.bent):
            scaled[..., self.bent] = np.arcsinh(scaled[..., self.bent])
        return (scaled - self.shift) / self.unit

    def inverse(self, transformed: Floats) -> Floats:
        scaled = transformed * self.unit + self.shift
        if len(self.bent):
            scaled[..., self.bent] = np.sinh(scaled[..., self.bent].clip(-_FAR_BENT, _FAR_BENT))
        return scaled * self.scale + self.centre

    def log_jacobian(self, values: Floats) -> Floats:
        """Σ over columns of log du/dvalue."""
        bend = np.log(np.hypot(1.0, self._scaled(values)[..., self.bent])).sum(axis=-1)
        return -np.log(self.scale * self.unit).sum() - bend


class Decoder:
    """Turns points of the transformed space into values that the y columns can really take."""

    def __init__(self, columns: Sequence[YColumn]) -> None:
        self.columns = columns
        self.transforms = Transforms([column.transform for column in columns])
        self.low = np.array([-np.inf if each.low is None else each.low for each in columns])
        self.high = np.array([np.inf if each.high is None else each.high for each in columns])
        self._bounded = bool(np.isfinite([self.low, self.high]).any())
        self._whole = np.flatnonzero([column.whole for column in columns])
        self._levels = {
            index: np.array(column.levels) for index, column in enumerate(columns) if column.levels
        }

    def __call__(self, transformed: Floats) -> Floats:
        values = self.transforms.inverse(transformed)
        for index, levels in self._levels.items():
            midpoints = (levels[1:] + levels[:-1]) / 2
            values[..., index] = levels[midpoints.searchsorted(values[..., index])]
        if len(self._whole):
            # Adding zero turns a rounded -0.0 into 0.0.
            values[..., self._whole] = np.rint(values[..., self._whole]) + 0.0
        return values.clip(self.low, self.high) if self._bounded else values
