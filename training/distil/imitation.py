"""Fits the served mean to the blend's predictions, with no more RBFs than pay for their time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lstsq

from fewpair.model.arrays import Floats
from fewpair.training.distil.served_mean import ServedMean
from fewpair.training.distil.tuning import tuned
from fewpair.training.regression.raw_scale import RawScale
from fewpair.training.stats.rbfs import Rbfs, rbfs_among

_MAX_ROWS, _FITTED_SHARE = 5000, 0.8
_TRIAL_CANDIDATES, _CANDIDATES, _STEP, _MAX_RBFS, _MAX_TUNED = 200, 800, 16, 256, 128
_NARROWNESSES = np.geomspace(0.03, 20, 5)
_FEW_FEATURES = 3
# Squared errors over the noise's variance: what an RBF must gain, and what calls for float64.
_PRICE, _ROUGH = 7e-5, 0.15
_PRECISE_SIZES = (128, 320)
# On the RBFs' weights. It keeps them small enough for float32, and leaves the trend to the line.
_PENALTY = 1e-8


@dataclass(frozen=True)
class Target:
    x: Floats
    u: Floats
    weights: Floats  # [row, 1]: on its errors
    noise: Floats  # [y]: the deviation against which an error counts

    def take(self, rows: np.ndarray) -> "Target":
        return Target(self.x[rows], self.u[rows], self.weights[rows], self.noise)

    def row_weights(self, form: ServedMean) -> Floats:
        """So that an error on the raw scale counts as the error in u that it makes."""
        slopes = form.raw[1].slopes(self.u) if form.raw else np.ones_like(self.u)
        return self.weights * np.exp(-np.log(slopes).mean(axis=1, keepdims=True))

    def system(self, form: ServedMean) -> tuple[Floats, Floats]:
        weights = self.row_weights(form)
        return weights * form.terms(self.x), weights * form.outputs(self.u)

    def cost(self, mean: ServedMean) -> float:
        squares = ((mean(self.x) - self.u) * self.weights / self.noise) ** 2
        # A few rows that are far off cost less than their squares.
        return float((4 * np.log1p(squares / 4)).mean()) + _PRICE * len(mean.weights)


def imitate(
    target: Target,
    scales: list[tuple[RawScale, RawScale] | None],
    anchors: Floats,
    relevance: Floats,
    rng: np.random.Generator,
) -> ServedMean:
    """On the best of these `scales`, with RBFs centred among the `anchors`."""
    order = rng.permutation(len(target.x))[:_MAX_ROWS]
    fitted, checked = map(target.take, np.split(order, [int(_FITTED_SHARE * len(order))]))

    def candidates(raw: tuple[RawScale, RawScale] | None, count: int) -> ServedMean:
        rows = raw[0].raw(anchors) if raw else anchors
        return ServedMean(raw, rbfs_among(rows, relevance, count, rng))

    def selected(form: ServedMean) -> Iterator[ServedMean]:
        return _forward_selection(replace(form, rbfs=_varied(form.rbfs, rng)), fitted)

    trials = [mean for raw in scales for mean in selected(candidates(raw, _TRIAL_CANDIDATES))]
    best = min(trials, key=checked.cost)
    if len(best.rbfs):
        best = min(best, *selected(candidates(best.raw, _CANDIDATES)), key=checked.cost)
        x, u = best.inputs(fitted.x), best.outputs(fitted.u) / fitted.noise
        moved = tuned(
            best.rbfs[np.arange(min(len(best.rbfs), _MAX_TUNED))], x, u, fitted.row_weights(best)
        )
        best = min(best, *_forward_selection(replace(best, rbfs=moved), fitted), key=checked.cost)
    for size in _PRECISE_SIZES:
        if checked.cost(best) > _ROUGH:
            trials = [mean for raw in scales for mean in _precise(candidates(raw, size), fitted)]
            found = min(trials, key=checked.cost)
            best, scales = min(best, found, key=checked.cost), [found.raw]
    return best


def _varied(rbfs: Rbfs, rng: np.random.Generator) -> Rbfs:
    """Of many widths. Half depend on only a few features, as a tree's steps do."""
    count, features = rbfs.precisions.shape
    keys = np.log(rbfs.precisions + 1e-300) / 2 + rng.gumbel(size=(count, features))
    few = keys.argsort().argsort() >= features - rng.integers(_FEW_FEATURES, size=(count, 1)) - 1
    sparse = few / (rbfs.centres.var(axis=0) + 1e-3)
    precisions = np.where(rng.random((count, 1)) < 0.5, sparse, rbfs.precisions)
    return Rbfs(rbfs.centres, precisions * 10 ** rng.uniform(-1, 2, (count, 1)))


def _forward_selection(form: ServedMean, target: Target) -> Iterator[ServedMean]:
    """Means of growing size: Cholesky's method, with the most useful RBF as each next pivot."""
    terms, outputs = target.system(form)
    linear, gram, moments = 1 + target.x.shape[1], terms.T @ terms, terms.T @ outputs
    penalties = np.where(np.arange(len(gram)) < linear, 1e-11, _PENALTY)
    gram.flat[:: len(gram) + 1] += penalties * np.maximum(gram.diagonal(), len(terms))
    along = np.linalg.solve(gram[:linear, :linear], gram[:linear, linear:])
    rest = gram[linear:, linear:] - gram[linear:, :linear] @ along
    unexplained = (moments[linear:] - along.T @ moments[:linear]) / target.noise
    most = min(_MAX_RBFS, len(rest))
    factors, norms = np.zeros((most, len(rest))), rest.diagonal().copy()
    chosen = np.zeros(0, np.intp)
    for size in range(most + 1):
        if size in (_STEP, most) or size % (2 * _STEP) == 0:
            kept = np.r_[np.arange(linear), linear + chosen]
            weights = np.linalg.solve(gram[np.ix_(kept, kept)], moments[kept])
            yield ServedMean(form.raw, form.rbfs[chosen], False, weights)
        if size < most:
            best = int((((unexplained**2).sum(axis=1) + 1e-30) / norms).argmax())
            root = np.sqrt(norms[best])
            factors[size] = (rest[best] - factors[:size, best] @ factors[:size]) / root
            unexplained -= np.outer(factors[size], unexplained[best] / root)
            norms = np.maximum(norms - factors[size] ** 2, _PENALTY)
            norms[best], chosen = np.inf, np.r_[chosen, best]


def _precise(form: ServedMean, target: Target) -> Iterator[ServedMean]:
    """Wide RBFs follow a smooth function best, with huge weights that nearly cancel."""
    for narrowness in _NARROWNESSES:
        mean = ServedMean(form.raw, form.rbfs.narrowed(narrowness), precise=True)
        weights = lstsq(*target.system(mean), cond=1e-12, lapack_driver="gelsy")[0]
        yield replace(mean, weights=weights)
