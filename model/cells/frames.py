"""pandas, polars and Arrow frames as columns of cells, with no import of any of them."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np

from fewpair.model.cells.labels import NESTED
from fewpair.model.cells.text import TEXT_TYPES, quoted, spell
from fewpair.model.errors import InputError

_UTC = frozenset({"UTC", "Etc/UTC", "GMT", "+00:00", "UTC+00:00"})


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

    def seconds(self, position: int) -> np.ndarray | None:
        """Since 1970, with NaN for empty, if the column's type is one of times."""
        series = self.frame.get_column(self._labels[position])
        if not isinstance(series.dtype, nw.Datetime):
            return None
        return series.dt.timestamp("us").cast(nw.Float64).to_numpy() / 1e6

    def in_local_zones(self) -> set[int]:
        """The columns of times in another zone than UTC, which their cells no longer show."""
        zones = (getattr(dtype, "time_zone", None) for dtype in self.frame.schema.dtypes())
        return {at for at, zone in enumerate(zones) if zone and zone not in _UTC}

    def numbers(self, positions: Sequence[int]) -> np.ndarray | None:
        """[row, column] in one call, if all these columns are of a plain numeric type."""
        frame, whole = self.frame, list(positions) == list(range(len(self.names)))
        if frame.implementation.is_pandas():
            # pandas gives a view of its block, where narwhals goes through the columns.
            native = frame.to_native()
            values = (native if whole else native.take(positions, axis=1)).to_numpy()
        else:
            frame = frame if whole else frame[:, list(positions)]
            if not all(dtype.is_numeric() for dtype in frame.schema.dtypes()):
                return None
            values = frame.to_numpy()
        return values if values.dtype.kind in "iuf" else None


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
    if dtype.is_float() or (dtype.is_integer() and not series.null_count()):
        return series.to_numpy()
    if isinstance(dtype, nw.Duration):
        return series.to_numpy().astype(f"m8[{dtype.time_unit}]") / np.timedelta64(1, "s")
    if isinstance(dtype, nw.Datetime):
        if dtype.time_zone:
            series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return _stamps(series.to_numpy().astype("M8[us]"), zoned=bool(dtype.time_zone))
    values = series.to_list()
    if not TEXT_TYPES.issuperset(map(type, values)):
        nulls = series.is_null().to_list()
        values = [
            None if null else str(value) if isinstance(value, NESTED) else value
            for value, null in zip(values, nulls, strict=True)
        ]
    return np.fromiter(values, object, len(values))


def _stamps(times: np.ndarray, *, zoned: bool) -> np.ndarray:
    """As `spell` writes them, for a whole column."""
    if not len(times):
        return np.empty(0, object)
    texts = np.strings.replace(np.datetime_as_string(times), "T", " ")
    texts = np.strings.replace(texts, ".000000", "")
    texts = np.strings.add(texts, "+00:00") if zoned else np.strings.replace(texts, " 00:00:00", "")
    return np.where(np.isnat(times), np.array(None), texts.astype(object))
