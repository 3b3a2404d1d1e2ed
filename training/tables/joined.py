"""Tables side by side, as one table whose rows are the joined ones."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fewpair.model.arrays import Flags, Integers
from fewpair.model.cells.text import quoted, respell
from fewpair.model.cells.times import stamp_parts
from fewpair.model.errors import InputError
from fewpair.training.tables.arrays import columns_source
from fewpair.training.tables.dates import day_first
from fewpair.training.tables.join_keys import key_names
from fewpair.training.tables.joining import Matching
from fewpair.training.tables.source import Source
from fewpair.training.tables.survey import Finding
from fewpair.training.tables.table import Table


class Joined(Table):
    """Each cell is read by the table that it is in, so that a fault is named where it lies."""

    def __init__(
        self, tables: Sequence[Table], matching: Matching, names: list[str], chosen: Sequence[int]
    ) -> None:
        """It has the keys, by these `names`, and the other columns of the `chosen` tables.

        The first of those gives the zone, and the order of days and months.
        """
        keys = Table("the keys", columns_source("the keys", names, matching.cells))
        self._parts: list[tuple[Table, Integers]] = [(keys, np.arange(keys.rows))]
        self._owners = dict.fromkeys(keys.names, self._parts[:1])
        for at in chosen:
            table = tables[at].respelled(list(self._owners))
            self._parts.append((table, matching.rows[at]))
            own = respell([key.names[at] for key in matching.keys], table.names)
            # The tables spell the Date and the Hour of a key as they like: the first counts.
            parts = {part for key in own for part in stamp_parts(key, table.names)}
            skipped = {*keys.names, *own, *parts.intersection(self._owners)}
            for name in (name for name in table.names if name not in skipped):
                self._owners.setdefault(name, []).append(self._parts[-1])
        name = " and ".join(table.name for table, _ in self._parts[1:])
        notes = [note for table, _ in self._parts[1:] for note in table.named_notes]
        super().__init__(name, Source(list(self._owners), keys.rows, None, notes=notes))
        self.time, self.zone = tables[chosen[0]].time, tables[chosen[0]].zone
        self.codes = {name: own for at in chosen for name, own in tables[at].codes.items()}
        # A key's cells have their years first by now, but new rows will come as before.
        for name, key in zip(names, matching.keys, strict=True):
            self.orders[name] = (
                day_first(tables[chosen[0]], key.names[chosen[0]]) if key.times else None
            )

    @property
    def named_notes(self) -> list[str]:
        return self.notes

    def finding(self, name: str) -> Finding:
        self._position(name)
        found = [table.finding(name) for table, _ in self._owners[name]]
        return replace(
            max(found, key=lambda each: each.texts), limits=sum(each.limits for each in found)
        )

    def place(self, row: int) -> str:
        found = [table.place(int(rows[row])) for table, rows in self._parts[1:] if rows[row] >= 0]
        return " with ".join(found) or self.name

    def chunks(
        self,
        names: Sequence[str],
        *,
        text: Collection[str] = (),
        verbatim: Collection[str] = (),
        size: int = 50_000,
    ) -> Iterator[list[np.ndarray]]:
        columns: dict[str, np.ndarray] = {}
        for part in self._parts:
            table, rows = part
            own = [name for name in names if any(part is each for each in self._owners[name])]
            read = table.chunks(own, text=text, verbatim=verbatim) if own else ()
            for name, pieces in zip(own, zip(*read, strict=True), strict=True):
                blank = [None] if pieces[0].dtype == object else [np.nan]
                cells = np.concatenate([*pieces, blank])[rows]
                columns[name] = (
                    self._merged(name, columns[name], cells) if name in columns else cells
                )
        for start in range(0, self.rows, size):
            yield [columns[name][start : start + size] for name in names]

    def _merged(self, name: str, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        has = [(each == each) & np.not_equal(each, np.array(None)) for each in (first, second)]
        for row in np.flatnonzero(has[0] & has[1] & (first != second))[:1].tolist():
            problem = f"two tables have column {quoted(name)}, and differ in it: rename one"
            raise InputError(f"{self.place(row)}: {problem}", field="on", column=name)
        return np.where(has[0], first, second)

    def head(self, names: Sequence[str], rows: int) -> dict[str, np.ndarray]:
        return {name: self._owners[name][0][0].head([name], rows)[name] for name in names}

    def in_matrices(self, name: str) -> bool:
        return len(owners := self._owners[name]) == 1 and owners[0][0].in_matrices(name)

    def keeps_sparse(self, name: str) -> bool:
        return self.in_matrices(name) and self._owners[name][0][0].keeps_sparse(name)

    def matrix(self, names: Sequence[str]) -> tuple[Any, Flags] | None:
        table, rows = self._owners[names[0]][0]
        alone = all(name in table and self.in_matrices(name) for name in names)
        if not alone or not (found := table.matrix(names)):
            return None
        return found[0][rows.clip(min=0)], rows >= 0


def outlined(tables: Sequence[Table], on: Sequence[str], keys: list[str], rows: int) -> Table:
    """The joined table's names, for tables that have no cells."""
    names = dict.fromkeys(keys)
    for table in tables:
        own = key_names(table, on)
        names |= dict.fromkeys(respell([n for n in table.names if n not in own], list(names)))
    return Table(" and ".join(table.name for table in tables), Source(list(names), rows, None))
