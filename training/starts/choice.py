"""The regressions that a fit tries, and the two starts that are blended from them."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Literal

import numpy as np

from fewpair.training.prepare.problem import Problem
from fewpair.training.starts.blend import blend
from fewpair.training.starts.forest import fit_forest
from fewpair.training.starts.process import ProcessFitter
from fewpair.training.starts.regression import Start, cross_fit, principal_axes
from fewpair.training.starts.ridge import fit_ridge
from fewpair.training.starts.straight import StraightView

StartName = Literal["ridge", "blend"]

_FEW_PAIRS = 1000


def fit_starts(
    problem: Problem,
    wanted: Collection[StartName],
    rng: np.random.Generator,
    report: Callable[[float], None],
) -> dict[StartName, Start]:
    """`ridge` is linear; `blend` adds a forest and Gaussian processes."""
    view, u = StraightView(problem), problem.transformed[: problem.pairs]
    straight = view.problem
    linear = cross_fit(fit_ridge, straight)
    parts = [view.bent(linear)]
    if view.differs:
        parts.append(cross_fit(fit_ridge, problem))
    starts: dict[StartName, Start] = {"ridge": blend(parts, u)}
    if "blend" in wanted:
        parts.append(cross_fit(partial(fit_forest, rng=rng), problem))
        report(0.1)
        parts.append(cross_fit(ProcessFitter(problem, rng, freedom=1.3), problem))
        report(0.3)
        parts.append(view.bent(cross_fit(ProcessFitter(straight, rng), straight)))
        report(0.55)
        if 1 < u.shape[1] <= ProcessFitter.MAX_OUTPUTS and problem.pairs <= _FEW_PAIRS:
            # Columns that share a nonlinear part learn it together along such axes.
            for rows in (
                straight.transformed,
                straight.transformed[: problem.pairs] - linear.held_out,
            ):
                rotated = ProcessFitter(straight, rng, axes=principal_axes(rows))
                parts.append(view.bent(cross_fit(rotated, straight)))
        starts["blend"] = blend(parts, u)
    return starts
