"""What the service can be asked of a model and a whole dataset."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from fewpair.app.store.datasets import Id
from fewpair.app.store.models import MAX_VERSION
from fewpair.model.answers.suggestion import MAX_COUNT
from fewpair.model.estimates.question import MAX_LEVEL, MAX_QUANTITIES, Asked
from fewpair.training.data.options import Name

MAX_SEED = 2**63 - 1
Level = Annotated[float, Field(gt=0, lt=1)]
Names = Annotated[list[Name], Field(max_length=MAX_QUANTITIES)]
VersionNumber = Annotated[int, Field(ge=1, le=MAX_VERSION, strict=True)]
# The options that not every action takes.
_OPTIONS = {
    "predict": {"quantiles", "samples", "keep", "known"},
    "impute": {"samples"},
    "suggest": {"count"},
    "estimate": set(Asked._fields),
}


class DatasetRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    dataset: Id
    missing: list[Annotated[Name, Field(coerce_numbers_to_str=True)]] = Field(
        [], max_length=100, description="Cell values that mean empty, beside the model's own."
    )
    sheet: Name | None = Field(None, description="Of a workbook. By default, the upload's.")
    seed: int = Field(0, ge=0, le=MAX_SEED)

    @property
    def dataset_ids(self) -> list[str]:
        return [self.dataset]


class TableRequest(DatasetRequest):
    """The options are those of the command that `action` names."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"dataset": "swiss_roll"}]})

    version: VersionNumber | None = None
    action: Literal["predict", "impute", "suggest", "estimate"] = "predict"
    quantiles: list[Level] | None = Field(
        None, max_length=1000, description="For predict. By default 0.05, 0.5 and 0.95."
    )
    samples: int | None = Field(
        None, ge=1, le=100_000, description="Write this many draws, or fillings, of each row."
    )
    keep: list[Name] | None = Field(
        None, max_length=5000, description="For predict: names or globs of columns to copy."
    )
    known: list[Name] | None = Field(
        None, max_length=5000, description="For predict: y columns whose filled cells to use."
    )
    count: int | None = Field(None, ge=1, le=MAX_COUNT, description="For suggest: how many rows.")
    mean: Names | None = Field(None, description="For estimate: y columns.")
    total: Names | None = Field(None, description="For estimate: y columns.")
    share: Names | None = Field(None, description="For estimate: as income>50000 or tenure=rent.")
    quantile: Names | None = Field(None, description="For estimate: as income:0.75.")
    by: Names | None = Field(None, description="For estimate: columns that make groups.")
    every: Name | None = Field(None, description="For estimate: a period, such as 1h or 1d.")
    weight: Name | None = Field(None, description="For estimate: a column of survey weights.")
    level: float | None = Field(
        None, gt=0, le=MAX_LEVEL, description="For estimate: of the intervals. By default 0.95."
    )

    @property
    def asked(self) -> Asked:
        given = self.model_dump(include=set(Asked._fields), exclude_none=True)
        return Asked(**given)

    @model_validator(mode="after")
    def _options_apply(self) -> Self:
        for name in sorted(set().union(*_OPTIONS.values()) - _OPTIONS[self.action]):
            if getattr(self, name):
                raise ValueError(f"{name} does not apply to {self.action}")
        if self.action == "suggest" and not self.count:
            raise ValueError("suggest needs count")
        if self.quantiles and self.samples:
            raise ValueError("give quantiles or samples, not both")
        return self


class EvaluateRequest(DatasetRequest):
    """`dataset` has pairs that the versions were not trained on."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"dataset": "swiss_roll"}]})

    versions: list[VersionNumber] | None = Field(
        None, min_length=1, max_length=16, description="By default, the default version alone."
    )
    paired_y: Id | None = Field(None, description="A dataset of y, if `dataset` holds only x.")
    draws: int = Field(200, ge=20, le=10_000, description="For each pair.")

    @property
    def dataset_ids(self) -> list[str]:
        return list(dict.fromkeys([self.dataset, self.paired_y or self.dataset]))
