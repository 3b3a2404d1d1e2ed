"""Columns that are parts of a whole."""

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat

from fewpair.model.arrays import Floats
from fewpair.model.record import Record

# By how much of their total the parts, each rounded by itself, may miss it.
ROUNDING = 0.025


class Relation(Record):
    """Decoded values of these columns, which are bounded below by 0, are scaled to their total."""

    columns: list[NonNegativeInt] = Field(min_length=2)
    total: PositiveFloat

    def closed(self, values: Floats, known: Floats | None = None) -> Floats:
        """[..., own column], summing to the total. The rest share what `known` cells leave."""
        free, left = np.ones(values.shape[-1], bool), self.total
        if known is not None:
            free, left = np.isnan(known), (left - np.nansum(known, -1, keepdims=True)).clip(min=0)
        values = values * free
        # Where every part is 0, they share it equally.
        parts = values + free * np.all(values == 0, axis=-1, keepdims=True)
        return parts / np.maximum(parts.sum(axis=-1, keepdims=True), 1e-300) * left
