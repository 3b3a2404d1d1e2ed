"""A side's columns together: where each one's coordinates lie."""

from collections.abc import Sequence

import numpy as np

from fewpair.model.arrays import Flags, Floats
from fewpair.model.columns.base import Coder, Column
from fewpair.model.columns.category import Categories
from fewpair.model.columns.number import EmptyMarks, Numbers
from fewpair.model.columns.shares import ROUNDING, Shares


class Layout:
    """Numbers first, then the categories' indicators, then the marks of empty cells."""

    def __init__(self, columns: Sequence[Column], shares: Sequence[Shares] = ()) -> None:
        self.columns, self.shares = columns, shares
        self.numbers, self.categories = Numbers(columns), Categories(columns)
        self.width = 0
        self._blocks: list[tuple[Coder, slice]] = []
        for coder in (self.numbers, self.categories, EmptyMarks(columns)):
            if len(coder.at):
                self._blocks.append((coder, slice(self.width, self.width + coder.width)))
                self.width += coder.width
        # The usual case, which needs no copying.
        self._only_numbers = self.numbers.width == len(columns) == self.width and not shares

    def encode(self, values: Floats) -> Floats:
        """Parsed cells [row, column] → [row, coordinate], with NaN where one is unknown."""
        if self._only_numbers:
            return self.numbers.encode(values)
        coordinates = np.empty((len(values), self.width), order="F")
        for coder, block in self._blocks:
            coordinates[:, block] = coder.encode(values.T.take(coder.at, axis=0).T)
        return coordinates

    def decode(self, coordinates: Floats) -> Floats:
        """[..., coordinate] → [..., column]: values that the columns can really take."""
        if self._only_numbers:
            return self.numbers.decode(coordinates)
        values = np.full((*coordinates.shape[:-1], len(self.columns)), np.nan)
        for coder, block in self._blocks:
            if (decoded := coder.decode(coordinates[..., block])) is not None:
                values[..., coder.at] = decoded
        for each in self.shares:
            values[..., each.columns] = each.closed(values[..., each.columns])
        return values

    def impossible(self, values: Floats) -> Flags:
        """[row]: whether decoding could never give these values."""
        impossible = self.numbers.impossible(values.take(self.numbers.at, axis=1))
        for each in self.shares:
            impossible |= abs(values[:, each.columns].sum(axis=1) / each.total - 1) > ROUNDING
        return impossible

    def possible(self, coordinates: Floats, expected: Floats, ranks: Floats) -> Floats:
        """As `Coder.possible`."""
        return np.hstack(
            [
                coder.possible(coordinates[:, block], expected[:, block], ranks[:, block])
                for coder, block in self._blocks
            ]
        )
