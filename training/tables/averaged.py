"""A log as its means over periods."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.cells.periods import Averaging
from fewpair.model.cells.text import quoted, spell
from fewpair.model.cells.times import as_stamps
from fewpair.training.tables.dates import day_first
from fewpair.training.tables.survey import Finding
from fewpair.training.tables.table import Table

_SEARCHED = 30  # columns, for the one that names a log's units
_BATCH_CELLS = 20_000_000


def likely_units(table: Table) -> Iterator[tuple[str, np.ndarray]]:
    """The columns that `series_of` should try, each read only once it is asked for."""
    names = [name for name in table.names if not table.in_matrices(name)]
    for name in sorted(names, key=lambda name: not table.finding(name).texts)[:_SEARCHED]:
        yield name, table.column(name, verbatim=True)


class Averaged(Table):
    """A number is its period's mean, and a label its commonest. The column `time` has its stamp.

    `codes` are the values that mean empty in each column, and would spoil a mean.
    """

    def __init__(
        self,
        table: Table,
        time: str,
        averaging: Averaging,
        codes: Mapping[str, Sequence[float]],
        unit: str | None,
        zone: str | None,
    ) -> None:
        each = f", for each {quoted(unit)}" if unit else ""
        notes = [*table.notes, f"{averaging}{each}"]
        notes += [
            f"read {', '.join(map(spell, own))} as empty in {quoted(name)}"
            for name, own in codes.items()
        ]
        source = replace(
            table.source,
            rows=len(averaging),
            read=None,
            matrices=None,
            notes=notes,
            origins=table.origins(averaging.firsts),
            row_names=None,
        )
        super().__init__(table.name, source, table.missing)
        self.has_cells, self.zone, self.time = True, table.zone, table.time
        self.orders, self.codes = {time: day_first(table, time)}, codes
        self.keys = [time, *filter(None, [unit])]
        self._own = table._own
        self._table, self._averaging = table, averaging
        self._stamps = as_stamps(averaging.stamps, zone)

    def finding(self, name: str) -> Finding:
        if (own := self._inner(name)) == self.keys[0]:
            return Finding(0, self.rows, self._table.finding(own).spelling)
        return replace(self._table.finding(own), limits=0)

    def head(self, names: Sequence[str], rows: int) -> dict[str, np.ndarray]:
        heads = self._table.head(list(map(self._inner, names)), rows)
        heads[self.keys[0]] = self._stamps[:rows]
        return {name: heads[self._inner(name)] for name in names}

    def chunks(
        self,
        names: Sequence[str],
        *,
        text: Collection[str] = (),
        verbatim: Collection[str] = (),
        size: int = 50_000,
    ) -> Iterator[list[np.ndarray]]:
        numeric = [name for name in names if name not in text and name not in verbatim]
        columns = dict(zip(numeric, self._means(list(map(self._inner, numeric))), strict=True))
        for name in (name for name in names if name not in columns):
            columns[name] = self._labels(self._inner(name), verbatim=name in verbatim)
        for start in range(0, self.rows, size):
            yield [columns[name][start : start + size] for name in names]

    def _inner(self, name: str) -> str:
        """This table may have been respelled."""
        return self._table.names[self._position(name)]

    def _means(self, names: list[str]) -> Iterator[Floats]:
        step = max(1, _BATCH_CELLS // self._table.rows)
        for some in (names[start : start + step] for start in range(0, len(names), step)):
            for name, parts in zip(some, zip(*self._table.chunks(some), strict=True), strict=True):
                values = np.concatenate(parts)
                is_code = np.isin(values, self.codes.get(name, ()))
                yield self._averaging.means(np.where(is_code, np.nan, values))

    def _labels(self, name: str, *, verbatim: bool) -> np.ndarray:
        if name == self.keys[0]:
            return self._stamps
        cells = self._table.column(name, text=not verbatim, verbatim=verbatim)
        rows, finding = self._averaging.commonest(cells), self._table.finding(name)
        if not verbatim or finding.texts or finding.fault:
            return cells[rows]
        # A number that is to be copied: its mean, or as it was typed if that is the same.
        [means] = self._means([name])
        written = np.array([spell(each) or None for each in means.tolist()], object)
        return np.where(means == self._table.column(name)[rows], cells[rows], written)
