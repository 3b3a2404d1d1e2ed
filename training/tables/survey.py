"""One pass over a table's text, to find which columns are numbers and how they are spelled."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from fewpair.model.cells import Cells, Missing, Spelling
from fewpair.model.cells.numbers import is_typed_number
from fewpair.model.cells.numerals import (
    CURRENCY,
    NOT_DETECTED,
    PERCENT,
    Mark,
    number,
    split_limit,
    split_unit,
)
from fewpair.model.cells.text import (
    EMPTY_AMONG_NUMBERS,
    EMPTY_MARKERS,
    TEXT_TYPES,
    listed,
    quoted,
    spell,
)
from fewpair.training.tables.source import Source

CORRECT_OR_MARK = "correct it, or name it as a missing value"
# Cells that differ only in these digits are spelled alike, so one stands for them all.
SHAPE = str.maketrans("23456789", "11111111")
_CHOICES = re.compile(r"\d\d?(, ?\d\d?)*")
_POWER = re.compile(r"[^\W\d]1\s*$")


class Form(NamedTuple):
    """`reading` is the one decimal mark that fits, or else "any", "doubt", "gap" or "text"."""

    reading: str
    unit: str = ""
    is_limit: bool = False  # as in <0.5


@dataclass(frozen=True)
class Finding:
    numbers: int
    texts: int
    spelling: Spelling
    # The row and the reason, if the column can't be used as numbers.
    fault: tuple[int, str] | None = None
    notes: Sequence[str] = ()
    limits: int = 0  # how many of its numbers are such as <0.5


class Tally:
    """How many of a column's cells have each form, and the first that does."""

    def __init__(self) -> None:
        self._counts: Counter[Form] = Counter()
        self._first: dict[Form, tuple[int, str]] = {}
        self._only_lists, self._has_list = True, False

    def add(self, cells: Cells, start: int, missing: Missing) -> None:
        texts = keys = listed(cells)
        if not TEXT_TYPES.issuperset(map(type, texts)):
            # A typed 1.234 must not be read by the rules of the text around it.
            keys = ["1" if is_typed_number(c) and c == c else spell(c) for c in texts]
        shapes = _shapes(keys, missing)
        row = 0
        # A counter keeps the order in which its keys came up, so each search goes on from the last.
        for shape, count in Counter(shapes).items():
            row = shapes.index(shape, row)
            if not (form := _form(shape)):
                continue
            self._counts[form] += count
            if self._only_lists and form.reading != "gap":
                self._only_lists = bool(_CHOICES.fullmatch(shape.strip()))
                self._has_list |= "," in shape
            if form not in self._first:
                self._first[form] = (start + row, spell(texts[row]))

    @property
    def may_list_choices(self) -> bool:
        """Whether its cells are all such as 2 and 1,3."""
        return self._only_lists and self._has_list

    def as_text(self) -> Finding:
        row, text = self._example(self._counts)
        return Finding(0, self._counts.total(), Spelling(), (row, unusable(text, "a number")))

    def proven_mark(self) -> Mark | None:
        """The mark that the column's own cells show, if it is one of numbers."""
        return None if self._strays() else self._mark()

    def finding(self, others: set[Mark], point_may_group: bool, expected: Mark | None) -> Finding:
        """`others` are the marks that the table's columns show, and `expected` is a model's."""
        unit, strays, mark = self._unit(), self._strays(), self._mark()
        gaps = self._counts[Form("gap")]
        numbers = self._counts.total() - gaps - self._count(strays)
        if strays or not numbers:
            row, text = self._example(strays or self._counts) if self._counts else (0, "")
            fault = (row, unusable(text, "a number")) if text else None
            return Finding(numbers, self._counts.total() - numbers, Spelling(), fault)
        notes, fault = [], self._mixed_percent()
        doubts = [form for form in self._counts if form.reading == "doubt"]
        if doubts and not mark:
            row, text = self._example(doubts)
            hints_comma = others == {","} if others else expected == ","
            if "." in text and not point_may_group and not hints_comma:
                mark = "."
            elif len(others) == 1:
                [mark] = others
                notes.append("let the other columns decide how to read numbers such as 1,234")
            elif unit in ("$", "£") and "," in text and not point_may_group:
                mark = "."
            elif not (mark := expected):
                fault = (
                    row,
                    f"{quoted(text)} could be a decimal or have a thousands separator: save the "
                    "file as .xlsx, or as a CSV with decimal points and no such separators",
                )
        notes += ["read decimal commas"] * (mark == ",")
        notes += [f"read numbers with {quoted(unit)}"] * bool(unit)
        notes += ["read words such as None or ? as empty"] * bool(gaps)
        limits, spelling = (
            self._count(f for f in self._counts if f.is_limit),
            Spelling(decimal=mark, unit=unit),
        )
        if limits == numbers:
            # <=50K and >50K are labels, unless a model knows the column as one of numbers.
            return Finding(0, numbers, spelling, fault, limits=limits)
        return Finding(numbers, 0, spelling, fault, notes, limits)

    def _mark(self) -> Mark | None:
        point, comma = (self._count(f for f in self._counts if f.reading == m) for m in ".,")
        return "," if comma > point else "." if point else None

    def _unit(self) -> str:
        units: Counter[str] = Counter()
        for form, count in self._counts.items():
            is_number = form.reading not in ("text", "gap")
            units[form.unit] += count * (is_number and bool(form.unit or not form.is_limit))
        bare = units.pop("", 0)
        unit = max(units, key=units.__getitem__, default="")
        # Beside bare numbers, the a of 3a is no unit.
        return unit if unit == PERCENT or CURRENCY.fullmatch(unit) or not bare else ""

    def _strays(self) -> list[Form]:
        unit, wrong = self._unit(), ("text", "." if self._mark() == "," else ",")
        return [f for f in self._counts if f.reading in wrong or f.unit not in ("", unit)]

    def _mixed_percent(self) -> tuple[int, str] | None:
        percent = [form for form in self._counts if form.unit == PERCENT]
        bare = [form for form in self._counts if not form.unit and form.reading != "gap"]
        if not (percent and bare):
            return None
        (_, first), (row, second) = sorted([self._example(percent), self._example(bare)])
        return row, (
            f"{quoted(second)} and an earlier {quoted(first)} can't be read on one scale: write "
            "the % sign in every cell of the column, or in none"
        )

    def _count(self, forms: Iterable[Form]) -> int:
        return sum(self._counts[form] for form in forms)

    def _example(self, forms: Iterable[Form]) -> tuple[int, str]:
        return min(self._first[form] for form in forms)


def findings_of(
    tallies: Mapping[int, Tally],
    source: Source,
    expected: Mapping[int, Spelling],
    labels: Callable[[int], set[str]],
) -> dict[int, Finding]:
    """Each column's, in the light of the others and of what a model `expected` of it."""
    lists = {at for at, each in tallies.items() if each.may_list_choices and at not in expected}
    proven = {at: mark for at, each in tallies.items() if (mark := each.proven_mark())}
    point: set[Mark] = {"."} if source.shows_point else set()
    marks = point | {mark for at, mark in proven.items() if at not in lists}
    if "," in marks or (source.point_may_group and not marks):
        lists = set()
    lists = {
        at
        for at in lists
        if _lists_choices(labels(at) - EMPTY_AMONG_NUMBERS, beside_points=bool(marks))
    }
    marks |= {mark for at, mark in proven.items() if at not in lists}
    wanted = {at: each.decimal for at, each in expected.items()}
    return {
        at: each.as_text()
        if at in lists
        else each.finding(marks, source.point_may_group, wanted.get(at))
        for at, each in tallies.items()
    }


def _shapes(texts: Sequence[str | None], missing: Missing) -> list[str]:
    filled = [text or "" for text in texts]
    if markers := missing.texts:
        filled = ["" if text.strip() in markers else text for text in filled]
    # Joined, they are translated several times as fast.
    shapes = "\0".join(filled).translate(SHAPE).split("\0")
    # A digit after a letter may be part of a unit, and m2 is not m3.
    lossy = len(shapes) != len(filled) or any(map(_ends_in_power, set(shapes)))
    return filled if lossy else shapes


@lru_cache(maxsize=4096)
def _ends_in_power(shape: str) -> bool:
    return bool(_POWER.search(shape))


@lru_cache(maxsize=4096)
def _form(cell: str) -> Form | None:
    """None for an empty cell."""
    if (text := cell.strip()) in EMPTY_MARKERS:
        return None
    if text in EMPTY_AMONG_NUMBERS:
        return Form("gap")
    side, text = split_limit(text)
    digits, unit = split_unit(text)
    point, comma = number(digits, "."), number(digits, ",")
    if point is None:
        return Form("text") if comma is None else Form(",", unit, bool(side))
    return Form("." if comma is None else "any" if point == comma else "doubt", unit, bool(side))


def _lists_choices(labels: Collection[str], *, beside_points: bool) -> bool:
    """Whether cells such as 1,3 are the boxes that someone ticked, and not decimals."""
    if not all(map(_CHOICES.fullmatch, labels)):
        return False
    lists = [[each.strip() for each in label.split(",")] for label in labels]
    if any(len(each) > 2 for each in lists):
        return True
    seconds = {each[1] for each in lists if each[1:]}
    # No box is ticked twice or padded with a zero, and some box comes both first and second.
    if any(len(set(each)) < len(each) or each[-1] != str(int(each[-1])) for each in lists):
        return False
    in_order = len(seconds) > 1 and all(int(each[0]) <= int(each[-1]) for each in lists)
    return (beside_points or in_order) and not seconds.isdisjoint(each[0] for each in lists)


def unusable(text: str, wanted: str) -> str:
    if NOT_DETECTED.fullmatch(text):
        # Taken as missing, the lowest values would be filled in with usual ones.
        return f"{quoted(text)} is not {wanted}: write the limit that it is below, as in <0.5"
    return f"{quoted(text)} is not {wanted}: {CORRECT_OR_MARK}"
