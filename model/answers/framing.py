"""Answers as a frame of the caller's own kind."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np

from fewpair.model.answers.conditional import Conditional
from fewpair.model.answers.imputation import Fill, Imputation
from fewpair.model.answers.style import EXAMPLES
from fewpair.model.answers.tabular import Columns, require_distinct
from fewpair.model.arrays import Floats
from fewpair.model.cells.frames import Frame, as_frame, with_columns
from fewpair.model.cells.numerals import value_of
from fewpair.model.cells.text import label, respell
from fewpair.model.inputs.y_reader import Known


def collected(table: Any) -> tuple[Frame | None, Any]:
    """The table as a frame if it is one, and in its own type but no longer lazy."""
    frame = as_frame(table, "table")
    return frame, table if frame is None else frame.frame.to_native()


def like(frame: Frame | None, columns: Columns, keep: Sequence[str] = ()) -> Any:
    """With the rows' own index, if they have one. Without a frame, a dict of arrays."""
    require_distinct([*keep, *(name for name, _ in columns)])
    if frame is None:
        return dict(columns)
    own = frame.frame
    first = nw.new_series("\0", np.zeros(len(own)), backend=own.implementation)
    return with_columns(own.with_columns(first).select("\0", *keep), columns).drop("\0").to_native()


class Filling:
    """Puts `count` draws of each row into a frame. `conditional` is that of its rows."""

    def __init__(
        self,
        frame: Frame,
        conditional: Conditional,
        known: Known,
        count: int,
        *,
        rounded: bool = True,
    ) -> None:
        self._frame, self._conditional, self._known = frame, conditional, known.values
        y = conditional.outcomes.columns
        names = respell(frame.names, [column.name for column in y])
        self._labels = dict(zip(names, frame.frame.columns, strict=True))
        places, examples = {name: at for at, name in enumerate(names)}, {}
        for column, empty in zip(y, np.isnan(known.values).T, strict=True):
            if column.name in places and empty.any() and (rounded or column.kind == "label"):
                cells = frame.cells(places[column.name])[~empty]
                examples[column.name] = list(
                    dict.fromkeys(cells[: 10 * EXAMPLES if column.kind == "number" else None])
                )
        sides = () if known.sides is None else known.sides.any(axis=0)
        self._limited = [y[at].name for at in np.flatnonzero(sides).tolist()]
        self._imputation = Imputation(
            conditional.outcomes, names, examples, {}, self._limited, count
        )
        self._earlier = np.zeros(known.values.shape, bool)
        for at, name in enumerate(self._imputation.marks):
            if name in self._imputation.replaced:
                self._earlier[:, at] = [label(each) == "1" for each in frame.cells(places[name])]

    def imputed(self, draws: Floats) -> nw.DataFrame[Any]:
        """Each row once for each of `draws` [row, draw, y], and the columns that mark them."""
        self._imputation.require_room()
        table, added = self._filled(draws)
        return with_columns(table.drop(*self._imputation.replaced), added)

    def completed(self, draws: Floats) -> nw.DataFrame[Any]:
        """With no marks, and with a number in place of each cell such as <0.5."""
        table, added = self._filled(draws)
        y, cells = self._conditional.y_reader.names, dict(added)
        numbers = [(self._labels[name], cells[f"{name}_value"]) for name in self._limited]
        absent = [(name, cells[name]) for name in y if name not in self._labels]
        table = table.drop(*(name for name, _ in numbers))
        return with_columns(table, numbers + absent) if numbers or absent else table

    def _filled(self, draws: Floats) -> tuple[nw.DataFrame[Any], Columns]:
        fills, added = self._imputation(self._conditional, self._known, draws, 0, self._earlier)
        (rows, count, _), whole = draws.shape, self._frame.frame
        table = whole if count == 1 else whole[np.arange(rows).repeat(count)]
        changed = [_filled(table.get_column(self._labels[each.name]), each) for each in fills]
        return table.with_columns(*changed) if changed else table, added


def _filled(series: nw.Series[Any], fill: Fill) -> nw.Series[Any]:
    """Of the same type, where that can hold the new values."""
    dtype, positions = series.dtype, np.flatnonzero(fill.lines).tolist()
    if dtype in (nw.Categorical, nw.Enum):
        return _filled_categories(series, fill)
    cells = _cells_like(series, fill)
    if not (dtype.is_numeric() or dtype in (nw.Boolean, nw.String)) and fill.lines.all():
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


def _cells_like(series: nw.Series[Any], fill: Fill) -> list[Any]:
    """The values as booleans, text or numbers, whichever the column's own cells are."""
    dtype, cells, empty = series.dtype, fill.values.tolist(), fill.lines
    sample = None if empty.all() else series[int(empty.argmin())]
    if dtype == nw.Boolean or isinstance(sample, bool | np.bool_):
        if {"true", "false"}.issuperset(cells):
            return [cell == "true" for cell in cells]
    elif isinstance(sample, str) or (sample is None and dtype == nw.String):
        return fill.texts
    elif fill.values.dtype == object and None not in (numbers := list(map(value_of, cells))):
        return numbers
    return cells


def _fit(cells: list[float], integers: str) -> bool:
    """Whether a type of integers, such as UInt8, holds them."""
    limits = np.iinfo(integers.lower().replace("128", "64"))
    return all(cell.is_integer() and limits.min <= cell <= limits.max for cell in cells)


def _filled_categories(series: nw.Series[Any], fill: Fill) -> nw.Series[Any]:
    """It gains any category that it lacks. Each library has its own way to that."""
    native, library = series.to_native(), series.implementation
    if library.is_pyarrow():
        plain = nw.from_native(native.cast(native.type.value_type), series_only=True)
        filled = _filled(plain, fill).to_native().dictionary_encode()
        same = filled.type.value_type == native.type.value_type
        filled = filled.cast(native.type) if same else filled
        return nw.from_native(filled, series_only=True).alias(series.name)
    if library.is_polars():
        cells, dtype = fill.texts, series.dtype
        filled = series.cast(nw.String).scatter(np.flatnonzero(fill.lines).tolist(), cells)
        if isinstance(dtype, nw.Enum):
            return filled.cast(nw.Enum(dict.fromkeys([*dtype.categories, *cells])))
        return nw.from_native(filled.to_native().cast(native.dtype), series_only=True)
    native = native.astype("category")
    old = nw.from_native(native.cat.categories.to_series(), series_only=True)
    cells = _cells_like(old, replace(fill, lines=np.zeros(len(old), bool)))
    new = [cell for cell in dict.fromkeys(cells) if cell not in set(old.to_list())]
    native = native.cat.add_categories(new) if new else native.copy()
    native.iloc[fill.lines] = cells
    return nw.from_native(native, series_only=True)
