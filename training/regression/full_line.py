"""The line from all of x to all of y, where the rest of the fit sees only a side's components.

Within y's components it is one more regressor. Beyond them it is the whole mean.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import lsq_linear

from fewpair.model.arrays import Flags, Floats, Integers
from fewpair.training.data.selection import WIDE
from fewpair.training.preprocess.line_features import line_inputs, with_line
from fewpair.training.preprocess.problem import LineFit, Problem
from fewpair.training.preprocess.wide_y import with_y_reduced
from fewpair.training.regression.transport import Alignment, polar, unpaired_y
from fewpair.training.runtime.device import choose_device
from fewpair.training.runtime.stages import UNWATCHED, Stage
from fewpair.training.runtime.tasks import Task, cores, run_tasks
from fewpair.training.stats.ridge import Affine, shared_penalty

# Unbounded, a term that is nearly 0 in the folds could get a weight that blows up the last fit.
_MOST_WEIGHT = 2.0


class _Terms(NamedTuple):
    """A line is its level plus a weighted sum of the terms."""

    level: Floats  # [y]
    terms: list[Affine]

    def at(self, x: Floats) -> Floats:
        """[row, level and then term, y]"""
        levels = np.broadcast_to(self.level, (len(x), len(self.level)))
        return np.stack([levels, *(each.predict(x) for each in self.terms)], axis=1)


def narrowed(problem: Problem, stage: Stage = UNWATCHED) -> Problem:
    """With the line fitted if a side is wide, and with components in place of a wide y."""
    x = line_inputs(problem)
    line = None if x is None else _fit_line(x, problem, stage)
    reduced = with_y_reduced(problem, line) if problem.y.width > WIDE else problem
    return with_line(reduced, line, x) if line and x is not None else reduced


def _fit_line(x: Floats, problem: Problem, stage: Stage) -> LineFit:
    """`x` has the pairs first."""
    options, blocks = problem.options, problem.folds.blocks
    paired, y = x[: problem.pairs].astype(float), np.nan_to_num(problem.expected)
    only_x, only_y, alignment, device = x[problem.pairs :], unpaired_y(problem), None, None
    if problem.can_transport:
        device = "cuda" if choose_device(options.device).type == "cuda" else None
        alignment = Alignment.of(only_x, only_y, options.seed, device)

    def fitted(kept: Flags) -> _Terms:
        """The terms of the pairs alone come first."""
        own_x, own_y = paired[kept], y[kept]
        x_mean, y_mean = own_x.mean(axis=0), own_y.mean(axis=0)
        ridge, rotation = _slopes(own_x - x_mean, own_y - y_mean)
        terms = [Affine.through(x_mean, 0.0, each) for each in (ridge, rotation)]
        # The level that all the rows show, in place of the pairs' own.
        x_shift, y_shift = _shift(only_x, own_x), _shift(only_y, own_y)
        terms += [Affine(np.zeros_like(ridge), each) for each in (y_shift, -x_shift @ ridge)]
        if alignment:
            terms.append(
                Affine.through(alignment.x.centre, 0.0, alignment.fit(own_x, own_y).weights)
            )
        return _Terms(y_mean, terms)

    def held_out(block: int, _: Stage) -> Floats:
        return fitted(blocks != block).at(paired[blocks == block])

    tasks: list[Task[Any]] = [Task(f"line {b}", 1, partial(held_out, b)) for b in np.unique(blocks)]
    tasks.append(Task("line", 1, lambda _: fitted(blocks >= 0)))
    *found, (level, terms) = run_tasks(tasks, stage, cores() if alignment and not device else 1)
    predicted = np.concatenate(found)[blocks.argsort(kind="stable").argsort()]
    out_of_fold, weights = _stacked(predicted, problem.expected, blocks)
    line = Affine(
        np.tensordot(weights, [each.weights for each in terms], 1),
        level + weights @ [each.intercepts for each in terms],
    )
    return LineFit(line, out_of_fold, _stacked(predicted[:, :3], problem.expected, blocks)[0])


def _slopes(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """A ridge's and the nearest rotation's [x, y], for centred pairs."""
    left, singular, right = np.linalg.svd(x, full_matrices=False)
    moments = singular[:, None] * left.T @ y
    ridge = moments / (singular**2 + shared_penalty(left, singular, y))[:, None]
    size = np.linalg.norm(y) / (np.linalg.norm(x) + 1e-150)
    return right.T @ ridge, right.T @ polar(moments) * size


def _shift(unpaired: Floats, paired: Floats) -> Floats:
    """From the pairs' mean to that of all the rows."""
    excess = unpaired.sum(axis=0, dtype=float) - len(unpaired) * paired.mean(axis=0)
    return excess / (len(unpaired) + len(paired))


def _stacked(predicted: Floats, y: Floats, blocks: Integers) -> tuple[Floats, Floats]:
    """Each block's predictions under the other blocks' weights, and the weights from all.

    They need not sum to 1: each term may be shrunk or stretched, and one that fails gets 0.
    """
    level, terms = predicted[:, 0], predicted[:, 1:]
    both = np.concatenate([terms, (y - level)[:, None]], axis=1)
    both = np.where(np.isnan(y)[:, None], 0.0, both)
    grams, blended = both @ both.mT, np.empty_like(y)
    for block in range(blocks.max() + 2):
        variances, axes = np.linalg.eigh(grams[blocks != block].sum(axis=0))
        root = (axes * np.sqrt(variances.clip(min=0))).T
        weights = lsq_linear(root[:, :-1], root[:, -1], (0, _MOST_WEIGHT), "bvls").x
        held = blocks == block
        blended[held] = level[held] + weights @ terms[held]
    return blended, weights
