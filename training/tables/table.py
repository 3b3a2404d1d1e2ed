"""A table whose columns can be streamed as numbers or text."""

import copy
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from fewpair.model.arrays import Flags, Floats, Integers
from fewpair.model.cells import CellError, Missing, Spelling, parse_labels, parse_numbers
from fewpair.model.cells.matrices import cleared
from fewpair.model.cells.numbers import limit_sides
from fewpair.model.cells.numerals import Mark
from fewpair.model.cells.text import listed, quoted, respell, some, spell
from fewpair.model.errors import InputError, nearest
from fewpair.training.tables.source import Block, Layout, Source, block_rows, layout_of
from fewpair.training.tables.survey import CORRECT_OR_MARK, Finding, Tally, findings_of, unusable

_TYPED = Finding(numbers=0, texts=0, spelling=Spelling())
_LISTED_ROWS = 50_000


@dataclass(frozen=True)
class ColumnInfo:
    """A column's counts of cells. It is of kind "number" if every non-empty cell is a number."""

    name: str
    kind: Literal["number", "text", "empty"]
    numbers: int
    texts: int
    empty: int


class Table:
    """Made by `open_table` or `table_from`. The file must stay in place while it is used.

    `expected` is how a model's training data spelled its numbers. It settles what the table can't.
    """

    zone: str | None = None  # of its stamps that have none
    time: str | None = None  # a column that the user named as one of times
    codes: Mapping[str, Sequence[float]] = {}  # by column: values that were found to mean empty
    keys: Sequence[str] = ()  # the columns that say which row is which, if the rows are new ones

    def __init__(
        self,
        name: str,
        source: Source,
        missing: Missing | None = None,
        expected: Mapping[str, Spelling] | None = None,
    ) -> None:
        if not source.names:
            raise InputError(f"{name} has no named columns: give it a row of names, then the data")
        [(column, count)] = Counter(source.names).most_common(1)
        if count > 1:
            message = f"{name} has two columns called {quoted(column)}: rename one"
            raise InputError(message, column=column)
        self.name, self._expected = name, expected or {}
        self.missing = (missing or Missing()).but() if source.has_nulls else missing or Missing()
        self.named, self.image_shape, self.sheet = source.named, source.image_shape, source.sheet
        self.has_cells = source.read is not None
        self._own = source  # as the user gave it
        self._findings: dict[int, Finding] = {}
        self.orders: dict[str, bool | None] = {}  # by column: whether its days come first
        self._read_from(source, range(len(source.names)))

    def _read_from(self, source: Source, surveyed: Iterable[int]) -> None:
        self.source, self.names, self.rows = source, source.names, source.rows
        # The file that each row came from, for a folder of images.
        self.row_names = source.row_names
        self._positions = {column: at for at, column in enumerate(self.names)}
        self.parsed_times: dict[tuple[str, bool | None, str | None], Floats] = {}
        vars(self).pop("columns", None)
        surveyed = set(surveyed)
        self._findings = {at: each for at, each in self._findings.items() if at not in surveyed}
        if self.has_cells and surveyed:
            self._findings |= self._survey(sorted(surveyed))

    def derived(self, source: Source, surveyed: Iterable[int] = ()) -> Self:
        """With other cells or names. Only the `surveyed` columns are looked at again."""
        table = copy.copy(self)
        table.orders = dict(self.orders)
        table._read_from(source, surveyed)
        return table

    def noting(self, *notes: str | None) -> Self:
        added = list(filter(None, notes))
        return (
            self.derived(replace(self.source, notes=self.source.notes + added)) if added else self
        )

    @property
    def notes(self) -> list[str]:
        decided = defaultdict(list)
        for at, finding in self._findings.items():
            for note in finding.notes:
                decided[note].append(self.names[at])
        return self.source.notes + [f"{note} in {some(names)}" for note, names in decided.items()]

    @property
    def named_notes(self) -> list[str]:
        return [f"{self.name}: {note}" for note in self.notes]

    @property
    def layout(self) -> Layout:
        """Of the user's table, before any change."""
        own = self._own
        assert own.read
        return own.layout or layout_of(own.names, range(len(own.names)), own.rows, own.read)

    @property
    def decimal_mark(self) -> Mark | None:
        """The one that its numbers show, if they agree."""
        marks = {each.spelling.decimal for each in self._findings.values()} - {None}
        marks |= {"."} if self.source.shows_point else set()
        return marks.pop() if len(marks) == 1 else None

    @cached_property
    def columns(self) -> list[ColumnInfo]:
        """Counting takes a pass over the numbers."""
        findings = list(map(self.finding, self.names))
        counts = np.array([finding.numbers for finding in findings])
        usable = [at for at, finding in enumerate(findings) if not (finding.fault or finding.texts)]
        counts[usable] = 0
        if self.matrices is not None:
            # Counting them would make sparse cells dense.
            counts[: self.matrices.width] = self.rows
            usable = [at for at in usable if at >= self.matrices.width]
        for start, block in self._blocks(usable, (), 1) if usable else ():
            values = self._numbers(usable, block, start)
            counts[usable] += [np.count_nonzero(column == column) for column in values]
        columns = []
        for name, finding, numbers in zip(self.names, findings, counts.tolist(), strict=True):
            empty = self.rows - numbers - finding.texts
            kind: Literal["number", "empty"] = "number" if numbers else "empty"
            counted = (numbers, finding.texts, empty)
            columns.append(ColumnInfo(name, "text" if finding.texts else kind, *counted))
        return columns

    def __contains__(self, name: str) -> bool:
        return name in self._positions

    def finding(self, name: str) -> Finding:
        """What the column's text holds. A column of typed numbers has no text, and no counts."""
        return self._findings.get(self._position(name), _TYPED)

    @property
    def matrices(self) -> Any:
        """The table as a frame of matrices, if it is one."""
        return self.source.matrices

    def in_matrices(self, name: str) -> bool:
        return self.matrices is not None and self._position(name) < self.matrices.width

    def matrix(self, names: Sequence[str]) -> tuple[Any, Flags] | None:
        """These columns as a sparse matrix, and the rows that have them. None if they are dense."""
        if not all(map(self.keeps_sparse, names)):
            return None
        matrix = self.matrices.matrix(list(map(self._position, names)))
        if isinstance(matrix, np.ndarray):
            return None
        return cleared(matrix, self.missing), np.ones(self.rows, bool)

    def keeps_sparse(self, name: str) -> bool:
        """Whether a sparse matrix that had this column would stay so. Not if 0 means empty."""
        return self.in_matrices(name) and not self.missing.marks_zero

    def respelled(self, known: Sequence[str]) -> Self:
        """The table under the `known` spelling of those names that differ only by case or zeros."""
        if (names := respell(self.names, known)) == self.names:
            return self
        changed = [(old, new) for old, new in zip(self.names, names, strict=True) if old != new]
        notes = [f"took {quoted(old)} for {quoted(new)}" for old, new in changed[:5]]
        return self.derived(replace(self.source, names=names)).noting(*notes)

    def marking(self, missing: Sequence[str]) -> "Table":
        """The same cells, with these markers for empty."""
        return Table(self.name, self.source, Missing(missing))

    def origins(self, rows: Integers) -> Integers:
        """Their places in the user's table."""
        return rows if self.source.origins is None else self.source.origins[rows]

    def place(self, row: int) -> str:
        """How a user finds the 0-based data row `row`."""
        if self.row_names:
            return f"{self.name}, {quoted(self.row_names[row])}"
        word = "index" if self.source.first_row == 0 else "row"
        return f"{self.name}, {word} {self.origins(np.array(row)) + self.source.first_row}"

    def fault(self, row: int, column: str, problem: str, field: str | None = None) -> InputError:
        message = f"{self.place(row)}, column {quoted(column)}: {problem}"
        return InputError(message, field=field, row=row, column=column)

    def arrange(self, files: Sequence[str]) -> None:
        """Put a folder's images in this order."""
        assert self.row_names and sorted(files) == sorted(self.row_names)
        # The source reads from this very list.
        self.row_names[:] = files

    def chunks(
        self,
        names: Sequence[str],
        *,
        text: Collection[str] = (),
        verbatim: Collection[str] = (),
        size: int = 50_000,
    ) -> Iterator[list[np.ndarray]]:
        """Yield an array for each of `names`, `size` rows at a time and then the remainder.

        Arrays are float64 with NaN for empty. Those in `text` hold labels and None, and those
        in `verbatim` stripped strings, with None only for a blank cell.
        """
        positions, verbatim = list(map(self._position, names)), set(verbatim)
        strings = {self._position(name) for name in {*text, *verbatim}.intersection(names)}
        numeric = [at for at in positions if at not in strings]
        for at in numeric:
            if fault := self._findings.get(at, _TYPED).fault:
                field = "missing" if fault[1].endswith(CORRECT_OR_MARK) else None
                raise self.fault(fault[0], self.names[at], fault[1], field)
        for start, block in self._blocks(positions, strings, size):
            raw = dict(zip(positions, block, strict=True))
            cells = [raw[at] for at in numeric] if strings else block
            numbers = self._numbers(numeric, cells, start)
            columns = dict(zip(numeric, numbers, strict=True))
            if not isinstance(numbers, np.ndarray) or np.isinf(numbers).any():
                for at, values in columns.items():
                    for row in np.flatnonzero(np.isinf(values))[:1].tolist():
                        problem = unusable(spell(raw[at][row]), "finite")
                        raise self.fault(start + row, self.names[at], problem, "missing")
            for at in strings:
                columns[at] = self._texts(raw[at], verbatim=self.names[at] in verbatim)
            for first in range(0, len(block[0]) if positions else 1, size):
                yield [columns[at][first : first + size] for at in positions]

    def column(self, name: str, *, text: bool = False, verbatim: bool = False) -> np.ndarray:
        """One whole column, as `chunks` gives it."""
        parts = self.chunks([name], text=[name] * text, verbatim=[name] * verbatim)
        return np.concatenate([np.empty(0), *(part for [part] in parts)])

    def sides(self, name: str) -> Integers | None:
        """[row]: −1 for a cell such as <0.5 and 1 for >300. None if the column has none."""
        if not self.finding(name).limits:
            return None
        chunks = self.chunks([name], verbatim=[name])
        return np.concatenate([limit_sides(cells) for [cells] in chunks])

    def head(self, names: Sequence[str], rows: int) -> dict[str, np.ndarray]:
        """The first labels of these columns."""
        assert self.source.read
        positions = list(map(self._position, names))
        block = self.source.read(positions, positions, slice(0, rows)) if names else []
        return {name: self._texts(cells) for name, cells in zip(names, block, strict=True)}

    def _blocks(
        self, positions: Sequence[int], text: Collection[int], size: int
    ) -> Iterator[tuple[int, Block]]:
        """The first row and the cells of each block, whose length is a multiple of `size`."""
        assert self.source.read
        # A string takes several times the memory of a number.
        width = sum(1 if at in self.source.numeric and at not in text else 4 for at in positions)
        step = size * max(1, block_rows(width) // size) if positions else size
        for start in range(0, self.rows, step):
            rows = slice(start, min(start + step, self.rows))
            try:
                block = self.source.read(positions, text, rows) if positions else []
            except OSError as error:
                raise InputError(f"{self.name} changed while it was read: try again") from error
            if positions and len(block[0]) != rows.stop - start:
                raise InputError(f"{self.name} is damaged, or changed while it was read")
            yield start, block

    def _survey(self, positions: Sequence[int]) -> dict[int, Finding]:
        source = self.source
        tallies = {at: Tally() for at in positions if at not in source.numeric}
        for start, block in self._blocks(list(tallies), tallies, 1) if tallies else ():
            for tally, cells in zip(tallies.values(), block, strict=True):
                tally.add(cells, start, self.missing)
        names = respell(self.names, list(self._expected))
        expected = {at: self._expected[names[at]] for at in tallies if names[at] in self._expected}

        def labels(at: int) -> set[str]:
            return set(filter(None, self.head([self.names[at]], _LISTED_ROWS)[self.names[at]]))

        return findings_of(tallies, source, expected, labels)

    def _numbers(self, positions: Sequence[int], block: Block, start: int) -> Block:
        if isinstance(block, np.ndarray) and block.dtype.kind in "biuf":
            return self.missing.cleared(np.asarray(block, np.float64))
        columns = []
        for at, cells in zip(positions, block, strict=True):
            spelling = self._findings.get(at, _TYPED).spelling
            try:
                columns.append(parse_numbers(cells, spelling, self.missing))
            except CellError as error:
                raise self.fault(start + error.row, self.names[at], error.problem) from None
        return columns

    def _texts(self, cells: np.ndarray, *, verbatim: bool = False) -> np.ndarray:
        if verbatim:
            return np.array([spell(cell) or None for cell in listed(cells)], object)
        try:
            codes, labels = parse_labels(cells, self.missing)
        except CellError:
            # In a table, a nested value is text.
            codes, labels = parse_labels(list(map(spell, cells)), self.missing)
        return np.array([*labels, None], object)[codes]

    def _position(self, name: str) -> int:
        if name not in self._positions:
            message = f"{self.name} has no column {quoted(name)}; {nearest(name, self.names)}"
            raise InputError(message, column=name)
        return self._positions[name]
