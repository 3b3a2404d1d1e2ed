"""What every kind of column, and every coder, provides."""

from abc import ABC, abstractmethod
from typing import Any

from fewpair.model.arrays import Floats, Integers
from fewpair.model.cells import Cells, Missing
from fewpair.model.record import Record


class Column(Record, ABC):
    """What a model knows of one column. It is stored in the manifest as it is."""

    name: str

    @property
    def numeric(self) -> bool:
        """Whether an array of floats is its own parse."""
        return False

    @property
    def in_context(self) -> bool:
        """Whether a cell's value may depend on the cells beside it."""
        return False

    @abstractmethod
    def parse(self, cells: Cells, missing: Missing) -> Floats:
        """A whole column of cells → [row], with NaN where a cell is empty."""

    def details(self) -> dict[str, Any]:
        """What a user needs in order to fill in a cell."""
        return {}


class Coder(ABC):
    """Encodes all the columns of one kind together: a call to NumPy costs more than a row does."""

    at: Integers  # [column]: where its columns are among a side's
    width: int  # how many coordinates they have in all

    @property
    def owners(self) -> Integers:
        """[coordinate]: where its column is among the side's."""
        return self.at

    @abstractmethod
    def encode(self, values: Floats) -> Floats:
        """[row, column] → [row, coordinate], with NaN where a coordinate is unknown."""

    def possible(self, coordinates: Floats, expected: Floats, ranks: Floats) -> Floats:
        """Guessed coordinates [row, coordinate], moved to where real cells could have put them.

        The guesses were scattered about `expected`, by noise of these `ranks` in (0, 1).
        """
        return coordinates
