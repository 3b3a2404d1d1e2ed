"""Puts a few components in place of a wide y, with noise in all other directions."""

from dataclasses import replace

import numpy as np

from fewpair.model.arrays import Flags, Floats, Integers
from fewpair.model.columns import LabelColumn, NumberColumn, Outcomes, Transform
from fewpair.model.mixture.low_rank import LowRank, Trend
from fewpair.training.data.limits import MANY
from fewpair.training.data.rows import Data
from fewpair.training.preprocess.folds import FOLDS
from fewpair.training.preprocess.problem import LineFit, Problem, WideY
from fewpair.training.preprocess.rough import numbers_of, rough_features, standardised
from fewpair.training.preprocess.wide_x import Reduced
from fewpair.training.stats.pca import leading_axes
from fewpair.training.stats.ridge import left_out_errors

_MAX_ROWS, _ROUNDS = 2000, 3
_SHAPE_PAIRS = 100  # as if so many had shown that the line leaves a like share of every column
_LEAST_NOISE = 0.1  # of the median column's
_ABOVE_NOISE = 2.0  # the variance, in new rows, for which a component is kept
_NEAR_TIE = 1.3  # in squared error
_IDENTITY = Transform(centre=0.0, scale=1.0)


def block_that_y_follows(data: Data, reduced: Reduced | None) -> Floats | None:
    """The pairs' wide block of x, if held-out y is best had as that plus a correction."""
    outputs = len(data.y.names) - len(data.y.labels)
    if reduced is None or data.x.block is None or len(reduced.block) != outputs:
        return None
    x, y = reduced.reduction.filled(data.x.block[: data.pairs]), numbers_of(data.y, data.pairs)
    features, scale = rough_features(data.x, data.pairs), np.nanstd(y, axis=0) + 1e-300
    corrected, direct = (
        np.mean((left_out_errors(features, standardised(each)) * np.nanstd(each, 0) / scale) ** 2)
        for each in (y - x, y)
    )
    # A near tie goes to x: its fine detail adds little error, and is what a spectrum is read for.
    measures_y = np.nanvar(y - x, axis=0).sum() < np.nanvar(y, axis=0).sum()
    return x if measures_y and corrected < _NEAR_TIE * direct else None


def with_y_reduced(problem: Problem, line: LineFit | None) -> Problem:
    """Where y is x plus a correction, the components are the correction's, and of the pairs."""
    y, pairs, rng = problem.y, problem.pairs, problem.rng("components")
    followed = None if problem.followed is None else y.numbers.encode(problem.followed)
    rows = len(problem.transformed) if followed is None else pairs
    u = problem.transformed[:rows] - (0.0 if followed is None else followed)
    missing = np.isnan(y.numbers_of(problem.observed[:rows]))
    centre = np.where(missing, 0.0, u).sum(axis=0) / np.maximum((~missing).sum(axis=0), 1)
    u = np.where(missing, 0.0, u - centre)
    some = max(pairs, _MAX_ROWS)
    folds = np.r_[problem.folds.of_pair, np.arange(rows - pairs) % FOLDS][:some]
    rank = int(np.clip(rows // 2, 1, MANY))
    for _ in range(_ROUNDS if missing.any() else 0):
        axes = leading_axes(u[:some], rank, rng)
        u = np.where(missing, u @ axes.T @ axes, u)
    predicted = np.array([line.out_of_fold, line.pairs_alone]) - centre if line else u[:0, None]
    errors = np.where(missing[:pairs], 0.0, u[:pairs] - predicted)
    # Factor analysis: each round's axes are those of the columns in units of their last noise.
    noise: Floats = np.ones(y.width)
    filled = ~missing[:some]
    for step in range(_ROUNDS):
        missed, left, variances = _held_out(u[:some] / noise, errors / noise, folds, rank, rng)
        kept = _harmless_shares(missed[:pairs], missed[:pairs] - left)
        missed, left = missed * noise, (kept * left + (1 - kept) * missed[:pairs]) * noise
        noise = _noise(missed, left[0] if line else None, filled)
        if step == 1:
            # An axis of noise has far more variance in the rows that it was fitted to.
            rank = max(1, int((variances > _ABOVE_NOISE).sum()))
    axes = leading_axes(u[:some] / noise, rank, rng).T
    low_rank = LowRank(centre, noise, axes, np.maximum((u / noise @ axes).std(axis=0), 1.0))
    components = u @ low_rank.projection

    def described(low_rank: LowRank, base: Floats, missed: Floats) -> WideY:
        squares = np.square(missed[:pairs] / low_rank.noise).sum(axis=1)
        return WideY(y, problem.observed, low_rank, base, squares)

    if line:
        factor = np.sqrt(np.square(left[1] / noise).sum() / np.square(left[0] / noise).sum())
        wider = replace(low_rank, noise=noise * factor, units=low_rank.units / factor)
        ours, alone = low_rank.beyond(kept * predicted)
        wide = described(
            replace(low_rank, trend=_trend(low_rank, line, kept[0], problem)), ours, left[0]
        )
        wide = replace(wide, pairs_alone=described(wider, alone, left[1]))
    else:
        wide = described(low_rank, 0 * u[:pairs] if followed is None else followed, missed)
    numbers = [
        NumberColumn(name=f"component {at}", transform=_IDENTITY) for at in range(axes.shape[1])
    ]
    return replace(
        problem,
        y=Outcomes([*numbers, *(each for each in y.columns if isinstance(each, LabelColumn))]),
        observed=np.c_[components, problem.codes[:rows]],
        transformed=components,
        expected=components[:pairs],
        wide_y=wide,
    )


def _harmless_shares(missed: Floats, predicted: Floats) -> Floats:
    """The most [line, 1, 1] of each line, beyond the axes, that adds nothing to held-out errors.

    Its weights were chosen on all of y, and beyond the axes it may fit only noise.
    """
    products, squares = (
        (predicted * e).sum(axis=(1, 2), keepdims=True) for e in (missed, predicted)
    )
    return (2 * products / (squares + 1e-300)).clip(0, 1)


def _noise(missed: Floats, left: Floats | None, filled: Flags) -> Floats:
    """[y], from what the axes miss of all rows, and what is `left` of the pairs after the line."""
    variances = np.square(missed).sum(axis=0) / filled.sum(axis=0).clip(min=1)
    if left is not None:
        squares, counts = np.square(left).sum(axis=0), filled[: len(left)].sum(axis=0)
        usual = variances * squares.sum() / (counts @ variances + 1e-300)
        variances = (squares + _SHAPE_PAIRS * usual) / (counts + _SHAPE_PAIRS)
    noise = np.sqrt(variances)
    return np.maximum(noise, _LEAST_NOISE * np.median(noise) + 1e-6)


def _trend(low_rank: LowRank, line: LineFit, share: Floats, problem: Problem) -> Trend:
    """The line beyond the axes."""
    weights = np.r_[line.whole.weights, [line.whole.intercepts - low_rank.centre]]
    weights = share * low_rank.beyond(weights)
    if not (reduced := problem.line_on_block):
        return Trend(np.zeros(problem.x.width), weights)
    return Trend(reduced.reduction.centre, weights / np.r_[reduced.units, 1.0][:, None])


def _held_out(
    u: Floats, errors: Floats, folds: Integers, rank: int, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """What axes from the other folds miss of each row and of `errors` [line, pair, y], and the
    variance along each of them."""
    missed, left, variances = np.empty_like(u), errors.copy(), np.zeros(rank)
    for fold in np.unique(folds):
        others, held = u[folds != fold], folds[: errors.shape[1]] == fold
        own = u[folds == fold] - others.mean(axis=0)
        axes = leading_axes(others, min(rank, len(others)), rng, others.mean(axis=0))
        along = own @ axes.T
        missed[folds == fold] = own - along @ axes
        left[:, held] -= errors[:, held] @ axes.T @ axes
        variances[: len(axes)] += (along**2).sum(axis=0) / len(u)
    return missed, left, variances
