"""Whether a row is one of names, where some or all of them are numbers."""

from collections.abc import Iterable, Sequence

import numpy as np

from fewpair.model.cells.numerals import any_number, split_unit, value_of
from fewpair.model.cells.text import EMPTY_AMONG_NUMBERS

Row = Sequence[str]


def is_word(cell: str) -> bool:
    return cell not in EMPTY_AMONG_NUMBERS and any_number(cell) is None


def _numbers_under(position: int, rows: Sequence[Row]) -> list[float]:
    """A column's numbers, or none if it is mostly words."""
    cells = [row[position] for row in rows if position < len(row)]
    found = list(map(value_of, cells))
    values = [value for value in found if value is not None]
    words = sum(value is None and is_word(cell) for cell, value in zip(cells, found, strict=True))
    return values if len(values) > words else []


def _labels_numbers(row: Row, below: Sequence[Row]) -> bool:
    words = (at for at, cell in enumerate(row) if is_word(cell) and not _repeated(at, cell, below))
    return any(_numbers_under(at, below) for at in words)


def _repeated(position: int, cell: str, rows: Sequence[Row]) -> bool:
    """Whether the cell is a number whose unit the next row has too, and so data."""
    unit = split_unit(cell)[1]
    return bool(unit and rows) and split_unit("".join(rows[0][position : position + 1]))[1] == unit


def is_header(row: Row, below: Sequence[Row]) -> bool:
    numbered = {at: value for at, cell in enumerate(row) if (value := any_number(cell)) is not None}
    if not numbered or _labels_numbers(row, below):
        return True
    names = np.array(list(numbered.values()))
    if not np.isfinite(names).all() or set(np.sign(np.diff(names))) not in ({1}, {-1}, set()):
        return False
    columns = [_numbers_under(at, below) for at in numbered]
    # pandas numbers the columns of an array from 0.
    if np.array_equal(names, np.arange(len(names))):
        indexed = not row[0] and all(other[0] for other in below if any(other))
        fractional = all(any(value % 1 for value in column) for column in columns)
        if (indexed and _numbers_under(0, below)) or len(names) >= (3 if fractional else 8):
            return True
    if len(names) >= 10 and _evenly_spaced(row, numbered):
        return not any(_evenly_spaced(other, numbered) for other in below[:5])
    # Wavelengths and years run in order, and lie well away from the values under them.
    return len(names) >= 2 and sum(map(_is_apart, names, columns)) >= 0.9 * len(names)


def _is_apart(value: float, column: list[float]) -> bool:
    if len(column) < 2:
        return not column
    low, high = min(column), max(column)
    reach = max(high - low, abs(low), abs(high))
    return not low - reach <= value <= high + reach


def _evenly_spaced(row: Row, positions: Iterable[int]) -> bool:
    values = np.array([any_number(row[at]) if at < len(row) else None for at in positions], float)
    steps = np.diff(np.where(np.isinf(values), np.nan, values))
    return bool(steps[0] and np.allclose(steps, steps[0], rtol=0.05))
