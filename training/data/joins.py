"""Joins a request's tables. On times, that is a join between periods, on clocks that agree."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewpair.model.arrays import Integers
from fewpair.model.cells.periods import Periods
from fewpair.model.cells.text import fold, quoted, respell
from fewpair.model.errors import InputError
from fewpair.training.data.alignment import shared_periods
from fewpair.training.data.join import Join, Unmatched
from fewpair.training.data.logs import Log
from fewpair.training.data.repeated import require_one_quantity
from fewpair.training.data.selection import Selection, match, spelled_out, stacked_names
from fewpair.training.tables import Table
from fewpair.training.tables.dates import date_columns, moments
from fewpair.training.tables.derived import stamped
from fewpair.training.tables.join_keys import (
    combined,
    is_time_of_day,
    key_names,
    key_of,
    listed_keys,
)
from fewpair.training.tables.joined import Joined, outlined
from fewpair.training.tables.joining import kinds_of, matching


@dataclass(frozen=True)
class Outcome:
    views: list[Table]  # the joined rows with every column, or with each side's
    keys: list[str]
    join: Join | None = None
    sharing: Integers | None = None
    shared: Periods | None = None  # those that the logs were joined over
    averaged: Sequence[str | None] = ()  # for x and y, the time column if that side was averaged

    def told(self, selection: Selection) -> Selection:
        periods = self.shared if self.shared and self.averaged[0] else None
        return replace(selection, join=self.join, sharing=self.sharing, periods=periods)

    def alike(self, table: Table, side: int) -> Table:
        """A table of unpaired x (side 0) or y, averaged as the paired one was."""
        if not (self.shared and (time := self.averaged[side])):
            return table
        table = stamped(table, [time])
        if (time := respell([time], table.names)[0]) not in table:
            message = (
                f"{table.name} needs the column {quoted(time)}, to be averaged as the pairs are"
            )
            raise InputError(message, field=f"unpaired_{'xy'[side]}")
        log = Log(table, time, moments(table, time), np.zeros(table.rows, int), table.names)
        return log.over(self.shared) if log.is_finer(self.shared) else table


def joined(
    tables: list[Table],
    on: Sequence[str],
    used: Sequence[str],
    x: Sequence[str],
    y: Sequence[str],
    *,
    apart: bool,
    sure: bool,
) -> Outcome:
    """Tables that are `apart` are x and y. Clocks that the user is `sure` of are not refused."""
    if len(tables) < 2:
        raise InputError("on joins two tables or more, and there is only one", field="on")
    tables = [
        stamped(t, (n.strip() for key in spelled_out(on) for n in key.split("="))) for t in tables
    ]
    on = listed_keys(tables, on)
    tables, on = _with_one_time(tables, on)
    spellings = [key_names(table, on) for table in tables]
    xs, ys = (_columns(tables, spellings, *each, apart) for each in ((x, "x"), (y, "y")))
    # New rows will come as x's did.
    order = sorted(range(len(tables)), key=lambda at: not xs[at])
    named = set(map(fold, used))
    keys = [
        next((name for name in own if fold(name) in named), own[order[0]])
        for own in zip(*spellings, strict=True)
    ]
    if not keys or len(set(keys)) < len(keys):
        raise InputError("on must name each key once", field="on")
    views = [[0], [1]] if apart else [order]
    if not all(table.has_cells for table in tables):
        rows = max(table.rows for table in tables)
        return Outcome(
            [outlined([tables[at] for at in view], on, keys, rows) for view in views], keys
        )

    kinds = [[0], [1]] if len(tables) == 2 else kinds_of(tables)
    columns = [key_of(tables, own) for own in zip(*spellings, strict=True)]
    time, shared, averaged, notes = None, None, list[str | None](), list[str]()
    if timed := next((key for key in columns if key.times), None):
        time = keys[[key is timed for key in columns].index(True)]
        others = combined([key for key in columns if key is not timed], tables)
        used_by = [[*x_names, *y_names] for x_names, y_names in zip(xs, ys, strict=True)]
        logs = list(map(Log, tables, timed.names, timed.times or [], others, used_by))
        sides = [[log for log, names in zip(logs, own, strict=True) if names] for own in (xs, ys)]
        shared, notes = shared_periods(*sides, sure=sure)
        if shared:
            averaged = [
                next((log.time for log in own if log.is_finer(shared)), None) for own in sides
            ]
            if (moved := [log.over(shared) for log in logs]) != tables:
                tables, columns = moved, [key_of(moved, key.names) for key in columns]
    found = matching(tables, columns, kinds)
    codes = combined(columns, tables)
    for kind in (kind for kind in kinds if not xs[kind[0]] and ys[kind[0]]):
        require_one_quantity([tables[at] for at in kind], [codes[at] for at in kind], ys[kind[0]])
    alone = [Unmatched(table=t.name, rows=n) for t, n in zip(tables, found.alone, strict=True)]
    join = Join(on=keys, matched=found.matched, unmatched=alone, time=time, notes=notes)
    return Outcome(
        [Joined(tables, found, keys, view) for view in views],
        keys,
        join,
        found.sharing,
        shared,
        averaged,
    )


def _with_one_time(tables: list[Table], on: list[str]) -> tuple[list[Table], list[str]]:
    """A key of dates and one of times of day are one key, such as Date+Hour."""
    if len(on) < 2 or not all(table.has_cells for table in tables):
        return tables, on
    own = key_names(tables[0], on)
    dates = [at for at, name in enumerate(own) if date_columns(tables[0], [name])]
    clocks = [at for at, name in enumerate(own) if is_time_of_day(tables[0], name)]
    if len(dates) != 1 or len(clocks) != 1:
        return tables, on
    names = ["+".join(key_names(table, [on[dates[0]], on[clocks[0]]])) for table in tables]
    tables = [stamped(table, [name]) for table, name in zip(tables, names, strict=True)]
    rest = [key for at, key in enumerate(on) if at not in dates + clocks]
    return tables, ["=".join(dict.fromkeys(names)), *rest]


def _columns(
    tables: list[Table], keys: list[list[str]], patterns: Sequence[str], field: str, apart: bool
) -> list[list[str]]:
    """Each table's columns of one side, other than its keys."""
    side = [tables["xy".index(field)]] if apart else tables
    names = stacked_names(side)
    chosen = match(patterns, names, field) if patterns else names
    found = [respell(chosen, table.names) if table in side else [] for table in tables]
    return [
        [name for name in own if name in table and name not in skipped]
        for table, own, skipped in zip(tables, found, keys, strict=True)
    ]
