"""The door for rows from outside: checks their shape and names, and gives a plain array."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, Protocol

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.cells.missing import Missing
from fewpair.model.cells.numbers import PLAIN_TYPES
from fewpair.model.cells.text import CellError, Cells, respell, unmasked
from fewpair.model.cells.times import put_together, stamp_parts
from fewpair.model.errors import InputError, nearest

# A list of rows, an array, or a frame or series of any library that narwhals knows.
Rows = Any
_ROW_TYPES = frozenset({list, tuple})
_REMEMBERED = 500


class Column(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def numeric(self) -> bool:
        """Whether an array of floats is its own parse."""

    @property
    def in_context(self) -> bool:
        """Whether a cell's value may depend on the cells beside it."""

    def parse(self, cells: Cells, missing: Missing) -> Floats:
        """[row]"""


class RowReader:
    """Rows → [row, column] float64, with NaN where empty."""

    def __init__(
        self, columns: Sequence[Column], field: str, missing_markers: Sequence[float | str] = ()
    ) -> None:
        self.names = [column.name for column in columns]
        self._columns = columns
        self._field = field
        self._missing = Missing(missing_markers)
        # A frame has its own nulls, so its NA is a label.
        self._missing_in_frames = self._missing.but()
        self._numeric = [at for at, column in enumerate(columns) if column.numeric]
        self._others = [at for at, column in enumerate(columns) if not column.numeric]
        self._numeric_index = np.array(self._numeric, np.intp)
        # Requests repeat a few labels, and a look-up is far cheaper than a parse.
        self._known: dict[int, dict[str | None, float]] = {at: {} for at in self._others}

    def __call__(self, rows: Rows, names: Sequence[str] | None = None) -> Floats:
        """`names` are those of a row's cells. A frame has its own, and may have more columns."""
        if isinstance(rows, list | tuple):
            table = self._from_lists(rows, self._order(names))
        elif isinstance(rows, np.ndarray) and rows.ndim:
            table = self._from_array(rows, self._order(names))
        else:
            table = self._from_frame(rows)
        if not len(table):
            raise InputError(f"{self._field} has no rows", field=self._field)
        faults = np.isinf(table)
        if np.count_nonzero(faults):
            row, column = np.argwhere(faults)[0].tolist()
            raise self._fault("must be a finite number", row, column)
        return table

    def _from_lists(self, rows: Sequence[Any], order: list[int] | None) -> Floats:
        width = len(self.names)
        if not _ROW_TYPES.issuperset(map(type, rows)) or set(map(len, rows)) != {width}:
            self._check_shape(rows)
            if not rows:
                return np.empty((0, width))
        if not (self._others or order):
            numbers = _plain(list(chain.from_iterable(rows)), width)
            if numbers is not None:
                return self._missing.cleared(numbers)
        columns: list[Sequence[Any]] = list(zip(*rows, strict=True))
        if order:
            columns = [columns[at] for at in order]
        coded = columns.copy()
        for at, known in self._known.items():
            try:
                coded[at] = list(map(known.__getitem__, columns[at]))
            except (KeyError, TypeError):
                coded[at] = self._learn(at, columns[at])
        table = _plain(list(chain.from_iterable(coded)), len(rows))
        if table is None:
            self._refuse_nan(columns)
            return self._parsed(len(rows), None, columns.__getitem__, self._missing)
        if self._missing.texts:
            table[self._numeric_index] = self._missing.cleared(table[self._numeric_index])
        return table.T

    def _learn(self, at: int, cells: Sequence[Any]) -> list[float]:
        codes, known = self._parse(at, cells, self._missing).tolist(), self._known[at]
        if self._columns[at].in_context:
            return codes
        if len(known) > _REMEMBERED:
            known.clear()
        for cell, code in zip(cells[:_REMEMBERED], codes, strict=False):
            # Only text, since True and 1 would be one key.
            if cell is None or (type(cell) is str and len(cell) <= 100):
                known[cell] = code
        return codes

    def _from_array(self, rows: np.ndarray, order: list[int] | None) -> Floats:
        if rows.shape[1:] != (len(self.names),):
            return self._from_lists(rows.tolist(), order)
        cells = np.asarray(unmasked(rows[:, order] if order else rows))
        numbers = None
        if cells.dtype.kind in "biuf":
            numbers = cells[:, self._numeric_index] if self._others else cells
        return self._parsed(len(cells), numbers, cells.T.__getitem__, self._missing)

    def _from_frame(self, rows: Rows) -> Floats:
        # Only here, so that a server, which is sent lists, never imports narwhals.
        from fewpair.model.cells.frames import as_column
        from fewpair.model.cells.matrices import MatrixFrame, as_any_frame, dense

        frame = as_any_frame(rows, self._field)
        if isinstance(frame, MatrixFrame) and not frame.named:
            return self._from_array(dense(frame.matrices[0]), None)
        if frame is None:
            if len(self.names) == 1 and (column := as_column(rows)):
                return self._from_array(column[1][:, None], None)
            message = f"{self._field} must be a list of rows, an array or a DataFrame"
            raise InputError(message, field=self._field)
        names, known = respell(frame.names, self.names), set(self.names)
        places = {name: [at] for at, name in enumerate(names) if name in known}
        stamps = [self.names[at] for at in self._others if self.names[at] not in places]
        for name in stamps:
            if parts := stamp_parts(name, frame.names):
                places[name] = list(map(frame.names.index, parts))
        self._order([name for name in [*names, *stamps] if name in places])
        used = [places[name] for name in self.names]

        def cells(at: int) -> Cells:
            first, *clock = map(frame.cells, used[at])
            return put_together(first, clock[0], self._missing) if clock else first

        numbers = frame.numbers([used[at][0] for at in self._numeric]) if self._numeric else None
        return self._parsed(len(frame), numbers, cells, self._missing_in_frames)

    def _parsed(
        self,
        rows: int,
        numbers: np.ndarray | None,
        cells: Callable[[int], Cells],
        missing: Missing,
    ) -> Floats:
        """`numbers` are the numeric columns, if they could be taken together."""
        if numbers is not None:
            numbers = self._missing.cleared(np.asarray(numbers, np.float64))
            if not self._others:
                return numbers
        table = np.empty((len(self.names), rows))
        if numbers is not None:
            table[self._numeric_index] = numbers.T
        for at in range(len(self.names)) if numbers is None else self._others:
            table[at] = self._parse(at, cells(at), missing)
        return table.T

    def _parse(self, at: int, cells: Cells, missing: Missing) -> Floats:
        try:
            return self._columns[at].parse(cells, missing)
        except CellError as error:
            raise self._fault(error.problem, error.row, at) from None

    def _order(self, names: Sequence[str] | None) -> list[int] | None:
        """Where each of the model's columns is among `names`. None if they are in order."""
        if names is None or list(names) == self.names:
            return None
        names = respell(names, self.names)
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

    def _check_shape(self, rows: Sequence[Any]) -> None:
        for index, row in enumerate(rows):
            is_row = isinstance(row, list | tuple | np.ndarray)
            if not is_row or len(row) != len(self.names):
                found = f"has {len(row)} cells" if is_row else "is not a list"
                shown = ", ".join(self.names[:8]) + (", …" if len(self.names) > 8 else "")
                raise InputError(
                    f"{self._field} row {index} {found}, but the model takes rows of "
                    f"{len(self.names)} cells: {shown}",
                    field=self._field,
                    row=index,
                )

    def _refuse_nan(self, columns: Sequence[Sequence[Any]]) -> None:
        """A list has null for empty, so "NaN" there is some client's failed arithmetic."""
        for at in self._numeric:
            for row, cell in enumerate(columns[at]):
                if type(cell) is str and cell.lower() == "nan" and cell not in self._missing.texts:
                    raise self._fault("must be a finite number, or null", row, at)

    def _fault(self, problem: str, row: int, column: int) -> InputError:
        name = self.names[column]
        message = f"{self._field} row {row}, column {name!r} {problem}"
        return InputError(message, field=self._field, row=row, column=name)


def _plain(cells: list[Any], width: int) -> Floats | None:
    """The cells in rows of `width`, if all are Python's own numbers or None."""
    if not PLAIN_TYPES.issuperset(map(type, cells)):
        return None
    try:
        return np.array(cells, np.float64).reshape(-1, width)
    except OverflowError:
        return None
