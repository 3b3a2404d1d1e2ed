"""The mean of a wide y with a trend, as one matrix product."""

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.columns.number import Numbers
from fewpair.model.inputs.encoding import Given
from fewpair.model.mixture.low_rank import LowRank


class WideMean:
    """It is right for the columns that are linear in u. The others are `curved`."""

    def __init__(self, low_rank: LowRank, numbers: Numbers) -> None:
        assert low_rank.trend
        self._trend, transforms = low_rank.trend, numbers.transforms
        self.curved = np.array([not each.is_linear for each in numbers.columns])
        # The columns' sizes and centres stay out of the product, which is in float32.
        self._sizes = transforms.scale * transforms.unit
        self._weights = np.r_[self._trend.weights, low_rank.loadings.T].astype(np.float32)
        self._centre = transforms.inverse(low_rank.centre)

    def put(self, out: Floats, given: Given, components: Floats) -> None:
        """Writes [row, y], from the components' mean [row, component]."""
        terms = np.concatenate([self._trend.terms(given), components], axis=1, dtype=np.float32)
        np.multiply(terms @ self._weights, self._sizes, out=out)
        out += self._centre
