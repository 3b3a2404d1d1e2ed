"""Each quantity in each draw of the completed table.

Resampling gives each row an exponential weight (the Bayesian bootstrap), which needs no second look
at it. So the resampled draws vary with both the missing cells and the choice of rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fewpair.model.arrays import Flags, Floats, Integers
from fewpair.model.estimates.question import Quantity


class Draws(NamedTuple):
    """One quantity, [group, draw or 1]. The first four are its *views*."""

    plain: Floats
    resampled: Floats
    # The same, of the rows in which the table had the cell.
    pairs_plain: Floats
    pairs_resampled: Floats
    rows: Floats
    effective_rows: Floats  # Kish's, which is less where the weights differ
    pairs: Floats
    effective_pairs: Floats


@dataclass(frozen=True)
class Completed:
    """Some rows, in some draws."""

    values: Floats  # [row, draw, y]
    filled: Flags  # [row, y]: whether the table had the cell
    groups: Integers  # [row, draw or 1]
    weights: Floats  # [row]

    @staticmethod
    def joined(parts: list["Completed"]) -> "Completed":
        return Completed(
            *map(np.concatenate, zip(*(vars(each).values() for each in parts), strict=True))
        )

    @property
    def paired(self) -> Flags:
        """[row]: whether the table had all its cells of y."""
        return np.asarray(self.filled.all(axis=1))

    def groups_in(self, draw: int) -> Integers:
        return self.groups[:, draw % self.groups.shape[1]]


class Sums:
    """Running sums [group, draw or 1], which grow as groups turn up."""

    def __init__(self) -> None:
        self._sums = np.zeros((0, 1))

    def add(self, groups: Integers, terms: Floats) -> None:
        """Both are [row, draw or 1]."""
        if not len(groups):
            return
        first, last, draws = groups.min(), groups.max(), max(groups.shape[1], terms.shape[1])
        if last >= len(self._sums):
            grown = np.zeros((last + last // 4 + 1, draws))
            grown[: len(self._sums)], self._sums = self._sums, grown
        if first == last:
            self._sums[first] += terms.sum(axis=0, dtype=float)
            return
        places, terms = np.broadcast_arrays((groups - first) * draws + np.arange(draws), terms)
        sums = np.bincount(places.ravel(), terms.ravel(), (last + 1 - first) * draws)
        self._sums[first : last + 1] += sums.reshape(-1, draws)

    def of(self, groups: int) -> Floats:
        return np.pad(self._sums[:groups], [(0, max(0, groups - len(self._sums))), (0, 0)])


class GroupSizes:
    """Of all rows, and of those with a cell of y filled: in each of `columns`, or in every one."""

    def __init__(self, columns: set[int]) -> None:
        # The sums of the weights to the powers 0, 1 and 2.
        self._rows = [Sums() for _ in range(3)]
        self._filled = {at: [Sums() for _ in range(3)] for at in [*columns, None]}

    def add(self, rows: Completed) -> None:
        for power, sums in enumerate(self._rows):
            terms = rows.weights[:, None] ** power
            sums.add(rows.groups, terms)
            for at, own in self._filled.items():
                filled = rows.paired if at is None else rows.filled[:, at]
                own[power].add(rows.groups[filled], terms[filled])

    def of(self, groups: int, column: int | None) -> Iterator[Floats]:
        """The last four fields of `Draws`."""
        for sums in (self._rows, self._filled[column]):
            count, weights, squares = (each.of(groups) for each in sums)
            yield from (count, weights**2 / (squares + 1e-300))


class Average:
    """A mean, a share or a total, which is summed as the chunks pass."""

    def __init__(self, quantity: Quantity) -> None:
        self._quantity = quantity
        self._values, self._weights = ([Sums() for _ in range(4)] for _ in range(2))

    def add(self, rows: Completed, resampling: Floats) -> None:
        values = self._quantity.of(rows.values[..., self._quantity.column])
        plain = rows.weights[:, None]
        views = (
            (kept, weights)
            for kept in (slice(None), rows.filled[:, self._quantity.column])
            for weights in (plain, plain * resampling)
        )
        for view, (kept, weights) in enumerate(views):
            self._values[view].add(rows.groups[kept], weights[kept] * values[kept])
            self._weights[view].add(rows.groups[kept], weights[kept])

    def result(self, groups: int, rescaling: Floats) -> Floats:
        """[view, group, draw]. `rescaling` [draw] takes the resampled table back to its size."""
        values, weights = (
            np.array(np.broadcast_arrays(*(each.of(groups) for each in sums)))
            for sums in (self._values, self._weights)
        )
        means = values / np.where(weights > 0, weights, np.nan)
        if self._quantity.kind != "total":
            return means
        sizes = np.array([weights[0], weights[1] * rescaling] * 2)
        return np.where(sizes > 0, means * sizes, 0.0)


def quantiles(
    quantity: Quantity, table: Completed, groups: int, resampling: Floats, draw: int
) -> Floats:
    """[view, group], in one draw: the least value at which the weight reaches the level."""
    values, own = table.values[:, draw, quantity.column], table.groups_in(draw)
    order = values.argsort()
    order = order[own[order].argsort(kind="stable")] if groups > 1 else order
    ends, found = np.bincount(own, minlength=groups).cumsum(), []
    for weights in (
        table.weights[order],
        (table.weights * table.filled[:, quantity.column])[order],
    ):
        for each in (weights, weights * resampling[order]):
            running = np.r_[0, each.cumsum()]
            before, after = running[np.r_[0, ends[:-1]]], running[ends]
            # The slack keeps rounding from passing over a row that reaches the level exactly.
            reached = running[1:].searchsorted(
                before + (after - before) * quantity.level * (1 - 1e-10)
            )
            found.append(
                np.where(after > before, values[order[reached.clip(max=len(order) - 1)]], np.nan)
            )
    return np.array(found)
