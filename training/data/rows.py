"""The selected cells as arrays, sorted into pairs and unpaired rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from fewpair.model.arrays import Flags, Floats, Integers, filled_rows
from fewpair.model.cells import Spelling
from fewpair.model.cells.text import quoted
from fewpair.model.errors import InputError
from fewpair.model.file.manifest import Clock
from fewpair.training.data.gathering import Gathered
from fewpair.training.data.join import Join
from fewpair.training.data.keys import clock_in, pair_groups, pair_times
from fewpair.training.data.limits import (
    bounds_of,
    check,
    check_features,
    check_labels,
    reduces,
    require_pairs,
)
from fewpair.training.data.options import Options
from fewpair.training.data.selection import WIDE, Selection, match
from fewpair.training.tables import Table
from fewpair.training.tables.source import block_rows
from fewpair.training.tables.survey import CORRECT_OR_MARK

MAX_MAGNITUDE = 1e100


@dataclass(frozen=True)
class Side:
    """The x or the y of every row that has one: the pairs first, each part in its files' order."""

    names: list[str]
    cells: Floats  # [row, column]; NaN is empty, and a category is its index in `labels`
    labels: dict[int, list[str]]
    origins: Integers  # [row, 2]: the index of its table, and its row there
    tables: list[Table | None]
    spellings: dict[int, Spelling] = field(default_factory=dict)  # of every column of numbers
    sentinels: dict[int, list[float]] = field(default_factory=dict)  # found to mean empty
    times: dict[int, bool | None] = field(default_factory=dict)  # and whether days come first
    # Columns that are kept apart as one matrix [row, column], and all the names with theirs.
    block: Any = None
    all_names: list[str] = field(default_factory=list)
    # A block's components: the scale of each, or 0 to standardise it.
    scales: dict[int, float] = field(default_factory=dict)
    # [row, column] of y: −1 or 1 where the value lies below or above its cell, which is a limit.
    sides: Integers | None = None

    def place(self, row: int) -> str:
        index, position = self.origins[row]
        table = self.tables[index]
        assert table is not None
        return table.place(int(position))

    def take(self, rows: Integers) -> Self:
        block = None if self.block is None else self.block[rows]
        sides = None if self.sides is None else self.sides[rows]
        cells, origins = self.cells[rows], self.origins[rows]
        return replace(self, cells=cells, origins=origins, block=block, sides=sides)


@dataclass(frozen=True)
class Data:
    x: Side
    y: Side
    pairs: int
    groups: Integers | None  # [pair]
    empty_rows: int = 0
    partial_y_rows: int = 0
    notes: list[str] = field(default_factory=list)
    times: Floats | None = None  # [pair]: seconds since 1970, or the column's numbers
    clock: Clock = field(default_factory=Clock)  # but for its step
    bounds: dict[int, tuple[float | None, float | None]] = field(default_factory=dict)  # by y
    copies: int = 0  # rows that only repeated a pair, and were left out
    whole_y: bool = False  # whether a y with an empty cell counts as no y
    join: Join | None = None
    selection: Selection | None = None  # what it was read from

    def take(self, pairs: Integers, unpaired_x: Integers, unpaired_y: Integers) -> Self:
        """These pairs, and these rows of each side as its unpaired ones."""
        return replace(
            self,
            x=self.x.take(np.r_[pairs, unpaired_x]),
            y=self.y.take(np.r_[pairs, unpaired_y]),
            pairs=len(pairs),
            groups=None if self.groups is None else self.groups[pairs],
            times=None if self.times is None else self.times[pairs],
        )


def read_data(selection: Selection, options: Options) -> Data:
    check(selection, options)
    blocks = selection.blocks
    forced = match(options.categories, [*selection.x_names, *selection.y_names], "categories")
    x_tables = [block.x for block in blocks]
    wide, matrices = (
        _sparse_block(selection.x_names, x_tables, forced) if reduces(options) else (set(), [])
    )
    x = Gathered(
        [n for n in selection.x_names if n not in wide],
        x_tables,
        forced,
        timed=True,
        zone=selection.zone,
    )
    y = Gathered(selection.y_names, [block.y for block in blocks], forced)
    y.sort_labels()
    check_labels(y.names, y.labels, options)
    bounds = bounds_of(options, selection.y_names)
    _check_range(x, {})
    _check_range(y, bounds)

    # The neural method can't leave a cell out.
    least = len(y.names) if options.method == "neural" else 1
    # A time or a key alone does not make a row one of x: a table of y has them too.
    keys = selection.join.on if selection.join else []
    marks = [at for at, name in enumerate(x.names) if at in x.times or name in keys]
    paired, only_x, only_y, empty_rows, partial_y_rows = [], [], [], 0, 0
    for at, (block, x_cells, y_cells) in enumerate(zip(blocks, x.cells, y.cells, strict=True)):
        x_filled, y_filled = (_filled(cells, block.rows) for cells in (x_cells, y_cells))
        if x_cells is not None and len(marks) < len(x.names) + len(wide):
            x_filled -= _filled(x_cells[:, marks], block.rows)
        if wide and (matrix := matrices[at]):
            x_filled += matrix[1]
        has_x, some_y, has_y = x_filled > 0, y_filled > 0, y_filled >= least
        paired.append(has_x & has_y)
        only_x.append(has_x & ~has_y)
        only_y.append(has_y & ~has_x)
        empty_rows += int((~has_x & ~some_y).sum())
        partial_y_rows += int((some_y & (y_filled < len(y.names))).sum())
    pairs = sum(int(rows.sum()) for rows in paired)
    require_pairs(pairs, partial_y_rows if least > 1 else 0)
    _require_filled(y)

    pair_rows = [(b, np.flatnonzero(f)) for b, f in zip(blocks, paired, strict=True) if f.any()]
    groups = pair_groups(pair_rows, options.group) if options.group else None
    if groups is None and selection.sharing is not None:
        # Rows that joined one row are held out together.
        sharing = np.unique(selection.sharing[pair_rows[0][1]], return_inverse=True)[1]
        groups = sharing if 1 < sharing.max() + 1 < pairs else None
    key = selection.join.time if selection.join else None
    times, time_name, time_is_date = pair_times(pair_rows, options.time, key)
    tables = dict.fromkeys(table for block in blocks for table in block.tables)
    notes = [note for table in tables for note in table.named_notes]
    notes += [str(selection.join), *selection.join.notes] if selection.join else []
    x_side, y_side = _side(x, paired, only_x), _side(y, paired, only_y)
    y_side = replace(y_side, sides=y.sides_at(y_side.origins, y_side.cells))
    check_features(x_side.cells[:pairs], y_side.cells[:pairs], x.labels)
    if wide:
        x_side = replace(
            x_side, block=_stacked(matrices, x_side.origins), all_names=selection.x_names
        )
    return Data(
        x_side,
        y_side,
        pairs,
        groups,
        empty_rows,
        partial_y_rows,
        notes + x.notes + y.notes,
        times,
        clock_in(selection, pair_rows[0][0], time_name, dated=time_is_date),
        bounds,
        whole_y=options.method == "neural",
        join=selection.join,
        selection=selection,
    )


def _sparse_block(
    names: list[str], tables: list[Table | None], forced: list[str]
) -> tuple[set[str], list[tuple[Any, Flags] | None]]:
    """The many columns that some table has in a sparse matrix, and each table's matrix of them."""
    for first in (table for table in tables if table):
        inside = [name for name in names if first.in_matrices(name) and name not in forced]
        if len(inside) > WIDE and (matrix := first.matrix(inside)):
            return set(inside), [
                matrix if t is first else _as_sparse(t, inside) if t else None for t in tables
            ]
    return set(), []


def _as_sparse(table: Table, names: list[str]) -> tuple[Any, Flags]:
    if found := table.matrix(names):
        return found
    parts = [np.stack(each, axis=1) for each in table.chunks(names, size=block_rows(len(names)))]
    filled = np.concatenate([filled_rows(each) for each in parts])
    return sparse.vstack(list(map(sparse.csr_array, parts)), format="csr"), filled


def _stacked(matrices: list[tuple[Any, Flags] | None], origins: Integers) -> Any:
    """The rows of each table's matrix, in the side's order."""
    parts = []
    for run in np.split(origins, np.flatnonzero(np.diff(origins[:, 0])) + 1):
        matrix, present = matrices[run[0, 0]] or (None, None)
        assert matrix is not None and present is not None
        if not np.isfinite(matrix.data[~np.isnan(matrix.data)]).all():
            raise InputError("x must hold finite numbers", field="x")
        if not present[run[:, 1]].all():
            raise InputError("some rows have part of x, but none of its sparse matrix", field="x")
        whole = np.array_equal(run[:, 1], range(matrix.shape[0]))
        parts.append(matrix if whole else matrix[run[:, 1]])
    return parts[0] if len(parts) == 1 else sparse.vstack(parts, format="csr")


def _require_filled(y: Gathered) -> None:
    filled = [np.isfinite(cells).any(axis=0) for cells in y.cells if cells is not None]
    for at in np.flatnonzero(~np.any(filled, axis=0))[:1]:
        message = f"column {quoted(y.names[at])} of y is empty in every row: leave it out"
        raise InputError(message, field="y", column=y.names[at])


def _filled(cells: Floats | None, rows: int) -> Integers:
    return np.zeros(rows, int) if cells is None else np.isfinite(cells).sum(axis=1)


def _check_range(gathered: Gathered, bounds: dict[int, tuple[float | None, float | None]]) -> None:
    lows, highs = (np.full(len(gathered.names), end) for end in (-MAX_MAGNITUDE, MAX_MAGNITUDE))
    for column, (low, high) in bounds.items():
        lows[column] = lows[column] if low is None else max(low, lows[column])
        highs[column] = highs[column] if high is None else min(high, highs[column])
    for table, cells in zip(gathered.tables, gathered.cells, strict=True):
        if table is None or cells is None:
            continue
        for row, column in np.argwhere((cells < lows) | (cells > highs))[:1].tolist():
            value = cells[row, column]
            if abs(value) > MAX_MAGNITUDE:
                problem = f"{value} is beyond the limit of {MAX_MAGNITUDE}: {CORRECT_OR_MARK}"
                raise table.fault(row, gathered.names[column], problem, field="missing")
            side, end = ("below", lows) if value < lows[column] else ("above", highs)
            fix = f"widen the bounds, {CORRECT_OR_MARK}"
            problem = f"{value} is {side} the bound of {end[column]:g}: {fix}"
            raise table.fault(row, gathered.names[column], problem, field="bounds")


def _side(gathered: Gathered, paired: Sequence[Flags], unpaired: Sequence[Flags]) -> Side:
    parts = [
        (at, np.flatnonzero(rows)) for each in (paired, unpaired) for at, rows in enumerate(each)
    ]
    origins = np.concatenate([np.c_[np.full(len(rows), at), rows] for at, rows in parts])
    cells = np.empty((len(origins), len(gathered.names)))
    start = 0
    for at, rows in parts:
        if (found := gathered.cells[at]) is not None:
            # Any other mode makes a second copy.
            np.take(found, rows, axis=0, out=cells[start : start + len(rows)], mode="clip")
            start += len(rows)
    return Side(
        gathered.names,
        cells,
        gathered.labels,
        origins,
        gathered.tables,
        gathered.spellings,
        {
            at: list(own)
            for at, name in enumerate(gathered.names)
            for t in gathered.tables
            if t and (own := t.codes.get(name))
        },
        gathered.times,
    )
