"""A table whose columns have been surveyed, and can be streamed as numbers or text."""

import shlex
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, repeat
from typing import Literal

import numpy as np

from fewpair.model.errors import InputError, nearest
from fewpair.training.tables.cells import CellReader, spell
from fewpair.training.tables.source import Cells, Source, check_names, quoted
from fewpair.training.tables.spool import Spool
from fewpair.training.tables.survey import Tally, survey, survey_blocks


@dataclass(frozen=True)
class ColumnInfo:
    """A column's counts of cells. It is of kind "number" if every non-empty cell is a number."""

    name: str
    kind: Literal["number", "text", "empty"]
    numbers: int
    texts: int
    empty: int


class Table:
    """Made by `open_table` or `table_from`. The file must stay in place while it is used."""

    def __init__(self, name: str, source: Source, missing: Sequence[str] = ()) -> None:
        check_names(name, source.names)
        self.name = name
        self.named = source.named
        self.image_shape = source.image_shape
        # The file that each row came from, for a folder of images.
        self.row_names = source.row_names
        self._source = source
        self._reader = CellReader(missing)
        self._positions = {column: position for position, column in enumerate(source.names)}
        self._spool = Spool() if source.slow else None
        blocks = None if missing else source.blocks
        quick = survey_blocks(blocks(), len(source.names)) if blocks else None
        self._blocks = blocks if quick else None
        self.rows, self._surveys, notes = (
            (*quick, []) if quick else survey(source, self._reader, self._spool)
        )
        self.notes = source.notes + notes
        self.columns = [
            _describe(column, found.tally, self.rows)
            for column, found in zip(source.names, self._surveys, strict=True)
        ]

    def place(self, row: int) -> str:
        """How a user finds the 0-based data row `row`."""
        if self.row_names:
            return f"{self.name}, {quoted(self.row_names[row])}"
        word = "index" if self._source.first_row == 0 else "row"
        return f"{self.name}, {word} {row + self._source.first_row}"

    def arrange(self, files: Sequence[str]) -> None:
        """Put a folder's images in this order."""
        assert self.row_names and sorted(files) == sorted(self.row_names)
        # The source reads from this very list.
        self.row_names[:] = files
        self._spool = None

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
        as_typed = {self._position(name) for name in names if name in verbatim}
        strings = as_typed | {self._position(name) for name in names if name in text}
        positions = [self._position(name) for name in names]
        if self._blocks and not strings:
            yield from self._block_chunks(self._blocks(), positions, size)
            return
        batches = self._batches(positions, strings, as_typed)
        pending: list[np.ndarray] = []
        for start in range(0, self.rows, size):
            length = min(size, self.rows - start)
            chunk = [np.empty(length, object if at in strings else float) for at in positions]
            filled = 0
            while names and filled < length:
                if not pending or not len(pending[0]):
                    try:
                        pending = next(batches, [])
                    except OSError as error:
                        raise self._changed() from error
                if not pending:
                    raise self._changed()
                count = min(length - filled, len(pending[0]))
                for column, values in zip(chunk, pending, strict=True):
                    column[filled : filled + count] = values[:count]
                pending = [values[count:] for values in pending]
                filled += count
            yield chunk

    def _block_chunks(
        self, blocks: Iterator[np.ndarray], positions: list[int], size: int
    ) -> Iterator[list[np.ndarray]]:
        rows = (row for block in blocks for row in block[:, positions])
        for start in range(0, self.rows, size):
            length = min(size, self.rows - start)
            chunk = np.array(list(islice(rows, length)), float)
            if len(chunk) < length:
                raise self._changed()
            yield list(chunk.T)

    def _batches(
        self, positions: list[int], strings: set[int], verbatim: set[int]
    ) -> Iterator[list[np.ndarray]]:
        """Take what can be taken from the spool, and read the source for the rest."""
        spool = self._spool if self._spool and self._spool.complete else None
        kept = {at for at in positions if spool and at not in strings and self._surveys[at].clean}
        unread = sorted(set(positions) - kept)
        stored = spool.batches() if spool and kept else repeat(np.empty(0))
        fresh = self._source.batches(unread) if unread else repeat(())
        start = 0
        for numbers, batch in zip(stored, fresh, strict=False):
            columns = {at: numbers[at] for at in kept}
            for at, cells in zip(unread, batch, strict=True):
                columns[at] = (
                    self._texts(at, cells, at in verbatim)
                    if at in strings
                    else self._numbers(at, cells, start)
                )
            if len(set(map(len, columns.values()))) > 1:
                raise self._changed()
            start += len(columns[positions[0]])
            yield [columns[at] for at in positions]

    def _changed(self) -> InputError:
        return InputError(f"{self.name} changed while it was read: try again")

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
