"""What a user should check: the rows, and columns that may not have been read as meant."""

from collections.abc import Iterator, Sequence

import numpy as np

from fewpair.model.cells.numerals import any_number
from fewpair.model.cells.text import quoted
from fewpair.model.columns import CategoryColumn, IgnoredColumn
from fewpair.training.data.rows import Data
from fewpair.training.export.solution import Solution
from fewpair.training.preprocess.problem import Problem
from fewpair.training.report.contents import RowCounts, Shift

_MAX_NAMED, _MAX_COLUMNS, _MAX_RELATED = 5, 20, 2000
_FEW_PAIRS = 30


def _some(names: Sequence[str], count: int = 0) -> str:
    """`count` is how many there are, if not all are named."""
    more = max(count, len(names)) - _MAX_NAMED
    return ", ".join(names[:_MAX_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def warnings_for(
    rows: RowCounts,
    problem: Problem,
    solution: Solution,
    shifts: Sequence[Shift],
) -> Iterator[str]:
    yield from solution.warnings
    if solution.held_out and rows.pairs < _FEW_PAIRS:
        yield f"Only {rows.pairs} pairs: the held-out scores and the intervals are rough guesses."
    lacking = [
        side for side, count in (("x", rows.unpaired_x), ("y", rows.unpaired_y)) if not count
    ]
    if lacking:
        sides = " or ".join(lacking)
        yield f"No unpaired {sides} rows: nothing checks that the pairs are typical of {sides}."
    if rows.copies:
        yield f"Rows that only repeat a pair, and count once: {rows.copies:,}."
    if rows.partial_y and solution.model.method == "neural":
        yield f"Rows with only part of y: {rows.partial_y:,}. Their x is used, and not their y."
    if outliers := problem.outliers.count:
        cells = _some([f"{c.place}, column {c.column!r}" for c in problem.outliers.named], outliers)
        yield f"Outliers were read as empty: {cells}."
    if shifts:
        yield (
            f"The pairs differ from the unpaired rows in {_some([s.column for s in shifts])}. "
            "The held-out scores speak only for rows like the pairs."
        )
    if ignored := [each.name for each in problem.x.columns if isinstance(each, IgnoredColumn)]:
        reasons = "constant, empty in the pairs, or labels or times that show no effect"
        yield f"Not used, being {reasons}: {_some(ignored)}."
    used = len(problem.features) - rows.pairs, len(problem.users_y.observed) - rows.pairs
    if used != (rows.unpaired_x, rows.unpaired_y):
        yield f"A random {used[0]:,} unpaired x and {used[1]:,} unpaired y rows were fitted."
    yield from _about_columns(problem.data, problem)


def _about_columns(data: Data, problem: Problem) -> Iterator[str]:
    for index, column in enumerate(problem.x.columns):
        if isinstance(column, CategoryColumn):
            yield from _numbers_as_labels(column.name, data.x.labels[index])
    for index, labels in data.y.labels.items():
        yield from _numbers_as_labels(data.y.names[index], labels)
    yield from _unseen_relations(problem)
    by_values: dict[str, list[str]] = {}
    for side in (data.x, data.y):
        for index, values in side.sentinels.items():
            shown = ", ".join(f"{value:g}" for value in values)
            by_values.setdefault(shown, []).append(quoted(side.names[index]))
    for shown, names in list(by_values.items())[:_MAX_NAMED]:
        more = f" and {len(names) - _MAX_COLUMNS} more" * (len(names) > _MAX_COLUMNS)
        where = ", ".join(names[:_MAX_COLUMNS]) + more
        verb = "are" if "," in shown else "is"
        yield f"In {where}, {shown} {verb} read as empty, also in new rows."


def _unseen_relations(problem: Problem) -> Iterator[str]:
    names = [quoted(column.name) for column in problem.users_y.y.columns]
    filled = (~np.isnan(problem.users_y.observed)).astype(np.float32)
    if filled.all() or len(names) > _MAX_RELATED:
        return
    met = (filled.T @ filled).astype(int)
    first, second = np.unravel_index(met.argmin(), met.shape)
    couple = f"{names[first]} and {names[second]}"
    if apart := int(np.triu(met == 0).sum()):
        more = f", nor are {apart - 1:,} more such couples" * (apart > 1)
        yield (
            f"{couple} are never filled in one row{more}. "
            "Their relation rests on the assumption that x and the other columns account for it."
        )
    elif met.min() < min(met[first, first], met[second, second]) / 2:
        yield f"{couple} meet in only {met.min():,} rows, so their relation is that uncertain."
    for at in np.flatnonzero(~filled[: problem.pairs].any(axis=0))[:_MAX_NAMED]:
        yield f"No pair has {names[at]}: x tells of it only through the other columns of y."


def _numbers_as_labels(name: str, labels: list[str]) -> Iterator[str]:
    texts = [label for label in labels if any_number(label) is None]
    if 0 < len(texts) <= 2 < len(labels) - len(texts):
        yield (
            f"{quoted(name)} was read as categories, not as numbers, because it holds "
            f"{quoted(texts[0])}. If that means empty, name it as a missing value."
        )
