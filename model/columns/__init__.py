"""A class for each kind of column, for x and y alike, in training and in serving.

A column *parses* its cells into one float each. Its coder *encodes* those as coordinates, of which
it may have any number, and *decodes* coordinates back into values.
"""

from typing import Annotated

from pydantic import Field

from fewpair.model.columns.block import BlockColumn
from fewpair.model.columns.category import CategoryColumn
from fewpair.model.columns.ignored import IgnoredColumn
from fewpair.model.columns.label import LabelColumn
from fewpair.model.columns.layout import Layout
from fewpair.model.columns.number import NumberColumn
from fewpair.model.columns.outcomes import Outcomes
from fewpair.model.columns.time import TimeColumn
from fewpair.model.columns.transforms import Transform

AnyColumn = Annotated[
    NumberColumn | CategoryColumn | TimeColumn | BlockColumn | IgnoredColumn,
    Field(discriminator="kind"),
]
YColumn = Annotated[NumberColumn | LabelColumn, Field(discriminator="kind")]

__all__ = [
    "AnyColumn",
    "CategoryColumn",
    "IgnoredColumn",
    "LabelColumn",
    "Layout",
    "NumberColumn",
    "Outcomes",
    "TimeColumn",
    "Transform",
    "YColumn",
]
