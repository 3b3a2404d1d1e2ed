"""What marks an empty cell: the usual words, and the user's own markers."""

import copy
from collections.abc import Collection, Sequence

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.cells.numerals import any_number
from fewpair.model.cells.text import EMPTY_MARKERS, label, spell

_FLOAT32_MAX = float(np.finfo(np.float32).max)


class Missing:
    """A marker matches as text and as a number: -200 matches "-200,0"."""

    def __init__(self, markers: Sequence[float | str] = ()) -> None:
        self.texts = frozenset(map(spell, markers)) | set(filter(None, map(label, markers)))
        exact = [value for value in map(any_number, self.texts) if value is not None]
        # Also as they come from a float32 array.
        narrow = [float(np.float32(value)) for value in exact if abs(value) <= _FLOAT32_MAX]
        self._sentinels = sorted({*exact, *narrow})
        self._words = EMPTY_MARKERS | self.texts
        self.marks_zero = 0 in self._sentinels

    def but(self, labels: Collection[str | None] = EMPTY_MARKERS) -> "Missing":
        """With these of the usual words, such as NA, as labels. Among numbers they stay empty."""
        changed = copy.copy(self)
        changed._words = self._words.difference(labels) | self.texts
        return changed

    def marks(self, text: str) -> bool:
        return text in self._words or (
            bool(self._sentinels) and any_number(text) in self._sentinels
        )

    def cleared(self, values: Floats) -> Floats:
        """With NaN for each marked number. `values` is left as it is."""
        if not self._sentinels:
            return values
        return np.where(np.isin(values, self._sentinels), np.nan, values)


# Only a blank is empty.
AS_WRITTEN = Missing().but()
