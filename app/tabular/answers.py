"""Each answer for a table, as chunks of named columns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import repeat

import numpy as np

from fewpair.app.tabular.reading import time_chunks, x_chunks, y_chunks
from fewpair.model.answers.conditional import Conditional
from fewpair.model.answers.tabular import (
    Columns,
    as_spelled,
    flags,
    labelled,
    marks,
    numbered,
    predictions,
    written,
)
from fewpair.model.arrays import Floats, filled_rows
from fewpair.model.model import Model
from fewpair.training.tables import Table

_CHUNK_NUMBERS = 500_000
_TEXT_NUMBERS = 4  # the memory of a string, in numbers


@dataclass
class Run:
    """With `draws`, each row gets that many. Otherwise it gets a summary at these `levels`."""

    model: Model
    table: Table
    draws: int | None = None
    levels: Sequence[float] = ()
    known: Sequence[str] = ()  # the y columns whose filled cells are used
    seed: int = 0
    progress: Callable[[float], None] = lambda fraction: None
    chunk_seconds: float = 2.0
    copied: int = 0  # how many cells of text each line of the answer repeats
    only_gaps: bool = False  # whether the answers for known cells go unused
    timed: bool = False  # whether the rows' times are read
    unfamiliar: int = 0
    unseen: int = 0
    filled: int = 0
    rng: np.random.Generator = field(init=False)

    def __post_init__(self) -> None:
        self.rng = np.random.default_rng(self.seed)

    @property
    def size(self) -> int:
        model = self.model
        numbers = (self.draws or 2 + len(self.levels)) * len(model.y_columns)
        numbers += self.copied * (_TEXT_NUMBERS + (self.draws or 1))
        seconds = model.seconds("sample" if self.draws else "predict", 100, self.draws or 1) / 100
        by_memory = _CHUNK_NUMBERS // (numbers + len(model.x_columns))
        return max(1, min(by_memory, int(self.chunk_seconds / seconds)))

    def chunks(self, size: int | None = None) -> Iterator[tuple[int, Conditional, Floats]]:
        """The first row of each, its answer, and its known cells."""
        size, model = size or self.size, self.model
        sides = x_chunks(model, self.table, size), y_chunks(model, self.table, self.known, size)
        times = time_chunks(model, self.table, size) if self.timed else repeat(None)
        for index, ((x, y), own) in enumerate(zip(zip(*sides, strict=True), times, strict=False)):
            self.progress(index * size / self.table.rows)
            conditional = model.conditional(x).at_times(own)
            if self.known:
                conditional = conditional.around(y) if self.only_gaps else conditional.given(y)
            self.unfamiliar += int(conditional.unfamiliar.sum())
            self.unseen += int(conditional.unseen.sum())
            yield index * size, conditional, y

    def check(self) -> None:
        """Read every row, so that a fault in the last is raised before the first is answered."""
        for _ in replace(self).chunks():
            pass


def predicted(run: Run, keep: Sequence[str]) -> Iterator[Columns]:
    """Summaries or draws, after the columns to `keep`."""
    count, files = run.draws or 1, run.table.row_names
    kept = run.table.chunks(keep, verbatim=keep, size=run.size)
    for (start, conditional, _), copied in zip(run.chunks(), kept, strict=True):
        columns = [("file", np.array(files[start:][: len(conditional)], object))] if files else []
        columns += zip(keep, copied, strict=True)
        columns = [(name, cells.repeat(count)) for name, cells in columns]
        if run.draws:
            drawn = conditional.sample(count, run.rng).reshape(len(conditional) * count, -1)
            columns += numbered(start, len(conditional), count) + labelled(conditional, drawn)
        else:
            columns += predictions(conditional, run.levels)
        yield columns + flags(conditional, count)


def imputing(model: Model, table: Table, samples: int, seed: int) -> Run:
    """A run for `imputed`, which knows every cell of y that the table has."""
    model.require_sides_apart()
    known = [name for name in model.y_columns if name in table]
    timed = bool(model.joint and model.joint.errors.spec.lifetimes)
    copied = len(table.names)
    return Run(
        model, table, samples, known=known, seed=seed, copied=copied, only_gaps=True, timed=timed
    )


def imputed(run: Run) -> Iterator[Columns]:
    """The table's own cells as text, with its empty cells of y drawn."""
    table, count, names = run.table, run.draws or 1, run.model.y_columns
    spelled = {
        name: as_spelled(labels, _texts(table, name))
        for name, labels in run.model.y_categories.items()
        if name in table
    }
    headers = dict(zip(table.names, table.headers, strict=True))
    kept = table.chunks(table.names, verbatim=table.names, size=run.size)
    draws = run.model.imputer(count, run.rng)
    for (start, conditional, known), copied in zip(run.chunks(), kept, strict=True):
        columns = {
            name: cells.repeat(count) for name, cells in zip(table.names, copied, strict=True)
        }
        drawn = draws(conditional).reshape(len(conditional) * count, -1)
        empty = np.isnan(known).repeat(count, axis=0)
        run.filled += int(np.isnan(known).sum())
        for (name, values), own in zip(labelled(conditional, drawn, spelled), empty.T, strict=True):
            if name in table:
                columns[name][own] = written(values[own], table.finding(name).spelling)
            else:
                columns[name] = values
        counted = numbered(start, len(conditional), count) * (count > 1)
        whole = [(headers.get(name, name), cells) for name, cells in columns.items()]
        yield [*whole, *counted, *marks(names, empty), *flags(conditional, count)]


def _texts(table: Table, name: str) -> Iterator[str]:
    for [cells] in table.chunks([name], verbatim=[name], size=_CHUNK_NUMBERS):
        yield from cells


def suggestions(model: Model, table: Table, count: int) -> Columns:
    """The rows most worth pairing next, the best first: their places, and their own cells."""
    x_columns = set(model.x_columns)
    known = [name for name in model.y_columns if name in table and name not in x_columns]
    size = Run(model, table).size
    sides = zip(x_chunks(model, table, size), y_chunks(model, table, known, size), strict=True)
    chunks = ((model.conditional(x).encoded.given, filled_rows(y)) for x, y in sides)
    rows = model.suggest_among(chunks, count)
    # A matrix's thousands of columns would help nobody to find a row.
    names = [name for name in table.names if not table.in_matrices(name)]
    cells = np.full((len(names), count), None)
    pieces = table.chunks(names, verbatim=names, size=size) if names else ()
    for start, piece in zip(range(0, table.rows, size), pieces, strict=False):
        own = (rows >= start) & (rows < start + size)
        cells[:, own] = [column[rows[own] - start] for column in piece]
    columns: Columns = [("row", rows)] if "row" not in names else []
    columns += [("file", np.array(table.row_names, object)[rows])] if table.row_names else []
    headers = dict(zip(table.names, table.headers, strict=True))
    return [*columns, *zip(map(headers.__getitem__, names), cells, strict=True)]
