"""The selected cells as arrays, sorted into pairs and unpaired rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fewpair.model.arrays import Flags, Floats, Integers
from fewpair.model.errors import InputError, nearest
from fewpair.training.limits import MIN_PAIRS, check
from fewpair.training.options import Options
from fewpair.training.selection import Block, Selection, match, names_of
from fewpair.training.tables import Table

MAX_MAGNITUDE = 1e100
_CHUNK_CELLS = 2_000_000
_FEW_NUMBERS = 12


@dataclass
class Side:
    """The x or the y of every row that has one. The pairs come first, in the same order."""

    names: list[str]
    cells: Floats  # [row, column]; NaN is empty, and a category is its index in `labels`
    labels: dict[int, list[str]]
    origins: Integers  # [row, 2]: the index of its table, and its row there
    tables: list[Table | None]

    def place(self, row: int) -> str:
        index, position = self.origins[row]
        table = self.tables[index]
        assert table is not None
        return table.place(int(position))

    def take(self, rows: Integers) -> "Side":
        return replace(self, cells=self.cells[rows], origins=self.origins[rows])


@dataclass
class Data:
    x: Side
    y: Side
    pairs: int
    groups: Integers | None  # [pair]
    empty_rows: int = 0
    partial_y_rows: int = 0
    notes: list[str] = field(default_factory=list)


def read_data(selection: Selection, options: Options) -> Data:
    check(selection, options)
    blocks = selection.blocks
    forced = match(options.categories, selection.x_names, "categories")
    x = _Collector(selection.x_names, [block.x for block in blocks], forced)
    y = _Collector(selection.y_names, [block.y for block in blocks], None)
    groups, empty_rows, partial_y_rows = [], 0, 0
    for index, block in enumerate(blocks):
        start = 0
        for x_cells, y_cells in zip(
            x.chunks(block.x, block), y.chunks(block.y, block), strict=True
        ):
            x_filled, y_filled = (np.isfinite(each).sum(axis=1) for each in (x_cells, y_cells))
            has_x, some_y, has_y = x_filled > 0, y_filled > 0, y_filled == len(y.names)
            paired = has_x & has_y
            empty_rows += int((~has_x & ~some_y).sum())
            partial_y_rows += int((some_y & ~has_y).sum())
            x.keep(x_cells, paired, has_x, index, start)
            y.keep(y_cells, paired, has_y, index, start)
            start += len(paired)
        if options.group and (rows := x.paired_rows(index)).size:
            groups.append(_group_labels(block, options.group, rows))
    pairs = sum(len(cells) for cells, _ in x.paired)
    if pairs < MIN_PAIRS:
        partial = f"; rows with only part of y: {partial_y_rows}" if partial_y_rows else ""
        raise InputError(
            f"there are {pairs or 'no'} pairs, and at least {MIN_PAIRS} are needed: a pair is a "
            f"row with some x cell and every y cell filled{partial}",
            field="y",
        )
    codes = np.unique(np.concatenate(groups), return_inverse=True)[1] if groups else None
    if codes is not None and codes.max() == 0:
        message = f"all pairs have one value of {options.group!r}, so no group can be held out"
        raise InputError(message, field="group")
    tables = dict.fromkeys(table for block in blocks for table in (block.x, block.y) if table)
    notes = [f"{table.name}: {note}" for table in tables for note in table.notes]
    return Data(x.side(), y.side(), pairs, codes, empty_rows, partial_y_rows, notes)


def _group_labels(block: Block, group: str, rows: Integers) -> np.ndarray:
    tables = [table for table in (block.x, block.y) if table]
    table = next((table for table in tables if group in names_of(table)), None)
    if table is None:
        hint = nearest(group, names_of(tables[0]))
        raise InputError(f"{tables[0].name} has no column {group!r}; {hint}", field="group")
    labels = np.concatenate([chunk[0] for chunk in table.chunks([group], verbatim=[group])])[rows]
    for row, label in zip(rows.tolist(), labels, strict=True):
        if label is None:
            message = f"{table.place(row)}, column {group!r}: every pair needs a group"
            raise InputError(message, field="group", row=row, column=group)
    return labels


class _Collector:
    """Gathers one side. `forced` names its categories of numbers; None allows no category."""

    def __init__(self, names: list[str], tables: list[Table | None], forced: list[str] | None):
        self.names = names
        self.tables = tables
        present = [table for table in tables if table]
        text = set() if forced is None else {*forced, *_text_columns(names, present)}
        self._codes: dict[str, dict[str, int]] = {name: {} for name in names if name in text}
        self.paired: list[tuple[Floats, Integers]] = []
        self._unpaired: list[tuple[Floats, Integers]] = []

    def chunks(self, table: Table | None, block: Block) -> Iterator[Floats]:
        tables = [each for each in (block.x, block.y) if each]
        size = max(1, _CHUNK_CELLS // max(len(each.columns) for each in tables))
        if table is None:
            for start in range(0, tables[0].rows, size):
                yield np.full((min(size, tables[0].rows - start), 1), np.nan)
            return
        for number, chunk in enumerate(table.chunks(self.names, text=self._codes, size=size)):
            cells = np.column_stack(list(map(self._coded, self.names, chunk)))
            for row, column in np.argwhere(abs(cells) > MAX_MAGNITUDE)[:1].tolist():
                raise InputError(
                    f"{table.place(number * size + row)}, column {self.names[column]!r}: "
                    f"{cells[row, column]} is beyond the limit of {MAX_MAGNITUDE}: correct it, "
                    f"or read it as empty with --missing {cells[row, column]}",
                    row=number * size + row,
                    column=self.names[column],
                )
            yield cells

    def _coded(self, name: str, values: np.ndarray) -> Floats:
        codes = self._codes.get(name)
        if codes is None:
            return values
        coded = [np.nan if each is None else codes.setdefault(each, len(codes)) for each in values]
        return np.array(coded, float)

    def keep(self, cells: Floats, paired: Flags, present: Flags, table: int, start: int) -> None:
        for parts, wanted in ((self.paired, paired), (self._unpaired, present & ~paired)):
            rows = np.flatnonzero(wanted)
            if len(rows):
                parts.append((cells[rows], np.c_[np.full(len(rows), table), rows + start]))

    def paired_rows(self, table: int) -> Integers:
        origins = np.concatenate([np.empty((0, 2), int), *(each for _, each in self.paired)])
        return origins[origins[:, 0] == table, 1]

    def side(self) -> Side:
        cells, origins = map(np.concatenate, zip(*self.paired, *self._unpaired, strict=True))
        self._unpaired.clear()
        labels = {self.names.index(name): list(codes) for name, codes in self._codes.items()}
        return Side(self.names, cells, labels, origins, self.tables)


def _text_columns(names: Sequence[str], tables: Sequence[Table]) -> Iterator[str]:
    """Columns of categories. Many different numbers beside some text are a faulty number column."""
    described = [{column.name: column for column in table.columns} for table in tables]
    for name in names:
        texts = sum(columns[name].texts for columns in described)
        numbers = sum(columns[name].numbers for columns in described)
        if texts and numbers > texts / 10:
            heads = [next(each.chunks([name], text=[name]))[0] for each in tables if each.rows]
            labels = {label for head in heads for label in head if label}
            numeric = [label for label in labels if not label.strip("+-0123456789.,eE")]
            fractions = any(set(label) & set(".,") for label in numeric)
            if len(numeric) > (2 if fractions else _FEW_NUMBERS):
                continue
        if texts:
            yield name
