"""Which rows of some tables share a key, however each table spells it."""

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
_ENOUGH = 3
_RARE = 0.05  # the share of a table's rows that may be left unpaired for a key that both repeat


@dataclass(frozen=True)
class Key:
    """One key column, in each table."""

    names: list[str]
    codes: list[Integers]  # equal where the cells mean the same, and −1 for an empty one
    shown: list[np.ndarray]
    times: list[Floats] | None  # and then the codes are in their order


@dataclass(frozen=True)
class Matching:
    keys: list[Key]
    rows: list[Integers]  # for each table, its row at each of the joined rows, or −1
    cells: list[np.ndarray]  # of each key, in one spelling
    sharing: Integers  # for each joined row, a number that rows with one key share
    matched: int  # joined rows that have partners
    alone: list[int]  # for each table, its rows that have none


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
    loose = [
        {each: _loose(each) for each in map(label, set(own.tolist())) if each} for own in texts
    ]
    # What one table tells apart, such as aa and aA, are different keys.
    apart = {key for own in loose for key, count in Counter(own.values()).items() if count > 1}
    numbers: dict[object, int] = {None: -1}
    codes = []
    for own, keys in zip(texts, loose, strict=True):
        meanings = {text: label(text) for text in dict.fromkeys(own.tolist())}
        found = {
            text: numbers.setdefault(
                exact and ((exact,) if keys[exact] in apart else keys[exact]), len(numbers) - 1
            )
            for text, exact in meanings.items()
        }
        codes.append(np.array(list(map(found.get, own)), int))
    return Key(list(names), codes, texts, None)


def combined(keys: Sequence[Key], tables: Sequence[Table]) -> list[Integers]:
    """For each table, a number for each row's keys together, or −1 if one is empty."""
    ends = np.cumsum([table.rows for table in tables])
    codes, empty = np.zeros(ends[-1], int), np.zeros(ends[-1], bool)
    for own in (np.concatenate(key.codes) for key in keys):
        codes = np.unique(codes * (own.max(initial=0) + 2) + own + 1, return_inverse=True)[1]
        empty |= own < 0
    return np.split(np.where(empty, -1, codes), ends[:-1])


def kinds_of(tables: Sequence[Table]) -> list[list[int]]:
    """Tables with the same columns, such as the logs of several units, are of one kind."""
    kinds: dict[frozenset[str], list[int]] = {}
    for at, table in enumerate(tables):
        kinds.setdefault(frozenset(map(name_key, table.names)), []).append(at)
    return list(kinds.values())


def matching(tables: Sequence[Table], keys: list[Key], kinds: list[list[int]]) -> Matching:
    """The rows of one kind are stacked, and many of them may join one row of another.

    Times put the joined rows in order. Otherwise they come as the tables have them.
    """
    sizes = [table.rows for table in tables]
    owners, places = (
        np.arange(len(tables)).repeat(sizes),
        np.concatenate(list(map(np.arange, sizes))),
    )
    members = [np.isin(owners, kind) for kind in kinds]
    codes = np.concatenate(combined(keys, tables))
    unclear = (
        np.sum(
            [np.bincount(codes[own] + 1, minlength=codes.max() + 2) > 1 for own in members], axis=0
        )
        > 1
    )
    unclear = unclear[codes + 1] & (codes >= 0)
    if any(unclear[own].mean() > _RARE for own in members):
        first = int(unclear.argmax())
        other = tables[owners[(codes == codes[first]) & ~next(m for m in members if m[first])][0]]
        problem = (
            f"this key is repeated here and in {other.name}, so its partner is not clear: pick "
            "rows with `where`, or add a column to `on` that tells them apart"
        )
        raise tables[owners[first]].fault(
            int(places[first]), keys[0].names[owners[first]], problem, "on"
        )
    # A row with an empty or unclear key has no partner.
    codes = np.where((codes < 0) | unclear, codes.max() + 1 + np.arange(len(codes)), codes)
    _, firsts, codes = np.unique(codes, return_index=True, return_inverse=True)
    times = [np.concatenate(key.times)[firsts] for key in reversed(keys) if key.times]
    order = np.lexsort([firsts, *times])
    counts = np.array([np.bincount(codes[own], minlength=len(firsts)) for own in members])
    sharing = order.repeat(repeats := counts.max(axis=0)[order])
    # A key's first joined row takes its first row of each kind, and so on. A lone row is repeated.
    turns = np.arange(len(sharing)) - (repeats.cumsum() - repeats).repeat(repeats)
    rows = [np.zeros(0, int)] * len(tables)
    for kind, own, count in zip(kinds, members, counts, strict=True):
        # This kind's rows by key, with one to spare for keys that it lacks.
        listed = np.r_[np.flatnonzero(own)[codes[own].argsort(kind="stable")], 0]
        picked = listed[(count.cumsum() - count)[sharing] + np.minimum(turns, count[sharing] - 1)]
        for at in kind:
            rows[at] = np.where((count[sharing] > 0) & (owners[picked] == at), places[picked], -1)
    shared = np.count_nonzero(counts, axis=0) > 1
    if (matched := int(shared[sharing].sum())) < _ENOUGH:
        names = " and ".join(tables[kind[0]].name for kind in kinds)
        on = ", ".join(quoted(key.names[0]) for key in keys)
        fix = "check that they cover the same period, or name the same things in the same way"
        raise InputError(
            f"on: {names} share {'too few' if matched else 'no'} values of {on}: {fix}", field="on"
        )
    cells = [np.concatenate(key.shown)[firsts[sharing]] for key in keys]
    alone = np.bincount(owners[~shared[codes]], minlength=len(tables)).tolist()
    return Matching(keys, rows, cells, sharing, matched, alone)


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
