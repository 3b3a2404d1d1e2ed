"""Narrows a problem with a wide y to a few components of it, and widens the answer again."""

from dataclasses import dataclass, replace

import numpy as np

from fewpair.model.arrays import Floats, Integers
from fewpair.model.columns import LabelColumn, NumberColumn, Outcomes, Transform
from fewpair.model.file.manifest import MixtureSpec
from fewpair.model.mixture.low_rank import LowRank
from fewpair.training.export.solution import HeldOut, Solution
from fewpair.training.preprocess.folds import FOLDS
from fewpair.training.preprocess.problem import Problem
from fewpair.training.preprocess.rough import standardised
from fewpair.training.stats.pca import leading_axes
from fewpair.training.stats.ridge import left_out_errors

_RANK, _MAX_ROWS = 16, 2000
_LEAST_NOISE = 0.1  # of the median column's
_ABOVE_NOISE = 2.0  # the variance, in new rows, for which a component is kept
_RANGES_BEYOND, _NEAR_TIE = 3, 1.3
_DRAW_NUMBERS = 4_000_000
_AS_IT_IS = Transform(centre=0.0, scale=1.0)


@dataclass(frozen=True)
class Narrowed:
    problem: Problem  # whose y is the components, and then the labels
    whole: Problem
    low_rank: LowRank
    base: Floats | None  # [pair, y]: x as a u, if y is x plus a correction
    left: Floats  # [pair]: the squared length of what the other folds' axes miss

    def widened(self, solution: Solution) -> Solution:
        assert isinstance(solution.distribution, MixtureSpec)
        update = {"rank": len(self.low_rank.units), "from_x": self.base is not None}
        return replace(
            solution,
            distribution=solution.distribution.model_copy(update=update),
            entries=solution.entries | self.low_rank.entries(),
            held_out=self._lifted(solution.held_out),
            held_out_pairs_alone=self._lifted(solution.held_out_pairs_alone),
        )

    def _lifted(self, held: HeldOut | None) -> HeldOut | None:
        if held is None or held.log_prob is None:
            return None
        y, rng = self.whole.y, np.random.default_rng(0)
        kept = np.sort(rng.permutation(len(held.pairs))[: max(20, _DRAW_NUMBERS // (40 * y.width))])
        pairs, count = held.pairs[kept], max(20, _DRAW_NUMBERS // (len(kept) * y.width))
        points = self.low_rank.lifted(held.draws[kept, :count], 1.0, rng)
        if self.base is not None:
            points[..., : y.width] += self.base[pairs, None]
        rest = self.low_rank.log_rest(self.left[pairs]) + y.log_jacobian(self.whole.observed[pairs])
        chances = None if held.chances is None else held.chances[kept]
        return HeldOut(pairs, y.decode(points), held.log_prob[kept] + rest, chances)


def follows_x(features: Floats, x: Floats, y: Floats) -> bool:
    """Whether held-out pairs' y is better had as x plus a correction than from x's features."""
    scale = np.nanstd(y, axis=0) + 1e-300
    errors = [
        np.mean((left_out_errors(features, standardised(each)) * np.nanstd(each, 0) / scale) ** 2)
        for each in (y - x, y)
    ]
    # A near tie goes to x: its fine detail adds little error, and is what a spectrum is read for.
    return bool(errors[0] < _NEAR_TIE * errors[1])


def narrowed(whole: Problem, x: Floats | None, rng: np.random.Generator) -> Narrowed:
    """With the pairs' `x`, y is that plus a correction, of which unpaired y says nothing."""
    whole = replace(whole, y=_with_tails_cut(whole.y, whole.observed))
    y, pairs = whole.y, whole.pairs
    base = None if x is None else y.numbers.encode(x)
    rows = len(whole.transformed) if base is None else pairs
    u = whole.transformed[:rows] - (0.0 if base is None else base)
    empty = np.isnan(y.numbers_of(whole.observed[:rows]))
    centre = np.where(empty, 0.0, u).sum(axis=0) / np.maximum((~empty).sum(axis=0), 1)
    u = np.where(empty, 0.0, u - centre)
    some = max(pairs, _MAX_ROWS)
    folds = np.r_[whole.folds, np.arange(rows - pairs) % FOLDS][:some]
    rank = int(np.clip(rows // 2, 1, _RANK))
    for _ in range(4 if empty.any() else 0):
        axes = leading_axes(u[:some], rank, rng)
        u = np.where(empty, u @ axes.T @ axes, u)
    # Again and again: later axes are those of columns in units of their own noise.
    noise = np.ones(y.width)
    for turn in range(3):
        missed, variances = _held_out(u[:some] / noise, folds, rank, rng)
        missed *= noise
        noise = np.sqrt((missed**2).sum(axis=0) / np.maximum((~empty[:some]).sum(axis=0), 1))
        noise = np.maximum(noise, _LEAST_NOISE * np.median(noise) + 1e-6)
        if turn == 1:
            # An axis of noise has far more variance in the rows that it was fitted to.
            rank = max(1, int((variances > _ABOVE_NOISE).sum()))
    axes = leading_axes(u[:some] / noise, rank, rng).T
    t = u / noise @ axes
    low_rank = LowRank(centre, noise, axes, np.maximum(t.std(axis=0), 1.0))
    t /= low_rank.units
    numbers = [
        NumberColumn(name=f"component {at}", transform=_AS_IT_IS) for at in range(t.shape[1])
    ]
    inner = Outcomes([*numbers, *(each for each in y.columns if isinstance(each, LabelColumn))])
    codes = whole.codes[:rows]
    problem = replace(
        whole,
        y=inner,
        transformed=t,
        codes=codes,
        observed=np.c_[t, codes],
        expected=t[:pairs],
        one_scale=True,
    )
    return Narrowed(problem, whole, low_rank, base, ((missed[:pairs] / noise) ** 2).sum(axis=1))


def _with_tails_cut(y: Outcomes, observed: Floats) -> Outcomes:
    """No mixture shapes each column here, and a normal's far tail, once unbent, is absurd.

    So draws stop where training would have taken a cell for a slip.
    """
    columns, lows, highs = list(y.columns), np.fmin.reduce(observed), np.fmax.reduce(observed)
    for at, column in enumerate(columns):
        if isinstance(column, NumberColumn) and column.transform.bent:
            room, (low, high) = _RANGES_BEYOND * (highs[at] - lows[at]), column.bounds
            ends = {"low": max(low, lows[at] - room), "high": min(high, highs[at] + room)}
            columns[at] = column.model_copy(update={k: float(v) for k, v in ends.items()})
    return Outcomes(columns, y.relations)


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
