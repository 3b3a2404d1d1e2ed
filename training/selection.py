"""Which columns of which tables are x and y, in either of the two forms of training."""

import fnmatch
from collections.abc import Sequence
from dataclasses import dataclass

from fewpair.model.errors import InputError, nearest
from fewpair.training.tables import Table, line_up


@dataclass(frozen=True)
class Block:
    """Rows that line up: row i of `x` and row i of `y` are one example."""

    x: Table | None
    y: Table | None


@dataclass(frozen=True)
class Selection:
    blocks: list[Block]
    x_names: list[str]
    y_names: list[str]


def names_of(table: Table) -> list[str]:
    return [column.name for column in table.columns]


def match(patterns: Sequence[str], names: Sequence[str], field: str) -> list[str]:
    """The names that the patterns stand for. Each is a name, a glob, or a comma-separated list."""
    found: list[str] = []
    for pattern in map(str.strip, patterns):
        if pattern in names:
            found.append(pattern)
        elif hits := [name for name in names if fnmatch.fnmatchcase(name, pattern)]:
            found += hits
        elif "," in pattern:
            found += match([part for part in pattern.split(",") if part.strip()], names, field)
        else:
            message = f"{field}: no column matches {pattern!r}; {nearest(pattern, names)}"
            raise InputError(message, field=field, column=pattern)
    return list(dict.fromkeys(found))


def from_tables(
    tables: Sequence[Table], x: Sequence[str], y: Sequence[str], group: str | None = None
) -> Selection:
    """Tables stacked by column name, in which each row's cells say what it is."""
    names = list(dict.fromkeys(name for table in tables for name in names_of(table)))
    x_names, y_names = match(x, names, "x"), match(y, names, "y")
    for field, chosen in (("x", x_names), ("y", y_names)):
        if not chosen:
            raise InputError(f"{field}: name at least one column", field=field)
    for name in x_names:
        if name in y_names:
            raise InputError(f"column {name!r} is in both x and y", field="x", column=name)
    blocks = [Block(_side(table, x_names), _side(table, y_names)) for table in tables]
    for table, block in zip(tables, blocks, strict=True):
        if not (block.x or block.y):
            raise InputError(f"{table.name} has none of the x or y columns", field="datasets")
    # A glob may catch the group column, which is a feature only when it is named.
    if not (features := [name for name in x_names if name != group or name in x]):
        raise InputError(f"x: the only column that matches is the group, {group!r}", field="x")
    return Selection(blocks, features, y_names)


def from_sides(
    paired_x: Table,
    paired_y: Table,
    unpaired_x: Table | None = None,
    unpaired_y: Table | None = None,
    x: Sequence[str] = (),
    y: Sequence[str] = (),
    group: str | None = None,
) -> Selection:
    """Sides in tables of their own. Without patterns, every column but the group is used."""
    line_up(paired_x, paired_y)
    if paired_x.rows != paired_y.rows:
        raise InputError(
            f"{paired_x.name} has {paired_x.rows} rows and {paired_y.name} has {paired_y.rows}, "
            "but paired rows are matched by position",
            field="paired_y",
        )
    sides = []
    for field, patterns, paired, unpaired in (
        ("x", x, paired_x, unpaired_x),
        ("y", y, paired_y, unpaired_y),
    ):
        known = names_of(paired)
        names = match(patterns, known, field) or [name for name in known if name != group]
        if not names:
            raise InputError(f"{paired.name} has no columns for {field}", field=f"paired_{field}")
        if unpaired and not (paired.named and unpaired.named):
            shapes = [table.image_shape or len(table.columns) for table in (paired, unpaired)]
            if shapes[0] != shapes[1]:
                raise InputError(
                    f"rows of {paired.name} have size {shapes[0]}, "
                    f"but rows of {unpaired.name} have size {shapes[1]}",
                    field=f"unpaired_{field}",
                )
        if unpaired:
            require_columns(unpaired, names)
        sides.append(names)
    blocks = [Block(paired_x, paired_y), Block(unpaired_x, None), Block(None, unpaired_y)]
    return Selection([block for block in blocks if block.x or block.y], *sides)


def require_columns(table: Table, names: Sequence[str]) -> None:
    present = set(names_of(table))
    for name in names:
        if name not in present:
            hint = nearest(
                name, [other for other in names_of(table) if other not in names] or present
            )
            raise InputError(f"{table.name} has no column {name!r}; {hint}", column=name)


def _side(table: Table, names: Sequence[str]) -> Table | None:
    """The table, if it has this side. To have only part of a side is most likely a misspelling."""
    if set(names).isdisjoint(names_of(table)):
        return None
    require_columns(table, names)
    return table
