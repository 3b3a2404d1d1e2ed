"""Columns of labels."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from fewpair.model.arrays import Floats, Integers
from fewpair.model.cells import UNSEEN, Cells, Missing, fold, parse_labels
from fewpair.model.cells.text import EMPTY_MARKERS
from fewpair.model.columns.base import Coder, Column


class CategoryColumn(Column):
    """A cell is its index in `categories`. The first len(shares) of them have a coordinate each."""

    kind: Literal["category"] = "category"
    categories: list[str | None] = Field(description="Commonest first; null is the empty cell.")
    shares: list[float]

    @model_validator(mode="after")
    def _shares_have_categories(self) -> Self:
        if len(self.shares) > len(self.categories):
            raise ValueError("more shares than categories")
        return self

    @cached_property
    def _codes(self) -> dict[str | None, float]:
        """By label, and for other spellings by its folded form."""
        exact = {label: float(code) for code, label in enumerate(self.categories)}
        return {fold(label): code for label, code in exact.items() if label} | exact

    @cached_property
    def _words(self) -> frozenset[str]:
        """Its labels that elsewhere mean empty, such as NA."""
        return EMPTY_MARKERS.intersection(self.categories)

    def parse(self, cells: Cells, missing: Missing) -> Floats:
        missing = missing.but(self._words) if self._words else missing
        found, labels = parse_labels(cells, missing)
        known = self._codes
        codes = [known[each] if each in known else known.get(fold(each), UNSEEN) for each in labels]
        # An empty cell is found as −1, which is the last.
        return np.array([*codes, known.get(None, np.nan)])[found]

    def details(self) -> dict[str, Any]:
        return {"categories": [label for label in self.categories if label is not None]}


class Categories(Coder):
    """A coordinate is a category's indicator, less its share of the training rows."""

    def __init__(self, columns: Sequence[Column]) -> None:
        own = {at: each for at, each in enumerate(columns) if isinstance(each, CategoryColumn)}
        sizes = np.array([len(column.shares) for column in own.values()], np.intp)
        starts = sizes.cumsum() - sizes
        self.at, self.width = np.array(list(own), np.intp), int(sizes.sum())
        self._blocks = list(map(slice, starts, starts + sizes))
        self.shares = np.array([share for column in own.values() for share in column.shares])
        self._owners = np.arange(len(own)).repeat(sizes)
        self._codes = np.arange(self.width) - starts.repeat(sizes)

    @property
    def owners(self) -> Integers:
        return self.at[self._owners]

    def encode(self, values: Floats) -> Floats:
        codes = values.T.take(self._owners, axis=0).T
        return np.where(codes >= 0, (codes == self._codes) - self.shares, np.nan)

    def possible(self, coordinates: Floats, expected: Floats, ranks: Floats) -> Floats:
        probabilities = (expected + self.shares).clip(min=0)
        codes = np.zeros((len(coordinates), len(self.at)))
        for column, block in enumerate(self._blocks):
            edges = probabilities[:, block].cumsum(axis=1)
            edges /= np.maximum(edges[:, -1:], 1)
            codes[:, column] = (ranks[:, block][:, :1] >= edges).sum(axis=1)
        return self.encode(codes)
