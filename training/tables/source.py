"""What every format hands to a table, and the limits that they share."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fewpair.model.arrays import Integers
from fewpair.model.cells.text import listed
from fewpair.model.errors import TooLargeError

MAX_COLUMNS, MAX_MATRIX_COLUMNS = 60_000, 300_000
MAX_CELLS = 1_000_000_000
BLOCK_CELLS = 4_000_000

# An array for each column, or one array [column, row].
Block = Sequence[np.ndarray] | np.ndarray
# Takes the columns' positions, those of them that are wanted as text, and the rows.
Read = Callable[[Sequence[int], Collection[int], slice], Block]


@dataclass(frozen=True)
class Layout:
    """Everything that a file holds round its table too, so that it can be written back whole."""

    grid: Callable[[], Iterator[list[Any]]]  # reads every row from the top
    labels: list[str]  # a name for each cell of a row, and none for a column that is left out
    header: int = 0
    start: int = 1  # the table's first row
    has_blank_rows: bool = False  # whether a row with nothing in it is only a gap
    delimiter: str = ","
    newline: str = "\r\n"
    opening: str = ""  # a byte order mark, or a line that declares the delimiter


@dataclass(frozen=True)
class Source:
    """A table's cells before anything is decided about their meaning."""

    names: list[str]
    rows: int
    read: Read | None  # None for an outline, of which only the shape is known
    # Columns that are read as arrays of numbers, and so need no survey.
    numeric: Collection[int] = ()
    first_row: int = 1
    named: bool = True
    image_shape: tuple[int, int, int] | None = None
    row_names: list[str] | None = None
    sheet: str | None = None
    # Semicolon files come from places where 1.234 may be a thousand and more.
    point_may_group: bool = False
    # Whether some numeric column was text that can only have a decimal point.
    shows_point: bool = False
    has_nulls: bool = False  # whether the format marks empty cells itself, so that NA is a label
    layout: Layout | None = None
    origins: Integers | None = None  # each row's place in the user's table, if that has others
    notes: list[str] = field(default_factory=list)
    matrices: Any = None  # the `MatrixFrame` that it reads from, if any


def block_rows(width: int) -> int:
    """Few enough rows to keep memory flat, and enough to repay the work done per column."""
    return max(1, BLOCK_CELLS // max(width, 1))


def layout_of(headers: list[str], positions: Sequence[int], rows: int, read: Read) -> Layout:
    """For a format that has only its columns."""

    def grid() -> Iterator[list[Any]]:
        yield list(headers)
        for start in range(0, rows, step := block_rows(4 * len(positions))):
            block = read(positions, set(positions), slice(start, min(start + step, rows)))
            yield from map(list, zip(*map(listed, block), strict=True))

    return Layout(grid, headers)


def check_size(name: str, width: int, rows: int = 1, max_columns: int = MAX_COLUMNS) -> None:
    if width > max_columns:
        raise TooLargeError(
            f"{name} has {width:,} columns, and the limit is {max_columns:,}: keep only those "
            "that the model needs"
        )
    if width * rows > MAX_CELLS:
        raise TooLargeError(
            f"{name} has {width * rows:,} cells, and the limit is {MAX_CELLS:,}: use fewer rows"
        )
