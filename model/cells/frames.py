"""pandas, polars and Arrow frames as columns of cells, with no import of any of them."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np

from fewpair.model.cells.labels import NESTED
from fewpair.model.cells.text import TEXT_TYPES, quoted, spell
from fewpair.model.cells.times import typed_stamps
from fewpair.model.cells.zones import moments_at
from fewpair.model.errors import InputError

# NumPy has no type for these.
_HUGE = nw.Int128, nw.UInt128


class Frame:
    """A frame's columns by position, since pandas' labels may be of any type."""

    named = True

    def __init__(self, frame: nw.DataFrame[Any]) -> None:
        self.frame = frame
        self._labels = frame.columns
        self.names = list(map(spell, self._labels))

    def __len__(self) -> int:
        return len(self.frame)

    def cells(self, position: int) -> np.ndarray:
        return _cells(self.frame.get_column(self._labels[position]))

    def with_empty(self, names: Sequence[str]) -> "Frame":
        return Frame(with_columns(self.frame, [(n, np.full(len(self), np.nan)) for n in names]))

    @property
    def untyped(self) -> list[int]:
        """The columns whose type is none of numbers."""
        if self.frame.implementation.is_pandas():
            kinds = (each.kind for each in self.frame.to_native().dtypes)
            return [at for at, kind in enumerate(kinds) if kind not in "iuf"]
        return [at for at, each in enumerate(self.frame.schema.dtypes()) if not each.is_numeric()]

    def seconds(self, position: int, zone: str | None) -> np.ndarray | None:
        """Since 1970, with NaN for empty, if the column's type is one of times."""
        series = self.frame.get_column(self._labels[position])
        if not isinstance(series.dtype, nw.Datetime):
            return None
        seconds = series.dt.timestamp("us").cast(nw.Float64).to_numpy() / 1e6
        return seconds if series.dtype.time_zone else moments_at(seconds, zone)

    def numbers(self, positions: Sequence[int]) -> np.ndarray | None:
        """[row, column] in one call, if all these columns are of a plain numeric type."""
        frame, whole = self.frame, list(positions) == list(range(len(self.names)))
        if frame.implementation.is_pandas():
            # pandas gives a view of its block, where narwhals goes through the columns.
            native = frame.to_native()
            values = (native if whole else native.take(positions, axis=1)).to_numpy()
        else:
            frame = frame if whole else frame[:, list(positions)]
            if not all(each.is_numeric() and each not in _HUGE for each in frame.schema.dtypes()):
                return None
            values = frame.to_numpy()
        return values if values.dtype.kind in "iuf" else None


def with_columns(
    frame: nw.DataFrame[Any], columns: Sequence[tuple[str, np.ndarray]]
) -> nw.DataFrame[Any]:
    """With these after its own, in one step."""
    cells = {name: each.tolist() if each.dtype == object else each for name, each in columns}
    added = nw.from_dict(cells, backend=frame.implementation)
    if (index := nw.maybe_get_index(frame)) is not None:
        added = nw.from_native(added.to_native().set_axis(index))
    return nw.concat([frame, added], how="horizontal")


def as_frame(data: Any, name: str) -> Frame | None:
    """None if `data` is no frame. A lazy one is collected."""
    try:
        frame = nw.from_native(data, pass_through=True)
    except nw.exceptions.DuplicateError:
        labels = getattr(data, "column_names", data.columns)
        [(twice, _)] = Counter(map(spell, labels)).most_common(1)
        message = f"{name} has two columns called {quoted(twice)}: rename one"
        raise InputError(message, field="columns", column=twice) from None
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    return Frame(frame) if isinstance(frame, nw.DataFrame) else None


def as_column(data: Any) -> tuple[str, np.ndarray] | None:
    """The name, which may be empty, and the cells of a series. None if `data` is no series."""
    series = nw.from_native(data, pass_through=True, series_only=True)
    return (spell(series.name), _cells(series)) if isinstance(series, nw.Series) else None


def _cells(series: nw.Series[Any]) -> np.ndarray:
    dtype = series.dtype
    if dtype.is_float() or (dtype.is_integer() and dtype not in _HUGE and not series.null_count()):
        return series.to_numpy()
    if isinstance(dtype, nw.Duration):
        return series.to_numpy().astype(f"m8[{dtype.time_unit}]") / np.timedelta64(1, "s")
    if isinstance(dtype, nw.Datetime):
        if dtype.time_zone:
            series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return typed_stamps(series.to_numpy(), zoned=bool(dtype.time_zone))
    values = series.to_list()
    if not TEXT_TYPES.issuperset(map(type, values)):
        nulls = series.is_null().to_list()
        values = [
            None if null else str(value) if isinstance(value, NESTED) else value
            for value, null in zip(values, nulls, strict=True)
        ]
    return np.fromiter(values, object, len(values))
