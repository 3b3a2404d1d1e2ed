"""Fits the compact model's mean to the blend's predictions, at all the rows of x.

Its bumps are picked one at a time from many random ones. It takes no more of them than pay.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lstsq
from scipy.spatial.distance import cdist

from fewpair.model.arrays import Floats, Integers
from fewpair.training.distil.mean import Bumps, Mean
from fewpair.training.distil.rows import UNPAIRED_ROWS
from fewpair.training.distil.tuning import tuned
from fewpair.training.preprocess.problem import Problem
from fewpair.training.regression.choice import Starts
from fewpair.training.regression.straight import StraightView
from fewpair.training.scale.noise import Noise

_MAX_ROWS, _MAX_TUNED = 5000, 128
_CANDIDATES, _FEW_CANDIDATES = 1000, 300
_SIZES, _PRECISE_SIZES = (0, 16, 32, 64, 96, 128, 192, 256), (128, 320)
# Squared errors over the noise's variance: what a bump must gain, and what calls for float64.
_PRICE, _ROUGH = 7e-5, 0.15
# On the bumps' weights. It keeps them small enough for float32, and leaves the trend to the line.
_PENALTY = 1e-8


@dataclass(frozen=True)
class _Target:
    """The last fifth of its rows only check a fit."""

    x: Floats
    u: Floats
    care: Floats  # [row, 1]
    noise: Floats  # [y]

    def system(self, form: Mean) -> tuple[Floats, Floats]:
        rows = slice(len(self.x) * 4 // 5)
        outputs = form.view.y.undo(self.u[rows]) if form.view else self.u[rows]
        return self.care[rows] * form.terms(self.x[rows]), self.care[rows] * outputs

    def tuned(self, mean: Mean) -> Mean:
        assert mean.bumps
        x, u, care = (each[: len(self.x) * 4 // 5] for each in (self.x, self.u, self.care))
        x, u = (mean.view.x.undo(x), mean.view.y.undo(u)) if mean.view else (x, u)
        bumps = mean.bumps[np.arange(min(len(mean.bumps.centres), _MAX_TUNED))]
        return replace(mean, bumps=tuned(bumps, x, u / self.noise, care))

    def cost(self, mean: Mean) -> float:
        rows = slice(len(self.x) * 4 // 5, None)
        squares = ((mean(self.x[rows]) - self.u[rows]) * self.care[rows] / self.noise) ** 2
        # A few rows that are far off cost less than their squares.
        return float((4 * np.log1p(squares / 4)).mean()) + _PRICE * len(mean.weights)


def imitate(starts: Starts, problem: Problem, widening: Noise, seed: int) -> Mean:
    """Errors matter less where answers are widened, and where the blend is itself a guess."""
    rng = np.random.default_rng([seed, 3])
    order = rng.permutation(len(starts.rows))[:_MAX_ROWS]
    x, errors = starts.rows[order], problem.expected - starts.blend.held_out
    noise = np.maximum(1.5 * np.median(abs(errors), axis=0), 0.3 * errors.std(axis=0)) + 1e-7
    u = starts.blend.predicted[order]
    scales = widening.scales(np.c_[x, u], problem.encoder.from_pairs(x)[0])
    scales = np.sqrt(scales**2 + starts.doubts(problem)[order])
    target = _Target(x, u, np.exp(-np.log(scales).mean(axis=1, keepdims=True)), noise)
    return _fitted(
        target, [None, starts.view] if starts.view.differs else [None], starts, problem, rng
    )


def imitate_odds(starts: Starts, problem: Problem, seed: int) -> Mean | None:
    """The same for the classifiers' odds, if y has categories."""
    if not problem.y.sizes:
        return None
    rng = np.random.default_rng([seed, 6])
    order = rng.permutation(len(starts.rows))[:_MAX_ROWS]
    # An error in a label's log odds costs its square, times about the label's variance.
    noise = 1 / np.sqrt(starts.shares * len(starts.shares) / len(problem.y.sizes) / 2)
    target = _Target(
        starts.rows[order], starts.odds.predicted[order], np.ones((len(order), 1)), noise
    )
    return _fitted(target, [None], starts, problem, rng)


def _fitted(
    target: _Target,
    views: list[StraightView | None],
    starts: Starts,
    problem: Problem,
    rng: np.random.Generator,
) -> Mean:
    # Centres go where the pairs reach, but take no notice of which rows those are.
    real = problem.features[: problem.pairs + UNPAIRED_ROWS].astype(float)
    remoteness = problem.encoder.from_pairs(real)[0]
    real = real[remoteness <= max(0.5, float(np.quantile(remoteness, min(1, 100 / len(real)))))]
    precisions = starts.blend.precisions
    precisions = np.ones((1, real.shape[1])) if precisions is None else precisions

    def bumps(view: StraightView | None, count: int) -> Bumps:
        return _bumps(view.x.undo(real) if view else real, precisions, count, rng)

    def picked(view: StraightView | None, count: int) -> Mean:
        form = Mean(view, _varied(bumps(view, count), rng), False)
        return min(_greedy(form, target), key=target.cost)

    best = min((picked(view, _FEW_CANDIDATES) for view in views), key=target.cost)
    if best.bumps:
        best = min(best, picked(best.view, _CANDIDATES), key=target.cost)
    if best.bumps:
        best = min(best, *_greedy(target.tuned(best), target), key=target.cost)
    for size in _PRECISE_SIZES:
        if target.cost(best) > _ROUGH:
            forms = [form for view in views for form in _precise(view, bumps(view, size), target)]
            found = min(forms, key=target.cost)
            best, views = (
                found if target.cost(found) < 0.7 * target.cost(best) else best,
                [found.view],
            )
    return best


def _bumps(rows: Floats, precisions: Floats, count: int, rng: np.random.Generator) -> Bumps:
    """A centre is the blurred mean of four neighbouring rows, and so is no row."""
    # Under each of these metrics, two rows are a squared distance of 2 apart, on average.
    shapes = precisions / (precisions @ rows.var(axis=0) + 1e-12)[:, None]
    anchors, others = (
        rows[np.resize(rng.permutation(len(rows)), n)] for n in (count, min(len(rows), 1000))
    )
    distances = cdist(*(each * np.sqrt(shapes.mean(axis=0)) for each in (anchors, others)))
    nearest = np.argpartition(distances, min(10, len(others) - 1), axis=1)[:, :10]
    centres = (anchors + others[rng.permuted(nearest, axis=1)[:, :3]].sum(axis=1)) / 4
    centres += 0.1 * rows.std(axis=0) * rng.standard_normal(centres.shape)
    return Bumps(centres, np.resize(shapes, centres.shape))


def _varied(bumps: Bumps, rng: np.random.Generator) -> Bumps:
    """Of many widths. Half depend on only a few features, as a tree's steps do."""
    precisions = bumps.precisions.copy()
    count, features = precisions.shape
    ranks = (
        (np.log(precisions + 1e-300) / 2 + rng.gumbel(size=precisions.shape)).argsort().argsort()
    )
    few = ranks >= features - rng.integers(1, 4, (count, 1))
    narrow = few / (bumps.centres.var(axis=0) + 1e-3)
    widths = np.exp(rng.uniform(np.log(0.1), np.log(10), (count, 1)))
    return Bumps(bumps.centres, widths * np.where(rng.random((count, 1)) < 0.5, narrow, precisions))


def _greedy(form: Mean, target: _Target) -> Iterator[Mean]:
    """Of each size, by forward selection: Cholesky's method, with the most useful term next."""
    assert form.bumps
    terms, outputs = target.system(form)
    linear, gram, moments = 1 + target.x.shape[1], terms.T @ terms, terms.T @ outputs
    gram.flat[:: len(gram) + 1] += np.where(np.arange(len(gram)) < linear, 1e-11, _PENALTY) * len(
        terms
    )
    along = np.linalg.solve(gram[:linear, :linear], gram[:linear, linear:])
    rest = gram[linear:, linear:] - gram[linear:, :linear] @ along
    unexplained = (moments[linear:] - along.T @ moments[:linear]) / target.noise
    factors, norms = np.zeros((_SIZES[-1], len(rest))), rest.diagonal().copy()
    chosen: list[int] = []
    for size in range(min(_SIZES[-1], len(rest)) + 1):
        if size in _SIZES:
            kept: Integers = np.r_[np.arange(linear), linear + np.array(chosen, np.intp)]
            weights = np.linalg.solve(gram[np.ix_(kept, kept)], moments[kept])
            yield Mean(
                form.view, form.bumps[kept[linear:] - linear] if size else None, False, weights
            )
        if size < min(_SIZES[-1], len(rest)):
            best = int((((unexplained**2).sum(axis=1) + 1e-30) / norms).argmax())
            factors[size] = (rest[best] - factors[:size, best] @ factors[:size]) / np.sqrt(
                norms[best]
            )
            unexplained -= np.outer(factors[size], unexplained[best] / np.sqrt(norms[best]))
            norms = np.maximum(norms - factors[size] ** 2, _PENALTY)
            norms[best] = np.inf
            chosen.append(best)


def _precise(view: StraightView | None, bumps: Bumps, target: _Target) -> Iterator[Mean]:
    """Wide bumps follow a smooth function best, with huge weights that nearly cancel."""
    for narrowness in (0.03, 0.15, 0.7, 3.0, 20.0):
        form = Mean(view, replace(bumps, precisions=narrowness * bumps.precisions), True)
        yield replace(
            form, weights=lstsq(*target.system(form), cond=1e-12, lapack_driver="gelsy")[0]
        )
