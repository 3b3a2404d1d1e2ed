"""Columns that the model does not use."""

from typing import Literal

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.cells import Cells, Missing
from fewpair.model.columns.base import Column


class IgnoredColumn(Column):
    """An x column that says nothing about y. It has no coordinates, and any cell fits."""

    kind: Literal["ignored"] = "ignored"

    def parse(self, cells: Cells, missing: Missing) -> Floats:
        return np.zeros(len(cells))
