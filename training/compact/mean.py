"""One small regression that imitates the blend, by least squares on all the rows of x.

It is linear plus Gaussian bumps, so beyond the data it carries on in a straight line. It takes the
simplest form whose errors are lost in the noise.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lstsq
from scipy.spatial.distance import cdist

from fewpair.model.arrays import Floats
from fewpair.model.file.graph import Graph
from fewpair.training.prepare.problem import Problem
from fewpair.training.starts.choice import Starts
from fewpair.training.starts.lessons import UNPAIRED_ROWS
from fewpair.training.starts.straight import StraightView

_SIZES, _PRECISE_SIZES = (64, 192), (128, 320)
# Squared errors, as a share of the noise's variance: small enough, and worth a larger form.
_CLOSE, _WORTH = 0.015, 0.012
_ROUGH = 0.2  # beyond this, float64 is tried
_MAX_ROWS = 6000


@dataclass(frozen=True)
class Bumps:
    """exp(−Σ precision · (x − centre)²), for each bump."""

    centres: Floats  # [bump, feature]
    precisions: Floats  # [bump, feature]

    def _table(self) -> tuple[Floats, Floats]:
        """The exponents are [x², x] times the first, plus the second."""
        pulls = self.precisions * self.centres
        return np.c_[-self.precisions, 2 * pulls].T, -np.vecdot(pulls, self.centres)

    def __call__(self, x: Floats) -> Floats:
        weight, bias = self._table()
        return np.exp(np.maximum(np.c_[x * x, x] @ weight + bias, -60))

    def emit(self, graph: Graph, x: str) -> str:
        exponents = graph.affine(graph("Concat", graph("Mul", x, x), x, axis=1), *self._table())
        # The floor keeps later products out of denormal numbers, which are many times slower.
        return graph("Exp", graph("Clip", exponents, -60.0))


@dataclass(frozen=True)
class Mean:
    view: StraightView | None  # if it works in the columns' own scales
    bumps: Bumps | None
    precise: bool  # whether its weights nearly cancel, and so need float64
    weights: Floats = None  # type: ignore[assignment]  # [1 + feature + bump, y]

    def terms(self, features: Floats) -> Floats:
        x = self.view.x.undo(features) if self.view else features
        return np.c_[np.ones(len(x)), x, self.bumps(x) if self.bumps else x[:, :0]]

    def __call__(self, features: Floats) -> Floats:
        outputs = self.terms(features) @ self.weights
        return self.view.y.redo(outputs) if self.view else outputs

    def emit(self, graph: Graph, features: str) -> tuple[str, str | None]:
        """The prediction, and the bumps if they are in float32."""
        with graph.precision(np.float64 if self.precise else np.float32):
            x = graph.cast(features, np.float64) if self.precise else features
            x = self.view.x.emit_undo(graph, x) if self.view and self.view.x.bent.any() else x
            bumps = self.bumps.emit(graph, x) if self.bumps else None
            count = len(self.bumps.centres) if self.bumps else 0
            linear, curved = np.split(self.weights[1:], [len(self.weights) - 1 - count])
            u = graph.affine(x, linear, self.weights[0])
            u = graph.affine(bumps, curved, u) if bumps else u
            u = self.view.y.emit_redo(graph, u) if self.view and self.view.y.bent.any() else u
        return (graph.cast(u, np.float32), None) if self.precise else (u, bumps)


def imitate(starts: Starts, problem: Problem, growth: Floats, seed: int) -> Mean:
    """`growth` [y] is the noise's with remoteness: where answers are wide, errors matter less."""
    rng = np.random.default_rng([seed, 3])
    order = rng.permutation(len(starts.rows))[:_MAX_ROWS]
    x, u = starts.rows[order], starts.blend.predicted[order]
    noise = np.sqrt(np.median((problem.expected - starts.blend.held_out) ** 2, axis=0)) * 1.5
    noise = np.maximum(noise, 0.3 * (problem.expected - starts.blend.held_out).std(axis=0)) + 1e-7
    care = 1 / np.sqrt(1 + growth.mean() * problem.encoder.from_pairs(x)[0][:, None] ** 2)
    checked = len(x) // 5

    def fitted(form: Mean) -> tuple[float, Mean]:
        outputs = form.view.y.undo(u) if form.view else u
        terms, outputs = (care * form.terms(x))[checked:], (care * outputs)[checked:]
        mean = replace(form, weights=_least_squares(terms, outputs, form, x.shape[1]))
        squares = ((mean(x[:checked]) - u[:checked]) * care[:checked] / noise) ** 2
        # A few rows that are far off cost less than their squares.
        return float((4 * np.log1p(squares / 4)).mean()), mean

    def best_of(forms: Iterator[Mean]) -> tuple[float, Mean]:
        return min(map(fitted, forms), key=lambda each: each[0])

    views = [None, starts.view] if starts.view.differs else [None]
    error, best = best_of(Mean(view, None, False) for view in views)
    real = starts.rows[: problem.pairs + UNPAIRED_ROWS][: len(problem.features)]
    # Centres go where the pairs reach, but take no notice of which rows those are.
    remoteness = problem.encoder.from_pairs(real)[0]
    real = real[remoteness <= max(0.3, np.quantile(remoteness, min(1, 100 / len(real))))]
    usual = np.full((1, x.shape[1]), 2.5 / max(x.var(axis=0).sum(), 1))
    precisions = usual if starts.blend.precisions is None else starts.blend.precisions
    for size in (*_SIZES, *_PRECISE_SIZES):
        precise = size in _PRECISE_SIZES
        if error < (_ROUGH if precise else _CLOSE):
            break
        found, mean = best_of(
            Mean(view, bumps, precise)
            for view in views
            for bumps in _bumps(view.x.undo(real) if view else real, precisions, size, precise, rng)
        )
        views = [mean.view]
        if found < (0.7 * error if precise else error - _WORTH):
            error, best = found, mean
    return best


def _least_squares(terms: Floats, outputs: Floats, form: Mean, features: int) -> Floats:
    if form.precise:
        return lstsq(terms, outputs, cond=1e-12, lapack_driver="gelsy")[0]
    # The bumps' penalty keeps their weights small enough for float32, and leaves them no trend.
    penalties = np.where(np.arange(terms.shape[1]) > features, 1e-6, 1e-11) * len(terms)
    gram = terms.T @ terms + np.diag(penalties)
    return np.linalg.solve(gram, terms.T @ outputs)


def _bumps(
    rows: Floats, precisions: Floats, count: int, precise: bool, rng: np.random.Generator
) -> Iterator[Bumps]:
    """Of a few widths. A centre is the blurred mean of four neighbouring rows, and so is no row."""
    # Under each of these metrics, two rows are a squared distance of 2 apart, on average.
    shapes = precisions / (precisions @ rows.var(axis=0) + 1e-12)[:, None]
    shape = shapes.mean(axis=0)
    anchors = rows[np.resize(rng.permutation(len(rows)), count)]
    scaled = rows * np.sqrt(shape)
    nearest = np.argsort(cdist(anchors * np.sqrt(shape), scaled), axis=1)[:, :10]
    centres = (anchors + rows[rng.permuted(nearest, axis=1)[:, :3]].sum(axis=1)) / 4
    centres += 0.1 * rows.std(axis=0) * rng.standard_normal(centres.shape)
    for narrowness in (0.03, 0.15, 0.7, 3.0, 20.0) if precise else (0.25, 1.0, 4.0, 16.0):
        yield Bumps(centres, narrowness * np.resize(shapes, centres.shape))
