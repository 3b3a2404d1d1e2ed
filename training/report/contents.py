"""The report's totals. They go into the model file, so they hold no training row."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class RowCounts(_Part):
    pairs: int
    unpaired_x: int
    unpaired_y: int
    empty: int = Field(description="Rows with no x and no y, which are set aside.")
    partial_y: int = Field(description="Rows with only part of y.")
    copies: int = Field(0, description="Rows that only repeat a pair, which count once.")


class Unmatched(_Part):
    table: str
    rows: int


class Join(_Part):
    on: list[str]
    matched: int = Field(description="Rows whose key is in more than one table.")
    unmatched: list[Unmatched] = Field(description="For each table, its rows with no partner.")
    notes: list[str] = Field([], exclude=True)

    def __str__(self) -> str:
        alone = ", ".join(f"{each.rows:,} of {each.table}" for each in self.unmatched)
        return (
            f"joined on {', '.join(self.on)}: {self.matched:,} rows matched; unmatched are {alone}"
        )


class WildCell(_Part):
    """A cell so far from the rest of its column that it was read as empty."""

    place: str
    column: str


class Scores(_Part):
    nll: float | None = Field(description="Mean negative log-density, in nats, in y's own units.")
    energy: float = Field(description="Energy score, with y columns divided by their deviation.")
    coverage90: float | None = Field(
        description="Share of y's numbers inside their central 90% interval; null if it has none."
    )


class Gain(_Part):
    """What the unpaired rows gained over the pairs alone, out of fold. Positive is better."""

    nll: float = Field(description="Nats a pair.")
    nll_error: float = Field(description="The standard error of `nll`.")
    energy: float = Field(description="The share by which the energy score fell.")


class ColumnReport(_Part):
    name: str
    rmse: float = Field(description="Out-of-fold error of the predicted mean.")
    explained: float = Field(description="Share of the column's variance that the mean explains.")
    coverage90: float


class CalibrationBin(_Part):
    """Of all the labels of all the pairs, those that were given about one probability."""

    predicted: float
    observed: float = Field(description="The share of them that came true.")
    count: int


class CategoryReport(_Part):
    name: str
    labels: list[str]
    log_loss: float = Field(description="Out of fold, in nats.")
    blind_log_loss: float = Field(description="That of the labels' shares alone.")
    accuracy: float = Field(description="How often the likeliest label was the true one.")
    confusion: list[list[int]] = Field(description="[true label][likeliest label]: pairs.")
    calibration: list[CalibrationBin]


class Shift(_Part):
    """A column whose paired and unpaired rows look like different populations."""

    column: str
    z: float


class SettingReport(_Part):
    name: str
    objective: str
    uses_unpaired: bool = True
    weight: float = 1.0
    nll: float | None = Field(None, description="Out of fold.")
    steps: int = Field(description="The step whose weights were kept.")
    curve: list[tuple[int, float]] = Field([], exclude=True)


class Compact(_Part):
    """The model that is served, against the stack that taught it, on the stack's fresh draws."""

    gates: int
    components: int
    covariance: Literal["diagonal", "full"]
    nll_lost: float = Field(description="Nats a row.")
    energy_ratio: float
    coverage_change: float

    def served(self, scores: Scores) -> Scores:
        """The stack's held-out scores, less what this model loses."""
        covered = scores.coverage90
        return Scores(
            nll=None if scores.nll is None else scores.nll + self.nll_lost,
            energy=scores.energy * self.energy_ratio,
            coverage90=covered and min(max(covered + self.coverage_change, 0.0), 1.0),
        )


class Skill(_Part):
    """The model against draws of y that ignore x, on held-out pairs."""

    gain: float = Field(description="The share by which the energy score is lower.")
    error: float = Field(description="The standard error of `gain`.")
    learned: bool = Field(description="Whether the gain is beyond chance.")


class Importance(_Part):
    column: str
    rise: float = Field(description="The share by which held-out errors grow if it is shuffled.")
    error: float = Field(description="The standard error of `rise`.")


class Report(_Part):
    verdict: str | None = Field(None, description="How good the model is, and for which rows.")
    skill: Skill | None = None
    in_a_row: bool = Field(False, description="Whether stretches of time were held out.")
    outside: float | None = Field(None, description="Share of the unpaired x unlike the pairs.")
    rows: RowCounts
    join: Join | None = None
    held_out: Scores | None = Field(None, description="Each pair by members that never saw it.")
    pairs_alone: Scores | None = None
    unpaired_gain: Gain | None = None
    importance: list[Importance] = Field([], description="Of x's columns, the greatest first.")
    doubling_gain: float | None = Field(
        None, description="The share by which twice the pairs would probably lower the error."
    )
    compact: Compact | None = None
    columns: list[ColumnReport] = []
    categories: list[CategoryReport] = []
    settings: list[SettingReport] = []
    wild_cells: list[WildCell] = []
    shifts: list[Shift] = []
    warnings: list[str] = []
    notes: list[str] = Field([], description="How the files were read.")
