"""Numbers the groups of a table as its chunks come. By a column of y, they differ by draw."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fewpair.model.arrays import Integers
from fewpair.model.cells.numerals import any_number
from fewpair.model.errors import TooLargeError

# Each cell's index [row, draw or 1] among some keys, and those keys. None is an empty cell.
Coded = tuple[Integers, list[Any]]


def coded(cells: np.ndarray) -> Coded:
    """Cells [row] or [row, draw], of any type."""
    if cells.dtype == object:
        seen: dict[Any, int] = {}
        codes = np.array([seen.setdefault(cell, len(seen)) for cell in cells.tolist()])
        keys = list(seen)
    else:
        distinct, codes = np.unique(cells, return_inverse=True)
        keys = distinct.tolist()
    return codes.reshape(len(cells), -1), [key if key == key else None for key in keys]


class Groups:
    def __init__(self, most: int) -> None:
        self._most = most
        self._numbers: dict[tuple[Any, ...], int] = {}

    def __len__(self) -> int:
        return len(self._numbers)

    def of(self, columns: Sequence[Coded], rows: int) -> Integers:
        """[row, draw or 1]"""
        codes = np.zeros((rows, 1), np.intp)
        keys: list[tuple[Any, ...]] = [()]
        for own, values in columns:
            both = codes * len(values) + own
            distinct, codes = np.unique(both, return_inverse=True)
            keys = [
                (*keys[each // len(values)], values[each % len(values)])
                for each in distinct.tolist()
            ]
        numbers = [self._numbers.setdefault(key, len(self._numbers)) for key in keys]
        if len(self) > self._most:
            message = f"the table has more than {self._most:,} groups: ask for fewer"
            raise TooLargeError(message, field="by")
        return np.array(numbers)[codes]

    def sorted(self) -> tuple[list[int], list[tuple[Any, ...]]]:
        """Their numbers, and their keys."""
        keys = sorted(self._numbers, key=lambda key: list(map(place, key)))
        return list(map(self._numbers.__getitem__, keys)), keys


def place(key: Any) -> tuple[bool, float, str]:
    """For sorting: numbers by size, then text, then empty cells."""
    number = any_number(str(key))
    return key is None, np.inf if number is None else number, str(key)
