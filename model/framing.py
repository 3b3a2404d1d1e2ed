"""Answers as a frame of the caller's own kind."""

from typing import Any

import narwhals as nw
import numpy as np

from fewpair.model.arrays import Flags, Floats
from fewpair.model.cells import Spelling
from fewpair.model.cells.frames import Frame, as_frame
from fewpair.model.cells.numerals import value_of
from fewpair.model.cells.text import respell
from fewpair.model.conditional import Conditional
from fewpair.model.tabular import (
    Columns,
    flags,
    labelled,
    marks,
    numbered,
    require_distinct,
    written,
)


def collected(table: Any) -> tuple[Frame | None, Any]:
    """The table as a frame if it is one, and in its own type but no longer lazy."""
    frame = as_frame(table, "table")
    return frame, table if frame is None else frame.frame.to_native()


def like(frame: Frame | None, columns: Columns) -> Any:
    """With the rows' own index, if they have one. Without a frame, a dict of arrays."""
    require_distinct(name for name, _ in columns)
    if frame is None:
        return dict(columns)
    own = frame.frame
    first = nw.new_series("\0", np.zeros(len(own)), backend=own.implementation)
    return _with(own.with_columns(first).select("\0"), columns).drop("\0").to_native()


def imputed(
    frame: Frame, conditional: Conditional, empty: Flags, draws: Floats, spellings: list[Spelling]
) -> Any:
    """The frame with the `empty` [row, y] cells taken from `draws` [row, draw, y]."""
    (rows, count, _), names = draws.shape, conditional.y_reader.names
    table = frame.frame if count == 1 else frame.frame[np.arange(rows).repeat(count)]
    empty, present = empty.repeat(count, axis=0), respell(frame.names, names)
    filled = labelled(conditional, draws.reshape(rows * count, -1))
    added = [(name, values) for name, values in filled if name not in present]
    for (name, values), own, spelling in zip(filled, empty.T, spellings, strict=True):
        if name in present and own.any():
            series = table.get_column(table.columns[present.index(name)])
            table = table.with_columns(_filled(series, own, values[own], spelling))
    added += (
        numbered(0, rows, count) * (count > 1) + marks(names, empty) + flags(conditional, count)
    )
    require_distinct([*frame.names, *(name for name, _ in added)])
    return _with(table, added).to_native()


def _with(frame: nw.DataFrame[Any], columns: Columns) -> nw.DataFrame[Any]:
    cells = {name: each.tolist() if each.dtype == object else each for name, each in columns}
    backend = frame.implementation
    return frame.with_columns(*(nw.new_series(k, v, backend=backend) for k, v in cells.items()))


def _filled(
    series: nw.Series[Any], empty: Flags, values: np.ndarray, spelling: Spelling
) -> nw.Series[Any]:
    """Of the same type, where that can hold the new values."""
    dtype, cells = series.dtype, values.tolist()
    if empty.all():
        return nw.new_series(series.name, cells, backend=series.implementation)
    sample = series.filter(~empty)[0]
    if isinstance(sample, bool | np.bool_) and {"true", "false"}.issuperset(cells):
        cells = [cell == "true" for cell in cells]
    elif isinstance(sample, str):
        cells = written(values, spelling)
    elif values.dtype == object and None not in (numbers := list(map(value_of, cells))):
        cells = numbers
    if dtype.is_integer() and all(type(cell) is float and cell.is_integer() for cell in cells):
        cells = list(map(int, cells))
    elif dtype.is_numeric() and not dtype.is_float():
        series = series.cast(nw.Float64)
    elif dtype == nw.Float32 and type(cells[0]) is float:
        cells = np.array(cells, np.float32)
    if dtype in (nw.Categorical, nw.Enum) and not set(cells) <= set(series.drop_nulls().to_list()):
        series = series.cast(nw.String if isinstance(sample, str) else nw.Float64)
    if type(cells[0]) is str and not isinstance(sample, str):
        series = series.cast(nw.String)
    return series.scatter(np.flatnonzero(empty).tolist(), cells)
