"""Columns of labels in y."""

from functools import cached_property
from typing import Any, Literal

from pydantic import Field

from fewpair.model.arrays import Floats
from fewpair.model.cells import Cells, Missing
from fewpair.model.columns.base import Column
from fewpair.model.columns.category import CategoryColumn

MAX_LABELS = 200


class LabelColumn(Column):
    """A cell is its index in `categories`. The mixture gives each a probability, not a place."""

    kind: Literal["label"] = "label"
    categories: list[str] = Field(min_length=1, max_length=MAX_LABELS)

    def parse(self, cells: Cells, missing: Missing) -> Floats:
        return self._as_category.parse(cells, missing)

    @cached_property
    def _as_category(self) -> CategoryColumn:
        return CategoryColumn(name=self.name, categories=list(self.categories), shares=[])

    def details(self) -> dict[str, Any]:
        return {"categories": self.categories}
