"""Which columns of which tables are x and y, in either of the two forms of training."""

import difflib
import fnmatch
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fewpair.model.arrays import Integers
from fewpair.model.cells.matrices import OBS_NAMES
from fewpair.model.cells.periods import Periods
from fewpair.model.cells.text import fold, name_key, respell
from fewpair.model.cells.times import stamp_parts
from fewpair.model.errors import InputError, nearest
from fewpair.training.data.join import Join
from fewpair.training.tables import Table, line_up
from fewpair.training.tables.derived import with_empty

WIDE = 128  # numbers on a side, beyond which it is seen through its components
_FEW = 0.02  # the share of a wide x's columns that a table may lack
_DIGITS = re.compile(r"\d+")


@dataclass(frozen=True)
class Block:
    """Rows that line up: row i of `x` and row i of `y` are one example."""

    x: Table | None
    y: Table | None
    indexes: tuple[Any, ...] = ()  # the pandas indexes that identify its rows, if any

    @property
    def tables(self) -> list[Table]:
        return [table for table in (self.x, self.y) if table]

    @property
    def rows(self) -> int:
        return self.tables[0].rows


@dataclass(frozen=True)
class Selection:
    blocks: list[Block]
    x_names: list[str]
    y_names: list[str]
    join: Join | None = None
    sharing: Integers | None = None  # [joined row]: a number that rows with one key share
    periods: Periods | None = None  # those that x was averaged over

    @property
    def zone(self) -> str | None:
        """The model's: that of the first table of x."""
        return next((block.x.zone for block in self.blocks if block.x), None)


def match(patterns: Sequence[str], names: Sequence[str], field: str) -> list[str]:
    """The names that the patterns stand for. Each is a name, a glob, or a comma-separated list."""
    found: list[str] = []
    known = set(names)
    for pattern in map(str.strip, patterns):
        if pattern in known:
            found.append(pattern)
        elif hits := _hits(pattern, names):
            found += hits
        elif (spelled := respell([pattern], names)[0]) in known:
            found.append(spelled)
        elif "," in pattern:
            found += match([part for part in pattern.split(",") if part.strip()], names, field)
        else:
            message = f"{field}: no column matches {pattern!r}; {nearest(pattern, names)}"
            raise InputError(message, field=field, column=pattern)
    return list(dict.fromkeys(found))


def spelled_out(patterns: Sequence[str]) -> list[str]:
    """Whatever the patterns may be naming outright."""
    return [part.strip() for pattern in patterns for part in (pattern, *pattern.split(","))]


def _hits(pattern: str, names: Sequence[str]) -> list[str]:
    """Case counts only where it makes a difference."""
    exact = [name for name in names if fnmatch.fnmatchcase(name, pattern)]
    return exact or [name for name in names if fnmatch.fnmatchcase(fold(name), fold(pattern))]


def from_tables(
    tables: Sequence[Table],
    x: Sequence[str],
    y: Sequence[str],
    group: str | None = None,
    time: str | None = None,
    keys: Sequence[str] = (),
) -> Selection:
    """Tables stacked by column name, in which each row's cells say what it is."""
    names = stacked_names(tables)
    tables = [table.respelled(names) for table in tables]
    x_names = _chosen(x, names, "x", group, time, keys)
    y_names = _chosen(y, names, "y", group, time, keys)
    for name in filter(set(y_names).__contains__, x_names):
        raise InputError(f"column {name!r} is in both x and y", field="x", column=name)
    tables = [_with_few_absent(table, x_names) for table in tables]
    blocks = [Block(_side(table, x_names), _y_side(table, y_names, x_names)) for table in tables]
    for table, block in zip(tables, blocks, strict=True):
        if not (block.x or block.y):
            raise InputError(f"{table.name} has none of the x or y columns", field="datasets")
    return Selection(blocks, x_names, y_names)


def from_sides(
    paired_x: Table,
    paired_y: Table,
    unpaired_x: Table | None = None,
    unpaired_y: Table | None = None,
    x: Sequence[str] = (),
    y: Sequence[str] = (),
    group: str | None = None,
    time: str | None = None,
    keys: Sequence[str] = (),
) -> Selection:
    """Sides in separate tables. Without patterns, every column is taken as by a glob."""
    keys = keys or line_up(paired_x, paired_y)
    if paired_x.rows != paired_y.rows:
        raise InputError(
            f"{paired_x.name} has {paired_x.rows} rows and {paired_y.name} has {paired_y.rows}, "
            "but paired rows are matched by position: to pair them by a key, give `on`",
            field="paired_y",
        )
    unpaired_x = unpaired_x and unpaired_x.respelled(paired_x.names)
    unpaired_y = unpaired_y and unpaired_y.respelled(paired_y.names)
    sides = []
    for field, patterns, paired, unpaired in (
        ("x", x, paired_x, unpaired_x),
        ("y", y, paired_y, unpaired_y),
    ):
        # Of AnnData, that is its X.
        first = next((name for name in paired.names if name not in keys), "")
        whole = ["X/*"] if first.startswith("X/") and OBS_NAMES in paired else []
        names = _chosen(patterns or whole, paired.names, field, group, time, keys)
        if unpaired and not (paired.named and unpaired.named):
            shapes = [table.image_shape or len(table.names) for table in (paired, unpaired)]
            if shapes[0] != shapes[1]:
                raise InputError(
                    f"rows of {paired.name} have size {shapes[0]}, "
                    f"but rows of {unpaired.name} have size {shapes[1]}",
                    field=f"unpaired_{field}",
                )
        if unpaired and field == "x":
            unpaired = unpaired_x = _with_few_absent(unpaired, names)
        if unpaired:
            require_columns(unpaired, names)
        sides.append(names)
    blocks = [Block(paired_x, paired_y), Block(unpaired_x, None), Block(None, unpaired_y)]
    return Selection([block for block in blocks if block.x or block.y], sides[0], sides[1])


def stacked_names(tables: Sequence[Table]) -> list[str]:
    """Names that differ only by case are one, as first spelled, unless some table has both."""
    counts = [Counter(map(name_key, table.names)) for table in tables]
    apart = {key for count in counts for key in count if count[key] > 1}
    names: dict[str, str] = {}
    for name in (name for table in tables for name in table.names):
        names.setdefault(name if name_key(name) in apart else name_key(name), name)
    return list(names.values())


def _chosen(
    patterns: Sequence[str],
    names: list[str],
    field: str,
    group: str | None,
    time: str | None,
    on: Sequence[str],
) -> list[str]:
    """A glob may catch the group, the time or a key, which is used only when it is named."""
    parts = [part for key in on for part in stamp_parts(key, names)]
    named = set(map(fold, spelled_out(patterns)))
    keys = {
        respell([key], names)[0]
        for key in (group, time, *on, *parts)
        if key and fold(key) not in named
    }
    found = match(patterns, names, field) if patterns else names
    if not (chosen := [name for name in found if name not in keys]):
        role = "group" if group and fold(group) == fold(found[0]) else "time or key"
        message = f"{field}: the only column that matches is the {role}, {found[0]!r}"
        raise InputError(message, field=field)
    return chosen


def require_columns(table: Table, names: Sequence[str]) -> None:
    wanted = set(names)
    for name in names:
        if name not in table:
            hint = nearest(
                name, [each for each in table.names if each not in wanted] or table.names
            )
            raise InputError(f"{table.name} has no column {name!r}; {hint}", column=name)


def _with_few_absent(table: Table, x_names: Sequence[str]) -> Table:
    absent = [name for name in x_names if name not in table]
    is_few = len(x_names) > WIDE and len(absent) <= _FEW * len(x_names)
    return with_empty(table, absent) if is_few else table


def _side(table: Table, names: Sequence[str]) -> Table | None:
    """The table, if it has this side. To have only part of a side is most likely a misspelling."""
    if set(names).isdisjoint(table.names):
        return None
    require_columns(table, names)
    return table


def _y_side(table: Table, names: Sequence[str], x_names: Sequence[str]) -> Table | None:
    """A table may lack some columns of y, unless it has another that looks like a misspelling."""
    absent = [name for name in names if name not in table]
    if len(absent) == len(names):
        return None
    # Names such as y_1 and y_2 are meant to differ, and a matrix's names are not typed by hand.
    used, by_digits = {*names, *x_names}, defaultdict(list)
    for name in (each for each in table.names if not (each in used or table.in_matrices(each))):
        by_digits[tuple(_DIGITS.findall(name))].append(name)
    for name in absent:
        alike = by_digits[tuple(_DIGITS.findall(name))]
        if close := difflib.get_close_matches(name, alike, n=1, cutoff=0.85):
            hint = f"did you mean {close[0]!r}? If not, rename that"
            raise InputError(f"{table.name} has no column {name!r}; {hint}", column=name)
    return table
