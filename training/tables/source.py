"""What every format hands to a table, and the limits that they share."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from fewpair.model.errors import InputError, TooLargeError

MAX_COLUMNS = 20_000
MAX_CELLS = 1_000_000_000
BATCH_CELLS = 25_000

# A run of one column: strings as typed, a numeric array, or an object array of anything.
Cells = tuple[str, ...] | np.ndarray


@dataclass(frozen=True)
class Source:
    """A table's cells before anything is decided about their meaning."""

    names: list[str]
    # Given positions in `names`, yields those columns a few rows at a time, from the top.
    batches: Callable[[Sequence[int]], Iterator[Sequence[Cells]]]
    first_row: int = 1
    named: bool = True
    image_shape: tuple[int, int, int] | None = None
    # Semicolon files come from places where 1.234 may be a thousand and more.
    point_may_group: bool = False
    # Worth spooling. Its batches must then break at the same rows whichever columns are asked.
    slow: bool = False
    notes: list[str] = field(default_factory=list)
    row_names: list[str] | None = None
    # Of images: the same cells as arrays [row, column], which spare the work done per column.
    blocks: Callable[[], Iterator[np.ndarray]] | None = None


def batch_rows(width: int) -> int:
    """Few enough rows to keep memory flat, and enough to repay the work done per column."""
    return max(50, BATCH_CELLS // max(width, 1))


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


def check_names(name: str, names: Sequence[str]) -> None:
    if not names:
        raise InputError(f"{name} has no named columns: give it a row of names, then the data")
    seen: set[str] = set()
    for column in names:
        if column in seen:
            raise InputError(
                f"{name} has two columns called {quoted(column)}: rename one", column=column
            )
        seen.add(column)


def quoted(text: str) -> str:
    """Users' text as a message shows it: on one line, and short."""
    return repr(text if len(text) <= 60 else text[:60] + "…")
