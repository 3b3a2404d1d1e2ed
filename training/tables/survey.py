"""One pass over a table, to count each column's kinds of cell and find its decimal mark."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fewpair.training.tables.cells import EMPTY_AMONG_NUMBERS, MARKS, CellReader, Mark, spell
from fewpair.training.tables.source import Cells, Source, quoted
from fewpair.training.tables.spool import Spool


@dataclass
class Tally:
    """A column's cells as they read under one decimal mark."""

    mark: Mark
    numbers: int = 0
    texts: int = 0
    # Those of the texts that are in EMPTY_AMONG_NUMBERS.
    placeholders: int = 0

    @property
    def numeric(self) -> bool:
        return self.numbers > 0 and self.texts == self.placeholders

    def add(self, values: np.ndarray, texts: dict[int, str]) -> None:
        self.numbers += len(values) - int(np.count_nonzero(np.isnan(values)))
        self.texts += len(texts)
        self.placeholders += sum(map(EMPTY_AMONG_NUMBERS.__contains__, texts.values()))


class ColumnSurvey:
    """Reads a column under both decimal marks, until one of them explains more cells."""

    def __init__(self) -> None:
        self.tallies = [Tally(mark) for mark in MARKS]
        # The row and text of the first cell, such as 1,234, whose value hangs on the mark.
        self.doubt: tuple[int, str] | None = None
        self._revised = False
        self._infinite = False

    @property
    def clean(self) -> bool:
        """Whether the values that `add` gave are final, and none of them is at fault."""
        usable = self.tally.numeric or not self.tally.texts
        return usable and not (self.doubt or self._revised or self._infinite)

    @property
    def tally(self) -> Tally:
        return self.tallies[0]

    @property
    def settled(self) -> bool:
        return len(self.tallies) == 1

    def add(self, cells: Cells, start: int, reader: CellReader) -> np.ndarray:
        """Count the cells from row `start` on, and give their values as best known so far."""
        values, texts = reader.numbers(cells, self.tally.mark)
        self.tally.add(values, texts)
        if not self.settled:
            point, comma = self.tallies
            other = reader.numbers(cells, ",") if _has_marks(cells) else (values, texts)
            comma.add(*other)
            differ = np.flatnonzero((values < other[0]) | (values > other[0]))
            if point.texts != comma.texts:
                self.settle("." if point.texts < comma.texts else ",")
                values = values if self.tally is point else other[0]
            elif differ.size and self.doubt is None:
                self.doubt = (start + int(differ[0]), spell(cells[differ[0]]))
        self._infinite |= bool(np.isinf(values).any())
        return values

    def settle(self, mark: Mark) -> None:
        self.tallies = [tally for tally in self.tallies if tally.mark == mark]
        self._revised = self.doubt is not None and mark != "."
        self.doubt = None


def survey(
    source: Source, reader: CellReader, spool: Spool | None
) -> tuple[int, list[ColumnSurvey], list[str]]:
    """The number of rows, what each column holds, and notes on what was decided."""
    columns = [ColumnSurvey() for _ in source.names]
    rows = 0
    for batch in source.batches(range(len(columns))):
        values = [c.add(cells, rows, reader) for c, cells in zip(columns, batch, strict=True)]
        if spool is not None:
            spool.add(values)
        rows += len(batch[0])

    # A column that can't tell follows the others, if they agree.
    proven = {column.tally.mark for column in columns if column.settled and column.tally.numeric}
    followed = []
    for name, column in zip(source.names, columns, strict=True):
        if column.doubt is None:
            continue
        if "." in column.doubt[1] and not source.point_may_group and "," not in proven:
            column.settle(".")
        elif len(proven) == 1:
            column.settle(*proven)
            followed.append(name)

    numeric = {n: c.tally for n, c in zip(source.names, columns, strict=True) if c.tally.numeric}
    decisions = {
        "read decimal commas": [n for n, tally in numeric.items() if tally.mark == ","],
        "let the other columns decide how to read numbers such as 1,234": followed,
        "read words such as None or ? as empty": [n for n, t in numeric.items() if t.placeholders],
    }
    notes = [f"{what} in {_some(names)}" for what, names in decisions.items() if names]
    return rows, columns, notes


def survey_blocks(
    blocks: Iterable[np.ndarray], width: int
) -> tuple[int, list[ColumnSurvey]] | None:
    """The same for numeric arrays [row, column], all at once. None if a cell is infinite."""
    rows, counts = 0, np.zeros(width, int)
    for block in blocks:
        if np.isinf(block).any():
            return None
        rows += len(block)
        counts += np.isfinite(block).sum(axis=0)
    columns = [ColumnSurvey() for _ in range(width)]
    for column, count in zip(columns, counts.tolist(), strict=True):
        column.tally.numbers = count
    return rows, columns


def _has_marks(cells: Cells) -> bool:
    if isinstance(cells, tuple):
        joined = "".join(cells)
    elif cells.dtype == object:
        joined = "".join(cell for cell in cells if isinstance(cell, str))
    else:
        return False
    return "." in joined or "," in joined


def _some(names: list[str]) -> str:
    return ", ".join(map(quoted, names[:5])) + (f" and {len(names) - 5} more" if names[5:] else "")
