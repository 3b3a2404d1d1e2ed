"""Warnings about columns that may not have been read as the user meant."""

from collections.abc import Iterator

import numpy as np

from fewpair.model.cells.numerals import any_number
from fewpair.model.cells.text import quoted
from fewpair.model.columns import CategoryColumn
from fewpair.training.data.rows import Data
from fewpair.training.preprocess.problem import Problem

_MAX_NAMED, _MAX_COLUMNS, _MAX_RELATED = 5, 20, 2000


def doubts(data: Data, problem: Problem) -> Iterator[str]:
    for index, column in enumerate(problem.x.columns):
        if isinstance(column, CategoryColumn):
            yield from _category_doubts(column.name, data.x.labels[index])
    for index, labels in data.y.labels.items():
        yield from _category_doubts(data.y.names[index], labels)
    yield from _unseen_relations(problem)
    by_values: dict[str, list[str]] = {}
    for side in (data.x, data.y):
        for index, values in side.sentinels.items():
            shown = ", ".join(f"{value:g}" for value in values)
            by_values.setdefault(shown, []).append(quoted(side.names[index]))
    for shown, names in list(by_values.items())[:_MAX_NAMED]:
        more = f" and {len(names) - _MAX_COLUMNS} more" * (len(names) > _MAX_COLUMNS)
        where = ", ".join(names[:_MAX_COLUMNS]) + more
        yield f"In {where}, {shown} is read as empty, also in new rows."


def _unseen_relations(problem: Problem) -> Iterator[str]:
    names = [quoted(column.name) for column in problem.y.columns]
    filled = (~np.isnan(problem.observed)).astype(np.float32)
    if filled.all() or len(names) > _MAX_RELATED:
        return
    if len(apart := np.argwhere(np.triu(filled.T @ filled == 0))):
        more = f", nor are {len(apart) - 1:,} more such couples" * (len(apart) > 1)
        yield (
            f"{names[apart[0, 0]]} and {names[apart[0, 1]]} are never filled in one row{more}. "
            "Their relation rests on the assumption that x and the other columns account for it."
        )
    for at in np.flatnonzero(~filled[: problem.pairs].any(axis=0))[:_MAX_NAMED]:
        yield f"No pair has {names[at]}: x tells of it only through the other columns of y."


def _category_doubts(name: str, labels: list[str]) -> Iterator[str]:
    texts = [label for label in labels if any_number(label) is None]
    if 0 < len(texts) <= 2 < len(labels) - len(texts):
        yield (
            f"{quoted(name)} was read as categories, not as numbers, because it holds "
            f"{quoted(texts[0])}. If that means empty, name it as a missing value."
        )
