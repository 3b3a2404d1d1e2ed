"""Tells apart rows that agree in x and y, by whatever else their tables hold, such as an ID."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import numpy as np

from fewpair.model.arrays import Integers
from fewpair.model.errors import InputError
from fewpair.training.data.selection import Block, Selection
from fewpair.training.tables import Table
from fewpair.training.tables.source import block_rows

_EXACT_INTEGERS = 2**53  # beyond this, float64 rounds different IDs to one


def indexed(selection: Selection, given: Sequence[Sequence[Any]]) -> Selection:
    """With the indexes of what the user gave for each of the first blocks."""
    blocks = list(selection.blocks)
    for at, sources in enumerate(given):
        indexes = [getattr(source, "index", None) for source in sources]
        blocks[at] = replace(blocks[at], indexes=tuple(filter(_identifies, indexes)))
    return replace(selection, blocks=blocks)


def _identifies(index: Any) -> bool:
    """Whether it is a pandas index that the user set. Unnamed integers are pandas' row numbers,
    which shuffling and filtering leave in any order."""
    if not hasattr(index, "get_level_values"):
        return False
    levels = map(index.get_level_values, range(index.nlevels))
    return any(level.name is not None or level.dtype.kind not in "iu" for level in levels)


def identities(selection: Selection, origins: Integers) -> Integers:
    """[row]: a number that rows share only if they agree in every column outside x and y.

    `origins` is [row, 2]: the index of its block, and its row there.
    """
    order = np.lexsort(origins.T[::-1])
    members = np.split(order, np.flatnonzero(np.diff(origins[order, 0])) + 1)
    readers = [
        _other_cells(selection, selection.blocks[origins[some[0], 0]], origins[some, 1])
        for some in members
    ]
    digests = [b""] * len(origins)
    for parts in zip_longest(*readers):
        for some, part in zip(members, parts, strict=True):
            for at, cells in zip(some, part or (), strict=False):
                digests[at] = hashlib.blake2b(digests[at] + cells).digest()
        # An ID settles it, and saves reading what may be thousands of columns.
        if len(set(digests)) == len(digests):
            break
    return np.unique(np.array(digests, object), return_inverse=True)[1]


def _other_cells(selection: Selection, block: Block, rows: Integers) -> Iterator[list[bytes]]:
    """Groups of columns, with the bytes of each row's cells. The likeliest IDs come first."""
    for index in block.indexes:
        yield [repr(label).encode() for label in index[block.tables[0].origins(rows)].tolist()]
    keys = selection.join.on if selection.join else []
    sides = ((block.x, selection.x_names), (block.y, selection.y_names))
    for table in dict.fromkeys(block.tables):
        used = {name for side, names in sides if side is table for name in names}
        groups: dict[tuple[bool, bool, bool], list[str]] = {}
        for name in sorted(set(table.names) - used):
            kind = name not in keys, table.in_matrices(name), not table.finding(name).texts
            groups.setdefault(kind, []).append(name)
        for (_, _, numeric), names in sorted(groups.items()):
            yield _cells(table, names, rows, numeric=numeric)


def _cells(table: Table, names: list[str], rows: Integers, *, numeric: bool) -> list[bytes]:
    """Nobody asked for these columns, so their faults must not stop the fit."""
    # Numbers are many times faster to read than their text.
    with suppress(InputError):
        found = []
        for cells in _picked(table, names, rows, verbatim=False) if numeric else ():
            if (abs(cells) >= _EXACT_INTEGERS).any():
                break
            found.append(hashlib.blake2b(np.nan_to_num(cells, nan=np.inf)).digest())
        if len(found) == len(rows):
            return found
    with suppress(InputError):
        return [repr(each.tolist()).encode() for each in _picked(table, names, rows, verbatim=True)]
    # Rows that can't be shown to be equal all count.
    return [table.place(row).encode() for row in rows.tolist()]


def _picked(table: Table, names: list[str], rows: Integers, *, verbatim: bool) -> Iterator[Any]:
    """The cells of each of the ascending `rows`."""
    size = block_rows(len(names))
    chunks = table.chunks(names, verbatim=names if verbatim else (), size=size)
    for start, chunk in zip(range(0, rows[-1] + 1, size), chunks, strict=False):
        some = rows[(rows >= start) & (rows < start + size)] - start
        yield from np.stack([column[some] for column in chunk], axis=1)
