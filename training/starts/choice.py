"""The regressions that a fit tries, and the two starts that are blended from them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.training.prepare.problem import Problem
from fewpair.training.stages import Stage
from fewpair.training.starts.blend import blend
from fewpair.training.starts.forest import forest_start
from fewpair.training.starts.lessons import lesson_rows
from fewpair.training.starts.process import MAX_OUTPUTS, process_start
from fewpair.training.starts.ridge import fit_ridge
from fewpair.training.starts.start import Examples, Start, cross_fit, principal_axes
from fewpair.training.starts.straight import Bends, StraightView
from fewpair.training.tasks import Task, cores, run_tasks

StartName = Literal["ridge", "blend"]
FLEXIBLE = (
    "forest",
    "process",
    "straight process",
    "process on y's axes",
    "process on errors' axes",
)

_FEW_PAIRS = 600


@dataclass(frozen=True)
class Starts:
    rows: Floats  # [lesson, feature]: the pairs first, then unpaired rows, then made-up ones
    view: StraightView
    ridge: Start
    blend: Start

    def __getitem__(self, name: StartName) -> Start:
        return self.ridge if name == "ridge" else self.blend


def fit_starts(
    problem: Problem,
    flexible: Collection[str],
    seed: int,
    stage: Stage,
    meanwhile: Callable[[], object] = lambda: None,
) -> Starts:
    """`ridge` is linear; `blend` adds the `flexible` regressions."""
    rows, u = lesson_rows(problem, np.random.default_rng([seed, 1])), problem.expected
    view = StraightView(
        Bends.of(problem.x, problem.features), Bends.of(problem.y, problem.transformed)
    )
    few = problem.pairs <= _FEW_PAIRS
    blocks = problem.held_out.blocks if few else problem.folds
    bent = Examples(rows, u, blocks, problem.held_out.samples)
    straight = view.straight(bent)
    line = cross_fit(lambda x, y, _: fit_ridge(x, y), straight)
    lines = [view.bent(line)]
    if view.differs:
        lines.append(cross_fit(lambda x, y, _: fit_ridge(x, y), bent))

    def rotated(of: Floats) -> Start:
        """Columns that share a nonlinear part learn it together along such axes."""
        return view.bent(process_start(straight, seed, axes=principal_axes(of)))

    tasks = [
        Task("straight process", 1, lambda _: view.bent(process_start(straight, seed))),
        Task("forest", 2, lambda _: forest_start(bent, seed)),
        Task("process", 1, lambda _: process_start(bent, seed, freedom=1.3)),
    ]
    if 1 < u.shape[1] <= min(MAX_OUTPUTS, len(u) // 2) and few:
        tasks += [
            Task("process on y's axes", 1, lambda _: rotated(straight.u)),
            Task("process on errors' axes", 1, lambda _: rotated(straight.u - line.held_out)),
        ]
    tasks = [task for task in tasks if task.name in flexible]
    # All at once, since this process is busy meanwhile and can't start the next.
    curves = run_tasks(tasks, stage, len(tasks) if cores() > 1 else 1, meanwhile)
    ridge, best = blend(lines, u), blend(lines + curves, u)
    best = replace(best, precisions=curves[0].precisions if curves else None)
    return Starts(rows, view, ridge, _carried_on(best, ridge, rows, problem))


def _carried_on(best: Start, ridge: Start, rows: Floats, problem: Problem) -> Start:
    """Beyond the pairs a forest goes flat. Where the trend is clean and straight, ridge takes over."""
    u = problem.expected
    left, left_by_line = (((u - each.held_out) ** 2).mean(axis=0) + 1e-20 for each in (best, ridge))
    clean = np.exp(
        -2 * np.maximum(left_by_line / left - 1.1, 0) - left / (0.15 * u.var(axis=0) + 1e-20)
    )
    beyond = 1 - np.exp(-((problem.encoder.from_pairs(rows)[0] / 0.3) ** 2))
    shift = beyond[:, None] * clean * (ridge.predicted - best.predicted)
    return replace(best, predicted=best.predicted + shift)
