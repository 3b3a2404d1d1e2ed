"""The columns of x together: where each one's coordinates lie."""

from collections.abc import Sequence

import numpy as np

from fewpair.model.arrays import Floats, Integers
from fewpair.model.columns.base import Coder, Column
from fewpair.model.columns.category import Categories
from fewpair.model.columns.number import EmptyMarks, Numbers
from fewpair.model.columns.time import Cycles


class Layout:
    """Numbers first, then categories' indicators, times' cycles, and the marks of empty cells."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = columns
        self.numbers, self.categories = Numbers(columns), Categories(columns)
        self.cycles, self.width = Cycles(columns), 0
        self._blocks: list[tuple[Coder, slice]] = []
        for coder in (self.numbers, self.categories, self.cycles, EmptyMarks(columns)):
            if len(coder.at):
                self._blocks.append((coder, slice(self.width, self.width + coder.width)))
                self.width += coder.width
        # The usual case, which needs no copying.
        self._only_numbers = self.numbers.width == len(columns) == self.width

    @property
    def owners(self) -> Integers:
        """[coordinate]: the index of its column."""
        return np.concatenate([coder.owners for coder, _ in self._blocks])

    def encode(self, values: Floats) -> Floats:
        """Parsed cells [row, column] → [row, coordinate], with NaN where one is unknown."""
        if self._only_numbers:
            return self.numbers.encode(values)
        coordinates = np.empty((len(values), self.width), order="F")
        for coder, block in self._blocks:
            coordinates[:, block] = coder.encode(values.T.take(coder.at, axis=0).T)
        return coordinates

    def possible(self, coordinates: Floats, expected: Floats, ranks: Floats) -> Floats:
        """As `Coder.possible`."""
        return np.hstack(
            [
                coder.possible(coordinates[:, block], expected[:, block], ranks[:, block])
                for coder, block in self._blocks
            ]
        )
