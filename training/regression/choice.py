"""The regressions that a fit tries, and the two starts that are blended from them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal

import numpy as np

from fewpair.model.arrays import Flags, Floats, Integers
from fewpair.training.distil.rows import UNPAIRED_ROWS
from fewpair.training.preprocess.problem import Problem
from fewpair.training.regression import network
from fewpair.training.regression.blend import blend
from fewpair.training.regression.classifier import classify, label_shares
from fewpair.training.regression.correction import corrections
from fewpair.training.regression.forest import forest_start
from fewpair.training.regression.matching import matched
from fewpair.training.regression.process import MAX_OUTPUTS, process_start
from fewpair.training.regression.start import (
    Examples,
    Start,
    cross_fit,
    principal_axes,
    whitener,
)
from fewpair.training.regression.straight import Bends, StraightView
from fewpair.training.runtime.stages import Stage
from fewpair.training.runtime.tasks import Task, cores, run_tasks
from fewpair.training.stats.ridge import fit_ridge, with_gaps_filled

StartName = Literal["ridge", "blend"]
FLEXIBLE = ("forest", "process", "straight process", "rotated process", "white process", "network")

_FEW_PAIRS = 600
_MAX_WHITENED = 40
SURE = 7.0  # the greatest log odds
_CLASSIFYING_TASKS = 4
_LINES_SHARE = 0.15  # of the stage's part of the progress bar
_HEDGE = 0.5
_CLEARLY_WORSE = 2.0  # in squared error


@dataclass(frozen=True)
class Starts:
    rows: Floats  # [lesson, feature]: the pairs first, then unpaired rows, then made-up ones
    view: StraightView
    lines: list[Start]
    curves: dict[str, Start]
    ridge: Start
    blend: Start
    chances: Start  # of each label of y's categories
    shares: Floats  # [label]: among all the rows of y

    @cached_property
    def odds(self) -> Start:
        """The log of how much likelier x makes each label."""
        own = self.chances.held_out, self.chances.predicted
        held_out, predicted = (np.log(each / self.shares).clip(-SURE, SURE) for each in own)
        return Start(held_out, predicted)

    def doubts(self, problem: Problem) -> Floats:
        """[lesson, y]: how much more than the noise's variance the good regressions differ by."""
        kinds, noise = (
            [self.ridge, *self.curves.values()],
            problem.squared_errors(self.blend.held_out),
        )
        weights = np.array([problem.squared_errors(each.held_out) for each in kinds]) ** -2
        squares = np.array([(each.predicted - self.blend.predicted) ** 2 for each in kinds])
        variance = (weights[:, None] * squares).sum(axis=0) / weights.sum(axis=0)
        return np.maximum(variance / noise - 1, 0)

    def __getitem__(self, name: StartName) -> Start:
        return self.ridge if name == "ridge" else self.blend


def fit_starts(
    problem: Problem,
    rows: Floats,
    flexible: Collection[str],
    seed: int,
    stage: Stage,
    meanwhile: Callable[[], object] = lambda: None,
) -> Starts:
    """`ridge` is linear; `blend` adds the `flexible` regressions."""
    u = problem.expected
    view = StraightView(
        Bends.of(problem.x, problem.features), Bends.of(problem.y, problem.transformed)
    )
    few = problem.pairs <= _FEW_PAIRS
    blocks = problem.held_out.blocks if few else problem.folds
    bent = Examples(rows, u, blocks, problem.held_out.samples, _lone(problem, blocks))
    if np.isnan(u).any():
        bent = replace(bent, filled=_filled(rows[: len(u)], u, blocks))
    straight = view.straight(bent)
    line = cross_fit(lambda x, y, _: fit_ridge(x, y), straight, stage.part(0, _LINES_SHARE))
    lines = [view.bent(line)]
    if view.differs:
        lines.append(cross_fit(lambda x, y, _: fit_ridge(x, y), bent))
    lines += corrections(bent, problem, lines)

    def rotated(stage: Stage) -> Start:
        """Columns that share a nonlinear part learn it together along the line's errors' axes."""
        axes = principal_axes(straight.whole - line.held_out)
        return view.bent(process_start(straight, seed, stage, axes=axes))

    # Where x's columns move together, y often follows their small differences.
    white = bent
    if 1 < rows.shape[1] <= _MAX_WHITENED:
        real = problem.features[: problem.pairs + UNPAIRED_ROWS]
        white = replace(bent, asked=rows @ whitener(real))

    def on_white(stage: Stage) -> Start:
        return replace(process_start(white, seed, stage), precisions=None)

    tasks = [
        Task("straight process", 1, lambda own: view.bent(process_start(straight, seed, own))),
        Task("forest", 2, partial(forest_start, bent, seed)),
        Task("process", 1, partial(process_start, bent, seed, freedom=1.7)),
    ]
    if 1 < u.shape[1] <= min(MAX_OUTPUTS, len(u) // 2) and few:
        tasks.append(Task("rotated process", 1, rotated))
    if white is not bent and few:
        tasks.append(Task("white process", 1, on_white))
    if problem.pairs <= network.MAX_PAIRS:
        tasks.append(Task("network", 0.5, partial(network.network_start, white)))
    tasks = [task for task in tasks if task.name in flexible and not problem.y.has_spare]
    classified = partial(_classified, problem, rows, seed, bool(flexible))
    groups = np.array_split(np.arange(len(problem.y.sizes)), _CLASSIFYING_TASKS)
    others = [Task(f"labels {own[0]}", 2, partial(classified, own)) for own in groups if len(own)]
    # All at once, since this process is busy meanwhile and can't start the next.
    workers = len(tasks + others) if cores() > 1 else 1
    found = run_tasks([*tasks, *others], stage.part(_LINES_SHARE, 1), workers, meanwhile)
    named = {task.name: curve for task, curve in zip(tasks, found, strict=False)}
    return blended(
        problem, rows, view, lines, named, _side_by_side(found[len(tasks) :], problem, rows)
    )


def _filled(x: Floats, u: Floats, blocks: Integers) -> dict[int | None, Floats]:
    filled: dict[int | None, Floats] = {None: with_gaps_filled(x, u)}
    for block in np.unique(blocks).tolist():
        filled[block] = filled[None].copy()
        filled[block][blocks != block] = with_gaps_filled(x[blocks != block], u[blocks != block])
    return filled


def _classified(
    problem: Problem, rows: Floats, seed: int, flexible: bool, columns: Integers, stage: Stage
) -> Start:
    found = []
    for at in columns.tolist():
        found.append(classify(problem, at, rows, seed, flexible=flexible))
        stage.report(len(found) / len(columns))
    return _side_by_side(found, problem, rows)


def _side_by_side(starts: list[Start], problem: Problem, rows: Floats) -> Start:
    return Start(
        np.hstack([np.zeros((problem.pairs, 0)), *(each.held_out for each in starts)]),
        np.hstack([np.zeros((len(rows), 0)), *(each.predicted for each in starts)]),
    )


def _lone(problem: Problem, blocks: Integers) -> Flags:
    """[pair]: whether it has a category that only its own block has."""
    has = problem.indicators
    in_blocks = sum(has[blocks == block].any(axis=0) for block in np.unique(blocks))
    return has @ (in_blocks == 1)


def blended(
    problem: Problem,
    rows: Floats,
    view: StraightView,
    lines: list[Start],
    curves: dict[str, Start],
    chances: Start,
) -> Starts:
    ridge, best = (
        blend(lines, problem.expected),
        blend([*lines, *curves.values()], problem.expected),
    )
    if problem.held_out.time_ordered and "forest" in curves:
        best = _hedged(best, ridge, curves, problem)
    lengths = [each.precisions for each in curves.values() if each.precisions is not None]
    best = replace(best, precisions=lengths[0] if lengths else None)
    shares = [label_shares(problem, at) for at in range(len(problem.y.sizes))]
    best = matched(_carried_on(best, ridge, rows, problem), problem)
    return Starts(rows, view, lines, curves, ridge, best, chances, np.concatenate([[], *shares]))


def _hedged(best: Start, ridge: Start, curves: dict[str, Start], problem: Problem) -> Start:
    """A few stretches of time can't tell which kind of regression will age best.

    So some weight is spread evenly over the kinds, but for any that is clearly worse.
    """
    processes = blend([each for name, each in curves.items() if name != "forest"], problem.expected)
    kinds = [ridge, curves["forest"], processes]
    errors = [problem.squared_errors(each.held_out) for each in (best, *kinds)]
    shares = _HEDGE / len(kinds) * np.minimum(1, _CLEARLY_WORSE * errors[0] / errors[1:]) ** 2
    moves = list(zip(shares, kinds, strict=True))
    return Start(
        best.held_out + sum(share * (each.held_out - best.held_out) for share, each in moves),
        best.predicted + sum(share * (each.predicted - best.predicted) for share, each in moves),
    )


def _carried_on(best: Start, ridge: Start, rows: Floats, problem: Problem) -> Start:
    """Beyond the pairs a forest goes flat. Ridge takes over if the trend is clean and straight."""
    u = problem.transformed[: problem.pairs]
    left, left_by_line = (problem.squared_errors(each.held_out) for each in (best, ridge))
    clean = np.exp(
        -2 * np.maximum(left_by_line / left - 1.1, 0) - left / (0.15 * u.var(axis=0) + 1e-20)
    )
    beyond = 1 - np.exp(-((problem.encoder.from_pairs(rows)[0] / 0.1) ** 2))
    shift = beyond[:, None] * clean * (ridge.predicted - best.predicted)
    return replace(best, predicted=best.predicted + shift)
