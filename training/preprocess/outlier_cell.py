"""The outliers that were read as missing, as the report counts and names them."""

from dataclasses import dataclass, field

from fewpair.training.stats.part import ReportPart


class WildCell(ReportPart):
    """A cell so far from the rest of its column that it was read as empty."""

    place: str
    column: str


@dataclass(frozen=True)
class Outliers:
    count: int = 0
    named: list[WildCell] = field(default_factory=list)  # the first 50
