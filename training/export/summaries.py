"""What a method tells the report of its own training."""

from typing import Literal

from pydantic import Field

from fewpair.training.stats.part import ReportPart
from fewpair.training.stats.scores import Scores


class SettingReport(ReportPart):
    name: str
    objective: str
    uses_unpaired: bool = True
    weight: float = 1.0
    nll: float | None = Field(None, description="Out of fold.")
    steps: int = Field(description="The step whose weights were kept.")
    curve: list[tuple[int, float]] = Field([], exclude=True)


class Compact(ReportPart):
    """The model that is served, against the ensemble that taught it, on that one's fresh draws."""

    gates: int
    components: int
    covariance: Literal["diagonal", "full"]
    nll_lost: float = Field(description="Nats a row.")
    energy_ratio: float
    coverage_change: float

    def served(self, scores: Scores) -> Scores:
        """The ensemble's held-out scores, less what this model loses."""
        covered = scores.coverage90
        return Scores(
            nll=None if scores.nll is None else scores.nll + self.nll_lost,
            energy=scores.energy * self.energy_ratio,
            coverage90=covered and min(max(covered + self.coverage_change, 0.0), 1.0),
        )
