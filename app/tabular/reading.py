"""A table as a model's rows."""

from collections.abc import Iterator, Sequence
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.cells import CellError, Missing, Spelling, parse_times
from fewpair.model.cells.text import quoted
from fewpair.model.cells.times import as_stamps
from fewpair.model.columns.time import TimeColumn
from fewpair.model.errors import InputError
from fewpair.model.model import Model
from fewpair.training.data.selection import require_columns
from fewpair.training.tables import Table, open_table


def open_for(
    model: Model,
    path: Path,
    missing: Sequence[str],
    sheet: str | None,
    name: str | None = None,
    scratch: Path | None = None,
) -> Table:
    """What meant empty in training means empty here too, and numbers keep their unit."""
    columns = [*model.manifest.x_columns, *model.manifest.y_columns]
    spellings: dict[str, Spelling] = {
        column.name: column.spelling for column in columns if hasattr(column, "spelling")
    }
    markers = [*map(str, model.manifest.missing), *missing]
    table = open_table(
        path, name=name, missing=markers, sheet=sheet, expected=spellings, scratch=scratch
    )
    clock = [model.manifest.clock.column] if model.manifest.clock.column else []
    table = table.respelled(list(dict.fromkeys([*(column.name for column in columns), *clock])))
    stamps = [*(each.name for each in model.manifest.x_columns if not each.numeric), *clock]
    table = table.stamped(dict.fromkeys(stamps))
    for name in filter(spellings.__contains__, table.names):
        found, trained = table.finding(name).spelling.unit, spellings[name].unit
        if found and trained and found != trained:
            raise InputError(
                f"{table.name} has column {quoted(name)} in {quoted(found)}, but the model was "
                f"trained on {quoted(trained)}: convert it",
                column=name,
            )
    return table


def side_names(table: Table, names: list[str], shape: tuple[int, int, int] | None) -> list[str]:
    """The table's names for a side's columns. An array's go by position."""
    if shape and table.image_shape and shape != table.image_shape:
        raise InputError(f"{table.name} has images of {table.image_shape}, and the model {shape}")
    if table.named:
        require_columns(table, names)
        return names
    if len(table.names) == len(names):
        return names if set(names) == set(table.names) else table.names
    if shape or not set(names) <= set(table.names):
        message = f"{table.name} has {len(table.names)} columns, and the model has {len(names)}"
        raise InputError(message)
    return names


def y_names(model: Model, table: Table) -> list[str]:
    """The model's y columns that the table has. It must have some."""
    own = [name for name in model.y_columns if name in table] if table.named else []
    if not own:
        side_names(table, model.y_columns, model.y_shape)
    return own or model.y_columns


def x_chunks(model: Model, table: Table, size: int) -> Iterator[Any]:
    """[row, cell], for `model.conditional`."""
    names = side_names(table, model.x_columns, model.x_shape)
    if (
        model.manifest.reduction
        # The model clears only its own markers.
        and table.missing.texts <= Missing(model.manifest.missing).texts
        and (table.named or len(names) == len(table.names))
        and (frame := table.matrices) is not None
    ):
        return (frame[start : start + size] for start in range(0, table.rows, size))
    return _cell_chunks(model, table, names, size)


def _cell_chunks(model: Model, table: Table, names: list[str], size: int) -> Iterator[np.ndarray]:
    """Dates are settled here, since a chunk may not show whether its days come first."""
    columns = dict(zip(names, model.manifest.x_columns, strict=True))
    text = {name for name, column in columns.items() if column.kind not in ("number", "block")}
    orders = {
        at: column.day_first if (shown := table.day_first(name)) is None else shown
        for at, (name, column) in enumerate(columns.items())
        if isinstance(column, TimeColumn)
    }
    for index, cells in enumerate(table.chunks(names, text=text, size=size)):
        for at, day_first in orders.items():
            try:
                cells[at] = as_stamps(parse_times(cells[at], Missing(), day_first))
            except CellError as error:
                raise table.fault(index * size + error.row, names[at], error.problem) from None
        yield np.stack(cells, axis=1)


def time_chunks(model: Model, table: Table, size: int) -> Iterator[Floats | None]:
    """[row]: the model's time column, or None if the table lacks it."""
    clock = model.manifest.clock
    if clock.column is None or clock.column not in table:
        yield from repeat(None)
        return
    name = clock.column
    day_first = (
        clock.day_first if not clock.dated or (shown := table.day_first(name)) is None else shown
    )
    for index, [cells] in enumerate(table.chunks([name], text=[name] * clock.dated, size=size)):
        try:
            yield parse_times(cells, Missing(), day_first) if clock.dated else cells
        except CellError as error:
            raise table.fault(index * size + error.row, name, error.problem) from None


def y_chunks(model: Model, table: Table, wanted: Sequence[str], size: int) -> Iterator[Floats]:
    """[row, y], parsed, and empty but in the `wanted` columns."""
    columns = model.manifest.y_columns
    names, chosen = model.y_columns, set(wanted)
    if chosen and not table.named:
        names = side_names(table, names, model.y_shape)
    own = [at for at, column in enumerate(columns) if column.name in chosen]
    text = {names[at] for at in own if columns[at].kind == "label"}
    chunks = table.chunks([names[at] for at in own], text=text, size=size)
    for start, cells in zip(range(0, table.rows, size), chunks, strict=True):
        values = np.full((min(size, table.rows - start), len(columns)), np.nan)
        for at, each in zip(own, cells, strict=True):
            values[:, at] = each if columns[at].numeric else columns[at].parse(each, Missing())
        yield values
