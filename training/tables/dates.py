"""A table's columns of dates and time stamps."""

from collections.abc import Sequence

from fewpair.model.arrays import Floats
from fewpair.model.cells import CellError, Missing, parse_times
from fewpair.model.cells.times import looks_like_time
from fewpair.training.tables.table import Table

_HEAD_ROWS = 100


def date_columns(table: Table, names: Sequence[str]) -> list[str]:
    """Those of `names` whose first cells are written as dates."""
    heads = table.head([name for name in names if table.finding(name).texts], _HEAD_ROWS)
    labels = {name: set(filter(None, cells)) for name, cells in heads.items()}
    return [name for name, texts in labels.items() if texts and all(map(looks_like_time, texts))]


def holds_dates(table: Table, name: str) -> bool:
    """Whether a column that is known to hold times has them as dates, and not as numbers."""
    finding = table.finding(name)
    return finding.texts > finding.numbers


def day_first(tables: Sequence[Table], name: str) -> bool | None:
    """Whether the first of these tables that shows it has its days before its months."""
    found = (table.day_first(name) for table in tables)
    return next((each for each in found if each is not None), None)


def seconds(table: Table, name: str, usual: bool | None = None) -> Floats:
    """Dates as seconds since 1970, and numbers as they are."""
    if not holds_dates(table, name):
        return table.column(name)
    try:
        return parse_times(table.column(name, text=True), Missing(), usual)
    except CellError as error:
        raise table.fault(error.row, name, error.problem, field="time") from None
