"""What the API says about a model, taken from its file once, when the version is added."""

from typing import Literal

from pydantic import BaseModel, Field, ValidationError, field_validator

from fewpair.model.model import Model
from fewpair.training.report.contents import Report


class InputColumn(BaseModel):
    name: str
    type: Literal["number", "category", "ignored"]
    low: float | None = Field(None, description="The least number seen in training.")
    high: float | None = None
    categories: list[str] | None = None


class Description(BaseModel):
    method: str
    capabilities: list[str] = Field(description="The inference routes that it answers.")
    x_columns: list[str]
    y_columns: list[str]
    y_categories: dict[str, list[str]] = Field({}, description="The labels of y's categories.")
    inputs: list[InputColumn] = Field(description="The x columns in detail; not for images.")
    x_shape: list[int] | None = Field(description="Channels, height and width of an image.")
    y_shape: list[int] | None
    report: Report | None

    @field_validator("capabilities")
    @classmethod
    def _with_cdf(cls, names: list[str]) -> list[str]:
        """Every model answers it, also one that was described before the route existed."""
        return names if "cdf" in names else [*names, "cdf"]


def describe(model: Model) -> Description:
    try:
        report = Report.model_validate(model.report)
    except ValidationError:
        report = None  # The format lets another program write a model with no report.
    inputs = [
        InputColumn(name=column.name, type=column.kind, **column.details())
        for column in model.manifest.x_columns
    ]
    return Description(
        method=model.method,
        capabilities=model.capabilities,
        x_columns=model.x_columns,
        y_columns=model.y_columns,
        y_categories=model.y_categories,
        inputs=[] if model.x_shape else inputs,
        x_shape=list(model.x_shape) if model.x_shape else None,
        y_shape=list(model.y_shape) if model.y_shape else None,
        report=report,
    )
