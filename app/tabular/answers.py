"""Each answer for a table, as chunks of named columns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fewpair.app.tabular.reading import times_of, x_chunks, y_chunks
from fewpair.model.answers.conditional import Conditional
from fewpair.model.answers.tabular import (
    Columns,
    earlier_answers,
    flags,
    labelled,
    numbered,
    predictions,
)
from fewpair.model.arrays import Floats, filled_rows
from fewpair.model.cells.text import respell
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
        times = times_of(model, self.table) if self.timed else None
        for index, (x, y) in enumerate(zip(*sides, strict=True)):
            own = None if times is None else times[index * size :][:size]
            self.progress(index * size / self.table.rows)
            conditional = model.conditional(x).at_times(own)
            if self.known:
                conditional = conditional.around(y) if self.only_gaps else conditional.given(y)
            self.unfamiliar += int(conditional.unfamiliar.sum())
            self.unseen += int(conditional.unseen.sum())
            yield index * size, conditional, y.values

    def check(self) -> None:
        """Read every row, so that a fault in the last is raised before the first is answered."""
        for _ in replace(self).chunks():
            pass


def predicted(run: Run, keep: Sequence[str]) -> Iterator[Columns]:
    """Summaries or draws, after the columns to `keep`."""
    count, files = run.draws or 1, run.table.row_names
    # A period's answer means nothing without its stamp.
    keep = list(dict.fromkeys([*run.table.keys, *keep]))
    kept = run.table.chunks(keep, verbatim=keep, size=run.size)
    for (start, conditional, _), copied in zip(run.chunks(), kept, strict=True):
        columns = [("file", np.array(files[start:][: len(conditional)], object))] if files else []
        columns += zip(keep, copied, strict=True)
        columns = [(name, cells.repeat(count)) for name, cells in columns]
        if run.draws:
            drawn = conditional.sample(count, run.rng).reshape(len(conditional) * count, -1)
            answers = numbered(start, len(conditional), count) + labelled(conditional, drawn)
        else:
            answers = predictions(conditional, run.levels)
        answers += flags(conditional, count)
        replaced = earlier_answers(run.table.names, (name for name, _ in answers))
        yield [each for each in columns if each[0] not in replaced] + answers


def suggestions(model: Model, table: Table, count: int) -> Columns:
    """The rows most worth pairing next, the best first: their places, and their own cells."""
    x_columns = set(model.x_columns)
    known = [name for name in model.y_columns if name in table and name not in x_columns]
    size = Run(model, table).size
    sides = zip(x_chunks(model, table, size), y_chunks(model, table, known, size), strict=True)
    chunks = ((model.conditional(x).encoded.given, filled_rows(y.values)) for x, y in sides)
    rows = model.suggest_among(chunks, count)
    # A matrix's thousands of columns would help nobody to find a row.
    names = [name for name in table.names if not table.in_matrices(name)]
    cells = np.full((len(names), count), None)
    pieces = table.chunks(names, verbatim=names, size=size) if names else ()
    for start, piece in zip(range(0, table.rows, size), pieces, strict=False):
        own = (rows >= start) & (rows < start + size)
        cells[:, own] = [column[rows[own] - start] for column in piece]
    columns: Columns = [("row", table.origins(rows))] if "row" not in names else []
    columns += [("file", np.array(table.row_names, object)[rows])] if table.row_names else []
    headers = respell(names, list(filter(None, table.layout.labels)))
    return [*columns, *zip(headers, cells, strict=True)]
