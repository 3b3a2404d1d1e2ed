"""Which rows of some tables share a key, however each table spells it."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from fewpair.model.arrays import Floats, Integers
from fewpair.model.cells import fold, label
from fewpair.model.cells.text import quoted, respell
from fewpair.model.cells.times import as_stamps, has_offset, is_zoned, numbers_as_times
from fewpair.model.errors import InputError, nearest
from fewpair.training.tables.dates import date_columns, seconds
from fewpair.training.tables.table import Table

_CLOCK = re.compile(r"(\d\d?)[:.](\d\d)(?:[:.](\d\d))|(\d\d?):(\d\d)")
_ENOUGH = 3


@dataclass(frozen=True)
class Matching:
    rows: list[Integers]  # for each table, its row at each of the joined rows, or −1
    keys: list[np.ndarray]  # each key column's cells, in one spelling
    own_names: list[list[str]]  # what each table calls the keys
    day_first: list[list[bool | None]]  # for each key, whether each table has its days first
    matched: int  # joined rows that more than one table has
    alone: list[int]  # for each table, its rows that have no partner
    notes: list[str]


def matching(tables: Sequence[Table], on: Sequence[str]) -> Matching:
    """Times put the joined rows in order. Otherwise they come as the tables have them."""
    names = [key_names(table, on) for table in tables]
    columns = [_key(tables, own) for own in zip(*names, strict=True)]
    index: dict[object, int] = {}
    places = []
    for at, table in enumerate(tables):
        keys = list(zip(*(column.cells[at] for column in columns), strict=True))
        _require_distinct(table, names[at], keys)
        # A row with an empty key has no partner.
        own = [(at, row) if None in key else key for row, key in enumerate(keys)]
        places.append(np.array([index.setdefault(key, len(index)) for key in own], int))
    order = np.arange(len(index))
    for column in (each for each in reversed(columns) if each.times is not None):
        times = _spread(column.times or [], places, np.full(len(index), np.inf))
        order = order[np.argsort(times[order], kind="stable")]
    rows = [_spread([np.arange(len(own))], [own], np.full(len(index), -1))[order] for own in places]
    shared = np.sum([own >= 0 for own in rows], axis=0) > 1
    alone = [int((~shared & (own >= 0)).sum()) for own in rows]
    cells = [_spread(column.shown, places, np.full(len(index), None))[order] for column in columns]
    notes = [note for column in columns for note in column.notes]
    notes += _near_misses(tables, columns, int(shared.sum()), ", ".join(map(quoted, names[0])))
    orders = [column.day_first for column in columns]
    return Matching(rows, cells, names, orders, int(shared.sum()), alone, notes)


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


def joined_names(tables: Sequence[Table], on: Sequence[str], used: Collection[str]) -> list[str]:
    """Each key by the name that is `used` for it, or else by the first table's."""
    spellings = zip(*(key_names(table, on) for table in tables), strict=True)
    names = [next((name for name in own if fold(name) in used), own[0]) for own in spellings]
    if not names or len(set(names)) < len(names):
        raise InputError("on must name each key once", field="on")
    return names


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


@dataclass(frozen=True)
class _Key:
    """One key column, in each table."""

    cells: list[list[object]]  # equal where they mean the same
    shown: list[np.ndarray]
    times: list[Floats] | None
    notes: list[str]
    day_first: list[bool | None]


def _key(tables: Sequence[Table], names: Sequence[str]) -> _Key:
    columns = list(zip(tables, names, strict=True))
    texts = [table.column(name, verbatim=True) for table, name in columns]
    dated = [bool(date_columns(table, [name])) for table, name in columns]
    if not any(dated):
        keys = {text: _plain(text) for own in texts for text in set(own.tolist())}
        return _Key(
            [list(map(keys.get, own)) for own in texts], texts, None, [], [None] * len(tables)
        )
    zoned = [
        own and any(map(is_zoned, filter(None, each[:100])))
        for own, each in zip(dated, texts, strict=True)
    ]
    bare = [table.name for table, own, zone in zip(tables, dated, zoned, strict=True) if own > zone]
    notes = []
    if bare and any(zoned):
        other = tables[zoned.index(True)].name
        offsets = (has_offset(text) for own in texts for text in set(own.tolist()) if text)
        if any(table.was_local(name) for table, name in columns) or any(offsets):
            fix = "write the zone in both, as in 2024-01-31 14:30+01:00, or in neither"
            raise InputError(
                f"on: {other} has time zones, but {bare[0]} has none: {fix}", field="on"
            )
        notes.append(f"{bare[0]} has no time zone, and was taken to be in UTC as {other} is")
    times = []
    for (table, name), own in zip(columns, dated, strict=True):
        values = seconds(table, name)
        # To the second, since spreadsheets keep times as fractions of a day.
        times.append(np.round(values, 3) if own else np.rint(numbers_as_times(values)))
        if not own and np.isnan(times[-1]).sum() > np.isnan(values).sum():
            problem = f"{table.name} has numbers in {quoted(name)}, where another table has dates"
            raise InputError(f"on: {problem}: write them as dates", field="on", column=name)
    cells = [[each if each == each else None for each in own.tolist()] for own in times]
    orders = [table.day_first(name) for table, name in columns]
    return _Key(cells, list(map(as_stamps, times)), times, notes, orders)


def _plain(text: str | None) -> str | None:
    """7, 7.0 and 007 are one key, and so are 9:30 and 09.30.00."""
    if text is None:
        return None
    if clock := _CLOCK.fullmatch(text):
        hour, minute, second = [*filter(None, clock.groups()), "00"][:3]
        return f"{int(hour)}:{minute}:{second}"
    key = fold(label(text) or text)
    return key.lstrip("0") or "0" if key.isdigit() else key


def _require_distinct(table: Table, names: list[str], keys: list[tuple[object, ...]]) -> None:
    first: dict[object, int] = {}
    for row, key in enumerate(keys):
        if None not in key and first.setdefault(key, row) != row:
            problem = (
                f"this key is also at {table.place(first[key])}, so its partner is not clear: drop "
                "or average the repeats, or add a column to `on` that tells them apart (for a date "
                "and a time of day, as in Date+Hour)"
            )
            raise table.fault(row, names[0], problem, field="on")


def _spread(parts: Sequence[np.ndarray], places: list[Integers], into: np.ndarray) -> np.ndarray:
    """The first table that has a row gives its value."""
    for values, own in zip(reversed(parts), reversed(places), strict=True):
        into[own] = values
    return into


def _near_misses(tables: Sequence[Table], keys: list[_Key], matched: int, on: str) -> list[str]:
    """Refuses a join that pairs next to nothing, and notes one that misses many by a little."""
    first, last = tables[0].name, tables[-1].name
    problem, near = None, 0
    for times in (each.times for each in keys if each.times):
        few, many = sorted((np.unique(own[own == own]) for own in (times[0], times[-1])), key=len)
        if len(few) < 2:
            continue
        after = many.searchsorted(few).clip(1, len(many) - 1)
        apart = np.minimum(abs(many[after] - few), abs(many[after - 1] - few))
        close = apart[(apart > 0) & (apart <= np.median(np.diff(few)) / 2)]
        if (near := len(close)) > matched:
            problem = (
                f"{near:,} stamps of {first} and {last} miss each other, typically by "
                f"{np.median(close):g} s: average both logs over the same intervals, or round "
                "their stamps to the minute or the hour"
            )
    if matched < _ENOUGH:
        fix = "check that they cover the same period, or name the same things in the same way"
        problem = problem or f"{first} and {last} share {matched or 'no'} values of {on}: {fix}"
        raise InputError(f"on: {problem}", field="on")
    return [problem] if problem else []
