"""From a grid of rows, as a CSV or a worksheet has them, to a header and the rows of data."""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sized
from itertools import islice
from typing import Any, TypeVar

from fewpair.model.cells.text import quoted, spell
from fewpair.model.errors import InputError
from fewpair.training.tables.body import (
    describes_columns,
    extent,
    find_body,
    find_header,
    is_value,
    lacks_first_name,
)
from fewpair.training.tables.header import is_word
from fewpair.training.tables.source import Layout, check_size

Row = TypeVar("Row", bound=Sized)
_HEAD_ROWS = 400
_HEAD_CELLS = 200_000
_FOOT_ROWS = 200
_REMARK = re.compile(r"^\W|: |( \S+){3}")
_INDEX_NAMES = ("", "Unnamed: 0")
_TOTAL = re.compile(
    r"((grand |sub|overall )?tota(l[es]?|al)|overall|sum|summe|somme|suma|gesamt|average|avg\.?"
    r"|mean|median|mittelwert|moyenne|promedio|gemiddelde|合计|合計|平均)( ?[(±].*)?:?",
    re.I,
)
# These may be data too (South Dakota, Max), so they are a summary only beside one of those.
_STATISTIC = re.compile(
    r"(s\.?d\.?|se|sem|cv|rsd|n|count|min(imum)?|max(imum)?|var(iance)?|st(an)?d[a-z. ]*"
    r"|st\.? ?dev|range|iqr|mode|(25|50|75)(?=%))\.? ?(%|\(.*\))?:?",
    re.I,
)


class Sheet:
    """`grid` reads the rows from the top. With `row_names`, the header may lack its first cell."""

    def __init__(
        self, name: str, grid: Callable[[], Iterator[list[Any]]], *, row_names: bool = False
    ) -> None:
        self._name, self._grid = name, grid
        self.notes: list[str] = []
        head = list(map(_stripped, head_of(grid(), _HEAD_CELLS)))
        check_size(name, max(map(len, head), default=0))
        if not any(map(any, head)):
            raise InputError(f"{name} is empty: it needs a row of column names, then the data")
        self._body = body = find_body(head)
        if row_names and lacks_first_name(head, body):
            header = body.places[0] - 1
            head[header].insert(0, "")
        else:
            header = find_header(name, head, body)
        if titles := sum(map(any, head[:header])):
            self.notes.append(f"took row {header + 1} as the header, and skipped {titles} above it")
        # Rows are counted from 0.
        self._header, self.start = header, header + 1
        while self.start < len(head) and describes_columns(
            head[self.start], head[self.start + 1 :], body
        ):
            self.start += 1
            self.notes.append(f"left out row {self.start}, as a row of units or descriptions")
        self._head = head[self.start :]

        labels = [" ".join(label.split()) if "\n" in label else label for label in head[header]]
        margin = next(
            at for at in range(len(labels)) if any(any(r[at : at + 1]) for r in head[header:])
        )
        index = margin if labels[margin] in _INDEX_NAMES and self._head else None
        if index is not None:
            labels[index] = ""
            self.notes.append("left out the unnamed first column, as a row index")
        if not (width := extent(labels)):
            raise InputError(f"{name} has no named columns: give it a row of names, then the data")
        # Empty for a column that is left out.
        self.labels = labels[:width]
        self._unnamed = [at for at in range(width) if not labels[at] and at != index]
        self.is_regular = not self._unnamed and len(labels) == width

    @property
    def layout(self) -> Layout:
        return Layout(self._grid, self.labels, self._header, self.start, has_blank_rows=True)

    def rows(self) -> Iterator[list[Any]]:
        """Each as wide as the labels. An empty one is kept, so that two files stay aligned."""
        done = self.start
        for number, row in self._filled():
            if number > done + 1:
                # An empty line costs the file a byte, and the table a whole row.
                check_size(self._name, len(self.labels), number)
                yield from ([""] * len(self.labels) for _ in range(done + 1, number))
            done = number
            yield self._checked(number, row)

    def _filled(self) -> Iterator[tuple[int, list[Any]]]:
        """The rows of data that aren't empty, with their numbers."""
        foot: deque[tuple[int, list[Any]]] = deque()
        for number, row in enumerate(islice(self._grid(), self.start, None), self.start + 1):
            if any(map(spell, row)):
                foot.append((number, row))
            if len(foot) > _FOOT_ROWS:
                yield foot.popleft()
        if not foot or self.ends_in_data(_stripped(foot[-1][1])):
            yield from foot
        else:
            yield from islice(foot, self._data_in([(at, _stripped(row)) for at, row in foot]))

    def _checked(self, number: int, row: list[Any]) -> list[Any]:
        width = len(self.labels)
        if len(row) < width:
            raise InputError(
                f"{self._name}, row {number} has {len(row)} of the header's {width} cells: add "
                "the missing separators, or remove the row if it isn't data"
            )
        for at in (*self._unnamed, *range(width, len(row))):
            if value := spell(row[at]):
                raise InputError(
                    f"{self._name}, row {number} has {quoted(value)} in column {at + 1}, which has "
                    "no name: name the column, or put quotes round a cell that holds the separator"
                )
        return row[:width]

    def _data_in(self, foot: list[tuple[int, list[str]]]) -> int:
        """How many of the last rows are data, and not a summary or a note under it."""
        firsts = [next(filter(None, row)) for _, row in foot]
        end = len(foot)
        for at in range(len(foot) - 1, 0, -1):
            number, row = foot[at]
            if self._is_data(row):
                break
            follows_gap = number > foot[at - 1][0] + 1 or _TOTAL.fullmatch(firsts[at - 1])
            starts_with_word = is_word(firsts[at]) and not is_value(firsts[at])
            if starts_with_word and (follows_gap or self._is_remark(row)):
                end = at
        start = end
        while start > 2 and self._is_summary(firsts[start - 1], foot):
            start -= 1
        # A summary doesn't start with a quartile, but a table of doses may end with one.
        while start < end and firsts[start][0].isdigit():
            start += 1
        starts = {first[:3].lower() for first in firsts[start:end]}
        if starts >= {"min", "max"} or any(map(_TOTAL.fullmatch, firsts[start:end])):
            end = start
        if end < len(foot):
            rows = (
                f"rows {foot[end][0]} to {foot[-1][0]}"
                if foot[end + 1 :]
                else f"row {foot[end][0]}"
            )
            self.notes.append(f"left out {rows}, from {quoted(firsts[end])} on, as not data")
        return end

    def ends_in_data(self, row: list[str]) -> bool:
        """Whether a file that ends in this row has nothing under its table."""
        first = next(filter(None, row), "")
        summary = _TOTAL.fullmatch(first) or _STATISTIC.fullmatch(first)
        return bool(first) and not summary and self._is_data(row)

    def _is_data(self, row: list[str]) -> bool:
        """Whether it is like the rows of the body."""
        if len(self.labels) < 2:
            return True
        fits = extent(row) <= len(self.labels) <= len(row)
        if not fits or (is_word(row[0]) and not is_value(row[0]) and not any(row[1:])):
            return False
        body = self._body
        has_id = 0 not in body.numeric and extent(row) >= body.extent
        return has_id or bool(body.values(row)) or not body.words(row)

    def _is_remark(self, row: list[str]) -> bool:
        """Straight under the data, a lone word may as well be a row with only its ID filled."""
        if any(row[1:]):
            return False
        ids = (each[0] for each in self._head if any(each[1:]))
        return 0 in self._body.numeric or bool(
            _REMARK.search(row[0]) and not any(map(_REMARK.search, ids))
        )

    def _is_summary(self, label: str, foot: list[tuple[int, list[str]]]) -> bool:
        # Where the word comes up in other rows too, it is a category.
        named = _TOTAL.fullmatch(label) or _STATISTIC.fullmatch(label)
        parts = self._head, [row for _, row in foot]
        return bool(named) and all(sum(label in row for row in rows) <= 1 for rows in parts)


def _stripped(row: list[Any]) -> list[str]:
    return [cell.strip() if type(cell) is str else spell(cell) for cell in row]


def head_of(rows: Iterator[Row], size: int) -> list[Row]:
    """The first rows, or fewer where their lengths add up to `size`."""
    head = []
    for row in islice(rows, _HEAD_ROWS):
        head.append(row)
        if (size := size - len(row)) < 0:
            break
    return head
