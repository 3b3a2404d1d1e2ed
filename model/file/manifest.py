"""The JSON manifest of a model file."""

import math
from typing import Literal, Self

from pydantic import Field, JsonValue, PositiveFloat, PositiveInt, model_validator

from fewpair.model.columns import Record, XColumn, YColumn
from fewpair.model.mixture.family import FamilySpec

FORMAT = 1
MAX_GAUSSIANS = 200_000

ImageShape = tuple[PositiveInt, PositiveInt, PositiveInt]  # channel, height, width


class MixtureSpec(Record):
    method: Literal["mixture"] = "mixture"
    epsilon: float = Field(ge=1e-6, le=1e6)
    families: list[FamilySpec] = Field(min_length=1, max_length=32)
    marginal: FamilySpec

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if len(self.marginal.weights) != 1:
            raise ValueError("the marginal must have one member")
        sizes = [
            len(family.weights) * family.gates * family.components * len(family.spreads)
            for family in [*self.families, self.marginal]
        ]
        if sum(sizes) > MAX_GAUSSIANS:
            raise ValueError(f"the mixture has more than {MAX_GAUSSIANS:,} Gaussians")
        return self


class Chain(Record):
    """How a neural model draws. The run is short, so these are as much the model as its weights."""

    candidates: int = Field(ge=1, le=1024)
    sharpness: float = Field(1.0, gt=0, le=1e15)  # the factor on the cost in picking a candidate
    steps: int = Field(ge=1, le=100)
    step_size: float = Field(gt=0, le=1e3)
    noise: float = Field(ge=0, le=1e3)
    bound: float = Field(gt=0, le=1e6)  # y stays within ± this, in the transformed space


class NeuralSpec(Record):
    method: Literal["neural"] = "neural"
    chain: Chain
    components: int = Field(ge=1, le=256)
    axes: int = Field(ge=1, le=256)
    targets: int = Field(ge=1, le=64)
    embedding: int = Field(ge=1, le=256)


class Manifest(Record):
    format: int = FORMAT
    x_columns: list[XColumn] = Field(min_length=1)
    y_columns: list[YColumn] = Field(min_length=1)
    # Set where a side's columns are an image's pixels, in C order.
    x_shape: ImageShape | None = None
    y_shape: ImageShape | None = None
    # Cells that mean empty, as they did in training.
    missing: list[float | str] = Field([], max_length=100)
    radius: PositiveFloat
    distribution: MixtureSpec | NeuralSpec = Field(discriminator="method")
    # How it was trained and how well it scored. Neither is needed to use the model.
    options: dict[str, JsonValue] = Field({})
    report: dict[str, JsonValue] = Field({})

    @model_validator(mode="after")
    def _columns_fit(self) -> Self:
        for columns, shape in ((self.x_columns, self.x_shape), (self.y_columns, self.y_shape)):
            if shape and math.prod(shape) != len(columns):
                raise ValueError("an image's shape does not fit its columns")
            if len({column.name for column in columns}) < len(columns):
                raise ValueError("two columns have one name")
        return self
