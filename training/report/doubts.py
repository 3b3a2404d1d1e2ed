"""Warnings about columns that may not have been read as the user meant."""

from collections.abc import Iterator

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.cells.numerals import any_number
from fewpair.model.cells.text import quoted
from fewpair.model.columns import CategoryColumn
from fewpair.training.data import Data
from fewpair.training.prepare.problem import Problem

_ROWS = 20_000
_MAX_SENTINELS = 3


def doubts(data: Data, problem: Problem) -> Iterator[str]:
    for index, column in enumerate(problem.x.columns):
        if isinstance(column, CategoryColumn):
            yield from _category_doubts(column, data.x.labels[index])
    sentinels: dict[float, str] = {}
    for side in (data.x, data.y):
        for index, values in enumerate(side.cells[:: max(1, len(side.cells) // _ROWS)].T):
            if index not in side.labels and (value := _sentinel(values)) is not None:
                sentinels.setdefault(value, side.names[index])
    for value, name in list(sentinels.items())[:_MAX_SENTINELS]:
        yield (
            f"{value:g} recurs far from the other values of {quoted(name)}. "
            f"If it means empty, train with --missing {value:g}."
        )


def _category_doubts(column: CategoryColumn, labels: list[str]) -> Iterator[str]:
    texts = [label for label in labels if any_number(label) is None]
    if 0 < len(texts) <= 2 < len(labels) - len(texts):
        yield (
            f"{quoted(column.name)} was read as categories, not as numbers, because it holds "
            f"{quoted(texts[0])}. If that means empty, name it in --missing."
        )
    if len(column.categories) - len(column.shares) > 1 and sum(column.shares) < 0.9:
        yield (
            f"Only the {len(column.shares)} commonest categories of {quoted(column.name)} are "
            "told apart: the others count as one."
        )


def _sentinel(values: Floats) -> float | None:
    """A repeated whole extreme, other than 0, farther from the rest than half their range."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    for end, beside, opposite in ((0, 1, -1), (-1, -2, 0)) if len(distinct) > 10 else ():
        value = float(distinct[end])
        apart = abs(value - distinct[beside]) > abs(distinct[opposite] - distinct[beside]) / 2
        if apart and counts[end] >= 3 and value and value.is_integer():
            return value
    return None
