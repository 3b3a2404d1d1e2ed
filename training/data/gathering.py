"""One side's columns from all its tables, with one set of categories and one unit for each."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from fewpair.model.arrays import Floats, Integers
from fewpair.model.cells import Spelling, fold, parse_labels
from fewpair.model.cells.missing import AS_WRITTEN
from fewpair.model.cells.numerals import PERCENT, any_number, value_of
from fewpair.model.cells.text import quoted, some
from fewpair.model.cells.zones import wall_clock
from fewpair.model.errors import InputError
from fewpair.training.tables import Table
from fewpair.training.tables.dates import date_columns, day_first, moments
from fewpair.training.tables.source import block_rows

_FEW_NUMBERS = 12
_HEAD_ROWS = 50_000


class Gathered:
    """`forced` names the columns that are categories as written.

    With `timed`, dates are times on the clock of `zone`.
    """

    def __init__(
        self,
        names: list[str],
        tables: list[Table | None],
        forced: list[str],
        *,
        timed: bool = False,
        zone: str | None = None,
    ):
        self.names, self.tables, self._zone = names, tables, zone
        present = [table for table in tables if table]
        own = {name: [table for table in present if name in table] for name in names}
        texts = [name for name in names if _is_text(name, own[name], of_x=timed)]
        free = [name for name in names if name not in forced] if timed else []
        dated = {name for table in present for name in date_columns(table, free)}
        # For each column of times, whether its days come before its months.
        self._times = {name: _day_first(own[name], name) for name in names if name in dated}
        self.times = {names.index(name): order for name, order in self._times.items()}
        coded = set(names).intersection([*forced, *texts]) - set(dated)
        self._codes: dict[str, dict[str, int]] = {name: {} for name in coded}
        self.cells = [self._read(table) if table else None for table in tables]
        self.notes: list[str] = []
        self.labels: dict[int, list[str]] = {}
        self.spellings: dict[int, Spelling] = {}
        for at, name in enumerate(names):
            if name in self._times:
                continue
            if name not in self._codes:
                self.spellings[at] = self._spelling(at)
            elif name in forced:
                self.labels[at] = list(self._codes[name])
            else:
                self.labels[at] = self._merged(at, list(self._codes[name]))
        self._limited = [
            at for at in self.spellings if any(t.finding(names[at]).limits for t in own[names[at]])
        ]
        if self._limited:
            how, limited = (
                "their limits" if timed else "intervals",
                [names[at] for at in self._limited],
            )
            self.notes.append(f"read cells such as <0.5 as {how} in {some(limited)}")

    def sort_labels(self) -> None:
        """Numbers by size and then text by the alphabet, so that false is 0 and true is 1."""
        for at, labels in self.labels.items():
            self.labels[at] = sorted(labels, key=_place)
            recoded = np.array(
                [*map({each: i for i, each in enumerate(self.labels[at])}.get, labels), np.nan]
            )
            for cells in (each for each in self.cells if each is not None):
                cells[:, at] = recoded[np.nan_to_num(cells[:, at], nan=-1).astype(int)]

    def sides_at(self, origins: Integers, cells: Floats) -> Integers | None:
        """[row, column]: the side of its limit that each of these cells lies on, if any has one."""
        if not self._limited:
            return None
        found = np.zeros(cells.shape, np.int8)
        for index, table in enumerate(self.tables):
            for at in self._limited:
                if (
                    table
                    and self.names[at] in table
                    and (own := table.sides(self.names[at])) is not None
                ):
                    rows = (origins[:, 0] == index) & ~np.isnan(cells[:, at])
                    found[rows, at] = own[origins[rows, 1]]
        return found

    def _read(self, table: Table) -> Floats:
        """A column that the table lacks is empty."""
        cells = np.full((table.rows, len(self.names)), np.nan)
        size, found = (
            block_rows(len(self.names)),
            [at for at, n in enumerate(self.names) if n in table and n not in self._times],
        )
        names = [self.names[at] for at in found]
        for index, chunk in enumerate(
            table.chunks(names, text=self._codes, size=size) if found else ()
        ):
            block = np.array(list(map(self._coded, names, chunk))).T
            cells[index * size :][:size, found if len(found) < len(self.names) else slice(None)] = (
                block
            )
        for at, usual in self.times.items():
            cells[:, at] = wall_clock(moments(table, self.names[at], usual), self._zone)
        return cells

    def _coded(self, name: str, values: np.ndarray) -> Floats:
        if (known := self._codes.get(name)) is None:
            return values
        codes, labels = parse_labels(values, AS_WRITTEN)
        return np.array([*(known.setdefault(each, len(known)) for each in labels), np.nan])[codes]

    def _merged(self, at: int, labels: list[str]) -> list[str]:
        """Labels that differ only by case become one, under the commonest spelling."""
        keys = list(map(fold, labels))
        if len(set(keys)) == len(keys):
            return labels
        columns = [cells[:, at] for cells in self.cells if cells is not None]
        stacked = np.concatenate(columns)
        counts = Counter(stacked[stacked == stacked].astype(int).tolist())
        chosen: dict[str, str] = {}
        for code, _ in counts.most_common():
            chosen.setdefault(keys[code], labels[code])
        positions = {key: position for position, key in enumerate(chosen)}
        recoded = np.array([*map(positions.__getitem__, keys), np.nan])
        for column in columns:
            column[:] = recoded[np.nan_to_num(column, nan=-1).astype(int)]
        other = next(label for label in labels if chosen[fold(label)] != label)
        self.notes.append(
            f"in {quoted(self.names[at])}, labels such as {quoted(chosen[fold(other)])} and "
            f"{quoted(other)} are one category; to keep them apart, name the column in categories"
        )
        return list(chosen.values())

    def _spelling(self, at: int) -> Spelling:
        name = self.names[at]
        found = [
            (table, table.finding(name).spelling, cells[:, at])
            for table, cells in zip(self.tables, self.cells, strict=True)
            if table and cells is not None and name in table
        ]
        if len(found) == 1:
            return found[0][1]
        first, spelling, _ = max(found, key=lambda each: bool(each[1].unit))
        for table, other, values in found if spelling.unit else ():
            # A workbook holds 12% as 0.12.
            unscaled = spelling.unit == PERCENT and (abs(values) > 1).any()
            if other.unit != spelling.unit and (other.unit or unscaled):
                raise InputError(
                    f"column {quoted(name)} is in {quoted(spelling.unit)} in {first.name}, but "
                    f"not in {table.name}: write it in one unit in both",
                    column=name,
                )
        marks = {each.decimal for _, each, _ in found} - {None}
        decimal = marks.pop() if len(marks) == 1 else None
        if (decimal, spelling.unit) == (spelling.decimal, spelling.unit):
            return spelling
        return Spelling(decimal=decimal, unit=spelling.unit)


def _place(label: str) -> tuple[float, str, str]:
    return np.inf if (value := value_of(label)) is None else value, fold(label), label


def _head(table: Table, name: str) -> np.ndarray:
    return next(table.chunks([name], text=[name], size=_HEAD_ROWS), [np.zeros(0)])[0]


def _day_first(tables: Sequence[Table], name: str) -> bool | None:
    """As the first of these tables that shows it has them."""
    found = (day_first(table, name) for table in tables)
    return next((each for each in found if each is not None), None)


def _is_text(name: str, tables: Sequence[Table], *, of_x: bool) -> bool:
    """Whether it holds categories. Many different numbers beside some text are faulty numbers."""
    findings = [table.finding(name) for table in tables]
    limits = sum(finding.limits for finding in findings)
    texts = sum(finding.texts for finding in findings if not finding.limits)
    if not (texts or limits):
        return False
    # Typed numbers are not counted, so each of their rows is taken for one.
    counted = zip(tables, findings, strict=True)
    if sum(each.numbers if each.texts else table.rows for table, each in counted) <= texts / 10:
        return True
    labels = {label for table in tables for label in _head(table, name) if label}
    numbers = {value for value in map(value_of, labels) if value is not None}
    # 1.5Fin and 2.5Unf are labels.
    fractions = any(value % 1 for value in map(any_number, labels) if value is not None)
    return len(numbers) <= (2 if fractions or not (texts or of_x) else _FEW_NUMBERS)
