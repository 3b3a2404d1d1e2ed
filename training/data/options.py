"""What a user can choose about a fit, with its limits. The command and the API share this."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from fewpair.model.cells.zones import zone_of
from fewpair.model.errors import InputError
from fewpair.model.file.network import Device

Method = Literal["mixture", "neural"]
Objective = Literal["auto", "inverse-ot", "likelihood"]
Preset = Literal["default", "quick", "published"]
Covariance = Literal["auto", "diagonal", "full"]
Ends = Annotated[list[float | None], Field(min_length=2, max_length=2)]
Name = Annotated[str, Field(min_length=1, max_length=500)]
Assignments = (
    Annotated[list[Name], Field(max_length=100)]
    | Name
    | Annotated[dict[str, Name], Field(max_length=100)]
)


def assignments(given: Assignments) -> list[str]:
    """Each as name=value, or as a value alone."""
    if isinstance(given, dict):
        return [f"{name}={value}" for name, value in given.items()]
    return [given] if isinstance(given, str) else given


class Options(BaseModel):
    """Sizes and rates that are left out take the preset's values, which differ by member."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    method: Method = Field("mixture", description="`neural` is for images; it has no density.")
    preset: Preset = Field(
        "default", description="`quick` is a rough fit; `published` the paper's."
    )
    objective: Objective = Field("auto", description="`auto` weighs both by held-out pairs.")
    device: Device = Field("auto", description="Where to train. `cuda` fails without a GPU.")
    seed: int = Field(0, ge=0, le=2**32 - 1)
    group: Name | None = Field(None, description="Pairs alike in this column share a fold.")
    time: Name | None = Field(None, description="The column that orders the rows.")
    on: list[Name] = Field(
        [],
        max_length=20,
        description="Join the tables on these columns, in place of stacking them.",
    )
    where: Assignments = Field(
        [], description="Keep the rows in which a column has a value, as in Param=O3."
    )
    zone: Assignments = Field(
        [],
        description="The zone of stamps that have none, as in Europe/Rome or sensor.csv=-05:00.",
    )
    sheet: Name | None = Field(None, description="The sheet to read, of any workbook.")
    bounds: dict[str, Ends] = Field(
        {}, max_length=1000, description="The least and greatest that a y column can be."
    )
    missing: list[Annotated[Name, Field(coerce_numbers_to_str=True)]] = Field(
        [], max_length=100, description="Cell values that mean empty."
    )
    not_missing: list[Name] = Field(
        [], max_length=100, description="Words such as NA that are labels, and don't mean empty."
    )
    categories: list[Name] = Field(
        [], max_length=2000, description="Columns to read as categories though they hold numbers."
    )
    covariance: Covariance = Field("auto", description="The form of each component's covariance.")
    gates: int | None = Field(None, ge=1, le=64, description="M, the number of terms in the cost.")
    components: int | None = Field(
        None, ge=1, le=256, description="N, the Gaussians in the potential, or in a neural start."
    )
    epsilon: float = Field(1.0, ge=1e-3, le=1e3, description="ε, the entropic regularisation.")
    hidden: list[Annotated[int, Field(ge=1, le=512)]] | None = Field(
        None, max_length=4, description="Widths of the hidden layers; [] is a linear network."
    )
    steps: int | None = Field(None, ge=1, le=200_000, description="The most steps of a setting.")
    learning_rate: float | None = Field(None, gt=0, le=1, description="Adam's, for the cost.")
    potential_learning_rate: float | None = Field(
        None, gt=0, le=1, description="Adam's, for the potential."
    )
    langevin_steps: int | None = Field(
        None, ge=1, le=100, description="The steps of each draw of a neural model."
    )
    batch_size: int | None = Field(
        None, ge=4, le=1024, description="The rows of each training step of a neural model."
    )

    @field_validator("where")
    @classmethod
    def _conditions(cls, given: Assignments) -> list[str]:
        for each in (each for each in assignments(given) if "=" not in each):
            raise ValueError(f"write a column and a value, as in Param=O3, not {each[:80]!r}")
        return assignments(given)

    @field_validator("zone")
    @classmethod
    def _zones(cls, given: Assignments) -> list[str]:
        for each in assignments(given):
            zone_of(each.rpartition("=")[2].strip())
        return assignments(given)

    @field_validator("bounds")
    @classmethod
    def _ordered(cls, bounds: dict[str, Ends]) -> dict[str, Ends]:
        for name, (low, high) in bounds.items():
            if low is not None and high is not None and low >= high:
                raise ValueError(f"the lower bound of {name[:80]!r} must be below the upper")
        return bounds

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        foreign = {
            "mixture": {"langevin_steps": self.langevin_steps, "batch_size": self.batch_size},
            "neural": {
                "gates": self.gates,
                "covariance": self.covariance != "auto",
                "epsilon": self.epsilon != 1,
                "the published preset": self.preset == "published",
                "the likelihood objective": self.objective == "likelihood",
            },
        }
        for name, given in foreign[self.method].items():
            if given:
                raise ValueError(f"{name} does not apply to the {self.method} method")
        if self.preset == "published" and self.objective == "likelihood":
            raise ValueError("the published preset has only the inverse-ot objective")
        if (self.gates or 4) * (self.components or 64) > 2048:
            raise ValueError("gates × components must be at most 2048; set both")
        return self


def options_from(values: dict[str, object]) -> Options:
    """Options, or a one-line error that names the first one at fault."""
    try:
        return Options.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        field = str(first["loc"][0]) if first["loc"] else "options"
        message = first["msg"].removeprefix("Value error, ")
        raise InputError(f"{field}: {message}", field=field) from None
