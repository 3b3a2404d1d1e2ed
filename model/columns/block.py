"""A wide block of x's columns, which the model sees only through a few components."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from pydantic import Field, PositiveFloat

from fewpair.model.arrays import Flags, Floats, Integers
from fewpair.model.columns.number import NumberColumn, Numeric
from fewpair.model.record import Record

# [row, column]: a NumPy array with NaN for empty, or SciPy's compressed rows.
Matrix = Any


class BlockColumn(Numeric):
    kind: Literal["block"] = "block"


class ReductionSpec(Record):
    components: list[NumberColumn] = Field(min_length=1, max_length=256)
    total: PositiveFloat | None = Field(None, description="For counts: a row is scaled to this.")
    gaps: float = Field(0.0, ge=0, le=1, description="The share of a row that may be empty.")
    whole: bool = Field(False, description="Whether a row with a fractional cell counts as empty.")


@dataclass(frozen=True)
class Reduction:
    centre: Floats  # [column]
    axes: Floats  # [column, axis]
    total: float | None = None
    gaps: float = 1.0  # the share of a row that may be empty
    whole: bool = False  # whether it was fitted to counts, and so can't read fractions

    def prepared(self, block: Matrix) -> tuple[Matrix, Floats]:
        """Counts as log(1 + scaled count), with the log of each row's total [row, 1 or 0].

        Sparse rows stay sparse, and an empty cell takes its column's centre.
        """
        sparse = not isinstance(block, np.ndarray)
        if not (sparse or self.total or np.isnan(block.sum())):
            return block, block[:, :0]
        block = block.astype(float)
        cells, totals = block.data if sparse else block, np.zeros((block.shape[0], 0))
        empty = np.isnan(cells)
        cells[empty] = 0.0
        if self.total:
            np.maximum(cells, 0, out=cells)
            sums = np.maximum(np.asarray(block.sum(axis=1)).ravel(), 1e-9 * self.total)
            factors = self.total / sums
            cells *= factors.repeat(np.diff(block.indptr)) if sparse else factors[:, None]
            np.log1p(cells, out=cells)
            totals = np.log1p(sums)[:, None]
        if empty.any():
            cells[empty] = self.centre[block.indices[empty] if sparse else empty.nonzero()[1]]
        return block, totals

    def __call__(self, block: Matrix) -> Floats:
        """[row, component]. All are empty for a row that is unlike the training rows in form."""
        found, step = [], _rows_at_once(block)
        for start in range(0, block.shape[0], step):
            some = block[start : start + step]
            prepared, totals = self.prepared(some)
            found.append(np.c_[prepared @ self.axes - self._offsets, totals])
            if prepared is not some:
                found[-1][empty_shares(some) > self.gaps] = np.nan
            if self.whole:
                found[-1][fractional_rows(some)] = np.nan
        return np.concatenate(found)

    @cached_property
    def _offsets(self) -> Floats:
        return self.centre @ self.axes

    @cached_property
    def _inverse(self) -> Floats:
        return np.linalg.pinv(self.axes)

    def filled(self, block: Matrix) -> Floats:
        """Dense, with each empty cell as the components of the rest of its row have it."""
        cells = block if isinstance(block, np.ndarray) else block.toarray()
        empty, lenient = np.isnan(cells), replace(self, gaps=1.0, whole=False)
        for _ in range(5 if empty.any() else 0):
            cells = np.where(empty, self.centre + lenient(cells) @ self._inverse, cells)
        return cells


def empty_shares(block: Matrix) -> Floats:
    """[row]"""
    return _count_by_row(block, np.isnan) / block.shape[1]


def fractional_rows(block: Matrix) -> Flags:
    """[row]: whether it has a cell that is no whole number."""
    return _count_by_row(block, lambda cells: cells > np.floor(cells)) > 0


def _count_by_row(block: Matrix, test: Callable[[Floats], Flags]) -> Integers:
    """[row]: its cells that pass a test, which 0 must fail."""
    if isinstance(block, np.ndarray):
        return test(block).sum(axis=1)
    rows = block.indptr.searchsorted(np.flatnonzero(test(block.data)), "right") - 1
    return np.bincount(rows, minlength=block.shape[0])


def _rows_at_once(block: Matrix) -> int:
    """A sparse matrix's size is that of its filled cells."""
    return max(1, 2_000_000 * block.shape[0] // max(block.size, 1))
