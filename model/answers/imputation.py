"""What `impute` writes into a table. A frame and a file differ only in where they put it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewpair.model.answers.conditional import Conditional
from fewpair.model.answers.style import Style, as_spelled
from fewpair.model.answers.tabular import (
    FLAGS,
    Columns,
    earlier_answers,
    flags,
    numbered,
    require_distinct,
)
from fewpair.model.arrays import Flags, Floats
from fewpair.model.cells import Spelling
from fewpair.model.columns import LabelColumn, Outcomes


@dataclass(frozen=True)
class Fill:
    """The new cells of one of the table's own columns."""

    name: str
    lines: Flags  # which lines get one
    values: np.ndarray  # numbers or labels
    style: Style | None  # of numbers

    @property
    def texts(self) -> list[str]:
        return self.style.texts(self.values) if self.style else self.values.tolist()


class Imputation:
    """`names` are the table's, with y's spelled as the model has them.

    `examples` are different cells of its y columns, and `spellings` say how its numbers are read.
    The `limited` columns have cells such as <0.5. Each row is written as `count` lines.
    """

    def __init__(
        self,
        y: Outcomes,
        names: Sequence[str],
        examples: Mapping[str, Sequence[Any]],
        spellings: Mapping[str, Spelling],
        limited: Collection[str],
        count: int,
    ) -> None:
        self._y, self._present, self._limited, self.count = y, set(names), limited, count
        self._labels: dict[str, np.ndarray] = {}
        self._styles: dict[str, Style] = {}
        for at, column in enumerate(y.columns):
            cells = examples.get(column.name, [])
            if isinstance(column, LabelColumn):
                self._labels[column.name] = as_spelled(column, cells)
                continue
            style = Style.of(column, cells, spellings.get(column.name, column.spelling))
            # Rounding would break what ties a column to the others.
            is_tied = y.unit_length or at in y.related_at
            self._styles[column.name] = (
                replace(style, decimals=None, padded=False) if is_tied else style
            )
        own = [column.name for column in y.columns]
        self.marks = [f"{name}_imputed" for name in own]
        self.added = [name for name in own if name not in self._present]
        self.added += [f"{name}_value" for name in own if name in limited]
        self.added += [*["row", "draw"] * (count > 1), *self.marks, *FLAGS]
        self.replaced = earlier_answers(names, self.added)

    def require_room(self) -> None:
        """Refuse a table whose own columns would be lost to the `added` ones."""
        require_distinct([*(self._present - self.replaced), *self.added])

    def __call__(
        self, conditional: Conditional, known: Floats, draws: Floats, first: int, earlier: Flags
    ) -> tuple[list[Fill], Columns]:
        """For some rows from `first` on: the fills, and the `added` columns.

        A cell [row, y] that an `earlier` run filled stays marked.
        """
        values = conditional.completed(known, draws).reshape(-1, known.shape[1])
        empty = np.isnan(known).repeat(self.count, axis=0)
        marked = (empty | earlier.repeat(self.count, axis=0)).astype(int)
        fills = []
        added = dict(numbered(first, len(known), self.count) + flags(conditional, self.count))
        added |= zip(self.marks, marked.T, strict=True)
        for column, own, lines in zip(self._y.columns, values.T, empty.T, strict=True):
            name, style = column.name, self._styles.get(column.name)
            cells = (
                style.rounded(own[lines]) if style else self._labels[name][own[lines].astype(int)]
            )
            if name not in self._present:
                is_whole = style and style.column.takes_every_integer
                added[name] = cells.astype(np.int64) if is_whole else cells
            elif len(cells):
                fills.append(Fill(name, lines, cells, style))
            if name in self._limited:
                own[lines] = cells
                added[f"{name}_value"] = own
        return fills, [(name, added[name]) for name in self.added]
