"""Works out the report's totals from the data and the held-out predictions."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import ndtri

from fewpair.model.arrays import Floats, Integers
from fewpair.model.columns import IgnoredColumn, LabelColumn
from fewpair.model.mixture.labels import spans
from fewpair.training.data.rows import Data, Side
from fewpair.training.export.solution import HeldOut, Solution
from fewpair.training.preprocess.outlier_cell import WildCell
from fewpair.training.preprocess.problem import Problem
from fewpair.training.report.categories import category_report
from fewpair.training.report.contents import (
    CategoryReport,
    ColumnReport,
    Gain,
    Report,
    RowCounts,
    Shift,
)
from fewpair.training.report.verdict import skill_of, verdict
from fewpair.training.report.warnings import doubts
from fewpair.training.stats.scores import column_scale, covered, score

_FEW_PAIRS = 30
_MAX_LISTED = 50
_SHIFT_ROWS = 20_000
# The chance of a false alarm in a whole table.
_SHIFT_ALARM = 0.001


def build_report(
    data: Data, problem: Problem, solution: Solution, wild: Sequence[WildCell]
) -> Report:
    rows = RowCounts(
        pairs=data.pairs,
        unpaired_x=len(data.x.cells) - data.pairs,
        unpaired_y=len(data.y.cells) - data.pairs,
        empty=data.empty_rows,
        partial_y=data.partial_y_rows,
        copies=data.copies,
    )
    shifts = _shifts(data)
    report = Report(
        verdict=verdict(data, problem, None, None),
        in_a_row=problem.held_out.time_ordered,
        outside=problem.outside,
        compact=solution.compact,
        rows=rows,
        join=data.join,
        settings=solution.settings,
        wild_cells=list(wild[:_MAX_LISTED]),
        shifts=shifts[:_MAX_LISTED],
        warnings=[*_warnings(rows, problem, solution, wild, shifts), *doubts(data, problem)],
        notes=data.notes,
    )
    held, alone = solution.held_out, solution.held_out_pairs_alone
    if held is None:
        return report
    y = problem.observed[held.pairs]
    served = solution.compact.served if solution.compact else lambda scores: scores
    scores = served(score(held.draws, y, held.log_prob, problem.y.is_label))
    update: dict[str, object] = {"held_out": scores, "columns": _columns(problem, held, y)}
    update["categories"] = _categories(problem, held, y)
    update["skill"] = skill = skill_of(problem, held)
    # A stand-in that misses most of what the model finds, such as several modes, can't advise.
    if (advice := solution.advice) and skill.learned and advice.gain > skill.gain / 2:
        update |= {"importance": advice.importance, "doubling_gain": advice.doubling_gain}
    update["verdict"] = verdict(data, problem, skill, scores)
    if alone and alone.log_prob is not None and held.log_prob is not None:
        update["pairs_alone"] = without = served(
            score(alone.draws, y, alone.log_prob, problem.y.is_label)
        )
        gains = held.log_prob - alone.log_prob
        if rows.unpaired_x or rows.unpaired_y:
            update["unpaired_gain"] = Gain(
                nll=gains.mean(),
                nll_error=gains.std(ddof=1) / np.sqrt(len(gains)),
                energy=1 - scores.energy / without.energy if without.energy else 0.0,
            )
    return report.model_copy(update=update)


def _columns(problem: Problem, held: HeldOut, y: Floats) -> list[ColumnReport]:
    """Of the numbers that some pair has."""
    filled, squares = ~np.isnan(y), (held.draws.mean(axis=1) - y) ** 2
    inside, scale, found = covered(held.draws, y), column_scale(y), []
    for at in np.flatnonzero(filled.any(axis=0) & ~problem.y.is_label).tolist():
        name, error = problem.y.columns[at].name, np.sqrt(squares[filled[:, at], at].mean())
        explained, coverage = 1 - (error / scale[at]) ** 2, inside[filled[:, at], at].mean()
        found.append(ColumnReport(name=name, rmse=error, explained=explained, coverage90=coverage))
    return found


def _categories(problem: Problem, held: HeldOut, y: Floats) -> list[CategoryReport]:
    found = []
    for at, own in zip(problem.y.labels_at.tolist(), spans(problem.y.sizes), strict=True):
        column = problem.y.columns[at]
        assert isinstance(column, LabelColumn) and held.chances is not None
        if not np.isnan(y[:, at]).all():
            found.append(category_report(column, held.chances[:, own], y[:, at]))
    return found


def _shifts(data: Data) -> list[Shift]:
    """Held-out scores can't show that the pairs are another population than the rest; this can."""
    found = [*_side_shifts(data.x, data.pairs), *_side_shifts(data.y, data.pairs)]
    threshold = -ndtri(_SHIFT_ALARM / (2 * max(len(found), 1)))
    strongest = {each.column: each for each in sorted(found, key=lambda each: abs(each.z))}
    ranked = sorted(strongest.values(), key=lambda each: -abs(each.z))
    return [each for each in ranked if abs(each.z) > threshold]


def _side_shifts(side: Side, pairs: int) -> Iterator[Shift]:
    """The z score of the pairs' mean rank in each column, or of their share of each category."""
    step = max(1, (len(side.cells) - pairs) // _SHIFT_ROWS)
    rows: Integers = np.r_[np.arange(pairs), np.arange(pairs, len(side.cells), step)]
    for index, name in enumerate(side.names):
        if index in side.times:
            continue
        values = side.cells[rows, index]
        paired, values = rows[~np.isnan(values)] < pairs, values[~np.isnan(values)]
        if min(paired.sum(), (~paired).sum()) < 10:
            continue
        _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
        if index in side.labels:
            common = np.flatnonzero(counts * min(paired.mean(), 1 - paired.mean()) >= 5)
            statistics = [(inverse == code).astype(float) for code in common[:_MAX_LISTED]]
        else:
            statistics = [(counts.cumsum() - counts / 2)[inverse]]
        for each in statistics:
            error = each.std() * np.sqrt(1 / paired.sum() + 1 / (~paired).sum())
            if error:
                yield Shift(column=name, z=(each[paired].mean() - each[~paired].mean()) / error)


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def _warnings(
    rows: RowCounts,
    problem: Problem,
    solution: Solution,
    wild: Sequence[WildCell],
    shifts: Sequence[Shift],
) -> Iterator[str]:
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
    if rows.partial_y and solution.distribution.method == "neural":
        yield f"Rows with only part of y: {rows.partial_y:,}. Their x is used, and not their y."
    if wild:
        cells = _some([f"{cell.place}, column {cell.column!r}" for cell in wild])
        yield f"Outliers were read as empty: {cells}."
    if shifts:
        yield (
            f"The pairs differ from the unpaired rows in {_some([s.column for s in shifts])}. "
            "The held-out scores speak only for rows like the pairs."
        )
    if ignored := [each.name for each in problem.x.columns if isinstance(each, IgnoredColumn)]:
        reasons = "constant, empty in the pairs, or labels or times that show no effect"
        yield f"Not used, being {reasons}: {_some(ignored)}."
    used = len(problem.features) - rows.pairs, len(problem.transformed) - rows.pairs
    if used != (rows.unpaired_x, rows.unpaired_y):
        yield f"A random {used[0]:,} unpaired x and {used[1]:,} unpaired y rows were fitted."
