"""From a grid of rows, as a CSV or a worksheet has them, to named columns."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice, repeat
from typing import Any

from fewpair.model.errors import InputError
from fewpair.training.tables.cells import objects, spell
from fewpair.training.tables.header import find_header
from fewpair.training.tables.source import Cells, Source, batch_rows, check_size, quoted

Grid = Callable[[], Iterator[list[Any]]]

_HEAD_ROWS = 200
_HEAD_CELLS = 200_000
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|average|mean):?", re.IGNORECASE)
_INDEX_NAMES = ("", "Unnamed: 0")


def sheet_source(
    name: str, grid: Grid, notes: list[str], *, typed: bool, point_may_group: bool = False
) -> Source:
    """`grid` reads the rows from the top: of strings, or of any values where `typed`."""
    head = _head(name, grid())
    if not any(map(any, head)):
        raise InputError(f"{name} is empty: it needs a row of column names, then the data")
    header = find_header(name, head)
    labels = [" ".join(label.split()) if "\n" in label else label for label in head[header]]
    if titles := sum(map(any, head[:header])):
        notes.append(f"took row {header + 1} as the header, and skipped {titles} above it")

    body = head[header + 1 :]
    margin = next(
        at for at in range(len(labels)) if any(any(r[at : at + 1]) for r in head[header:])
    )
    index = margin if labels[margin] in _INDEX_NAMES and body else None
    if index is not None:
        notes.append("left out the unnamed first column, as a row index")
    kept = [at for at, label in enumerate(labels) if label and at != index]
    width = kept[-1] + 1 if kept else 0
    unnamed = [at for at in range(width) if not labels[at] and at != index]

    def data_rows() -> Iterator[list[Any]]:
        blanks = 0
        last = (0, head[header])
        for number, row in enumerate(islice(grid(), header + 1, None), header + 2):
            if not (any(map(spell, row)) if typed else any(map(str.strip, row))):
                blanks += 1
                continue
            if len(row) != width or unnamed:
                _check_shape(f"{name}, row {number}", row, width, unnamed)
            if blanks:
                # An empty line costs the file a byte, and the table a whole row.
                check_size(name, width, number)
                # They count only once data follows, so that two files' rows stay aligned.
                yield from repeat([""] * width, blanks)
                blanks = 0
            last = (number, row)
            yield row if len(row) == width else row[:width]
        _check_totals(name, *last, body)

    def batches(positions: Sequence[int]) -> Iterator[Sequence[Cells]]:
        rows = data_rows()
        while batch := list(islice(rows, batch_rows(width))):
            flat = tuple(chain.from_iterable(batch))
            chosen = [flat[kept[position] :: width] for position in positions]
            yield list(map(objects, chosen)) if typed else chosen

    names = [labels[at] for at in kept]
    return Source(
        names, batches, header + 2, point_may_group=point_may_group, slow=True, notes=notes
    )


def _head(name: str, rows: Iterator[list[Any]]) -> list[list[str]]:
    head: list[list[str]] = []
    cells = 0
    for row in islice(rows, _HEAD_ROWS):
        check_size(name, len(row))
        head.append(list(map(spell, row)))
        cells += len(row)
        if cells > _HEAD_CELLS:
            break
    return head


def _check_shape(place: str, row: list[Any], width: int, unnamed: list[int]) -> None:
    if len(row) < width:
        raise InputError(
            f"{place} has {len(row)} of the header's {width} cells: add the missing separators, "
            "or remove the row if it isn't data"
        )
    for at in (*unnamed, *range(width, len(row))):
        if value := spell(row[at]):
            raise InputError(
                f"{place} has {quoted(value)} in column {at + 1}, which has no name: name the "
                "column, or put quotes round a cell that holds the separator"
            )


def _check_totals(name: str, number: int, last: list[Any], body: list[list[str]]) -> None:
    label = next(filter(None, map(spell, last)))
    # Where the word comes up in other rows too, it is a category.
    if len(body) > 2 and _TOTAL.fullmatch(label) and sum(label in row for row in body) <= 1:
        raise InputError(
            f"{name}, row {number} starts with {quoted(label)} and looks like a summary of the "
            "rows above: remove it, or change that word if the row is data"
        )
