"""Puts a few components in place of a wide y, with noise in all other directions."""

from dataclasses import replace

import numpy as np

from fewpair.model.arrays import Floats, Integers
from fewpair.model.columns import LabelColumn, NumberColumn, Outcomes, Transform
from fewpair.model.mixture.low_rank import LowRank
from fewpair.training.data.rows import Data
from fewpair.training.preprocess.folds import FOLDS
from fewpair.training.preprocess.problem import Problem, WideY
from fewpair.training.preprocess.rough import numbers_of, rough_features, standardised
from fewpair.training.preprocess.wide_x import Reduced
from fewpair.training.stats.pca import leading_axes
from fewpair.training.stats.ridge import left_out_errors

_RANK, _MAX_ROWS, _ROUNDS = 16, 2000, 3
_LEAST_NOISE = 0.1  # of the median column's
_ABOVE_NOISE = 2.0  # the variance, in new rows, for which a component is kept
_NEAR_TIE = 1.3  # in squared error
_IDENTITY = Transform(centre=0.0, scale=1.0)


def block_that_y_follows(data: Data, reduced: Reduced | None) -> Floats | None:
    """The pairs' wide block of x, if held-out y is best had as that plus a correction."""
    if reduced is None or data.x.block is None:
        return None
    x, y = reduced.reduction.filled(data.x.block[: data.pairs]), numbers_of(data.y, data.pairs)
    features, scale = rough_features(data.x, data.pairs), np.nanstd(y, axis=0) + 1e-300
    corrected, direct = (
        np.mean((left_out_errors(features, standardised(each)) * np.nanstd(each, 0) / scale) ** 2)
        for each in (y - x, y)
    )
    # A near tie goes to x: its fine detail adds little error, and is what a spectrum is read for.
    return x if corrected < _NEAR_TIE * direct else None


def with_y_reduced(problem: Problem, block: Floats | None, rng: np.random.Generator) -> Problem:
    """With the pairs' `block`, y is that plus a correction, of which unpaired y says nothing."""
    y, pairs = problem.y, problem.pairs
    base = None if block is None else y.numbers.encode(block)
    rows = len(problem.transformed) if base is None else pairs
    u = problem.transformed[:rows] - (0.0 if base is None else base)
    missing = np.isnan(y.numbers_of(problem.observed[:rows]))
    centre = np.where(missing, 0.0, u).sum(axis=0) / np.maximum((~missing).sum(axis=0), 1)
    u = np.where(missing, 0.0, u - centre)
    some = max(pairs, _MAX_ROWS)
    folds = np.r_[problem.folds.of_pair, np.arange(rows - pairs) % FOLDS][:some]
    rank = int(np.clip(rows // 2, 1, _RANK))
    for _ in range(_ROUNDS if missing.any() else 0):
        axes = leading_axes(u[:some], rank, rng)
        u = np.where(missing, u @ axes.T @ axes, u)
    # Factor analysis: each round's axes are those of the columns in units of their last noise.
    noise = np.ones(y.width)
    for step in range(_ROUNDS):
        missed, variances = _held_out(u[:some] / noise, folds, rank, rng)
        missed *= noise
        noise = np.sqrt((missed**2).sum(axis=0) / np.maximum((~missing[:some]).sum(axis=0), 1))
        noise = np.maximum(noise, _LEAST_NOISE * np.median(noise) + 1e-6)
        if step == 1:
            # An axis of noise has far more variance in the rows that it was fitted to.
            rank = max(1, int((variances > _ABOVE_NOISE).sum()))
    axes = leading_axes(u[:some] / noise, rank, rng).T
    components = u / noise @ axes
    low_rank = LowRank(centre, noise, axes, np.maximum(components.std(axis=0), 1.0))
    components /= low_rank.units
    numbers = [
        NumberColumn(name=f"component {at}", transform=_IDENTITY) for at in range(axes.shape[1])
    ]
    squares = ((missed[:pairs] / noise) ** 2).sum(axis=1)
    return replace(
        problem,
        y=Outcomes([*numbers, *(each for each in y.columns if isinstance(each, LabelColumn))]),
        observed=np.c_[components, problem.codes[:rows]],
        transformed=components,
        expected=components[:pairs],
        wide_y=WideY(y, problem.observed, low_rank, base, squares),
    )


def _held_out(
    u: Floats, folds: Integers, rank: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """What axes from the other folds leave of each row, and the variance along each of them."""
    missed, variances = np.empty_like(u), np.zeros(rank)
    for fold in np.unique(folds):
        others = u[folds != fold]
        own = u[folds == fold] - others.mean(axis=0)
        axes = leading_axes(others, min(rank, len(others)), rng, others.mean(axis=0))
        along = own @ axes.T
        missed[folds == fold] = own - along @ axes
        variances[: len(axes)] += (along**2).sum(axis=0) / len(u)
    return missed, variances
