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
    """Also gives whether the user gave every table one zone by name, and so vouches for them."""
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
        table.zone, table.time = own.get(role, next(iter(usual), table.zone)), options.time
    paired = {own.get(role) for role in tables if not role.startswith("unpaired")}
    return found, len(paired) == 1 and None not in paired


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
        found = [
            {
                role: _having(tables[role], spelled, value)
                for role, spelled in own.items()
                if tables[role].has_cells
            }
            for value in values
        ]
        for value, having in zip(values, found, strict=True):
            if having and not any(each.any() for each in having.values()):
                table, spelled = tables[role := next(iter(own))], own[role]
                cells = filter(None, dict.fromkeys(table.column(spelled, verbatim=True)))
                problem = f"{table.name} has no {quoted(value)} in {quoted(spelled)}"
                raise InputError(f"where: {problem}; {nearest(value, list(cells))}", field="where")
        for role in found[0]:
            kept[role] = kept.get(role, True) & np.logical_or.reduce([each[role] for each in found])
    paired: list[str] = [
        role for role in ("paired_x", "paired_y") if role in tables and not options.on
    ]
    if kept.keys() & paired and len({tables[role].rows for role in paired}) == 1:
        # Paired by position, they lose the same rows.
        line_up(tables["paired_x"], tables["paired_y"])
        both = np.prod([kept[role] for role in paired if role in kept], axis=0) > 0
        kept |= dict.fromkeys(paired, both)
    for role, rows in kept.items():
        if not rows.any():
            raise InputError(
                f"where: no row of {tables[role].name} has all those values", field="where"
            )
        note = f"kept {rows.sum():,} of its {len(rows):,} rows, by `where`"
        tables = tables | {role: with_rows(tables[role], np.flatnonzero(rows)).noting(note)}
    return tables


def _having(table: Table, name: str, value: str) -> Flags:
    cells, value = table.column(name, verbatim=True).tolist(), label(value) or ""
    labels = {cell: label(cell) or "" for cell in dict.fromkeys(cells)}
    # Case counts only where it makes a difference.
    chosen = {cell for cell, own in labels.items() if own == value}
    chosen = chosen or {cell for cell, own in labels.items() if name_key(own) == name_key(value)}
    return np.fromiter(map(chosen.__contains__, cells), bool, len(cells))
