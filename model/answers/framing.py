"""Answers as a frame of the caller's own kind."""

from typing import Any

import narwhals as nw
import numpy as np

from fewpair.model.answers.conditional import Conditional
from fewpair.model.answers.tabular import (
    Columns,
    as_spelled,
    flags,
    labelled,
    marks,
    numbered,
    require_distinct,
    written,
)
from fewpair.model.arrays import Flags, Floats
from fewpair.model.cells import Spelling
from fewpair.model.cells.frames import Frame, as_frame
from fewpair.model.cells.numerals import value_of
from fewpair.model.cells.text import respell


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


def imputed(frame: Frame, conditional: Conditional, empty: Flags, draws: Floats) -> Any:
    """As `Filling` gives it, with columns that number and mark the draws."""
    (rows, count, _), filling = draws.shape, Filling(frame, conditional, empty)
    added = numbered(0, rows, count) * (count > 1)
    added += marks(conditional.y_reader.names, empty.repeat(count, axis=0)) + flags(
        conditional, count
    )
    return filling(draws, added).to_native()


class Filling:
    """Puts draws into a frame's `empty` [row, y] cells. `conditional` is that of any rows."""

    def __init__(self, frame: Frame, conditional: Conditional, empty: Flags) -> None:
        self._frame, self._conditional, self._empty = frame, conditional, empty
        names = respell(frame.names, conditional.y_reader.names)
        self._present = {name: at for at, name in enumerate(names)}
        self._spelled = {
            name: as_spelled(categories, frame.cells(self._present[name]))
            for name, categories in conditional.categories.items()
            if name in self._present
        }

    def __call__(self, draws: Floats, more: Columns) -> nw.DataFrame[Any]:
        """Each row once for each of `draws` [row, draw, y], and `more` columns after its own."""
        (rows, count, width), frame, present = draws.shape, self._frame, self._present
        table = frame.frame if count == 1 else frame.frame[np.arange(rows).repeat(count)]
        empty, labels = self._empty.repeat(count, axis=0), table.columns
        filled = labelled(self._conditional, draws.reshape(rows * count, width), self._spelled)
        spellings = [
            getattr(each, "spelling", Spelling()) for each in self._conditional.outcomes.columns
        ]
        changed = [
            _filled(table.get_column(labels[present[name]]), own, values[own], spelling)
            for (name, values), own, spelling in zip(filled, empty.T, spellings, strict=True)
            if name in present and own.any()
        ]
        table = table.with_columns(*changed) if changed else table
        added = [(name, values) for name, values in filled if name not in present] + more
        require_distinct([*frame.names, *(name for name, _ in added)])
        return _with(table, added) if added else table


def _with(frame: nw.DataFrame[Any], columns: Columns) -> nw.DataFrame[Any]:
    cells = {name: each.tolist() if each.dtype == object else each for name, each in columns}
    added = nw.from_dict(cells, backend=frame.implementation)
    if (index := nw.maybe_get_index(frame)) is not None:
        added = nw.from_native(added.to_native().set_axis(index))
    return nw.concat([frame, added], how="horizontal")


def _filled(
    series: nw.Series[Any], empty: Flags, values: np.ndarray, spelling: Spelling
) -> nw.Series[Any]:
    """Of the same type, where that can hold the new values."""
    dtype, positions = series.dtype, np.flatnonzero(empty).tolist()
    if dtype in (nw.Categorical, nw.Enum):
        return _filled_categories(series, empty, values, spelling)
    cells = _cells_like(series, empty, values, spelling)
    if not (dtype.is_numeric() or dtype in (nw.Boolean, nw.String)) and empty.all():
        return nw.new_series(series.name, cells, backend=series.implementation)
    if type(cells[0]) is str:
        series = series if dtype in (nw.String, nw.Object) else series.cast(nw.String)
    elif dtype.is_integer() and _fit(cells, str(dtype)):
        cells = list(map(int, cells))
    elif dtype == nw.Float32:
        return series.scatter(positions, np.array(cells, np.float32))
    elif type(cells[0]) is float and dtype not in (nw.Float64, nw.Object):
        series = series.cast(nw.Float64)
    return series.scatter(positions, cells)


def _cells_like(
    series: nw.Series[Any], empty: Flags, values: np.ndarray, spelling: Spelling
) -> list[Any]:
    """The values as booleans, text or numbers, whichever the column's own cells are."""
    dtype, cells = series.dtype, values.tolist()
    sample = None if empty.all() else series[int(empty.argmin())]
    if dtype == nw.Boolean or isinstance(sample, bool | np.bool_):
        if {"true", "false"}.issuperset(cells):
            return [cell == "true" for cell in cells]
    elif isinstance(sample, str) or (sample is None and dtype == nw.String):
        return written(values, spelling)
    elif values.dtype == object and None not in (numbers := list(map(value_of, cells))):
        return numbers
    return cells


def _fit(cells: list[float], integers: str) -> bool:
    """Whether a type of integers, such as UInt8, holds them."""
    limits = np.iinfo(integers.lower().replace("128", "64"))
    return all(cell.is_integer() and limits.min <= cell <= limits.max for cell in cells)


def _filled_categories(
    series: nw.Series[Any], empty: Flags, values: np.ndarray, spelling: Spelling
) -> nw.Series[Any]:
    """It gains any category that it lacks. Each library has its own way to that."""
    native, library = series.to_native(), series.implementation
    if library.is_pyarrow():
        plain = nw.from_native(native.cast(native.type.value_type), series_only=True)
        filled = _filled(plain, empty, values, spelling).to_native().dictionary_encode()
        same = filled.type.value_type == native.type.value_type
        filled = filled.cast(native.type) if same else filled
        return nw.from_native(filled, series_only=True).alias(series.name)
    if library.is_polars():
        cells, dtype = written(values, spelling), series.dtype
        filled = series.cast(nw.String).scatter(np.flatnonzero(empty).tolist(), cells)
        if isinstance(dtype, nw.Enum):
            return filled.cast(nw.Enum(dict.fromkeys([*dtype.categories, *cells])))
        return nw.from_native(filled.to_native().cast(native.dtype), series_only=True)
    native = native.astype("category")
    old = nw.from_native(native.cat.categories.to_series(), series_only=True)
    cells = _cells_like(old, np.zeros(len(old), bool), values, spelling)
    new = [cell for cell in dict.fromkeys(cells) if cell not in set(old.to_list())]
    native = native.cat.add_categories(new) if new else native.copy()
    native.iloc[empty] = cells
    return nw.from_native(native, series_only=True)
