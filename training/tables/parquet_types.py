"""The types that Parquet stores as bare numbers or bytes, and that its writer's metadata explains.

That is pandas' JSON, and the Arrow schema, a FlatBuffer that DuckDB doesn't read.
"""

import base64
import json
import re
import struct
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from fewpair.model.cells.times import typed_stamps

_INTEGER, _DURATION = 2, 18  # Arrow's numbers for these types
_MILLISECONDS = 1
_PERIOD = re.compile(r"period\[(\w+?)(-\w+)?\]")
_NUMPY_UNITS = {
    "Y": "Y",
    "A": "Y",
    "M": "M",
    "D": "D",
    "h": "h",
    "H": "h",
    "min": "m",
    "T": "m",
    "s": "s",
    "S": "s",
}


class WritersTypes:
    def __init__(self, metadata: dict[bytes, bytes], labels: Sequence[str], rows: int) -> None:
        # By position: a duration's ticks in a second, and whether a huge integer has a sign.
        self.ticks, self._signed = _from_arrow(metadata.get(b"ARROW:schema", b""))
        self._periods: dict[int, str] = {}
        self.range_index: tuple[str, int, int] | None = None  # its name, start and step
        # Anything may stand there, and the file reads without it.
        with suppress(KeyError, TypeError, ValueError, AttributeError):
            about = json.loads(metadata[b"pandas"])
            for column in about["columns"]:
                if found := _PERIOD.fullmatch(column["numpy_type"]):
                    self._periods[labels.index(column["field_name"].strip())] = found[1]
            for index in (each for each in about["index_columns"] if isinstance(each, dict)):
                span = range(index["start"], index["stop"], index["step"])
                if index["name"] not in (None, *labels) and len(span) == rows:
                    self.range_index = str(index["name"]), span.start, span.step

    def converter(self, at: int, kind: str) -> Callable[[np.ndarray], np.ndarray] | None:
        """From what DuckDB gives for a column of that `kind`, to its cells in a frame."""
        if kind.startswith("TIMESTAMP"):
            return lambda counts: typed_stamps(_as_times(counts, "us"), zoned=is_zoned(kind))
        if at in self._periods and kind == "BIGINT":
            return partial(_periods, self._periods[at])
        if at in self._signed and kind == "BLOB":
            read = partial(int.from_bytes, byteorder="little", signed=self._signed[at])
            return lambda cells: np.array([each and read(each) for each in cells.tolist()], object)
        return None


def is_zoned(kind: str) -> bool:
    return "ZONE" in kind or "TZ" in kind


def _as_times(counts: np.ndarray, unit: str) -> np.ndarray:
    return np.ma.filled(counts, np.iinfo(np.int64).min).astype(f"M8[{unit}]")


def _periods(frequency: str, counts: np.ndarray) -> np.ndarray:
    """As pandas prints them. Those of other frequencies are labels, and never a wrong number."""
    if unit := _NUMPY_UNITS.get(frequency):
        times = _as_times(counts, unit)
        texts = np.datetime_as_string(times.astype("M8[m]") if unit == "h" else times).tolist()
        return np.array(
            [None if each == "NaT" else each.replace("T", " ") for each in texts], object
        )

    def text(count: int) -> str:
        return f"{1970 + count // 4}Q{count % 4 + 1}" if frequency == "Q" else f"{frequency}{count}"

    return np.array([None if each is None else text(each) for each in counts.tolist()], object)


def _from_arrow(encoded_schema: bytes) -> tuple[dict[int, int], dict[int, bool]]:
    """Both are empty if the schema can't be read."""

    def number(form: str, at: int) -> int:
        return struct.unpack_from("<" + form, message, at)[0]

    def follow(at: int) -> int:
        return at + number("I", at)

    def slot(table: int, index: int) -> int:
        """Where a table's field is, or 0 if it has its default."""
        layout, entry = table - number("i", table), 4 + 2 * index
        offset = number("H", layout + entry) if entry < number("H", layout) else 0
        return offset and table + offset

    ticks, signed = {}, {}
    try:
        message = base64.b64decode(encoded_schema)
        schema = follow(slot(follow(8), 2))
        fields = follow(slot(schema, 1))
        for position in range(number("I", fields)):
            field = follow(fields + 4 + 4 * position)
            if number("B", slot(field, 2)) == _DURATION:
                unit = slot(follow(slot(field, 3)), 0)
                ticks[position] = 1000 ** (number("H", unit) % 4 if unit else _MILLISECONDS)
            elif number("B", slot(field, 2)) == _INTEGER:
                sign = slot(follow(slot(field, 3)), 1)
                signed[position] = bool(sign and number("B", sign))
    except (struct.error, ValueError):
        return {}, {}
    return ticks, signed
