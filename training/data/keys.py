"""The columns that say how pairs belong together: their group, and their time."""

from collections.abc import Sequence

import numpy as np

from fewpair.model.arrays import Floats, Integers
from fewpair.model.cells import fold, label
from fewpair.model.cells.periods import step_of
from fewpair.model.cells.text import quoted, respell
from fewpair.model.cells.times import stamp_parts
from fewpair.model.errors import InputError, nearest
from fewpair.model.file.manifest import Clock
from fewpair.training.data.selection import Block, Selection
from fewpair.training.tables import Table
from fewpair.training.tables.dates import date_columns, day_first, holds_dates, moments, seconds

# Each block that has pairs, and the rows that they are in.
PairRows = Sequence[tuple[Block, Integers]]


def locate(tables: Sequence[Table], name: str, field: str) -> tuple[Table, str]:
    """The first table with that column, and its spelling of the name."""
    for table in tables:
        [spelled] = respell([name], table.names)
        if spelled in table.names:
            return table, spelled
    hint = nearest(name, [known for table in tables for known in table.names])
    raise InputError(f"{tables[0].name} has no column {quoted(name)}; {hint}", field=field)


def pair_groups(pairs: PairRows, group: str) -> Integers:
    texts: list[str] = []
    for block, rows in pairs:
        table, name = locate(block.tables, group, "group")
        # Verbatim, since NA may well be a group.
        cells = table.column(name, verbatim=True)[rows].tolist()
        if None in cells:
            row = int(rows[cells.index(None)])
            raise table.fault(row, name, "every pair needs a group", field="group")
        texts += cells
    keys = {text: fold(label(text) or text) for text in set(texts)}
    codes = np.unique([keys[text] for text in texts], return_inverse=True)[1]
    if codes.max() == 0:
        message = f"all pairs have one value of {quoted(group)}, so no group can be held out"
        raise InputError(message, field="group")
    return codes


def pair_times(
    pairs: PairRows, time: str | None, key: str | None
) -> tuple[Floats | None, str | None, bool]:
    """Each pair's time, the column's name, and whether it holds dates."""
    if time:
        return _times(pairs, time)
    tables = dict.fromkeys(table for block, _ in pairs for table in block.tables)
    dated = [(table, name) for table in tables for name in date_columns(table, table.names)]
    # Beside Date+Hour, Date is no time of its own.
    parts = {part for table, name in dated for part in stamp_parts(name, table.names)}
    names = {fold(name): name for _, name in dated if name not in parts}
    # A join's time orders the rows, whatever other dates they have.
    names = {key: key} if key else names
    try:
        return _times(pairs, *names.values()) if len(names) == 1 else (None, None, False)
    except InputError:
        # Nobody asked for this column, so its faults must not stop the fit.
        return None, None, False


def clock_in(selection: Selection, block: Block, name: str | None, *, dated: bool) -> Clock:
    """How the rows of a block that has pairs lie in time."""
    clock = Clock(column=name, dated=dated, zone=selection.zone)
    if not (name and dated):
        return clock
    table, spelled = locate(block.tables, name, "time")
    step = step_of(moments(table, spelled))
    found = {"day_first": day_first(table, spelled), "x_step": step if step > 0 else None}
    is_key = selection.join and selection.join.time == name
    return clock.model_copy(update=found | {"periods": selection.periods if is_key else None})


def _times(pairs: PairRows, time: str) -> tuple[Floats, str, bool]:
    parts, kinds = [], {}
    for block, rows in pairs:
        table, name = locate(block.tables, time, "time")
        parts.append(seconds(table, name)[rows])
        for row in rows[np.isnan(parts[-1])][:1].tolist():
            raise table.fault(row, name, "every pair needs a time", field="time")
        kinds[holds_dates(table, name)] = table.name
    if len(kinds) > 1:
        raise InputError(
            f"column {quoted(time)} has dates in {kinds[True]} and numbers in {kinds[False]}: "
            "write it one way in both",
            field="time",
        )
    return np.concatenate(parts), name, True in kinds
