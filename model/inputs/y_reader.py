"""Rows of y from outside, in which a category may come as its label or as its index."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from fewpair.model.arrays import Floats, Integers
from fewpair.model.cells import UNSEEN, Cells, Missing, RowReader, Rows
from fewpair.model.cells.numbers import is_typed_number, limit_sides
from fewpair.model.cells.text import CellError, listed, quoted, respell, spell
from fewpair.model.columns import LabelColumn, NumberColumn
from fewpair.model.errors import InputError, nearest


class Known(NamedTuple):
    """Cells of y. One such as <0.5 has its limit for a value, and the side that it lies on."""

    values: Floats  # [row, y], with NaN for an empty cell
    sides: Integers | None = None  # [row, y]: −1 below, 1 above and 0 exact. None if all are 0

    @staticmethod
    def of(values: Floats, sides: Integers | None) -> "Known":
        own = None if sides is None else sides * ~np.isnan(values)
        return Known(values, own if own is not None and own.any() else None)

    @staticmethod
    def joined(parts: Sequence["Known"]) -> "Known":
        sides = [np.zeros(v.shape, np.int8) if own is None else own for v, own in parts]
        return Known.of(np.concatenate([each.values for each in parts]), np.concatenate(sides))

    def take(self, rows: Integers) -> "Known":
        return Known.of(self.values[rows], None if self.sides is None else self.sides[rows])


@dataclass(frozen=True)
class _Either:
    """In an array a number is an index. In a list it is whichever of the two it can be."""

    column: LabelColumn
    in_array: bool
    numeric = in_context = False

    @property
    def name(self) -> str:
        return self.column.name

    def parse(self, cells: Cells, missing: Missing) -> Floats:
        count = len(self.column.categories)
        if self.in_array:
            indices = np.asarray(cells, float)
            for row in np.flatnonzero(~np.isin(indices, range(count)) & ~np.isnan(indices))[:1]:
                raise CellError(int(row), f"must be a label's index, from 0 to {count - 1}")
            return indices
        codes = self.column.parse(cells, missing)
        for row, cell in enumerate(listed(cells)):
            if is_typed_number(cell) and cell in range(count):
                if codes[row] not in (UNSEEN, cell):
                    fix = f"give the label as text, as in {quoted(spell(cell))}"
                    raise CellError(row, f"could be a label or an index: {fix}")
                codes[row] = cell
        return codes


class YReader:
    """Rows → [row, y], with NaN for an empty cell, and UNSEEN for a label that the model lacks."""

    def __init__(
        self,
        columns: Sequence[NumberColumn | LabelColumn],
        field: str,
        missing: Sequence[float | str],
    ) -> None:
        self.names = [column.name for column in columns]
        self._places = {name: at for at, name in enumerate(self.names)}
        self._columns, self._field, self._missing = columns, field, missing
        self._frames = RowReader(columns, field, missing)
        self._lists, self._arrays = (
            RowReader(
                [_Either(c, in_array) if isinstance(c, LabelColumn) else c for c in columns],
                field,
                missing,
            )
            for in_array in (False, True)
        )

    def __call__(self, rows: Rows, count: int, *, partial: bool = False) -> Floats:
        """There must be `count` rows. With `partial`, a frame may lack some columns."""
        if isinstance(rows, np.ndarray | list | tuple):
            numeric = isinstance(rows, np.ndarray) and rows.dtype.kind in "iuf"
            values = (self._arrays if numeric else self._lists)(rows)
        else:
            values = self._some_of(rows) if partial else self._frames(rows)
        if len(values) != count:
            message = f"{self._field} has {len(values)} rows, but x has {count}"
            raise InputError(message, field=self._field)
        return values

    def known(self, rows: Rows, count: int, *, partial: bool = False) -> Known:
        """The same, with the sides of any limits."""
        values, sides = self(rows, count, partial=partial), None
        for at, cells in self._text_columns(rows):
            if self._columns[at].kind == "number" and (own := limit_sides(cells)).any():
                sides = np.zeros(values.shape, np.int8) if sides is None else sides
                sides[:, at] = own
        return Known.of(values, sides)

    def _text_columns(self, rows: Rows) -> Iterable[tuple[int, Cells]]:
        """Those that may hold text, of rows that have been read."""
        if isinstance(rows, np.ndarray):
            return () if rows.dtype.kind in "biuf" else enumerate(rows.T)
        if isinstance(rows, list | tuple):
            has_text = str in map(type, chain.from_iterable(rows))
            return enumerate(zip(*rows, strict=True)) if has_text else ()
        from fewpair.model.cells.frames import as_column
        from fewpair.model.cells.matrices import as_any_frame

        if (frame := as_any_frame(rows, self._field)) is None:
            return [(0, column[1])] if (column := as_column(rows)) else ()
        names, places = respell(frame.names, self.names), self._places
        own = (at for at in frame.untyped if names[at] in places)
        return ((places[names[at]], frame.cells(at)) for at in own)

    def _some_of(self, rows: Rows) -> Floats:
        # Only here, so that a server, which is sent lists, never imports narwhals.
        from fewpair.model.cells.matrices import as_any_frame

        frame = as_any_frame(rows, self._field)
        given = set(respell(frame.names, self.names)) if frame is not None else set()
        present = [at for at, name in enumerate(self.names) if name in given]
        if frame is None or not frame.named or len(present) == len(self.names):
            return self._frames(rows)
        if not present:
            hint = nearest(next(iter(frame.names), ""), self.names)
            raise InputError(f"{self._field} has no column of y; {hint}", field=self._field)
        values = np.full((len(frame), len(self.names)), np.nan)
        reader = RowReader([self._columns[at] for at in present], self._field, self._missing)
        values[:, present] = reader(rows)
        return values

    def require_seen(self, values: Floats) -> None:
        """Nothing follows from a label that has no probability."""
        for at, column in enumerate(self._columns):
            if isinstance(column, LabelColumn) and (unseen := values[:, at] == UNSEEN).any():
                row, hint = int(unseen.argmax()), nearest("", column.categories)
                message = f"{self._field} row {row}, column {column.name!r} has a new label; {hint}"
                raise InputError(message, field=self._field, row=row, column=column.name)
