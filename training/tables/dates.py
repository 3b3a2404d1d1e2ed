"""A table's columns of dates and time stamps."""

import re
from collections.abc import Sequence

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.cells import CellError, parse_times
from fewpair.model.cells.missing import AS_WRITTEN
from fewpair.model.cells.text import EMPTY_MARKERS, name_key
from fewpair.model.cells.times import (
    could_be_day,
    could_be_time,
    day_comes_first,
    has_zone,
    looks_like_time,
)
from fewpair.training.tables.table import Table

_HEAD_ROWS = 100
_TIME_NAME = re.compile(r"(\b|_)(ts|time|date|date_?time|(time_?)?stamp|epoch)(\b|_)", re.I)


def date_columns(table: Table, names: Sequence[str]) -> list[str]:
    """Those whose first cells are dates. Bare digits count where the name or `time` says so."""
    time = table.time and name_key(table.time)
    named = {
        name
        for name in names
        if (_TIME_NAME.search(name) or (time and name_key(name) == time))
        and not table.in_matrices(name)
    }
    heads = table.head([n for n in names if n in named or table.finding(n).texts], _HEAD_ROWS)
    labels = {name: set(filter(None, cells)) - EMPTY_MARKERS for name, cells in heads.items()}
    tests = {name: could_be_day if "date" in name.lower() else could_be_time for name in named}
    return [
        name
        for name, texts in labels.items()
        if texts and all(map(tests.get(name, looks_like_time), texts))
    ]


def holds_dates(table: Table, name: str) -> bool:
    """Whether a column that is known to hold times has them as dates, and not as plain numbers."""
    finding = table.finding(name)
    return finding.texts > finding.numbers or bool(date_columns(table, [name]))


def day_first(table: Table, name: str) -> bool | None:
    """Whether the column's days come before its months. None unless some date shows it."""
    if name not in table.orders:
        chunks = table.chunks([name], text=[name]) if table.finding(name).texts else ()
        found = (day_comes_first(filter(None, dict.fromkeys(cells))) for [cells] in chunks)
        table.orders[name] = next((each for each in found if each is not None), None)
    return table.orders[name]


def stated_zone(table: Table, name: str, *, own: bool = False) -> bool | None:
    """Whether its stamps, or unless `own` the user, give a zone. None if they need none."""
    found = set(map(has_zone, filter(None, table.head([name], _HEAD_ROWS)[name])))
    if True in found or (table.zone and not own):
        return True
    return False if False in found else None


def moments(table: Table, name: str, usual: bool | None = None) -> Floats:
    """Seconds since 1970. `usual` is whether days come first, if the column doesn't show it."""
    order = usual if (shown := day_first(table, name)) is None else shown
    if (key := (name, order, table.zone)) not in table.parsed_times:
        parts: list[Floats] = [np.empty(0)]
        for [cells] in table.chunks([name], text=[name]):
            try:
                parts.append(parse_times(cells, AS_WRITTEN, order, table.zone))
            except CellError as error:
                row = sum(map(len, parts)) + error.row
                raise table.fault(row, name, error.problem, field="time") from None
        table.parsed_times[key] = np.concatenate(parts)
    return table.parsed_times[key]


def seconds(table: Table, name: str) -> Floats:
    """Dates as seconds since 1970, and plain numbers as they are."""
    return moments(table, name) if holds_dates(table, name) else table.column(name)
