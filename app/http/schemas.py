"""The bodies of the inference routes. Requests are parsed by these; replies are written
straight from arrays, and a test holds them to these."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, FailFast, Field

from fewpair.app.store.models import MAX_VERSION
from fewpair.app.tabular.requests import MAX_SEED, Level
from fewpair.model.columns import Transform

Cell = Annotated[float | str | bool, Field(union_mode="left_to_right")] | None
# `FailFast` can't be hashed, as a union needs.
Row = Annotated[list[Cell], Field(fail_fast=True)]
Rows = Annotated[list[Row], Field(fail_fast=True, min_length=1)]
_X: list[Any] = [[0.5, -1.0], [0.0, 0.3]]


def _example(**more: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [{"x": _X, **more}]})


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, strict=True)

    x: Rows = Field(
        default_factory=list, description="Rows of cells. An image is one flat row, in C order."
    )
    columns: Annotated[list[str], Field(fail_fast=True)] | None = Field(
        None, description="The names of x's cells, in any order. By default, the model's order."
    )
    version: int | None = Field(None, ge=1, le=MAX_VERSION)
    records: Annotated[list[dict[str, Any]], Field(fail_fast=True, min_length=1)] | None = Field(
        None,
        description="In place of x: an object for each row, with a field for each x column. "
        "Other fields are ignored.",
    )


class KnowingQuestion(Question):
    known: Rows | None = Field(
        None,
        description="A row of y for each row of x, with null for a cell that is not known. The "
        "answer is of the rest, given the others.",
    )


class SampleRequest(KnowingQuestion):
    model_config = _example(n=3, seed=0)

    n: int = Field(1, ge=1, le=10**9, description="Draws for each row.")
    seed: int | None = Field(None, ge=0, le=MAX_SEED)
    joint: bool = Field(
        False,
        description="Whether the rows of one draw share the fit's error, and errors persist in "
        "time. Each row's own distribution is the same either way.",
    )


class LogProbRequest(KnowingQuestion):
    model_config = _example(y=[[0.9, 0.4], [-0.2, 1.1]])

    y: Rows = Field(
        description="A row for each row of x, in the order of `y_columns`. Null is left out."
    )


class CdfRequest(KnowingQuestion):
    model_config = _example(y=[[0.9, 0.4], [-0.2, None]])

    y: Rows = Field(description="A row of limits for each row of x, in the order of `y_columns`.")


class PredictRequest(KnowingQuestion):
    model_config = _example(quantiles=[0.05, 0.95])

    quantiles: Annotated[list[Level], FailFast()] = Field([0.05, 0.5, 0.95], max_length=1000)


class MixtureRequest(Question):
    model_config = _example(x=_X[:1])


class Answer(BaseModel):
    version: int
    y_columns: list[str] = Field(description="The order of y everywhere.")
    y_categories: dict[str, list[str]] = Field(
        description="The labels of each category in y. In an array, a label is its index here."
    )
    unfamiliar_rows: list[int] = Field(description="Rows unlike the training data, from 0.")
    unseen_category_rows: list[int] = Field(description="Rows with a category new to the model.")


class SampleReply(Answer):
    samples: list[list[list[float]]] = Field(description="[row][draw][y]")


class LogProbReply(Answer):
    log_prob: list[float] = Field(description="[row], in nats, in y's own units.")


class CdfReply(Answer):
    cdf: list[list[float | None]] = Field(
        description="[row][y]: each column's own P(Y ≤ y), and null where y is null."
    )


class PredictReply(Answer):
    mean: list[list[float]] = Field(description="[row][y]")
    std: list[list[float]] = Field(description="[row][y]")
    levels: list[float]
    quantiles: list[list[list[float]]] = Field(description="[row][level][y]")
    probabilities: dict[str, list[list[float]]] = Field(
        description="For each category in y: [row][label]."
    )


class YColumn(BaseModel):
    """A y column. Draws go to the nearest level, or are rounded if whole, and are then clipped."""

    name: str
    transform: Transform
    low: float | None = None
    high: float | None = None
    whole: bool = False
    levels: list[float] | None = None


class MixtureReply(Answer):
    """A Gaussian mixture over u, the transformed numbers of y. Under component c,
    (u − means[row][c]) · rotations[members[c]] is normal with variances[c]."""

    weights: list[list[float]] = Field(description="[row][component]")
    means: list[list[list[float]]] = Field(description="[row][component][y]")
    variances: list[list[float]] = Field(description="[component][y]")
    members: list[int] = Field(description="[component]: which rotation it has.")
    rotations: list[list[list[float]]] = Field(description="[member][y][y]")
    transforms: list[YColumn] = Field(description="[y]: between y and u.")
