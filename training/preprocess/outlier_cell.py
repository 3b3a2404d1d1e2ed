"""An outlier, as the report names it."""

from fewpair.training.stats.part import ReportPart


class WildCell(ReportPart):
    """A cell so far from the rest of its column that it was read as empty."""

    place: str
    column: str
