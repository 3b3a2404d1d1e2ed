"""Finding the row of names among the first rows of a sheet."""

from collections.abc import Sequence

import numpy as np

from fewpair.model.cells import EMPTY_MARKERS
from fewpair.model.errors import InputError
from fewpair.training.tables.cells import EMPTY_AMONG_NUMBERS, any_number

Row = Sequence[str]
_TITLE_ROWS = 50


def find_header(name: str, rows: Sequence[Row]) -> int:
    """The position of the header in `rows`, whose cells are stripped and not all blank."""
    filled = [sum(map(bool, row)) for row in rows]
    widest = max(filled)
    # A title fills a cell or two; a header fills most, though not the one over an index.
    header = next(
        position
        for position, row in enumerate(rows)
        if 2 * filled[position] > widest or (widest == 2 and len(row) == 2 and row[1])
    )
    # Over a narrow table, "Exported,2024-05-01" passes that test. The real header then comes
    # later: wider or after a gap, and all words, with only numbers under one of them.
    for later in range(header + 1, min(header + _TITLE_ROWS, len(rows))):
        above = max(filled[header:later])
        stands_out = filled[later] > above or (filled[later] == above and not filled[later - 1])
        if (
            stands_out
            and all(_is_word(cell) for cell in rows[later] if cell)
            and _labels_numbers(rows[later], rows[later + 1 :])
            # Never give up a header that already has data under it.
            and not _labels_numbers(rows[header], rows[header + 1 : later])
        ):
            header = later
            break
    if not _is_header(rows[header], rows[header + 1 :]):
        raise InputError(
            f"{name}, row {header + 1} looks like data, not column names: add a row of names "
            "above it, or if these are the names, put a letter before one of them",
        )
    return header


def _is_word(cell: str) -> bool:
    return (
        cell not in EMPTY_MARKERS and cell not in EMPTY_AMONG_NUMBERS and any_number(cell) is None
    )


def _numbers_under(position: int, rows: Sequence[Row]) -> list[float]:
    """A column's numbers, or none if it is mostly words."""
    cells = [row[position] for row in rows if position < len(row)]
    values = [value for value in map(any_number, cells) if value is not None]
    return values if len(values) > sum(map(_is_word, cells)) else []


def _labels_numbers(row: Row, below: Sequence[Row]) -> bool:
    return any(_is_word(cell) and _numbers_under(at, below) for at, cell in enumerate(row))


def _is_header(row: Row, below: Sequence[Row]) -> bool:
    numbered = {at: value for at, cell in enumerate(row) if (value := any_number(cell)) is not None}
    if not numbered or _labels_numbers(row, below):
        return True
    names = np.array(list(numbered.values()))
    if not np.isfinite(names).all():
        return False
    steps = np.diff(names)
    if not ((steps > 0).all() or (steps < 0).all()):
        return False
    columns = [_numbers_under(at, below) for at in numbered]
    # pandas numbers the columns of an array from 0.
    if np.array_equal(names, np.arange(len(names))):
        indexed = not row[0] and all(other[0] for other in below if any(other))
        fractional = all(any(value % 1 for value in column) for column in columns)
        if (indexed and _numbers_under(0, below)) or len(names) >= (3 if fractional else 8):
            return True
    # Wavelengths and years run in order, and lie well away from the values under them.
    apart = [
        not column or (len(column) > 1 and _far(value, min(column), max(column)))
        for value, column in zip(numbered.values(), columns, strict=True)
    ]
    if len(names) >= 10 and np.allclose(steps, steps[0], rtol=0.05):
        return not any(_evenly_spaced(other, list(numbered)) for other in below[:5])
    return len(names) >= 2 and sum(apart) >= 0.9 * len(names)


def _far(value: float, low: float, high: float) -> bool:
    reach = max(high - low, abs(low), abs(high))
    return not low - reach <= value <= high + reach


def _evenly_spaced(row: Row, positions: Sequence[int]) -> bool:
    values = np.array([any_number(row[at]) if at < len(row) else None for at in positions], float)
    if not np.isfinite(values).all():
        return False
    steps = np.diff(values)
    return bool(steps[0] and np.allclose(steps, steps[0], rtol=0.05))
