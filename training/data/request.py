"""The one way from what a user asked to data, for the command, the job and `fewpair.fit`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from fewpair.model.cells.text import fold
from fewpair.model.errors import InputError
from fewpair.training.data.identity import indexed
from fewpair.training.data.join import Join, Unmatched
from fewpair.training.data.limits import check
from fewpair.training.data.options import Options
from fewpair.training.data.rows import Data, read_data
from fewpair.training.data.selection import Selection, from_sides, from_tables, spelled_out
from fewpair.training.tables import Table
from fewpair.training.tables.joined import Joined, outlined
from fewpair.training.tables.joining import joined_names, listed_keys, matching

# Whatever stands for a table to the caller: a path, a dataset's id, a frame.
Given = TypeVar("Given")
_FORMS = (
    "give either tables and their columns (--x and --y; in Python, x= and y=), or the sides "
    "apart (--paired-x and --paired-y; paired_x= and paired_y=)"
)


@dataclass(frozen=True)
class Request(Generic[Given]):
    """Either `tables` with `x` and `y`, or `paired_x` and `paired_y` and any unpaired sides.

    Its methods take `opened`, which turns what was given, and a name for its role, into a table.
    """

    options: Options
    tables: Sequence[Given] = ()
    x: Sequence[str] = ()
    y: Sequence[str] = ()
    paired_x: Given | None = None
    paired_y: Given | None = None
    unpaired_x: Given | None = None
    unpaired_y: Given | None = None

    def read(self, opened: Callable[[Given, str], Table]) -> Data:
        return read_data(self._select(opened), self.options)

    def check(self, opened: Callable[[Given, str], Table]) -> None:
        """Refuse what the tables' names and sizes rule out. Outlines are enough."""
        check(self._select(opened), self.options)

    def _select(self, opened: Callable[[Given, str], Table]) -> Selection:
        roles = ("paired_x", "paired_y", "unpaired_x", "unpaired_y")
        sides = {role: side for role in roles if (side := getattr(self, role)) is not None}
        if sides if self.tables else not sides.keys() >= {"paired_x", "paired_y"}:
            raise InputError(_FORMS)
        for field, patterns in (("x", self.x), ("y", self.y)):
            if self.tables and not patterns:
                raise InputError(f"{field} needs at least one column: {_FORMS}", field=field)
        group, time, on = self.options.group, self.options.time, self.options.on
        used = spelled_out([*self.x, *filter(None, (group, time))])
        stamps = [*used, *(name.strip() for key in spelled_out(on) for name in key.split("="))]
        if self.tables:
            given = enumerate(self.tables, 1)
            tables = [opened(each, f"table {n}").stamped(stamps) for n, each in given]
            if not on:
                chosen = from_tables(tables, self.x, self.y, group, time)
                return indexed(chosen, [[each] for each in self.tables])
            [whole], keys, join = _joined(tables, on, used, [range(len(tables))])
            return replace(from_tables([whole], self.x, self.y, group, time, keys), join=join)
        apart = {role: opened(side, role).stamped(stamps) for role, side in sides.items()}
        join, keys = None, []
        if on:
            both, keys, join = _joined([apart["paired_x"], apart["paired_y"]], on, used, [[0], [1]])
            apart["paired_x"], apart["paired_y"] = both
        chosen = from_sides(**apart, x=self.x, y=self.y, group=group, time=time, keys=keys)
        # A join puts the rows in another order, and its keys identify them.
        return (
            replace(chosen, join=join) if on else indexed(chosen, [[self.paired_x, self.paired_y]])
        )


def _joined(
    tables: list[Table], on: list[str], used: list[str], views: Sequence[Sequence[int]]
) -> tuple[list[Table], list[str], Join | None]:
    """Each view has the joined rows, with the keys and the columns of some of the tables."""
    if len(tables) < 2:
        raise InputError("on joins two tables or more, and there is only one", field="on")
    on = listed_keys(tables, on)
    keys = joined_names(tables, on, set(map(fold, used)))
    if not all(table.has_cells for table in tables):
        rows = max(table.rows for table in tables)
        return [outlined([tables[at] for at in view], on, keys, rows) for view in views], keys, None
    found = matching(tables, on)
    alone = [Unmatched(table=t.name, rows=n) for t, n in zip(tables, found.alone, strict=True)]
    join = Join(on=keys, matched=found.matched, unmatched=alone, notes=found.notes)
    return [Joined(tables, found, keys, view) for view in views], keys, join
