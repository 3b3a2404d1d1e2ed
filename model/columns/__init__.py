"""What a model knows about each column. These records are stored in the manifest as they are."""

from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from fewpair.model.arrays import Floats
from fewpair.model.cells import UNSEEN, Cells, Missing, Spelling, fold, parse_labels, parse_numbers
from fewpair.model.record import Record as Record


class _Numbers(Record):
    numeric: ClassVar[bool] = True
    spelling: Spelling = Spelling()

    def parse(self, cells: Cells, missing: Missing) -> Floats:
        return parse_numbers(cells, self.spelling, missing)


class Transform(Record):
    """u = (g((value − centre) / scale) − shift) / unit, where g is asinh if bent, else identity."""

    centre: float
    scale: PositiveFloat
    bent: bool = False
    shift: float = 0.0
    unit: PositiveFloat = 1.0


class NumberColumn(_Numbers):
    """A numeric x column: one feature, and one more that marks empty cells if training had any."""

    kind: Literal["number"] = "number"
    name: str
    transform: Transform
    low: float = Field(description="The least value seen in training.")
    high: float = Field(description="The greatest value seen in training.")
    had_empty: bool = False


class CategoryColumn(Record):
    """A text x column: one feature for each of its first len(shares) categories."""

    kind: Literal["category"] = "category"
    name: str
    categories: list[str | None] = Field(description="Commonest first; null is the empty cell.")
    shares: list[float]
    numeric: ClassVar[bool] = False

    def parse(self, cells: Cells, missing: Missing) -> Floats:
        codes, labels = parse_labels(cells, missing)
        exact = {label: float(code) for code, label in enumerate(self.categories)}
        folded = {fold(label): code for label, code in exact.items() if label}
        found = [
            exact[each] if each in exact else folded.get(fold(each), UNSEEN) for each in labels
        ]
        return np.array([*found, exact.get(None, np.nan)])[codes]

    @model_validator(mode="after")
    def _shares_have_categories(self) -> Self:
        if len(self.shares) > len(self.categories):
            raise ValueError("more shares than categories")
        return self


class IgnoredColumn(Record):
    """An x column that says nothing about y (empty, constant or an identifier). Any cell fits."""

    kind: Literal["ignored"] = "ignored"
    name: str
    numeric: ClassVar[bool] = False

    def parse(self, cells: Cells, missing: Missing) -> Floats:
        return np.zeros(len(cells))


XColumn = Annotated[NumberColumn | CategoryColumn | IgnoredColumn, Field(discriminator="kind")]


class YColumn(_Numbers):
    """A y column. Draws go to the nearest level, or are rounded if whole, and are then clipped."""

    name: str
    transform: Transform
    low: float | None = None
    high: float | None = None
    whole: bool = False
    levels: list[float] | None = Field(None, min_length=1, max_length=64)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.levels and self.levels != sorted(set(self.levels)):
            raise ValueError("levels must increase")
        if self.low is not None and self.high is not None and self.low > self.high:
            raise ValueError("low is above high")
        return self
