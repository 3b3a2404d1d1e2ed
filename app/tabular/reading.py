"""A table as a model's rows."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.cells import CellError, Missing, Spelling, parse_times
from fewpair.model.cells.missing import AS_WRITTEN
from fewpair.model.cells.periods import Averaging, series_of, step_of
from fewpair.model.cells.text import quoted
from fewpair.model.cells.times import as_stamps
from fewpair.model.columns.time import TimeColumn
from fewpair.model.errors import InputError
from fewpair.model.inputs.times import FIRST_ROWS, require_means, too_fine, untimed
from fewpair.model.inputs.y_reader import Known
from fewpair.model.model import Model
from fewpair.training.data.selection import require_columns
from fewpair.training.tables import Table, open_table
from fewpair.training.tables.averaged import Averaged, likely_units
from fewpair.training.tables.dates import moments, stated_zone
from fewpair.training.tables.derived import stamped, with_empty, without_blank_rows


def open_for(
    model: Model,
    path: Path,
    missing: Sequence[str],
    sheet: str | None,
    name: str | None = None,
    scratch: Path | None = None,
    action: str = "predict",
) -> Table:
    """What meant empty in training means empty here too, and numbers keep their unit.

    The rows are those that `action` should answer for. For a "join" they are still the file's own.
    """
    columns, clock = [*model.manifest.x_columns, *model.manifest.y_columns], model.manifest.clock
    spellings: dict[str, Spelling] = {
        column.name: column.spelling for column in columns if hasattr(column, "spelling")
    }
    table = open_table(
        path,
        name=name,
        missing=[*map(str, model.manifest.missing), *missing],
        not_missing=[each for column in columns for each in getattr(column, "categories", ())],
        sheet=sheet,
        expected=spellings,
        scratch=scratch,
    )
    table.zone, time = clock.zone, [clock.column] if clock.column else []
    table = table.respelled(list(dict.fromkeys([*(column.name for column in columns), *time])))
    table = with_empty(table, model.absent_x(table.names) if table.named else [])
    table = stamped(table, [*(c.name for c in model.manifest.x_columns if not c.numeric), *time])
    for name in filter(spellings.__contains__, table.names):
        found, trained = table.finding(name).spelling.unit, spellings[name].unit
        if found and trained and found != trained:
            raise InputError(
                f"{table.name} has column {quoted(name)} in {quoted(found)}, but the model was "
                f"trained on {quoted(trained)}: convert it",
                column=name,
            )
    if action in ("impute", "estimate"):
        table = without_blank_rows(table)
    return table if action == "join" else in_periods(model, table, whole=action == "impute")


def in_periods(model: Model, table: Table, *, whole: bool = False) -> Table:
    """Averaged as x was in training. A table that must come back `whole` can only be refused."""
    clock = model.manifest.clock
    if not (clock.dated and clock.column):
        return table
    if not clock.periods:
        head = table.head([clock.column], FIRST_ROWS) if clock.column in table else {}
        # Nobody may have asked for this column, so its faults must not stop the answer.
        with suppress(CellError, KeyError):
            times = parse_times(head[clock.column], Missing(), clock.day_first)
            return table.noting(too_fine(clock, step_of(times)))
        return table
    if clock.column not in table:
        return table.noting(untimed(clock))
    times = moments(table, clock.column, clock.day_first)
    unit, series = series_of(times, likely_units(table))
    if not too_fine(clock, step := step_of(times, series)):
        return table
    if whole:
        require_means(clock, step, "dataset")
    columns = [*model.manifest.x_columns, *model.manifest.y_columns]
    codes = {each.name: own for each in columns if (own := getattr(each, "sentinels", None))}
    zone = clock.zone or ("UTC" if stated_zone(table, clock.column) else None)
    return Averaged(table, clock.column, Averaging(clock.periods, times, series), codes, unit, zone)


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
    times = {
        at: moments(table, name, column.day_first)
        for at, (name, column) in enumerate(columns.items())
        if isinstance(column, TimeColumn)
    }
    for index, cells in enumerate(table.chunks(names, text=text, size=size)):
        for at, own in times.items():
            cells[at] = as_stamps(own[index * size :][:size], "UTC")
        yield np.stack(cells, axis=1)


def times_of(model: Model, table: Table) -> Floats | None:
    """[row]: the model's time column, or None if the table lacks it."""
    clock = model.manifest.clock
    if clock.column is None or clock.column not in table:
        return None
    return (
        moments(table, clock.column, clock.day_first) if clock.dated else table.column(clock.column)
    )


def y_chunks(model: Model, table: Table, wanted: Sequence[str], size: int) -> Iterator[Known]:
    """Empty but in the `wanted` columns."""
    columns = model.manifest.y_columns
    names, chosen = model.y_columns, set(wanted)
    if chosen and not table.named:
        names = side_names(table, names, model.y_shape)
    own = [at for at, column in enumerate(columns) if column.name in chosen]
    text = {names[at] for at in own if columns[at].kind == "label"}
    chunks = table.chunks([names[at] for at in own], text=text, size=size)
    sides = {at: table.sides(names[at]) for at in own if names[at] not in text}
    limited = {at: each for at, each in sides.items() if each is not None}
    for start, cells in zip(range(0, table.rows, size), chunks, strict=True):
        values = np.full((min(size, table.rows - start), len(columns)), np.nan)
        for at, each in zip(own, cells, strict=True):
            values[:, at] = each if columns[at].numeric else columns[at].parse(each, AS_WRITTEN)
        some = np.zeros(values.shape, np.int8)
        for at, each in limited.items():
            some[:, at] = each[start : start + size]
        yield Known.of(values, some)
