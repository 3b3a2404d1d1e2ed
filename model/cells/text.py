"""A cell or a column's name as text, spelled alike whatever type or format it came in."""

import datetime
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

# One whole column.
Cells = np.ndarray | Sequence[Any]

# Case matters: "Na" is sodium.
EMPTY_MARKERS = frozenset(
    {"", "NA", "N/A", "n/a", "N/a", "<NA>", "NaN", "nan", "NAN", "-nan", "-NaN", "NaT", "\\N"}
    | {"null", "NULL", "Null", "#N/A", "#NA", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!"}
    | {"#NULL!", "#SPILL!", "#CALC!", "#NV", "#WERT!", "#ZAHL!", "#BEZUG!", "#VALEUR!"}
)
# These others may be categories anywhere else.
EMPTY_AMONG_NUMBERS = EMPTY_MARKERS | {"None", "none", "na", "n.a.", "?", "."}
TEXT_TYPES = frozenset({str, type(None)})
_BOOLEANS = {"TRUE": "true", "True": "true", "FALSE": "false", "False": "false"}
_DECIMAL = re.compile(r"(-?\d+)[.,](\d+)", re.ASCII)
_WHOLE = re.compile(r"(-?\d+)(\.0+|,00?)")


class CellError(ValueError):
    """A cell that can't be read. Whoever knows its table and column words the message."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = row
        self.problem = problem


def listed(cells: Cells) -> Sequence[Any]:
    if not isinstance(cells, np.ndarray):
        return cells
    # tolist() would widen a float32, and turn a time in nanoseconds into an integer.
    return list(cells) if cells.dtype.kind in "fmM" else cells.tolist()


def unmasked(cells: np.ndarray) -> np.ndarray:
    """With NaN or None in place of a mask."""
    # Not isinstance, which would import numpy.ma.
    if not hasattr(cells, "mask"):
        return cells
    empty = np.array(np.nan, cells.dtype) if cells.dtype.kind == "f" else np.array(None)
    return np.where(cells.mask, empty, np.asarray(cells))


def spell(value: object) -> str:
    """A typed value as a CSV would have it. Empty is the empty string."""
    if isinstance(value, str):
        return value.strip()
    if value is None:
        return ""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        if value.is_integer() and abs(float(value)) < 1e16:
            return str(int(value))
        return str(value) if value == value else ""
    if isinstance(value, np.datetime64):
        return spell(value.astype("datetime64[us]").item())
    if isinstance(value, np.timedelta64):
        return spell(value / np.timedelta64(1, "s"))
    if isinstance(value, datetime.timedelta):
        return spell(value.total_seconds())
    if isinstance(value, datetime.datetime):
        moment = value.astimezone(datetime.UTC) if value.tzinfo else value
        return str(moment).removesuffix(" 00:00:00")
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace").strip()
    return str(value)


def label(cell: object) -> str | None:
    """A cell as a category: 3, 3.0, "3.0" and " 3" are one. None if it is blank."""
    text = spell(cell)
    if text.endswith("0"):
        whole = _WHOLE.fullmatch(text := text.removesuffix(" 00:00:00"))
        text = whole[1] if whole else text
    return _BOOLEANS.get(text, text) or None


def fold(text: str) -> str:
    """The key under which two labels are one: case, spacing, width and a full stop aside."""
    # Our own files put an apostrophe before what could be a formula.
    text = text[1:] if text.startswith(("'=", "'+", "'-", "'@")) else text
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


def name_key(text: str) -> str:
    """The key under which two names are one: as for labels, and 1100.50 is 1100,5."""
    if found := _DECIMAL.fullmatch(text):
        return f"{found[1]}.{found[2]}".rstrip("0").removesuffix(".")
    return fold(text)


def respell(given: Sequence[str], known: Sequence[str]) -> list[str]:
    """`given` names as `known` spells them, unless either list has two with one `name_key`."""
    exact = set(known)
    if exact.issuperset(given) or exact.issubset(given):
        return list(given)
    counts = Counter(map(name_key, [*given, *known]))
    spellings = {name_key(name): name for name in known}
    keys = map(name_key, given)
    return [
        spellings.get(key, name) if counts[key] == 2 else name
        for name, key in zip(given, keys, strict=True)
    ]


def quoted(text: str) -> str:
    """Users' text as a message shows it: on one line, and short."""
    return repr(text if len(text) <= 60 else text[:60] + "…")


def some(names: Sequence[str]) -> str:
    return ", ".join(map(quoted, names[:5])) + (f" and {len(names) - 5} more" if names[5:] else "")
