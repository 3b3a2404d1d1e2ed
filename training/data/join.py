"""How a join of tables went."""

from pydantic import Field

from fewpair.training.stats.part import ReportPart


class Unmatched(ReportPart):
    table: str
    rows: int


class Join(ReportPart):
    on: list[str]
    matched: int = Field(description="Rows whose key is in more than one table.")
    unmatched: list[Unmatched] = Field(description="For each table, its rows with no partner.")
    time: str | None = Field(None, exclude=True)  # the key that holds times
    notes: list[str] = Field([], exclude=True)

    def __str__(self) -> str:
        alone = ", ".join(f"{each.rows:,} of {each.table}" for each in self.unmatched)
        return (
            f"joined on {', '.join(self.on)}: {self.matched:,} rows matched; unmatched are {alone}"
        )
