"""A table with only some of its rows, or with columns that the file doesn't have."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from fewpair.model.arrays import Integers
from fewpair.model.cells.text import spell
from fewpair.model.cells.times import put_together, stamp_parts
from fewpair.model.inputs.x_reader import absent_note
from fewpair.training.tables.source import Block, block_rows
from fewpair.training.tables.table import Table


def with_rows(table: Table, rows: Integers) -> Table:
    """`rows` are in order."""
    source = table.source

    def read(positions: Sequence[int], text: Collection[int], span: slice) -> Block:
        assert source.read
        wanted, parts = rows[span], []
        breaks = np.flatnonzero(np.diff(wanted // block_rows(4 * len(positions)))) + 1
        for some in np.split(wanted, breaks):
            block = source.read(positions, text, slice(int(some[0]), int(some[-1]) + 1))
            parts.append([cells[some - some[0]] for cells in block])
        return [np.concatenate(each) for each in zip(*parts, strict=True)]

    kept = replace(
        source,
        rows=len(rows),
        read=read,
        origins=table.origins(rows),
        row_names=source.row_names and [source.row_names[row] for row in rows],
        matrices=None if source.matrices is None else source.matrices[rows],
    )
    return table.derived(kept, range(len(table.names)))


def without_blank_rows(table: Table) -> Table:
    """They keep two files aligned, but nobody is there to be counted or filled in."""
    layout = table.layout
    first = table.chunks(table.names[:1], verbatim=table.names[:1])
    if not layout.has_blank_rows or all(None not in cells.tolist() for [cells] in first):
        return table
    filled = np.array([any(map(spell, row)) for row in layout.grid()])[layout.start :][: table.rows]
    return table if filled.all() else with_rows(table, np.flatnonzero(filled))


def with_columns(table: Table, made: Mapping[str, Callable[[slice], np.ndarray]]) -> Table:
    """Each function gives a column's cells in some rows. It replaces any column of that name."""
    source, names = table.source, list(dict.fromkeys([*table.names, *made]))
    own = {at: made[name] for at, name in enumerate(names) if name in made}

    def read(positions: Sequence[int], text: Collection[int], rows: slice) -> Block:
        assert source.read
        if len(rest := [at for at in positions if at not in own]) == len(positions):
            return source.read(positions, text, rows)
        cells = dict(zip(rest, source.read(rest, text, rows) if rest else (), strict=True))
        return [own[at](rows) if at in own else cells[at] for at in positions]

    numeric = set(source.numeric) - own.keys()
    return table.derived(
        replace(source, names=names, read=source.read and read, numeric=numeric), own
    )


def stamped(table: Table, wanted: Iterable[str]) -> Table:
    """With a column for each `wanted` name such as Date+Hour, that puts those two together."""

    def together(parts: list[str]) -> Callable[[slice], np.ndarray]:
        def cells(rows: slice) -> np.ndarray:
            assert table.source.read
            dates, clocks = table.source.read(positions, positions, rows)
            return put_together(dates, clocks, table.missing)

        positions = list(map(table.names.index, parts))
        return cells

    parts = {name: stamp_parts(name, table.names) for name in wanted if name not in table}
    made = {name: together(own) for name, own in parts.items() if own}
    return with_columns(table, made) if made else table


def with_empty(table: Table, names: Sequence[str]) -> Table:
    """With the few columns of a wide block that it lacks."""
    if not names:
        return table
    if table.matrices is None:
        empty = np.full(table.rows, np.nan)
        return with_columns(table, dict.fromkeys(names, empty.__getitem__)).noting(
            absent_note(names)
        )
    # Only here, since SciPy's sparse matrices take a while to import.
    from fewpair.training.tables.matrices import matrix_source

    frame = replace(table.matrices, names=table.names).with_empty(names)
    source = replace(
        matrix_source(frame, table.name), origins=table.source.origins, notes=table.source.notes
    )
    return table.derived(source, range(len(source.names))).noting(absent_note(names))
