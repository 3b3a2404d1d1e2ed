"""Gaussian-process regression.

Each output has the kernel  amplitude · Matérn-5/2(|x − x'| / lengths) + slope · ⟨x, x'⟩ + noise,
with a length for every feature. A prior ties the outputs' lengths together, which is why
scikit-learn's does not serve.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack
from scipy.optimize import OptimizeResult, minimize

from fewpair.model.arrays import Floats
from fewpair.model.kernel import matern
from fewpair.training.preprocess.folds import FOLDS
from fewpair.training.regression.start import Examples, Predictor, Start, cross_fit, principal_axes
from fewpair.training.runtime.stages import UNWATCHED, Stage
from fewpair.training.stats.ridge import fit_ridge

MAX_OUTPUTS = 12
_TUNING_ROWS, _MAX_ROWS = 200, 1200
# The prior's deviations of log lengths: of a feature's for all outputs, and of one output's own.
_SHARED_SPREAD, _OWN_SPREAD = 0.9, 0.55
# The jitter is a share of the trace. Under a huge amplitude, any more of it would act as noise.
_LEAST_NOISE, _JITTER = 1e-10, 1e-14
_MAX_ITERATIONS, _GAIN_PER_OUTPUT = 80, 0.03
# y with almost no noise wants long lengths and a huge amplitude: a valley of their own.
_FIRST_LEVELS: tuple[float, ...] = (0.0, 2.5)
_TOLL = 2.0  # nats that an output must gain for each level, to go there
_CHUNK_NUMBERS = 2**16


@dataclass(frozen=True)
class Kernels:
    precisions: Floats  # 5 / length² [output, feature]
    sizes: Floats  # [output, 3]: amplitude, slope and noise


def process_start(
    examples: Examples,
    seed: int,
    stage: Stage = UNWATCHED,
    *,
    freedom: float = 1.2,
    axes: Floats | None = None,
) -> Start:
    """`freedom` widens the prior on lengths. `axes` [output, y] default to y's columns."""
    rng, width = np.random.default_rng(seed), examples.u.shape[1]
    # A column that is an output of its own is fitted to its filled cells alone.
    gaps = axes is None and width <= MAX_OUTPUTS
    if axes is None:
        axes = np.eye(width) if gaps else principal_axes(examples.whole)[:MAX_OUTPUTS]
    x, y, blocks = examples.averaged(gaps=gaps)
    middle, scale = x.mean(axis=0), (examples.whole @ axes.T).std(axis=0) + 1e-12

    def centre(y: Floats) -> Floats:
        return np.nansum(y, axis=0) / np.maximum((y == y).sum(axis=0), 1)

    def outputs(y: Floats) -> Floats:
        own = (y - centre(y) if gaps else (y - centre(y)) @ axes.T) / scale
        return np.where((own == own).sum(axis=0) < 2, 0.0, own)

    # Lengths that had seen a fold would flatter its errors, unless the pairs are many.
    folds = np.unique(blocks % FOLDS).tolist() if len(x) < 2 * _TUNING_ROWS else [-1]
    tuned, levels = {}, _FIRST_LEVELS
    for fold in folds:
        rows = rng.permutation(np.flatnonzero(blocks % FOLDS != fold))[:_TUNING_ROWS]
        tries = {at: _tune(x[rows] - middle, outputs(y[rows]), freedom, at) for at in levels}
        best = min(tries, key=lambda level: tries[level][0] + _TOLL * level * len(axes))
        tuned[fold], levels = tries[best][1], (best,)
        stage.report(len(tuned) / (len(folds) + 1))
    overall = Kernels(
        np.exp(np.log([kernel.precisions for kernel in tuned.values()]).mean(axis=0)),
        np.exp(np.log([kernel.sizes for kernel in tuned.values()]).mean(axis=0)),
    )

    def fit(x: Floats, y: Floats, block: int | None) -> Predictor:
        kernel = overall if block is None else tuned.get(block % FOLDS, overall)
        rows = rng.permutation(len(x))[:_MAX_ROWS]
        posterior = _posterior(kernel, x[rows] - middle, outputs(y[rows]))
        offset = centre(y[rows]) @ axes.T @ axes
        # Whatever of y the outputs don't span is left to a ridge.
        rest = fit_ridge(x, y - y @ axes.T @ axes) if len(axes) < width else lambda asked: 0.0
        return lambda asked: (posterior(asked - middle) * scale) @ axes + offset + rest(asked)

    remainder = stage.part(len(folds) / (len(folds) + 1), 1)
    return replace(cross_fit(fit, examples, remainder, gaps=gaps), precisions=overall.precisions)


def _covariance(smooth: Floats, gram: Floats, sizes: Floats, squares: Floats) -> Floats:
    """`squares` are the rows' own, in lengths: distances lose digits in proportion to them."""
    amplitude, slope, noise = sizes
    covariance = amplitude * smooth + slope * gram
    covariance.flat[:: len(gram) + 1] += noise + _JITTER * (
        covariance.trace() + amplitude * squares.sum()
    )
    return covariance


def _posterior(kernel: Kernels, x: Floats, y: Floats) -> Predictor:
    gram, own = x @ x.T, list(zip(kernel.precisions, kernel.sizes, strict=True))
    weights = np.zeros(y.T.shape)
    for at, (precisions, sizes) in enumerate(own):
        kept = ~np.isnan(y[:, at])
        covariance = _covariance(matern(precisions, x, x)[0], gram, sizes, x**2 @ precisions)
        weights[at, kept] = cho_solve(cho_factor(covariance[kept][:, kept]), y[kept, at])

    def predict(asked: Floats) -> Floats:
        result = asked @ (x.T @ np.transpose(weights) * kernel.sizes[:, 1])
        step = max(1, _CHUNK_NUMBERS // len(x))
        for rows in (slice(start, start + step) for start in range(0, len(asked), step)):
            for at, (precisions, sizes) in enumerate(own):
                result[rows, at] += sizes[0] * matern(precisions, asked[rows], x)[0] @ weights[at]
        return result

    return predict


def _tune(x: Floats, y: Floats, freedom: float, level: float) -> tuple[float, Kernels]:
    """The least −log of likelihood times prior, sought from lengths e^level times the usual."""
    outputs, features = y.shape[1], x.shape[1]
    filled = [(x[own == own], x[own == own] @ x[own == own].T, own[own == own]) for own in y.T]
    usual = np.log(5 / (2 * max(float(x.var(axis=0).sum()), 1.0)))
    first_sizes = np.log([0.5, 0.1 / features, 0.1])
    # Steps of one size suit all of these.
    shared_unit, own_unit = freedom * _SHARED_SPREAD / np.sqrt(outputs), freedom * _OWN_SPREAD

    def unpacked(vector: Floats) -> tuple[Floats, Floats, Floats, Kernels]:
        shared, own, sizes = np.split(vector, [features, features * (outputs + 1)])
        shared, own = shared * shared_unit, own.reshape(outputs, -1) * own_unit
        sizes = (sizes.reshape(outputs, 3) + first_sizes).clip(np.log(_LEAST_NOISE), 16)
        precisions = np.exp((usual + 2 * (shared + own)).clip(-40, 12))
        return shared, own, sizes, Kernels(precisions, np.exp(sizes))

    def loss(vector: Floats) -> tuple[float, Floats]:
        shared, own, log_sizes, kernel = unpacked(vector)
        rows = zip(filled, kernel.precisions, kernel.sizes, strict=True)
        parts = [_misfit(*own, precisions, sizes) for own, precisions, sizes in rows]
        misfits, by_lengths, by_sizes = map(np.array, zip(*parts, strict=True))
        # The lengths' common level is freer than their differences.
        pull = (shared - shared.mean() * (1 - 1 / features)) / (freedom * _SHARED_SPREAD) ** 2
        # The amplitude's prior has heavy tails, since y with no noise needs a huge one.
        spread = 1 + log_sizes[:, 0] ** 2 / 8
        by_sizes[:, 0] += log_sizes[:, 0] / 4 / spread
        prior = (pull @ shared + ((own / own_unit) ** 2).sum()) / 2 + np.log(spread).sum()
        by_shared = (by_lengths.sum(axis=0) + pull) * shared_unit
        by_own = by_lengths * own_unit + own / own_unit
        return misfits.sum() + prior, np.r_[by_shared, by_own.ravel(), by_sizes.ravel()]

    losses: list[float] = []

    def settled(intermediate_result: OptimizeResult) -> None:
        losses.append(intermediate_result.fun)
        if len(losses) > 3 and losses[-3] - losses[-1] < 2 * _GAIN_PER_OUTPUT * outputs:
            raise StopIteration

    first = np.zeros(features * (outputs + 1) + 3 * outputs)
    first[:features] = -level / shared_unit
    first[-3 * outputs :] = np.tile([3 * level, 2 * level, -level], outputs)
    options = {"maxiter": _MAX_ITERATIONS}
    found = minimize(loss, first, jac=True, method="L-BFGS-B", callback=settled, options=options)
    return found.fun, unpacked(found.x)[3]


def _misfit(
    x: Floats, gram: Floats, y: Floats, precisions: Floats, sizes: Floats
) -> tuple[float, Floats, Floats]:
    """One output's −log likelihood, and its gradient by the log inverse lengths and log sizes."""
    smooth, falling = matern(precisions, x, x)
    covariance = _covariance(smooth, gram, sizes, x**2 @ precisions)
    root, _ = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
    half, _ = lapack.dtrtri(root, lower=True)
    outer = half.T @ half
    weights = outer @ y
    # Twice the gradient by the covariance; the rest is the chain rule.
    outer -= weights[:, None] * weights
    falling *= outer
    by_precisions = falling.sum(axis=1) @ x**2 - np.vecdot((falling @ x).T, x.T)
    by_sizes = np.array([np.vdot(outer, smooth), np.vdot(outer, gram), outer.trace()]) * sizes / 2
    misfit = np.square(half @ y).sum() / 2 + np.log(abs(root.diagonal())).sum()
    return misfit, by_precisions * precisions * sizes[0] / -3, by_sizes
