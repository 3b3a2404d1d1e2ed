"""Joins a request's tables. On times, that is a join between periods, on clocks that agree."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from fewpair.model.arrays import Integers
from fewpair.model.cells.periods import HOUR, Periods, duration
from fewpair.model.cells.text import fold, quoted, respell
from fewpair.model.cells.zones import offset_text, wall_clock
from fewpair.model.errors import InputError
from fewpair.training.data.clocks import Comparison, Fit
from fewpair.training.data.join import Join, Unmatched
from fewpair.training.data.logs import Log
from fewpair.training.data.repeated import require_one_quantity
from fewpair.training.data.selection import Selection, match, spelled_out, stacked_names
from fewpair.training.tables import Table
from fewpair.training.tables.dates import date_columns, moments, stated_zone
from fewpair.training.tables.derived import stamped
from fewpair.training.tables.joined import Joined, outlined
from fewpair.training.tables.joining import (
    Key,
    combined,
    is_time_of_day,
    key_names,
    key_of,
    kinds_of,
    listed_keys,
    matching,
)

# How many times the error must be lower at another shift: to refuse the join, and to say so.
_FAR_BETTER, _BETTER = 2.0, 1.25


@dataclass(frozen=True)
class Outcome:
    views: list[Table]  # the joined rows with every column, or with each side's
    keys: list[str]
    join: Join | None = None
    sharing: Integers | None = None
    periods: Periods | None = None  # those that x was averaged over

    def told(self, selection: Selection) -> Selection:
        return replace(selection, join=self.join, sharing=self.sharing, periods=self.periods)

    def alike(self, table: Table) -> Table:
        """A table of unpaired x, averaged as the paired one was."""
        if not (self.periods and self.join and self.join.time):
            return table
        table = stamped(table, [self.join.time])
        if (time := respell([self.join.time], table.names)[0]) not in table:
            message = (
                f"{table.name} needs the column {quoted(time)}, to be averaged as the pairs are"
            )
            raise InputError(message, field="unpaired_x")
        log = Log(table, time, moments(table, time), np.zeros(table.rows, int), table.names)
        return log.over(self.periods) if log.is_finer(self.periods) else table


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

    kinds = (
        [[0], [1]]
        if apart or (len(kinds_of(tables)) < 2 and len(tables) == 2)
        else kinds_of(tables)
    )
    columns = [key_of(tables, own) for own in zip(*spellings, strict=True)]
    time, periods, notes = None, None, list[str]()
    for at in [at for at, key in enumerate(columns) if key.times][:1]:
        time, others = keys[at], combined([*columns[:at], *columns[at + 1 :]], tables)
        logs = _logs(tables, columns[at], others, [[*a, *b] for a, b in zip(xs, ys, strict=True)])
        sides = [[log for log, names in zip(logs, own, strict=True) if names] for own in (xs, ys)]
        shared, notes = _shared_periods(logs, sides[0], sides[1], sure=sure)
        if shared:
            periods = shared if any(log.is_finer(shared) for log in sides[0]) else None
            tables = [log.over(shared) for log in logs]
            columns = [key_of(tables, key.names) for key in columns]
    found = matching(tables, columns, kinds)
    for kind in (kind for kind in kinds if not xs[kind[0]] and ys[kind[0]]):
        require_one_quantity(
            [tables[at] for at in kind], [combined(columns, tables)[at] for at in kind], ys[kind[0]]
        )
    alone = [Unmatched(table=t.name, rows=n) for t, n in zip(tables, found.alone, strict=True)]
    join = Join(on=keys, matched=found.matched, unmatched=alone, time=time, notes=notes)
    return Outcome(
        [Joined(tables, found, keys, view) for view in views], keys, join, found.sharing, periods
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


def _logs(
    tables: list[Table], key: Key, others: list[Integers], used: list[list[str]]
) -> list[Log]:
    assert key.times
    return list(map(Log, tables, key.names, key.times, others, used))


def _shared_periods(
    logs: list[Log], xs: list[Log], ys: list[Log], *, sure: bool
) -> tuple[Periods | None, list[str]]:
    """The periods to join over, or None for the stamps as they are; and notes."""
    compared = [
        Comparison(x, y) for x, y in product(xs, ys) if x is not y and np.isfinite(x.step + y.step)
    ]
    scans = [each.shifted() for each in compared]
    chosen = [each.best_periods() for each in compared]
    notes, confirmed = [], False
    # Another kind of table, such as the weather's, may really lead y.
    errors = [min(each.error for each in scan.values()) for scan in scans]
    main = [compared[int(np.argmin(errors))].x.table.names] if compared else []
    for each, scan, (_, fit) in zip(compared, scans, chosen, strict=True):
        if each.x.table.names not in main:
            continue
        shift = min(scan, key=lambda shift: scan[shift].error)
        if shift and scan[shift].beats(fit, _BETTER):
            problem = _shift_found(each, shift, scan[shift], fit)
            if not sure and scan[shift].beats(fit, _FAR_BETTER):
                raise InputError(f"on: {problem}: {_shift_fix(each, shift)}", field="zone")
            notes.append(f"{problem}: check their clocks")
        rivals = [own for shift, own in scan.items() if abs(shift) >= HOUR]
        confirmed |= bool(rivals) and all(fit.beats(own, 1.0) for own in rivals)
    stated = [stated_zone(log.table, log.time) for log in logs]
    if True in stated and False in stated:
        zoned, bare = (logs[stated.index(each)].table.name for each in (True, False))
        if not confirmed:
            fix = f"give its zone, as in --zone {bare}=Europe/Rome or {bare}=UTC"
            raise InputError(
                f"on: {zoned} has a time zone, but {bare} has none: {fix}", field="zone"
            )
        notes.append(f"{bare} has no time zone, and its readings show that it is in UTC")
    # The periods are those of the two logs whose steps differ most.
    ratios = [each.coarse.step / each.fine.step for each in compared]
    return chosen[int(np.argmax(ratios))][0] if compared else None, notes


def _shift_found(logs: Comparison, shift: float, better: Fit, fit: Fit) -> str:
    way, ratio = "behind" if shift > 0 else "ahead of", np.sqrt(fit.error / better.error)
    hours = duration(abs(shift)) if shift % HOUR == 0 else f"{abs(shift) / HOUR:g} h"
    return (
        f"the clock of {logs.x.table.name} seems to be {hours} {way} that of {logs.y.table.name}, "
        f"since the error is {ratio:.2g} times lower with that shift"
    )


def _shift_fix(logs: Comparison, shift: float) -> str:
    """The zones that would undo it."""
    both, zones = (logs.x, logs.y), []
    bare = [log for log in both if stated_zone(log.table, log.time, own=True) is False]
    # The table whose zone nobody has given is the one to move.
    moved = min(bare, key=lambda log: bool(log.table.zone), default=None)
    for log, change in zip(both, (-shift, shift), strict=True):
        first = log.times[~np.isnan(log.times)][:1]
        offset = (wall_clock(first, log.table.zone) - first)[0] + change * (log is moved)
        zones.append(f"{log.table.name}={offset_text(offset)}")
    if moved is None:
        return "correct the stamps or, if y really follows x so late, name each table in `zone`"
    return f"give each table's `zone`, as in --zone {' '.join(zones)}"
