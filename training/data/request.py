"""The one way from what a user asked to data, for the command, the job and `fewpair.fit`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from fewpair.model.errors import InputError
from fewpair.training.data.identity import indexed
from fewpair.training.data.joins import joined
from fewpair.training.data.limits import check
from fewpair.training.data.options import Options
from fewpair.training.data.preparing import chosen_rows, in_zones
from fewpair.training.data.rows import Data, read_data
from fewpair.training.data.selection import Selection, from_sides, from_tables, spelled_out
from fewpair.training.tables import Table
from fewpair.training.tables.derived import stamped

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
        given = {f"table {n}": each for n, each in enumerate(self.tables, 1)} or sides
        tables = {role: opened(each, role) for role, each in given.items()}
        tables, sure = in_zones(tables, given, self.options)
        tables = chosen_rows(tables, self.options)
        group, time, on = self.options.group, self.options.time, self.options.on
        used = spelled_out([*self.x, *filter(None, (group, time))])
        tables = {role: stamped(table, used) for role, table in tables.items()}
        if self.tables:
            own = list(tables.values())
            if not on:
                chosen = from_tables(own, self.x, self.y, group, time)
                return indexed(chosen, [[each] for each in self.tables])
            found = joined(own, on, used, self.x, self.y, apart=False, sure=sure)
            return found.told(from_tables(found.views, self.x, self.y, group, time, found.keys))

        def apart(keys: Sequence[str] = ()) -> Selection:
            paired, unpaired = (
                (tables["paired_x"], tables["paired_y"]),
                (tables.get("unpaired_x"), tables.get("unpaired_y")),
            )
            return from_sides(*paired, *unpaired, self.x, self.y, group, time, keys)

        if not on:
            chosen = apart()
            return indexed(chosen, [[self.paired_x, self.paired_y]])
        # A join puts the rows in another order, and its keys identify them.
        paired = [tables["paired_x"], tables["paired_y"]]
        found = joined(paired, on, used, self.x, self.y, apart=True, sure=sure)
        tables["paired_x"], tables["paired_y"] = found.views
        for side, role in enumerate(("unpaired_x", "unpaired_y")):
            if role in tables:
                tables[role] = found.alike(tables[role], side)
        chosen = apart(found.keys)
        return found.told(chosen)
