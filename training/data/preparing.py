"""The options that apply to each table by itself: `zone` and `where`."""

from collections import defaultdict
from collections.abc import Mapping
from fnmatch import fnmatchcase
from os import PathLike

import numpy as np

from fewpair.model.arrays import Flags
from fewpair.model.cells import label
from fewpair.model.cells.text import name_key, quoted, respell
from fewpair.model.errors import InputError, nearest
from fewpair.training.data.options import Options, assignments
from fewpair.training.tables import Table, line_up
from fewpair.training.tables.derived import with_rows

Tables = dict[str, Table]  # by role


def in_zones(tables: Tables, given: Mapping[str, object], options: Options) -> tuple[Tables, bool]:
    """Also gives whether the user named each table's own zone, and so vouches for the clocks."""
    zones = [each.rpartition("=") for each in assignments(options.zone)]
    usual, own = {zone.strip() for name, _, zone in zones if not name}, dict[str, str]()
    if len(usual) > 1:
        raise InputError("zone: name each zone's table, as in sensor.csv=-05:00", field="zone")
    for name, _, zone in (each for each in zones if each[0]):
        roles = [
            role for role, table in tables.items() if _is_called(name, role, table, given[role])
        ]
        if not roles:
            hint = nearest(name, [table.name for table in tables.values()])
            raise InputError(f"zone: no table is called {quoted(name)}; {hint}", field="zone")
        own |= dict.fromkeys(roles, zone.strip())
    found = {}
    for role, table in tables.items():
        found[role] = table = table.derived(table.source)
        table.zone, table.time = own.get(role, next(iter(usual), None)), options.time
    return found, own.keys() >= tables.keys() - {"unpaired_x", "unpaired_y"}


def _is_called(pattern: str, role: str, table: Table, given: object) -> bool:
    """By its file's name or path, its dataset's id, or its role."""
    names = [role, table.name, *([str(given)] if isinstance(given, str | PathLike) else [])]
    pattern = pattern.strip().removeprefix("./")
    return any(name == pattern or fnmatchcase(name.removeprefix("./"), pattern) for name in names)


def chosen_rows(tables: Tables, options: Options) -> Tables:
    """A row must have one of the values that are given for each column."""
    wanted = defaultdict(list)
    for condition in assignments(options.where):
        name, _, value = condition.partition("=")
        wanted[name.strip()].append(value.strip())
    kept: dict[str, Flags] = {}
    for name, values in wanted.items():
        own = {role: respell([name], table.names)[0] for role, table in tables.items()}
        if not (own := {role: spelled for role, spelled in own.items() if spelled in tables[role]}):
            hint = nearest(name, [each for table in tables.values() for each in table.names])
            raise InputError(f"where: no table has a column {quoted(name)}; {hint}", field="where")
        for role in (role for role in own if tables[role].has_cells):
            kept[role] = kept.get(role, True) & _having(tables[role], own[role], values)
    paired: list[str] = [
        role for role in ("paired_x", "paired_y") if role in tables and not options.on
    ]
    if kept.keys() & paired and len({tables[role].rows for role in paired}) == 1:
        # Paired by position, they lose the same rows.
        line_up(tables["paired_x"], tables["paired_y"])
        kept |= dict.fromkeys(
            paired, np.logical_and.reduce([kept[role] for role in paired if role in kept])
        )
    for role, rows in kept.items():
        if not rows.any():
            raise InputError(
                f"where: no row of {tables[role].name} has all those values", field="where"
            )
        note = f"kept {rows.sum():,} of its {len(rows):,} rows, by `where`"
        tables = tables | {role: with_rows(tables[role], np.flatnonzero(rows), note)}
    return tables


def _having(table: Table, name: str, values: list[str]) -> Flags:
    cells = table.column(name, verbatim=True).tolist()
    labels = {cell: label(cell) or "" for cell in dict.fromkeys(cells)}
    chosen = set()
    for value in (label(each) or "" for each in values):
        # Case counts only where it makes a difference.
        exact = {cell for cell, own in labels.items() if own == value}
        chosen |= exact or {
            cell for cell, own in labels.items() if name_key(own) == name_key(value)
        }
    if not chosen:
        hint = nearest(values[0], list(filter(None, dict.fromkeys(labels.values()))))
        message = f"where: {table.name} has no {quoted(values[0])} in {quoted(name)}; {hint}"
        raise InputError(message, field="where", column=name)
    return np.fromiter(map(chosen.__contains__, cells), bool, len(cells))
