"""What a fit gives its caller."""

from dataclasses import dataclass

from fewpair.model.model import Model
from fewpair.training.export.solution import HeldOut
from fewpair.training.preprocess.problem import Problem
from fewpair.training.report.contents import Report
from fewpair.training.report.grid import Grid


@dataclass(frozen=True)
class Fit:
    model: Model
    report: Report
    problem: Problem
    held_out: HeldOut | None  # of the user's own y
    grid: Grid | None = None  # where y is an image

    @property
    def device(self) -> str:
        return str(self.model.manifest.options["device"])
