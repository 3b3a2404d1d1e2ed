"""A column of cells as numbers."""

import math
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from pydantic import Field

from fewpair.model.arrays import Floats, Integers
from fewpair.model.cells.missing import Missing
from fewpair.model.cells.numerals import PERCENT, Mark, number, split_limit, split_unit
from fewpair.model.cells.text import (
    EMPTY_AMONG_NUMBERS,
    TEXT_TYPES,
    CellError,
    Cells,
    listed,
    quoted,
    spell,
)
from fewpair.model.record import Record

PLAIN_TYPES = frozenset({float, int, type(None)})


class Spelling(Record):
    """How the text of a column of numbers was written."""

    decimal: Mark | None = Field(None, description="Settles 1,234. Null if nothing showed it.")
    unit: str = Field("", max_length=20, description="A unit or currency. 12% is read as 0.12.")


def is_typed_number(cell: object) -> bool:
    return isinstance(cell, Real | Decimal) and not isinstance(cell, bool | np.timedelta64)


def parse_numbers(cells: Cells, spelling: Spelling, missing: Missing) -> Floats:
    """[row], with NaN for empty. A typed number is taken as it is, whatever the spelling.

    A cell such as <0.5 gives its limit, and `limit_sides` tells it from an exact value.
    """
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "biuf":
        return missing.cleared(np.asarray(cells, np.float64))
    items = listed(cells)
    types = set(map(type, items))
    # What fails here is named by the careful reading below.
    with suppress(OverflowError, ValueError):
        if types <= PLAIN_TYPES:
            return missing.cleared(np.array(items, np.float64))
        if types <= TEXT_TYPES:
            return missing.cleared(_bare(items, spelling.decimal or "."))
    known: dict[str, float] = {}
    values = []
    for row, cell in enumerate(items):
        if type(cell) is not str:
            values.append(_typed(cell, row, spelling, missing))
        elif cell in known:
            values.append(known[cell])
        else:
            values.append(known.setdefault(cell, _written(cell.strip(), row, spelling, missing)))
    return missing.cleared(np.array(values, np.float64))


def limit_sides(cells: Cells) -> Integers:
    """[row]: −1 for a value below its cell's limit, 1 for one above, and 0 for any other."""
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "biuf":
        return np.zeros(len(cells), np.int8)
    sides = [split_limit(cell.strip())[0] if type(cell) is str else 0 for cell in listed(cells)]
    return np.array(sides, np.int8)


def _bare(texts: Sequence[str | None], mark: Mark) -> Floats:
    """Text that is only digits and the mark, with no Python code run for each cell."""
    joined = ";".join(filter(None, texts))
    if joined.encode().translate(None, b"0123456789eE+- ;" + mark.encode()):
        raise ValueError("not bare numbers")
    filled = np.fromiter(map(bool, texts), bool, len(texts))
    parsed = list(map(float, joined.replace(",", ".").split(";")))
    if len(parsed) != filled.sum():
        raise ValueError("a cell holds the separator")
    values = np.full(len(texts), np.nan)
    values[filled] = parsed
    return values


def _typed(cell: Any, row: int, spelling: Spelling, missing: Missing) -> float:
    if not (is_typed_number(cell) or isinstance(cell, bool | np.bool_)):
        return _written(spell(cell), row, spelling, missing)
    try:
        return float(cell)
    except OverflowError:
        return math.inf


def _written(text: str, row: int, spelling: Spelling, missing: Missing) -> float:
    if text in EMPTY_AMONG_NUMBERS or text in missing.texts:
        return math.nan
    digits, unit = split_unit(split_limit(text)[1])
    point, comma = number(digits, "."), number(digits, ",")
    value = comma if point is None or (spelling.decimal == "," and comma is not None) else point
    if value is None or unit not in ("", spelling.unit):
        wanted = f"a number in {spelling.unit}" if spelling.unit else "a number"
        raise CellError(row, f"must be {wanted}, not {quoted(text)}")
    if spelling.decimal is None and "," in digits and comma not in (None, value):
        problem = f"must be written without the comma: {quoted(text)} could be {comma} or {value}"
        raise CellError(row, problem)
    # By its digits, so that 12.3% is the same float as 0.123.
    return float(Decimal(repr(value)).scaleb(-2)) if unit == PERCENT else value
