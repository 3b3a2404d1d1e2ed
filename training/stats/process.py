"""Gaussian-process regression, of several outputs that may have missing values.

Each output has the kernel  amplitude · Matérn-5/2(|x − x'| / lengths) + slope · ⟨x, x'⟩ + noise,
with a length for every feature. A prior ties the outputs' lengths together, which is why
scikit-learn's does not serve.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack
from scipy.optimize import OptimizeResult, minimize

from fewpair.model.arrays import Floats

# The prior's deviations of log lengths: of a feature's for all outputs, and of one output's own.
_SHARED_DEVIATION, _OWN_DEVIATION = 1.1, 0.65
_FIRST_SIZES = np.log([0.5, 0.1, 0.1])
_LOG_SIZE_LIMIT = 23.0
# A share of the trace. Under a huge amplitude, any more would act as noise.
_JITTER = 1e-14
_MAX_ITERATIONS, _SETTLED = 80, 0.06  # nats for each output, over two iterations
_CHUNK_NUMBERS = 2**16


@dataclass(frozen=True)
class Kernels:
    precisions: Floats  # 5 / length² [output, feature]
    sizes: Floats  # [output, 3]: amplitude, slope and noise


@dataclass(frozen=True)
class Process:
    kernels: Kernels
    x: Floats  # [row, feature]
    weights: Floats  # [output, row]

    def predict(self, x: Floats) -> Floats:
        amplitudes, slopes, _ = self.kernels.sizes.T
        result = x @ (self.x.T @ self.weights.T * slopes)
        step = max(1, _CHUNK_NUMBERS // len(self.x))
        for rows in (slice(start, start + step) for start in range(0, len(x), step)):
            for at, precisions in enumerate(self.kernels.precisions):
                smooth, _ = matern(precisions, x[rows], self.x)
                result[rows, at] += amplitudes[at] * smooth @ self.weights[at]
        return result


def matern(precisions: Floats, rows: Floats, others: Floats) -> tuple[Floats, Floats]:
    """The Matérn-5/2 kernel [row, other], and −6 times its derivative by the squared distance."""
    squares = (rows * (-2 * precisions)) @ others.T
    squares += (rows**2 @ precisions)[:, None]
    squares += others**2 @ precisions
    distance = np.sqrt(np.maximum(squares, 0, out=squares))
    decay = np.exp(-distance)
    # In place, since this is most of a fit's time.
    distance += 1
    distance *= decay
    squares *= decay
    squares /= 3
    squares += distance
    return squares, distance


def condition(kernels: Kernels, x: Floats, y: Floats) -> Process:
    gram, weights = x @ x.T, np.zeros(y.T.shape)
    for at, (precisions, sizes) in enumerate(zip(kernels.precisions, kernels.sizes, strict=True)):
        filled = ~np.isnan(y[:, at])
        covariance = _covariance(matern(precisions, x, x)[0], gram, sizes, x**2 @ precisions)
        weights[at, filled] = cho_solve(cho_factor(covariance[filled][:, filled]), y[filled, at])
    return Process(kernels, x, weights)


def _covariance(smooth: Floats, gram: Floats, sizes: Floats, squares: Floats) -> Floats:
    """`squares` are the rows' squared lengths: distances lose digits in proportion to them."""
    amplitude, slope, noise = sizes
    covariance = amplitude * smooth + slope * gram
    jitter = _JITTER * (covariance.trace() + amplitude * squares.sum())
    covariance.flat[:: len(gram) + 1] += noise + jitter
    return covariance


class Objective:
    """−log of likelihood times prior, and its gradient, for centred x and standardised y.

    Its vector holds the shared log inverse lengths, each output's own, and the log sizes. The
    first two are in units of their prior, so that steps of one size suit all.
    """

    def __init__(self, x: Floats, y: Floats, freedom: float) -> None:
        self._outputs, self._features = y.shape[1], x.shape[1]
        columns = zip(y.T, ~np.isnan(y.T), strict=True)
        self._rows = [(x[filled], x[filled] @ x[filled].T, own[filled]) for own, filled in columns]
        self._usual = np.log(5 / (2 * max(float(x.var(axis=0).sum()), 1.0)))
        self._first_sizes = _FIRST_SIZES - [0, np.log(self._features), 0]
        self._shared_deviation = freedom * _SHARED_DEVIATION
        self._shared_unit = self._shared_deviation / np.sqrt(self._outputs)
        self._own_unit = freedom * _OWN_DEVIATION

    def start(self, smoothness: float) -> Floats:
        """With lengths e^smoothness times the usual, and the amplitude and noise to match."""
        vector = np.zeros(self._features * (self._outputs + 1))
        vector[: self._features] = -smoothness / self._shared_unit
        return np.r_[vector, np.tile(smoothness * np.array([3, 2, -1]), self._outputs)]

    def _parts(self, vector: Floats) -> tuple[Floats, Floats, Floats]:
        shared, own, sizes = np.split(vector, [self._features, len(vector) - 3 * self._outputs])
        log_sizes = sizes.reshape(self._outputs, 3) + self._first_sizes
        return (
            shared * self._shared_unit,
            own.reshape(self._outputs, -1) * self._own_unit,
            log_sizes.clip(-_LOG_SIZE_LIMIT, _LOG_SIZE_LIMIT),
        )

    def kernels(self, vector: Floats) -> Kernels:
        shared, own, log_sizes = self._parts(vector)
        return Kernels(np.exp((self._usual + 2 * (shared + own)).clip(-40, 12)), np.exp(log_sizes))

    def __call__(self, vector: Floats) -> tuple[float, Floats]:
        (shared, own, log_sizes), kernels = self._parts(vector), self.kernels(vector)
        outputs = zip(self._rows, kernels.precisions, kernels.sizes, strict=True)
        parts = [_misfit(*rows, precisions, sizes) for rows, precisions, sizes in outputs]
        misfits, by_lengths, by_sizes = map(np.array, zip(*parts, strict=True))
        # The lengths' common level is freer than their differences.
        pull = (shared - shared.mean() * (1 - 1 / self._features)) / self._shared_deviation**2
        # The amplitude's prior has heavy tails, since y with no noise needs a huge one.
        heavy = 1 + log_sizes[:, 0] ** 2 / 8
        by_sizes[:, 0] += log_sizes[:, 0] / 4 / heavy
        prior = (pull @ shared + ((own / self._own_unit) ** 2).sum()) / 2 + np.log(heavy).sum()
        by_shared = (by_lengths.sum(axis=0) + pull) * self._shared_unit
        by_own = by_lengths * self._own_unit + own / self._own_unit
        return misfits.sum() + prior, np.r_[by_shared, by_own.ravel(), by_sizes.ravel()]


def tune(x: Floats, y: Floats, freedom: float, starts: tuple[float, ...]) -> Kernels:
    """The most probable kernels. `freedom` widens the prior on lengths."""
    objective = Objective(x, y, freedom)
    found = [_minimised(objective, objective.start(each), y.shape[1]) for each in starts]
    return objective.kernels(min(found, key=lambda each: each.fun).x)


def _minimised(objective: Objective, start: Floats, outputs: int) -> OptimizeResult:
    losses: list[float] = []

    def stop_if_settled(intermediate_result: OptimizeResult) -> None:
        losses.append(intermediate_result.fun)
        if len(losses) > 3 and losses[-3] - losses[-1] < _SETTLED * outputs:
            raise StopIteration

    options = {"maxiter": _MAX_ITERATIONS}
    return minimize(
        objective, start, jac=True, method="L-BFGS-B", callback=stop_if_settled, options=options
    )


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
