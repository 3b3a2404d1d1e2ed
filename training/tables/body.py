"""Finding a table among the first rows of a sheet: its body first, and then the names above it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import median_low

from fewpair.model.cells.numerals import NOT_DETECTED, split_limit, value_of
from fewpair.model.cells.text import EMPTY_AMONG_NUMBERS
from fewpair.model.cells.times import looks_like_time
from fewpair.model.errors import InputError
from fewpair.training.tables.header import Row, is_header
from fewpair.training.tables.survey import SHAPE

_JUDGED_ROWS = 40
_NO_VALUE = re.compile(r"missing|unknown|err(or)?", re.IGNORECASE)


@dataclass(frozen=True)
class Body:
    """The longest run of rows that have one length, and a number or a time in each."""

    places: list[int]
    length: int
    extent: int  # how far its rows are usually filled
    numeric: list[int]  # the columns that are mostly numbers or times

    def words(self, row: Row) -> list[str]:
        """The row's words in those columns."""
        return [row[at] for at in self.numeric if at < len(row) and _kind(row[at]) == "word"]

    def values(self, row: Row) -> int:
        return sum(at < len(row) and is_value(row[at]) for at in self.numeric)


def find_body(rows: Sequence[Row]) -> Body:
    """The rows' cells are stripped. An empty row doesn't end a run."""
    runs: list[list[int]] = [[]]
    for at, row in enumerate(rows):
        has_value = any(map(is_value, row))
        if any(row) and runs[-1] and not (has_value and len(row) == len(rows[runs[-1][0]])):
            runs.append([])
        runs[-1] += [at] * has_value
    # One row alone is no pattern, however many cells it has.
    sizes = [[_filled(rows[at]) for at in run] for run in runs]
    scores = [sum(own) - 0.9 * sum(own[:1]) for own in sizes]
    if not (places := runs[scores.index(max(scores))]):
        return Body([], 0, 0, [])
    judged = [rows[at] for at in places[:: 1 + len(places) // _JUDGED_ROWS]]
    kinds = [list(map(_kind, column)) for column in zip(*judged, strict=True)]
    numeric = [at for at, own in enumerate(kinds) if own.count("value") > own.count("word")]
    return Body(places, len(judged[0]), median_low(map(extent, judged)), numeric)


def find_header(name: str, rows: Sequence[Row], body: Body) -> int:
    middle = body.places[len(body.places) // 2] if body.places else 0
    if candidates := [at for at in range(middle) if _could_name(rows[at], body)]:
        header = candidates.pop()
        while candidates and _belongs_under(rows[candidates[-1] : header + 1], body):
            header = candidates.pop()
        return header
    # The names are numbers too, or the cells are all words. A title fills only a cell or two.
    firsts = []
    alike = [each for each in rows if len(each) == body.length]
    for some in (alike if alike[1:] else [], rows):
        widest = max(map(_filled, some), default=0)
        full = (row for row in some if 2 * _filled(row) > widest or (len(row) == 2 and row[1]))
        firsts += [rows.index(row) for row in [next(full, None)] if row]
    for at in firsts:
        if is_header(rows[at], rows[at + 1 :]):
            return at
    raise InputError(
        f"{name}, row {firsts[0] + 1} looks like data, not column names: add a row of names "
        "above it, or if these are the names, put a letter before one of them",
    )


def lacks_first_name(rows: Sequence[Row], body: Body) -> bool:
    """Whether the row above the body names every column but a first of row names, as R's does."""
    if len(body.places) < 2 or not body.places[0]:
        return False
    above, own = rows[body.places[0] - 1], [rows[at] for at in body.places]
    names = {row[0] for row in own if row[0].isdigit() or _kind(row[0]) == "word"}
    fits = _filled(above) == len(above) == body.length - 1 and any(row[-1] for row in own)
    return fits and len(names) == len(own) and is_header(above, [row[1:] for row in own])


def describes_columns(row: Row, below: Sequence[Row], body: Body) -> bool:
    """Whether a row under the header has only words over the numbers, such as their units."""
    if len(body.places) < 2 or any(map(is_value, row)) or not (units := body.words(row)):
        return False
    words = {at: cell for at, cell in enumerate(row) if _kind(cell) == "word"}
    if any(other[at : at + 1] == [cell] for at, cell in words.items() for other in below):
        return False
    # One word may be a stray cell of data, unless the rest of its row is empty.
    return len(units) > 1 or len(words) == 1 or units[0][0] in "[("


def is_value(cell: str) -> bool:
    return _kind(cell) == "value"


def extent(row: Row) -> int:
    return next((at for at in range(len(row), 0, -1) if row[at - 1]), 0)


def _filled(row: Row) -> int:
    return len(row) - row.count("")


def _could_name(row: Row, body: Body) -> bool:
    fits = body.extent <= extent(row) <= body.length
    if not fits or 2 * len(body.words(row)) <= len(body.numeric):
        return False
    return len(set(filter(None, row))) == _filled(row) > extent(row) / 2 or row[:-1] == [""]


def _belongs_under(rows: Sequence[Row], body: Body) -> bool:
    """Whether the last of these rows, which could be names too, is in the first one's table."""
    top, *between, last = rows
    has_data = any(body.values(row) for row in between)
    before = rows[-2]
    if not any(before) or len(before) != len(last) or len(top) != len(last):
        # After a break, the longer part is the table.
        as_long = len(between) > len(body.places)
        return has_data and as_long and (len(top), extent(top)) == (len(last), extent(last))
    is_comment = top[0].startswith("#") and not last[0].startswith("#")
    if extent(top) < extent(last) or not has_data:
        return extent(top) >= extent(last) and not (is_comment or any(map(is_value, top)))
    return extent(top) == extent(last) or len(body.words(last)) < 2


def _kind(cell: str) -> str:
    # A last digit may be a unit's power.
    return _kind_of_shape(cell[:-1].translate(SHAPE) + cell[-1:])


@lru_cache(maxsize=4096)
def _kind_of_shape(cell: str) -> str:
    if cell in EMPTY_AMONG_NUMBERS or _NO_VALUE.fullmatch(cell):
        return "empty"
    is_number = value_of(split_limit(cell)[1]) is not None or NOT_DETECTED.fullmatch(cell)
    return "value" if is_number or looks_like_time(cell) else "word"
