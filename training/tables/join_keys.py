"""The keys of a join, however each table names and spells them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewpair.model.arrays import Floats, Integers
from fewpair.model.cells import label
from fewpair.model.cells.text import name_key, quoted, respell
from fewpair.model.cells.times import as_stamps
from fewpair.model.errors import InputError, nearest
from fewpair.training.tables.dates import date_columns, day_first, moments
from fewpair.training.tables.table import Table

_CLOCK = re.compile(r"(\d\d?)[:.](\d\d)(?:[:.](\d\d))|(\d\d?):(\d\d)")


@dataclass(frozen=True)
class Key:
    """One key column, in each table."""

    names: list[str]
    codes: list[Integers]  # equal where the cells mean the same, and −1 for an empty one
    shown: list[np.ndarray]
    times: list[Floats] | None  # and then the codes are in their order


def listed_keys(tables: Sequence[Table], on: Sequence[str]) -> list[str]:
    """Commas part the keys, unless they are in a column's name."""
    keys = []
    for key in on:
        is_name = any(
            part.strip() in table
            for table in tables
            for part in [key, *key.split("=")]
            if "," in part
        )
        keys += [key] if is_name else [part.strip() for part in key.split(",") if part.strip()]
    return keys


def key_names(table: Table, on: Sequence[str]) -> list[str]:
    """Each key as this table calls it. `a=b` gives two names for one key."""
    found = []
    for key in on:
        spellings = [key, *(part.strip() for part in key.split("="))]
        spellings += [respell([each], table.names)[0] for each in spellings]
        if not (own := [name for name in spellings if name in table]):
            forms = "where the names differ, give both, as in a=b, or time=Date+Hour"
            hint = f"{nearest(key, table.names)} ({forms})"
            raise InputError(f"on: {table.name} has no column {quoted(key)}; {hint}", field="on")
        found.append(own[0])
    return found


def is_time_of_day(table: Table, name: str) -> bool:
    cells = list(filter(None, table.head([name], 100)[name]))
    return bool(cells) and all(map(_CLOCK.fullmatch, cells))


def key_of(tables: Sequence[Table], names: Sequence[str]) -> Key:
    columns = list(zip(tables, names, strict=True))
    if any(date_columns(table, [name]) for table, name in columns):
        times = [each.round(3) for each in _times(columns)]
        distinct = np.unique(np.concatenate(times))
        codes = [np.where(np.isnan(own), -1, distinct.searchsorted(own)) for own in times]
        return Key(list(names), codes, [as_stamps(own, "UTC") for own in times], times)
    texts = [table.column(name, verbatim=True) for table, name in columns]
    labels = [{text: label(text) for text in dict.fromkeys(own.tolist())} for own in texts]
    loose = [{each: _loose(each) for each in own.values() if each} for own in labels]
    # What one table tells apart, such as aa and aA, are different keys.
    apart = {key for own in loose for key, count in Counter(own.values()).items() if count > 1}
    numbers: dict[tuple[str, str], int] = {}
    codes = []
    for cells, own, keys in zip(texts, labels, loose, strict=True):
        found = {
            exact: numbers.setdefault((key, exact if key in apart else ""), len(numbers))
            for exact, key in keys.items()
        }
        codes.append(np.array([found.get(own[cell] or "", -1) for cell in cells], int))
    return Key(list(names), codes, texts, None)


def combined(keys: Sequence[Key], tables: Sequence[Table]) -> list[Integers]:
    """For each table, a number for each row's keys together, or −1 if one is empty."""
    ends = np.cumsum([table.rows for table in tables])
    codes, empty = np.zeros(ends[-1], int), np.zeros(ends[-1], bool)
    for own in (np.concatenate(key.codes) for key in keys):
        codes = np.unique(codes * (own.max(initial=0) + 2) + own + 1, return_inverse=True)[1]
        empty |= own < 0
    return np.split(np.where(empty, -1, codes), ends[:-1])


def _times(columns: list[tuple[Table, str]]) -> list[Floats]:
    """Dates that could have their day or month first are read so that they meet the others."""
    found: dict[int, Floats] = {}
    for at in sorted(range(len(columns)), key=lambda at: day_first(*columns[at]) is None):
        table, name = columns[at]
        try:
            found[at] = moments(table, name)
        except InputError:
            if not found or day_first(table, name) is not None:
                raise
            days = np.concatenate(list(found.values())) // 86400
            met = [
                np.isin(moments(table, name, each) // 86400, days).sum() for each in (False, True)
            ]
            if met[0] == met[1]:
                raise
            table.orders[name] = bool(met[1] > met[0])
            found[at] = moments(table, name)
    return [found[at] for at in range(len(columns))]


def _loose(text: str) -> str:
    """7 and 007 are one key, and so are 1.5 and 1.50, Ab and ab, and 9:30 and 09.30.00."""
    if clock := _CLOCK.fullmatch(text):
        hour, minute, second = [*filter(None, clock.groups()), "00"][:3]
        return f"{int(hour)}:{minute}:{second}"
    key = name_key(text)
    return key.lstrip("0") or "0" if key.isdigit() else key
