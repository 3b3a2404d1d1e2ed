"""Lines up two tables' rows as pairs, or says why they don't."""

import re
from pathlib import PureWindowsPath

import numpy as np

from fewpair.model.cells.text import quoted
from fewpair.model.errors import InputError
from fewpair.training.tables.dates import date_columns, seconds
from fewpair.training.tables.images import stem
from fewpair.training.tables.table import Table

_SHARED_COLUMNS = 3
_CLOCK_NAME = re.compile(r"ts|time|time_?stamp|epoch", re.IGNORECASE)


def line_up(x: Table, y: Table) -> list[str]:
    """Gives the column that names a folder's images, if there is one."""
    if x.row_names and y.row_names:
        _require_same_files(x, y)
    elif x.row_names or y.row_names:
        return _follow(*((x, y) if x.row_names else (y, x)))
    elif x is not y and x.named and y.named and x.has_cells and x.rows == y.rows:
        y = y.respelled(x.names)
        theirs = set(y.names)
        shared = [name for name in x.names if name in theirs]
        _require_same_order(x, y, shared)
        _require_same_times(x, y, shared)
    return []


def _cells(table: Table, name: str) -> list[str]:
    return [cell or "" for cell in table.column(name, verbatim=True)]


def _follow(folder: Table, table: Table) -> list[str]:
    """Put the images in the order of the table's column that names them."""
    files = {stem(file): file for file in folder.row_names or ()}
    texts = [name for name in table.names if table.finding(name).texts]
    for name in dict.fromkeys([*texts, table.names[0]]) if table.named else ():
        # A Windows path splits at either slash.
        cells = [PureWindowsPath(cell).name for cell in _cells(table, name)]
        stems = list(map(stem, cells))
        if sorted(stems) == sorted(files):
            folder.arrange([files[each] for each in stems])
            return [name]
        for row, each in enumerate(stems if stems != cells and files.keys() & stems else ()):
            if each not in files:
                message = f"{table.place(row)}: {folder.name} has no image {quoted(cells[row])}"
                raise InputError(message, row=row, column=name)
    padded = [re.sub(r"\d+", lambda digits: digits[0].zfill(20), each) for each in files]
    if table.rows == len(files) and padded != sorted(padded):
        raise InputError(
            f"the images in {folder.name} sort differently as numbers and as text: name them in "
            f"a column of {table.name}, or pad their numbers with zeros"
        )
    return []


def _require_same_order(x: Table, y: Table, shared: list[str]) -> None:
    """An ID that both tables have shows whether their positions match."""
    texts = {name for name in shared if x.finding(name).texts} - set(date_columns(x, shared))
    others = [name for name in shared if not x.in_matrices(name)]
    ends = {*others[:_SHARED_COLUMNS], *others[-_SHARED_COLUMNS:]}
    for name in (name for name in shared if name in texts or name in ends):
        first, second = _cells(x, name), _cells(y, name)
        rows = {cell: row for row, cell in enumerate(first)}
        moved = any(cell and rows.get(cell, row) != row for row, cell in enumerate(second))
        # Two columns of measurements may share a few values by chance.
        is_id = len(set(second)) == len(second) if name in texts else set(second) == set(rows)
        if moved and is_id and len(rows) == len(first):
            raise InputError(
                f"{x.name} and {y.name} have column {quoted(name)} in different orders, but "
                "paired rows are matched by position: sort both by it or, in training, join "
                "them with `on`",
                field="paired_y",
                column=name,
            )


def _require_same_times(x: Table, y: Table, shared: list[str]) -> None:
    dates = set(date_columns(x, shared)) & set(date_columns(y, shared))
    for name in [name for name in shared if name in dates or _CLOCK_NAME.fullmatch(name)]:
        try:
            first, second = seconds(x, name), seconds(y, name)
        except InputError:
            if name not in dates:
                continue
            # Dates that could be read two ways can still be compared as they are written.
            differ = np.array(_cells(x, name)) != np.array(_cells(y, name))
        else:
            # Numbers that don't run in order are a measurement, and not a clock.
            if name not in dates and (np.diff([first, second]) < 0).any():
                continue
            differ = abs(first - second) > 0
        for row in np.flatnonzero(differ)[:1].tolist():
            problem = (
                f"{quoted(_cells(x, name)[row])} is paired by position with "
                f"{quoted(_cells(y, name)[row])} at {y.place(row)}: give both the same times and "
                "zone, or rename one column if they are meant to differ"
            )
            raise x.fault(row, name, problem, field="paired_y")


def _require_same_files(x: Table, y: Table) -> None:
    """Two folders pair by file name, less the suffix. Each is sorted so, and so they line up."""
    for field, table, other in (("paired_y", x, y), ("paired_x", y, x)):
        partners = set(map(stem, other.row_names or ()))
        if alone := [file for file in table.row_names or () if stem(file) not in partners]:
            more = f" (nor have {len(alone) - 1} more)" if alone[1:] else ""
            raise InputError(
                f"{table.name}, {quoted(alone[0])} has no image of the same name in {other.name}"
                f"{more}: add it there, or move this one to the unpaired images",
                field=field,
            )
