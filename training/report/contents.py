"""The report's totals. They go into the model file, so they hold no training row."""

from typing import Literal

from pydantic import Field

from fewpair.training.data.join import Join
from fewpair.training.export.summaries import Compact, SettingReport
from fewpair.training.preprocess.outlier_cell import WildCell
from fewpair.training.stats.part import ReportPart
from fewpair.training.stats.scores import Scores


class RowCounts(ReportPart):
    pairs: int
    unpaired_x: int
    unpaired_y: int
    empty: int = Field(description="Rows with no x and no y, which are set aside.")
    partial_y: int = Field(description="Rows with only part of y.")
    copies: int = Field(0, description="Rows that only repeat a pair, which count once.")


class Gain(ReportPart):
    """What the unpaired rows gained over the pairs alone, out of fold. Positive is better."""

    nll: float = Field(description="Nats a pair.")
    nll_error: float = Field(description="The standard error of `nll`.")
    energy: float = Field(description="The share by which the energy score fell.")


class Retrieval(ReportPart):
    """For a wide y: a held-out pair's mean is compared with many y, by centred cosine."""

    top1: float = Field(description="The share of the pairs whose own y is the nearest.")
    pairs_alone: float = Field(description="The same, for the mean of the pairs alone.")
    candidates: int = Field(description="How many rows of y it is chosen among.")


class ColumnReport(ReportPart):
    name: str
    rmse: float = Field(description="Out-of-fold error of the predicted mean.")
    explained: float = Field(description="Share of the column's variance that the mean explains.")
    coverage90: float


class CalibrationBin(ReportPart):
    """Of all the labels of all the pairs, those that were given about one probability."""

    predicted: float
    observed: float = Field(description="The share of them that came true.")
    count: int


class CategoryReport(ReportPart):
    name: str
    labels: list[str]
    log_loss: float = Field(description="Out of fold, in nats.")
    blind_log_loss: float = Field(description="That of the labels' shares alone.")
    accuracy: float = Field(description="How often the likeliest label was the true one.")
    confusion: list[list[int]] = Field(description="[true label][likeliest label]: pairs.")
    calibration: list[CalibrationBin]


class Shift(ReportPart):
    """A column whose paired and unpaired rows look like different populations."""

    column: str
    z: float


Outcome = Literal["gain", "unconfirmed", "no gain"]


class Skill(ReportPart):
    """The model against draws of other pairs' y, which ignore x, on held-out pairs."""

    gain: float = Field(description="The share by which the energy score is lower.")
    error: float = Field(description="The standard error of `gain`.")
    learned: bool = Field(description="Whether the gain is beyond chance.")
    outcome: Outcome | None = Field(
        None,
        description="`unconfirmed`: too few pairs to confirm a gain, or to rule one out. "
        "Null in the reports of earlier releases.",
    )
    ridge_gain: float | None = Field(None, description="The `gain` of plain ridge regression.")


class Importance(ReportPart):
    column: str
    rise: float = Field(description="The share by which the energy score grows if it is shuffled.")
    error: float = Field(description="The standard error of `rise`.")


class Report(ReportPart):
    verdict: str | None = Field(None, description="How good the model is, and for which rows.")
    skill: Skill | None = None
    in_a_row: bool = Field(False, description="Whether stretches of time were held out.")
    outside: float | None = Field(None, description="Share of the unpaired x that is flagged.")
    rows: RowCounts
    join: Join | None = None
    held_out: Scores | None = Field(None, description="Each pair by fits that left it out.")
    ridge: Scores | None = Field(None, description="Plain ridge regression on the pairs.")
    pairs_alone: Scores | None = None
    unpaired_gain: Gain | None = None
    retrieval: Retrieval | None = None
    importance: list[Importance] = Field([], description="Of x's columns, the greatest first.")
    doubling_gain: float | None = Field(
        None, description="The share by which twice the pairs would probably lower the error."
    )
    compact: Compact | None = None
    columns: list[ColumnReport] = Field([])
    categories: list[CategoryReport] = Field([])
    settings: list[SettingReport] = Field([])
    wild_cells: list[WildCell] = Field([])
    shifts: list[Shift] = Field([])
    warnings: list[str] = Field([])
    notes: list[str] = Field([], description="How the files were read.")
