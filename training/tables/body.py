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

_JUDGED_ROWS, _JUDGED_CELLS, _INTO_BODY = 40, 10_000, 10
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
        if has_value:
            runs[-1].append(at)
    # One row alone is no pattern, however many cells it has.
    sizes = [[_filled(rows[at]) for at in run] for run in runs]
    scores = [sum(own) - 0.9 * sum(own[:1]) for own in sizes]
    if not (places := runs[scores.index(max(scores))]):
        return Body([], 0, 0, [])
    count = min(_JUDGED_ROWS, 3 + _JUDGED_CELLS // len(rows[places[0]]))
    judged = [rows[at] for at in places[:: 1 + len(places) // count]]
    kinds = [list(map(_kind, column)) for column in zip(*judged, strict=True)]
    numeric = [at for at, own in enumerate(kinds) if own.count("value") > own.count("word")]
    return Body(places, len(judged[0]), median_low(map(extent, judged)), numeric)


def find_header(name: str, rows: Sequence[Row], body: Body) -> int:
    """The first full row that fits the body, unless a later row of names stands apart from it."""
    fitting = [at for at, row in enumerate(rows) if len(row) == body.length or _covers(row, body)]
    header = _first_full(rows, fitting if fitting[1:] else range(len(rows)))
    # A name may look like a number, and so the names may lie a little way into the body.
    end = body.places[min(len(body.places) // 2, _INTO_BODY)] if body.places else 0
    for at in range(header + 1, end):
        if _could_name(rows, at, body) and _stands_apart(rows, header, at, body):
            header = at
    # A header that is too short is refused later, by the row that it doesn't fit.
    for at in (header, _first_full(rows, range(len(rows)))):
        if is_header(rows[at], rows[at + 1 :]):
            return at
    raise InputError(
        f"{name}, row {header + 1} looks like data, not column names: add a row of names "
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
    words = [cell for cell in row if _kind(cell) == "word"]
    # One word may be a stray cell of data, unless the rest of its row is empty.
    is_alone = len(words) == 1 and (len(row) > 1 or is_value("".join(below[0])))
    return (len(units) > 1 or is_alone or units[0][0] in "[(") and not _recurs(row, below)


def is_value(cell: str) -> bool:
    return _kind(cell) == "value"


def extent(row: Row) -> int:
    return next((at for at in range(len(row), 0, -1) if row[at - 1]), 0)


def _filled(row: Row) -> int:
    return len(row) - row.count("")


def _covers(row: Row, body: Body) -> bool:
    return body.extent <= extent(row) <= body.length


def _first_full(rows: Sequence[Row], places: Sequence[int]) -> int:
    """A title fills a cell or two. A header fills most, though not the one over an index."""
    widest = max(_filled(rows[at]) for at in places)
    for at in places:
        if 2 * _filled(rows[at]) > widest or (len(rows[at]) == widest == 2 and rows[at][1]):
            return at
    return places[0]


def _recurs(row: Row, others: Sequence[Row]) -> bool:
    """Whether one of its words comes up again in its column, as data does and a name doesn't."""
    words = [(at, [cell]) for at, cell in enumerate(row) if _kind(cell) == "word"]
    return any(other[at : at + 1] == cell for other in others for at, cell in words)


def _could_name(rows: Sequence[Row], at: int, body: Body) -> bool:
    row = rows[at]
    if not _covers(row, body) or 2 * len(body.words(row)) <= len(body.numeric):
        return False
    are_distinct = len(set(filter(None, row))) == _filled(row) >= extent(row) / 2
    return are_distinct and not _recurs(row, [*rows[:at], *rows[at + 1 :]])


def _stands_apart(rows: Sequence[Row], header: int, at: int, body: Body) -> bool:
    """Whether the row `at` starts a table of its own, and isn't units or data under `header`."""
    top, before, row = rows[header], rows[at - 1], rows[at]
    data = [each for each in rows[header + 1 : at] if body.values(each) and not body.words(each)]
    is_comment = "".join(before).startswith("#") and not row[0].startswith("#")
    if not any(before) or len(before) != len(row) or is_comment:
        return len(data) < len(body.places) or extent(top) != extent(row)
    if extent(row) > extent(top):
        return True
    # A line of metadata mixes words and numbers.
    above = [each for each in rows[header:at] if any(map(is_value, each))]
    if not data and any(2 * len(body.words(each)) >= len(body.numeric) for each in above):
        return True
    # A spreadsheet pads every row to one length, so a narrower table shows only by its cells.
    is_narrower = all(extent(rows[each]) <= extent(row) for each in body.places)
    return extent(row) < extent(top) and is_narrower and bool(above) and len(body.words(row)) > 1


def _kind(cell: str) -> str:
    # A last digit may be a unit's power.
    return _kind_of_shape(cell[:-1].translate(SHAPE) + cell[-1:])


@lru_cache(maxsize=4096)
def _kind_of_shape(cell: str) -> str:
    if cell in EMPTY_AMONG_NUMBERS or _NO_VALUE.fullmatch(cell) or NOT_DETECTED.fullmatch(cell):
        return "empty"
    is_number = value_of(split_limit(cell)[1]) is not None
    return "value" if is_number or looks_like_time(cell) else "word"
