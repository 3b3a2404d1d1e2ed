"""The door for rows from outside: checks cells and column names, and gives plain arrays."""

import datetime
import itertools
import math
import numbers
import re
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.errors import InputError, nearest
from fewpair.model.record import Record

UNSEEN = -1.0
Rows = Sequence[Sequence[Any]] | np.ndarray
# Case matters: "Na" is sodium.
EMPTY_MARKERS = frozenset(
    {"", "NA", "N/A", "n/a", "N/a", "<NA>", "NaN", "nan", "NAN", "-nan", "-NaN", "NaT", "\\N"}
    | {"null", "NULL", "Null", "#N/A", "#NA", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!"}
    | {"#NULL!", "#SPILL!", "#CALC!", "#NV", "#WERT!", "#ZAHL!", "#BEZUG!", "#VALEUR!"}
)
_BOOLEANS = {"TRUE": "true", "True": "true", "FALSE": "false", "False": "false"}
_WHOLE = re.compile(r"^(-?\d+)\.0+$")
_CELLS = str | numbers.Real | np.bool_ | Decimal | datetime.date | datetime.time


def label(cell: Any) -> str | None:
    """A cell as a category: 3, 3.0, "3.0" and " 3" are one."""
    if cell is None or cell != cell:
        return None
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    text = _WHOLE.sub(r"\1", str(cell).strip().removesuffix(" 00:00:00"))
    return None if text in EMPTY_MARKERS else _BOOLEANS.get(text, text)


class CellReader:
    """Rows → [row, column] float64: NaN where empty, and a category as its index or UNSEEN."""

    def __init__(
        self, columns: Sequence[Any], field: str, missing: Sequence[float | str] = ()
    ) -> None:
        self._markers = {label(marker) or str(marker) for marker in missing}
        exact = [marker for marker in missing if not isinstance(marker, str)]
        # Also as they come from a float32 array.
        self._sentinels = {*exact, *(float(np.float32(each)) for each in exact if abs(each) < 1e38)}
        self.names = [column.name for column in columns]
        self._field = field
        self._codes = {
            index: {category: float(code) for code, category in enumerate(column.categories)}
            for index, column in enumerate(columns)
            if column.kind == "category"
        }
        self._ignored = {i for i, column in enumerate(columns) if column.kind == "ignored"}

    def __call__(self, rows: Rows, names: Sequence[str] | None = None) -> Floats:
        if hasattr(rows, "to_frame") and len(self.names) == 1:
            rows = rows.to_frame(self.names[0])
        if hasattr(rows, "columns"):
            rows, names = self._frame(rows)
        elif not (isinstance(rows, list | tuple) or (isinstance(rows, np.ndarray) and rows.ndim)):
            message = f"{self._field} must be a list of rows, an array or a DataFrame"
            raise InputError(message, field=self._field)
        order = None if names is None or list(names) == self.names else self._order(names)
        table = self._numeric(rows)
        if table is None:
            table = self._cell_by_cell(rows, order or range(len(self.names)))
        else:
            table = table[:, order] if order else table
            if self._sentinels:
                table = np.where(np.isin(table, list(self._sentinels)), np.nan, table)
        if np.count_nonzero(np.isfinite(table)) < table.size:
            faults = np.isinf(table) if self._field == "x" else ~np.isfinite(table)
            for row, column in np.argwhere(faults)[:1].tolist():
                raise self._fault("must be a finite number", row, column)
        return table

    def _frame(self, frame: Any) -> tuple[np.ndarray, list[str]]:
        """The cells and names of a DataFrame's columns that the model has."""
        known = set(self.names)
        labels = list(dict.fromkeys(each for each in frame.columns if str(each).strip() in known))
        frame = frame[labels]
        cells = frame.to_numpy()
        if cells.dtype.kind != "f" and hasattr(frame, "isna"):
            cells = np.where(frame.isna(), np.array(None), frame.astype(object))
        return cells, [str(each).strip() for each in frame.columns]

    def _order(self, names: Sequence[str]) -> list[int]:
        """Where each of the model's columns is among `names`."""
        known, position = set(self.names), {name: index for index, name in enumerate(names)}
        for name, count in Counter(names).items():
            if name not in known:
                message = f"the model has no column {name[:80]!r}; {nearest(name, self.names)}"
                raise InputError(message, field="columns", column=name[:80])
            if count > 1:
                raise InputError(f"{name!r} is named twice", field="columns", column=name)
        for name in self.names:
            if name not in position:
                raise InputError(f"column {name!r} is missing", field="columns", column=name)
        return [position[name] for name in self.names]

    def _numeric(self, rows: Rows) -> Floats | None:
        """The common case of a rectangle of numbers, in one call."""
        if self._codes or not len(rows):
            return None
        if isinstance(rows, np.ndarray):
            if hasattr(rows, "mask") and rows.dtype.kind in "biuf":
                rows = np.ma.filled(rows.astype(np.float64), np.nan)
            fits = rows.dtype.kind in "biuf" and rows.shape[1:] == (len(self.names),)
            return np.asarray(rows, np.float64) if fits else None
        if set(map(type, rows)) != {list} or set(map(len, rows)) != {len(self.names)}:
            return None
        cells = list(itertools.chain.from_iterable(rows))
        if not set(map(type, cells)) <= {float, int}:
            return None
        try:
            return np.array(cells, np.float64).reshape(len(rows), -1)
        except OverflowError:
            return None

    def _cell_by_cell(self, rows: Rows, order: Sequence[int]) -> Floats:
        if not len(rows):
            raise InputError(f"{self._field} has no rows", field=self._field)
        for index, row in enumerate(rows):
            listed = isinstance(row, list | tuple | np.ndarray)
            if not listed or len(row) != len(self.names):
                found = f"has {len(row)} cells" if listed else "is not a list"
                shown = ", ".join(self.names[:8]) + (", …" if len(self.names) > 8 else "")
                raise InputError(
                    f"{self._field} row {index} {found}, but the model takes rows of "
                    f"{len(self.names)} cells: {shown}",
                    field=self._field,
                    row=index,
                )
        return np.array(
            [
                [self._cell(row[source], index, column) for column, source in enumerate(order)]
                for index, row in enumerate(rows)
            ]
        )

    def _cell(self, cell: Any, row: int, column: int) -> float:
        if column in self._ignored:
            return 0.0
        if not (cell is None or isinstance(cell, _CELLS)):
            raise self._fault("must be a number, a string or null", row, column)
        if self._markers and (label(cell) or str(cell)) in self._markers:
            cell = None
        if column in self._codes:
            category = label(cell)
            return self._codes[column].get(category, math.nan if category is None else UNSEEN)
        if cell is None or cell == "":
            return math.nan
        try:
            value = float(cell)
        except (TypeError, ValueError, OverflowError):
            raise self._fault(f"must be a number, not {str(cell)[:40]!r}", row, column) from None
        if isinstance(cell, str) and math.isnan(value):
            raise self._fault("must be a finite number", row, column)
        return math.nan if value in self._sentinels else value

    def _fault(self, problem: str, row: int, column: int) -> InputError:
        name = self.names[column]
        message = f"{self._field} row {row}, column {name!r} {problem}"
        return InputError(message, field=self._field, row=row, column=name)


RowReader = CellReader
Cells = Missing = Any
fold = parse_labels = parse_numbers = None


class Spelling(Record): ...
