"""A table whose columns have been surveyed, and can be streamed as numbers or text."""

import shlex
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from model.errors import InputError, nearest
from training.tables.cells import CellReader, spell
from training.tables.source import Cells, Source, check_names, quoted
from training.tables.survey import Tally, survey


@dataclass(frozen=True)
class ColumnInfo:
    """A column's counts of cells. It is of kind "number" if every non-empty cell is a number."""

    name: str
    kind: Literal["number", "text", "empty"]
    numbers: int
    texts: int
    empty: int


class Table:
    """Made by `open_table` or `table_from`. Holds no file open, and no rows of a CSV."""

    def __init__(self, name: str, source: Source, missing: Sequence[str] = ()) -> None:
        check_names(name, source.names)
        self.name = name
        self.named = source.named
        self.image_shape = source.image_shape
        self._source = source
        self._reader = CellReader(missing)
        self._positions = {column: position for position, column in enumerate(source.names)}
        self.rows, self._surveys, notes = survey(source, self._reader)
        self.notes = source.notes + notes
        self.columns = [
            _describe(column, found.tally, self.rows)
            for column, found in zip(source.names, self._surveys, strict=True)
        ]

    def place(self, row: int) -> str:
        """How a user finds the 0-based data row `row`."""
        word = "index" if self._source.first_row == 0 else "row"
        return f"{self.name}, {word} {row + self._source.first_row}"

    def chunks(
        self,
        names: Sequence[str],
        *,
        text: Collection[str] = (),
        verbatim: Collection[str] = (),
        size: int = 50_000,
    ) -> Iterator[list[np.ndarray]]:
        """Yield an array for each of `names`, `size` rows at a time and then the remainder.

        Arrays are float64 with NaN for empty. Those in `text` hold stripped strings and None,
        as do those in `verbatim`, in which only a blank cell is empty.
        """
        positions = [self._position(name) for name in names]
        as_typed = set(verbatim)
        strings = as_typed.union(text)
        batches = self._source.batches(positions)
        pending: list[np.ndarray] = []
        read = 0
        for start in range(0, self.rows, size):
            length = min(size, self.rows - start)
            chunk = [np.empty(length, object if name in strings else float) for name in names]
            filled = 0
            while names and filled < length:
                if not pending or not len(pending[0]):
                    batch = next(batches, None)
                    if batch is None:
                        raise InputError(f"{self.name} changed while it was read: try again")
                    pending = [
                        self._texts(position, cells, name in as_typed)
                        if name in strings
                        else self._numbers(position, cells, read)
                        for name, position, cells in zip(names, positions, batch, strict=True)
                    ]
                    read += len(batch[0])
                count = min(length - filled, len(pending[0]))
                for column, values in zip(chunk, pending, strict=True):
                    column[filled : filled + count] = values[:count]
                pending = [values[count:] for values in pending]
                filled += count
            yield chunk

    def _position(self, name: str) -> int:
        if name not in self._positions:
            raise InputError(
                f"{self.name} has no column {quoted(name)}: {nearest(name, self._positions)}",
                column=name,
            )
        return self._positions[name]

    def _texts(self, position: int, cells: Cells, verbatim: bool) -> np.ndarray:
        return self._reader.texts(cells, self._surveys[position].tally.mark, verbatim=verbatim)

    def _numbers(self, position: int, cells: Cells, start: int) -> np.ndarray:
        found = self._surveys[position]
        if found.doubt is not None:
            row, value = found.doubt
            raise self._fault(
                position,
                row,
                f"{quoted(value)} could be a decimal or have a thousands separator: save the file "
                "as .xlsx, or as a comma-separated CSV with decimal points and no such separators",
            )
        values, texts = self._reader.numbers(cells, found.tally.mark)
        if texts and not found.tally.numeric:
            row = min(texts)
            raise self._unusable(position, start + row, texts[row], "a number")
        if np.isinf(values).any():
            row = int(np.isinf(values).argmax())
            raise self._unusable(position, start + row, spell(cells[row]), "finite")
        return values

    def _unusable(self, position: int, row: int, value: str, wanted: str) -> InputError:
        argument = shlex.quote(value) if value.isprintable() and len(value) <= 60 else "VALUE"
        return self._fault(
            position,
            row,
            f"{quoted(value)} is not {wanted}: correct it, or read it as empty with "
            f"--missing {argument}",
        )

    def _fault(self, position: int, row: int, problem: str) -> InputError:
        column = self.columns[position].name
        message = f"{self.place(row)}, column {quoted(column)}: {problem}"
        return InputError(message, row=row, column=column)


def _describe(name: str, tally: Tally, rows: int) -> ColumnInfo:
    texts = 0 if tally.numeric else tally.texts
    kind: Literal["number", "text", "empty"] = (
        "text" if texts else "number" if tally.numbers else "empty"
    )
    return ColumnInfo(name, kind, tally.numbers, texts, rows - tally.numbers - texts)
