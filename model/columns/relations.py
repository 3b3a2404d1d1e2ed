"""Exact linear relations among y's columns, and the projection that makes a draw obey them.

Every column stays in the mixture, whose draws come near the relations A v = b. A draw v is then
moved by W Aᵀ (A W Aᵀ)⁻¹ (b − A v), with diagonal weights W. A term's weight is its distance from
its lower bound, so shares are rescaled and a zero stays zero. A known cell's weight is 0.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, model_validator

from fewpair.model.arrays import MAX_MAGNITUDE, Flags, Floats
from fewpair.model.columns.number import NumberColumn, Numbers
from fewpair.model.record import Record

# The share of its terms' size by which a relation may be missed: in cells that may have been
# float32, and in a projected draw.
PRECISION, _CONVERGED = 1e-6, 1e-12
_RIDGE = 1e-10  # for relations whose free terms are too few to be independent
_MAX_ROUNDS = 50
_CHUNK_NUMBERS = 2**20


class Relation(Record):
    """Σ coefficient · value = total, which real rows miss by at most `tolerance`."""

    columns: list[NonNegativeInt] = Field(min_length=2)
    coefficients: list[float]
    total: float = Field(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)
    tolerance: NonNegativeFloat = 0.0
    discrete: bool = True  # whether projected draws go back to whole numbers and levels

    @model_validator(mode="after")
    def _one_term_a_column(self) -> Self:
        if not len(set(self.columns)) == len(self.columns) == len(self.coefficients):
            raise ValueError("a relation needs distinct columns, and a coefficient for each")
        if not all(1 / MAX_MAGNITUDE <= abs(each) <= MAX_MAGNITUDE for each in self.coefficients):
            raise ValueError("a coefficient is too small or too large")
        return self

    def is_broken(self, values: Floats) -> Flags:
        """[row], of values [row, y]. A row with a missing term breaks nothing."""
        terms = values[:, self.columns].clip(-1e200, 1e200) * self.coefficients
        slack = self.tolerance + PRECISION * abs(terms).sum(axis=1)
        return np.asarray(abs(terms.sum(axis=1) - self.total) > slack)


def linked(relations: Sequence[Relation]) -> list[list[Relation]]:
    """The relations in groups, no two of which share a column."""
    groups: list[tuple[set[int], list[Relation]]] = []
    for relation in relations:
        columns, members = set(relation.columns), [relation]
        for other in [group for group in groups if group[0] & columns]:
            groups.remove(other)
            columns, members = columns | other[0], other[1] + members
        groups.append((columns, members))
    return [members for _, members in groups]


class Projection:
    """Onto one group of linked relations. Arrays are [draw, column], over the columns `at`."""

    def __init__(self, relations: Sequence[Relation], columns: dict[int, NumberColumn]) -> None:
        self.at = sorted({at for each in relations for at in each.columns})
        self._columns = [columns[at] for at in self.at]
        self._transforms = Numbers(self._columns).transforms
        self._matrix = np.zeros((len(relations), len(self.at)))
        for row, each in zip(self._matrix, relations, strict=True):
            row[np.searchsorted(self.at, each.columns)] = each.coefficients
        self._totals = np.array([each.total for each in relations])
        self._tolerances = np.array([each.tolerance for each in relations])
        self._sizes = abs(self._matrix).max(axis=0)
        self._low, self._high = np.array([each.extremes for each in self._columns]).T
        self._has_low = np.array([each.low is not None for each in self._columns])
        # Those with a small coefficient come last, as they can make up any whole remainder.
        self._discrete = [
            at
            for at in np.argsort(-self._sizes, kind="stable").tolist()
            if self._columns[at].whole or self._columns[at].levels
        ] * all(each.discrete for each in relations)
        # In a lone sum of discrete columns, the counts can be rounded without changing it.
        self._counts = np.array([each.takes_every_integer for each in self._columns])
        self._counts &= (self._sizes == 1) & (len(relations) == 1)
        self._counts &= len(self._discrete) == len(self.at)

    def __call__(self, values: Floats, free: Flags, uniform: Floats) -> Floats:
        """Moves the `free` cells. `uniform` [draw], in [0, 1), decides which counts round up."""
        step, found = max(1, _CHUNK_NUMBERS // self._matrix.size), np.empty(values.shape)
        for start in range(0, len(values), step):
            rows = slice(start, start + step)
            found[rows] = self._settled(values[rows], free[rows], uniform[rows])
        return found

    def _settled(self, values: Floats, free: Flags, uniform: Floats) -> Floats:
        projected = self._within_bounds(values, free)
        if not self._discrete:
            return projected
        rounded = self._rounded_together(projected, free, uniform)
        if (failed := self._misses(rounded)).any():
            rounded[failed] = self._rounded_in_turn(projected[failed], free[failed])
        # Known cells may leave no whole solution, and the relation then comes first.
        worse = self._misses(rounded, self._tolerances) & ~self._misses(projected, self._tolerances)
        return np.where(worse[:, None], projected, rounded) + 0.0

    def _rounded_together(self, values: Floats, free: Flags, uniform: Floats) -> Floats:
        """In time linear in the width, but it may miss a solution."""
        others = [at for at in self._discrete if not self._counts[at]]
        values, free = self._fixed(values, free, others)
        # Systematic rounding keeps the counts' sum, and favours none of them.
        free, signs = free & self._counts, self._matrix[0]
        # A sum that is whole but for float error must not be floored to one less.
        sums = (values * free * signs).cumsum(axis=1).round(6)
        terms = np.diff(np.floor(sums + uniform[:, None]), axis=1, prepend=0)
        return np.where(free, (terms * signs).clip(self._low, self._high), values)

    def _rounded_in_turn(self, values: Floats, free: Flags) -> Floats:
        for at in self._discrete:
            values, free = self._fixed(values, free, [at])
        return values

    def _fixed(self, values: Floats, free: Flags, columns: list[int]) -> tuple[Floats, Flags]:
        """Rounds these columns and fixes them. The rest make up the difference."""
        values, free = values.copy(), free.copy()
        for at in columns:
            values[free[:, at], at] = self._columns[at].nearest(values[free[:, at], at])
        free[:, columns] = False
        return self._within_bounds(values, free), free

    def _within_bounds(self, values: Floats, free: Flags) -> Floats:
        """Projects, holds any cell that passes a bound there, and projects the rest again."""
        values, rows = values.copy(), np.flatnonzero(self._misses(values) & free.any(axis=1))
        distances = values if self._has_low.all() else self._transforms.slopes(values)
        weights = np.where(self._has_low, values - self._low, distances) / self._sizes
        loose = free.copy()  # the free cells that no bound has stopped
        for _ in range(_MAX_ROUNDS):
            if not len(rows):
                break
            before = values[rows]
            moved = self._projected(before, weights[rows] * loose[rows])
            # Where the weighted terms can't meet the relations, more terms move, and all alike.
            for movable in (loose, free):
                if (stuck := self._misses(moved)).any():
                    even = movable[rows[stuck]] / self._sizes**2
                    moved[stuck] = self._projected(moved[stuck], even)
            values[rows] = held = np.where(free[rows], moved.clip(self._low, self._high), before)
            loose[rows] &= held == moved
            rows = rows[(held != moved).any(axis=1) & (held != before).any(axis=1)]
            rows = rows[self._misses(values[rows])]
        return values

    def _projected(self, values: Floats, weights: Floats) -> Floats:
        matrix = self._matrix
        norms = np.sqrt(weights @ matrix.T**2)
        norms[norms == 0] = np.inf
        # [draw, relation, column], scaled so that A W Aᵀ has a unit diagonal.
        pulls: Floats = weights[:, None] * matrix / norms[..., None]
        if len(matrix) > 1:
            gram = pulls @ matrix.T / norms[:, None] + _RIDGE * np.eye(len(matrix))
            pulls = np.linalg.solve(gram, pulls)
        # The second step removes the ridge's bias and the first step's rounding.
        for _ in range(2):
            misses = (self._totals - values @ matrix.T) / norms
            values = values + np.einsum("dr,drc->dc", misses, pulls)
        return values

    def _misses(self, values: Floats, tolerances: Floats | float = 0.0) -> Flags:
        """[draw]: whether any relation is missed."""
        slack = tolerances + _CONVERGED * (abs(values) @ abs(self._matrix.T))
        return np.asarray((abs(values @ self._matrix.T - self._totals) > slack).any(axis=1))
