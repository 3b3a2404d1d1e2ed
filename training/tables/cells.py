"""What a cell means: a number, text or nothing."""

import datetime
import math
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import compress
from typing import Literal

import numpy as np
import orjson

from fewpair.model.cells import EMPTY_MARKERS, label
from fewpair.training.tables.source import Cells

Mark = Literal[".", ","]
MARKS: tuple[Mark, Mark] = (".", ",")

# Empty in a column of numbers, but possibly a category anywhere else.
EMPTY_AMONG_NUMBERS = frozenset({"None", "none", "na", "n.a.", "?", "."})

_INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)
_NUMBER = {
    mark: re.compile(
        rf"([-+]?)(\d*|[1-9]\d{{0,2}}([{group} '’\xa0\u202f\u2009])(?:\d{{2,3}}\3)*\d{{3}})"
        rf"(?:[{mark}](\d*))?([eE][-+]?\d+|[ \xa0\u202f]?%)?",
        re.ASCII,
    )
    for mark, group in (".,", ",.")
}
_TO_JSON = bytes.maketrans(b",;", b".,")


def number(text: str, mark: Mark) -> float | None:
    """The value of stripped `text` where `mark` is the decimal mark, or None if it has none."""
    if len(text) > 400:
        return None
    match = _NUMBER[mark].fullmatch(text.replace("−", "-"))
    if match is None:
        return float(text) if text.isascii() and _INFINITY.fullmatch(text) else None
    sign, whole, group, fraction, exponent = match.groups("")
    if not (whole or fraction):
        return None
    if exponent.endswith("%"):
        exponent = "e-2"
    elif exponent and group:
        # 1.360E+03 has a decimal point, whatever the rest of the file uses.
        return None
    return float(f"{sign}{whole.replace(group, '')}.{fraction}{exponent}")


def any_number(text: str) -> float | None:
    value = number(text, ".")
    return number(text, ",") if value is None else value


def spell(value: object) -> str:
    """A typed value as a CSV would have it, so that a category is the same in every format."""
    if isinstance(value, str):
        return value.strip()
    if value is None:
        return ""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        if value.is_integer() and abs(float(value)) < 1e16:
            return str(int(value))
        return "" if math.isnan(value) else str(value)
    if isinstance(value, np.datetime64):
        return spell(value.astype("datetime64[us]").item())
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace").strip()
    return str(value)


def objects(values: Iterable[object]) -> np.ndarray:
    return np.fromiter(values, dtype=object)


def _is_number(value: object) -> bool:
    return isinstance(value, float | int | np.floating | np.integer | Decimal) and not isinstance(
        value, bool | np.timedelta64
    )


def _plain(cells: tuple[str, ...], filled: bytes, mark: Mark) -> np.ndarray | None:
    """The values, if every filled cell is a bare number. orjson is twice as fast as float()."""
    joined = ";".join(compress(cells, filled)).encode("ascii", "replace")
    if joined.translate(None, b"0123456789eE+- ;" + mark.encode()):
        return None
    try:
        parsed = orjson.loads(b"[" + joined.translate(_TO_JSON) + b"]")
    except orjson.JSONDecodeError:
        return None
    if len(parsed) != filled.count(1):
        return None
    values = np.full(len(cells), np.nan)
    values[np.frombuffer(filled, bool)] = np.fromiter(parsed, float, len(parsed))
    return values


class CellReader:
    """Reads runs of cells, given the user's own markers for a missing value."""

    def __init__(self, missing: Sequence[str]) -> None:
        given = {marker.strip() for marker in missing}
        self._markers = EMPTY_MARKERS | given
        self._sentinels = [value for value in map(any_number, given) if value is not None]

    def numbers(self, cells: Cells, mark: Mark) -> tuple[np.ndarray, dict[int, str]]:
        """The values, with NaN where there is none; and the cells of text, by position."""
        texts: dict[int, str] = {}
        if isinstance(cells, tuple):
            # Quickest first: looking for markers means hashing every cell.
            values = _plain(cells, bytes(map(bool, cells)), mark)
            if values is None:
                filled = bytes([cell not in self._markers for cell in cells])
                values = _plain(cells, filled, mark)
            if values is None:
                values, texts = self._one_by_one(cells, mark)
        elif cells.dtype == object:
            # A typed 1.234 must not be read by the rules of the text around it.
            typed = np.fromiter(map(_is_number, cells), dtype=bool)
            rest = tuple("" if t else spell(cell) for t, cell in zip(typed, cells, strict=True))
            values, texts = self.numbers(rest, mark)
            values[typed] = cells[typed]
        else:
            values = cells.astype(np.float64)
        narrow = isinstance(cells, np.ndarray) and cells.dtype == np.float32
        for sentinel in self._sentinels:
            stored = np.float32(sentinel) if narrow and abs(sentinel) < 3.4e38 else sentinel
            values[values == stored] = np.nan
        return values, texts

    def texts(self, cells: Cells, mark: Mark, *, verbatim: bool) -> np.ndarray:
        """Stripped strings, with None for an empty cell."""
        spelled = list(map(spell, cells))
        if verbatim:
            return objects(text or None for text in spelled)
        meaning = {text: self._category(text, mark) for text in set(spelled)}
        return objects(map(meaning.get, spelled))

    def _category(self, text: str, mark: Mark) -> str | None:
        if text in self._markers or (self._sentinels and number(text, mark) in self._sentinels):
            return None
        return label(re.sub(r"^(-?\d+),0+$", r"\1", text) if mark == "," else text)

    def _one_by_one(self, cells: tuple[str, ...], mark: Mark) -> tuple[np.ndarray, dict[int, str]]:
        stripped = list(map(str.strip, cells))
        meaning = {
            text: math.nan if text in self._markers else number(text, mark)
            for text in set(stripped)
        }
        texts = {row: text for row, text in enumerate(stripped) if meaning[text] is None}
        return np.array([meaning[text] for text in stripped], dtype=np.float64), texts
