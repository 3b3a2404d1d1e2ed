"""The regressions that a fit tries, and the two starts that are blended from them."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Literal

import numpy as np

from training.problem import Problem
from training.starts.blend import blend
from training.starts.forest import fit_forest
from training.starts.process import ProcessFitter
from training.starts.regression import Start, cross_fit
from training.starts.ridge import fit_ridge
from training.starts.straight import StraightView

StartName = Literal["ridge", "blend"]


def fit_starts(
    problem: Problem,
    wanted: Collection[StartName],
    rng: np.random.Generator,
    report: Callable[[float], None],
) -> dict[StartName, Start]:
    """`ridge` is linear; `blend` adds a forest and Gaussian processes."""
    view, targets = StraightView(problem), problem.targets[: problem.pairs]
    straight = view.problem
    parts = [cross_fit(fit_ridge, problem)]
    if view.differs:
        parts.append(view.bent(cross_fit(fit_ridge, straight)))
    starts: dict[StartName, Start] = {"ridge": blend(parts, targets)}
    if "blend" in wanted:
        parts.append(cross_fit(partial(fit_forest, rng=rng), problem))
        report(0.1)
        parts.append(cross_fit(ProcessFitter(problem, rng, freedom=1.3), problem))
        report(0.4)
        parts.append(view.bent(cross_fit(ProcessFitter(straight, rng), straight)))
        report(0.7)
        if 1 < targets.shape[1] <= ProcessFitter.MAX_OUTPUTS:
            rotated = ProcessFitter(straight, rng, principal=True)
            parts.append(view.bent(cross_fit(rotated, straight)))
        starts["blend"] = blend(parts, targets)
    return starts
