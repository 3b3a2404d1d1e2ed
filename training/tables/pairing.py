"""Whether two tables' rows line up as pairs."""

from model.errors import InputError
from training.tables.images import stem
from training.tables.source import quoted
from training.tables.table import Table


def require_same_files(x: Table, y: Table) -> None:
    """Two folders pair by file name, less the suffix. Each is sorted so, and so they line up."""
    if not (x.row_names and y.row_names):
        return
    for field, table, other in (("paired_y", x, y), ("paired_x", y, x)):
        partners = set(map(stem, other.row_names or ()))
        if alone := [file for file in table.row_names or () if stem(file) not in partners]:
            more = f" (nor have {len(alone) - 1} more)" if alone[1:] else ""
            raise InputError(
                f"{table.name}, {quoted(alone[0])} has no image of the same name in {other.name}"
                f"{more}: add it there, or move this one to the unpaired images",
                field=field,
            )
