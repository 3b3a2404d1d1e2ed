"""The JSON manifest of a model file."""

import math
from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    JsonValue,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from fewpair.model.arrays import MAX_MAGNITUDE
from fewpair.model.cells.periods import Periods
from fewpair.model.cells.zones import Zone
from fewpair.model.columns import AnyColumn, NumberColumn, YColumn
from fewpair.model.columns.block import ReductionSpec
from fewpair.model.columns.relations import Relation
from fewpair.model.record import Record

FORMAT = 3
MAX_GAUSSIANS = 200_000

ImageShape = tuple[PositiveInt, PositiveInt, PositiveInt]  # channel, height, width


class Spread(Record):
    """With probability ∝ `weight`, every covariance is multiplied by `factor`."""

    factor: float = Field(ge=1e-6, le=1e6)
    weight: float = Field(gt=0, le=MAX_MAGNITUDE)


PLAIN = (Spread(factor=1.0, weight=1.0),)


class PotentialSpec(Record):
    gates: int = Field(ge=1, le=256)
    components: int = Field(ge=1, le=1024)
    covariance: Literal["diagonal", "full"] = "diagonal"
    spreads: list[Spread] = Field(list(PLAIN), min_length=1, max_length=16)

    @property
    def size(self) -> int:
        """How many Gaussians it gives a row."""
        return self.gates * self.components * len(self.spreads)


class MixtureSpec(Record):
    method: Literal["mixture"] = "mixture"
    epsilon: float = Field(ge=1e-6, le=1e6)
    potentials: list[PotentialSpec] = Field(min_length=1, max_length=2048)
    marginal: PotentialSpec
    stretched: bool = False  # whether the network also gives offsets and scales
    # For a wide y: how many of its components the mixture is over, and whether x is added to them.
    rank: int | None = Field(None, ge=1, le=256)
    from_x: bool = False
    trend: Literal["block", "features"] | None = None  # what its mean is linear in beyond them

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if self.marginal.gates != 1:
            raise ValueError("the marginal must have one gate")
        if sum(each.size for each in [*self.potentials, self.marginal]) > MAX_GAUSSIANS:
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


class PosteriorSpec(Record):
    """What a row's posterior variance means for its answer."""

    basis: int = Field(ge=1, le=1024)  # how many terms ψ has
    limit: PositiveFloat  # above it, the row is flagged
    # Between these, the answer fades into the marginal of y.
    fade_start: PositiveFloat
    fade_end: float = Field(gt=0, le=1e30)
    known: NonNegativeFloat = 0.0  # what a known cell of y adds, for each unit of its u²

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.fade_start >= self.fade_end:
            raise ValueError("the fade must start before it ends")
        return self


class Clock(Record):
    """How the rows of a table lie in time."""

    column: str | None = None  # without it, each row is one `step` after the one before
    dated: bool = False  # whether it holds dates, and not numbers
    day_first: bool | None = None
    step: float = Field(1.0, ge=1e-30, le=1e30)  # the usual one between pairs
    zone: Zone | None = None  # of stamps that have none
    x_step: float | None = Field(None, ge=1e-30, le=1e30)  # the usual one between dated rows of x
    periods: Periods | None = None  # those that x was averaged over


class JointSpec(Record):
    """What a table's rows share in one joint draw."""

    # Every score of a draw, each an index among y's numbers and then each label but the last.
    order: list[NonNegativeInt] = Field(max_length=10_000)
    drift: float = Field(1.0, ge=1, le=1e3)  # the factor on the posterior variance of a new row
    lifetimes: list[Annotated[float, Field(ge=1, le=1e9)]] = Field([], max_length=16)  # in steps


class Manifest(Record):
    format: int = FORMAT
    x_columns: list[AnyColumn] = Field(min_length=1)
    y_columns: list[YColumn] = Field(min_length=1)
    # Set where a side's columns are an image's pixels, in C order.
    x_shape: ImageShape | None = None
    y_shape: ImageShape | None = None
    # Cells that mean empty, as they did in training.
    missing: list[float | str] = Field([], max_length=100)
    relations: list[Relation] = Field([], max_length=500)
    unit_length: bool = False  # whether the numbers of each y are a vector of length 1
    reduction: ReductionSpec | None = None
    posterior: PosteriorSpec
    joint: JointSpec | None = None
    clock: Clock = Clock()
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
        components = self.reduction.components if self.reduction else []
        if any(each.kind == "number" and not each.span for each in [*self.x_columns, *components]):
            raise ValueError("a number column of x has no span")
        numbers = {at: c for at, c in enumerate(self.y_columns) if isinstance(c, NumberColumn)}
        if len(numbers) < len(self.y_columns) and self.distribution.method == "neural":
            raise ValueError("a neural model has no categories in y")
        if any(column.had_empty for column in numbers.values()):
            raise ValueError("only x has marks for empty cells")
        if isinstance(self.distribution, MixtureSpec) and self.distribution.from_x:
            block = sum(each.kind == "block" for each in self.x_columns)
            if (
                block != len(numbers)
                or not self.distribution.rank
                or not self.reduction
                or self.reduction.total
            ):
                raise ValueError("y is added to x, but x has no plain block of its width")
        spec = self.distribution
        if isinstance(spec, MixtureSpec) and spec.trend:
            lacks_block = spec.trend == "block" and not self.reduction
            if spec.from_x or not spec.rank or lacks_block:
                raise ValueError("y's trend does not fit the rest of the manifest")
        if any(at not in numbers for each in self.relations for at in each.columns):
            raise ValueError("a relation names a y column that is not a number")
        return self
