"""The report on a model, from its problem and its held-out predictions."""

from typing import Any

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.columns import LabelColumn, Outcomes
from fewpair.model.mixture.labels import spans
from fewpair.training.export.model_file import with_report
from fewpair.training.export.solution import HeldOut, Solution
from fewpair.training.preprocess.problem import Problem, WideY
from fewpair.training.report.advice import doubling_gain, importance
from fewpair.training.report.baselines import plain_ridge
from fewpair.training.report.categories import category_report
from fewpair.training.report.contents import CategoryReport, ColumnReport, Gain, Report, RowCounts
from fewpair.training.report.result import Fit
from fewpair.training.report.retrieval import retrieval_of
from fewpair.training.report.shifts import shifts_in
from fewpair.training.report.skill import skill_of
from fewpair.training.report.verdict import verdict
from fewpair.training.report.warnings import warnings_for
from fewpair.training.stats.scores import Scores, column_scale, covered, score

_MAX_LISTED = 50
_WIDE_NUMBERS, _WIDE_PAIRS, _WIDE_DRAWS = 4_000_000, 20, 40


def assess(problem: Problem, solution: Solution) -> Fit:
    held = solution.held_out and _of_users_y(solution.held_out, problem.wide_y)
    report = report_on(problem, solution, held, flagged_share(problem, solution))
    return Fit(with_report(solution.model, report.model_dump(mode="json")), report, problem, held)


def flagged_share(problem: Problem, solution: Solution) -> float | None:
    """Of the unpaired x, by the served model."""
    features, model = problem.features[problem.pairs :], solution.model
    if not len(features):
        return None
    far = model.posterior.variance(features) > model.manifest.posterior.limit
    return float((far | problem.unusual[problem.pairs :]).mean())


def report_on(
    problem: Problem, solution: Solution, held: HeldOut | None, flagged: float | None
) -> Report:
    data, shifts = problem.data, shifts_in(problem.data)
    rows = RowCounts(
        pairs=data.pairs,
        unpaired_x=len(data.x.cells) - data.pairs,
        unpaired_y=len(data.y.cells) - data.pairs,
        empty=data.empty_rows,
        partial_y=data.partial_y_rows,
        copies=data.copies,
    )
    scores = _scores(problem, solution, held) if held else {}
    return Report(
        verdict=verdict(problem, scores.get("skill"), scores.get("held_out"), flagged),
        in_a_row=problem.folds.time_ordered,
        outside=flagged,
        compact=solution.compact,
        retrieval=retrieval_of(problem, solution.means),
        rows=rows,
        join=data.join,
        settings=solution.summaries,
        wild_cells=problem.outliers.named,
        shifts=shifts[:_MAX_LISTED],
        warnings=list(warnings_for(rows, problem, solution, shifts)),
        notes=data.notes,
        **scores,
    )


def _scores(problem: Problem, solution: Solution, held: HeldOut) -> dict[str, Any]:
    """The fields of the report that need held-out pairs."""
    outcomes, y = problem.users_y.y, problem.users_y.observed[held.pairs]
    compact, ridge = solution.compact, plain_ridge(problem, held)

    def served(each: HeldOut) -> Scores:
        scores = score(each.draws, y, each.log_prob, outcomes.is_label)
        return compact.served(scores) if compact else scores

    ratio = compact.energy_ratio if compact else 1.0
    ours, skill = served(held), skill_of(problem, held, ridge, ratio)
    found = {
        "held_out": ours,
        "skill": skill,
        "ridge": score(ridge, y, None, outcomes.is_label),
        "columns": _columns(outcomes, held, y),
        "categories": _categories(outcomes, held, y),
    }
    if compact and skill.learned:
        found["importance"] = importance(solution.model, problem)
        found["doubling_gain"] = doubling_gain(solution.model, problem)
    if solution.held_out_pairs_alone:
        wide = problem.wide_y
        alone = _of_users_y(solution.held_out_pairs_alone, wide and (wide.pairs_alone or wide))
        assert held.log_prob is not None and alone.log_prob is not None
        found["pairs_alone"] = without = served(alone)
        gains = held.log_prob - alone.log_prob
        if max(len(problem.data.x.cells), len(problem.data.y.cells)) > problem.pairs:
            found["unpaired_gain"] = Gain(
                nll=gains.mean(),
                nll_error=gains.std(ddof=1) / np.sqrt(len(gains)),
                energy=1 - ours.energy / without.energy if without.energy else 0.0,
            )
    return found


def _of_users_y(held: HeldOut, wide: WideY | None) -> HeldOut:
    """Where components of a wide y were fitted, as many of its predictions as memory allows."""
    if wide is None or held.log_prob is None:
        return held
    y, rng = wide.y, np.random.default_rng(0)
    kept = np.sort(
        rng.permutation(len(held.pairs))[
            : max(_WIDE_PAIRS, _WIDE_NUMBERS // (_WIDE_DRAWS * y.width))
        ]
    )
    pairs = held.pairs[kept]
    points = wide.low_rank.lifted(held.draws[kept, :_WIDE_DRAWS], 1.0, rng)
    points[..., : y.width] += wide.base[pairs, None]
    rest = wide.low_rank.log_rest(wide.missed[pairs]) + y.log_jacobian(wide.observed[pairs])
    probabilities = None if held.probabilities is None else held.probabilities[kept]
    return HeldOut(pairs, y.decode(points), held.log_prob[kept] + rest, probabilities)


def _columns(outcomes: Outcomes, held: HeldOut, y: Floats) -> list[ColumnReport]:
    """Of the numbers that some pair has."""
    filled, squares = ~np.isnan(y), (held.draws.mean(axis=1) - y) ** 2
    inside, scale, found = covered(held.draws, y), column_scale(y), []
    for at in np.flatnonzero(filled.any(axis=0) & ~outcomes.is_label).tolist():
        name, error = outcomes.columns[at].name, np.sqrt(squares[filled[:, at], at].mean())
        explained, coverage = 1 - (error / scale[at]) ** 2, inside[filled[:, at], at].mean()
        found.append(ColumnReport(name=name, rmse=error, explained=explained, coverage90=coverage))
    return found


def _categories(outcomes: Outcomes, held: HeldOut, y: Floats) -> list[CategoryReport]:
    found = []
    for at, own in zip(outcomes.labels_at.tolist(), spans(outcomes.sizes), strict=True):
        column = outcomes.columns[at]
        assert isinstance(column, LabelColumn) and held.probabilities is not None
        if not np.isnan(y[:, at]).all():
            found.append(category_report(column, held.probabilities[:, own], y[:, at]))
    return found
