"""Gaussian-process regression, carried by synthetic centres so that it stores no training row.

Each output has the kernel  amplitude · Matérn-5/2(|x − x'| / lengths) + slope · ⟨x, x'⟩,  with a
length for every feature. A prior ties the outputs' lengths together.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fewpair.model.arrays import Floats
from fewpair.model.file.graph import Graph
from fewpair.training.adam import Adam
from fewpair.training.prepare.problem import Problem
from fewpair.training.starts.regression import principal_axes
from fewpair.training.starts.ridge import Linear, fit_ridge

_LEAST_CENTRES, _MOST_CENTRES = 200, 480
_TUNING_ROWS = 300
_MAX_ROWS = 4000
_STEPS, _RATE = 32, 0.2
_SHARED_SPREAD, _OWN_SPREAD = 0.9, 0.55
_JITTER = 1e-5
_CHUNK_ROWS = 32


@dataclass(frozen=True)
class Kernel:
    precisions: Tensor  # 5 / length² [output, feature]
    amplitude: Tensor  # [output, 1, 1], as are the next two
    slope: Tensor
    noise: Tensor


@dataclass(frozen=True)
class Process:
    precisions: Floats  # [output, feature]
    centres: Floats  # [centre, feature]
    weights: Floats  # [output, centre]
    axes: Floats  # [output, y]
    linear: Linear

    def predict(self, features: Floats) -> Floats:
        precisions, centres = torch.tensor(self.precisions), torch.tensor(self.centres)
        weights = torch.tensor(self.weights)[..., None]
        outputs = np.empty((len(features), len(weights)))
        for start in range(0, len(features), _CHUNK_ROWS):
            rows = torch.tensor(features[start : start + _CHUNK_ROWS], dtype=torch.float64)
            products = _matern(_squares(precisions, rows, centres)) @ weights
            outputs[start : start + _CHUNK_ROWS] = products[..., 0].T.numpy()
        return outputs @ self.axes + self.linear.predict(features)

    def emit(self, graph: Graph, features: str) -> str:
        scaled = graph("Mul", features, np.sqrt(self.precisions)[:, None])
        centres = graph("Mul", self.centres.T, np.sqrt(self.precisions)[..., None])
        own = graph("MatMul", graph("Mul", features, features), self.precisions[..., None])
        cross = graph.affine(
            graph("Mul", scaled, -2.0), centres, (self.precisions @ self.centres.T**2)[:, None]
        )
        squares = graph("Relu", graph("Add", cross, own))
        distance = graph("Sqrt", squares)
        polynomial = graph("Add", graph("Add", distance, 1.0), graph("Mul", squares, 1 / 3))
        kernel = graph("Mul", polynomial, graph("Exp", graph("Neg", distance)))
        outputs = graph("MatMul", kernel, self.weights[..., None])
        outputs = graph("Reshape", graph("Transpose", outputs, perm=[1, 0, 2]), [0, len(self.axes)])
        return graph("Add", graph("MatMul", outputs, self.axes), self.linear.emit(graph, features))


class ProcessFitter:
    """Fits to subsets of one problem's pairs, all on the same centres."""

    MAX_OUTPUTS = 12

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        *,
        freedom: float = 1.0,
        axes: Floats | None = None,
    ) -> None:
        """`freedom` widens the prior on lengths. `axes` [output, y] default to y's columns."""
        self._freedom = freedom
        self._centres = _centres(problem.features, problem.pairs, rng)
        self._rng = rng
        # With many pairs, tuning can't overfit, and one kernel serves every subset.
        self._tune_once = problem.pairs > _TUNING_ROWS - 50
        self._kernel: Kernel | None = None
        self._axes = np.eye(problem.transformed.shape[1]) if axes is None else axes
        if len(self._axes) > self.MAX_OUTPUTS:
            self._axes = principal_axes(problem.transformed[:_MAX_ROWS])[: self.MAX_OUTPUTS]

    def __call__(self, features: Floats, u: Floats) -> Process:
        rows = self._rng.permutation(len(features))[:_MAX_ROWS]
        outputs = u[rows] @ self._axes.T
        middle, mean, scale = (
            features.mean(axis=0),
            outputs.mean(axis=0),
            outputs.std(axis=0) + 1e-9,
        )
        x, y = torch.tensor(features[rows] - middle), torch.tensor(((outputs - mean) / scale).T)
        if self._kernel is None or not self._tune_once:
            self._kernel = _tune(x[:_TUNING_ROWS], y[:, :_TUNING_ROWS], self._freedom)
        weights, slopes = _solve(self._kernel, x, y, torch.tensor(self._centres - middle))
        # Whatever of y the outputs don't span is left to a ridge.
        rest = fit_ridge(features, u - u @ self._axes.T @ self._axes)
        slopes = (slopes.T * scale) @ self._axes
        linear = Linear(slopes + rest.weight, mean @ self._axes - middle @ slopes + rest.bias)
        precisions = self._kernel.precisions.numpy()
        return Process(precisions, self._centres, weights * scale[:, None], self._axes, linear)


def _squares(precisions: Tensor, rows: Tensor, others: Tensor) -> Tensor:
    """Squared scaled distances [output, row, other]."""
    cross = (rows * precisions[:, None]) @ others.T
    own, theirs = precisions @ rows.square().T, precisions @ others.square().T
    return cross.mul_(-2).add_(own[..., None]).add_(theirs[:, None]).clamp_(min=0)


def _matern(squares: Tensor) -> Tensor:
    distance = squares.sqrt()
    return (1 + distance + squares / 3) * torch.exp(-distance)


def _tune(x: Tensor, y: Tensor, freedom: float) -> Kernel:
    """Maximise the marginal likelihood times the prior, over the logarithms of the parameters."""
    outputs, features = len(y), x.shape[1]
    usual = math.log(5 / (2 * max(float(x.var(dim=0, correction=0).sum()), 1.0)))
    shared, own = x.new_zeros(features), x.new_zeros(outputs, features)
    sizes = x.new_tensor([0.5, 0.1 / features, 0.1]).log().expand(outputs, 3).clone()
    adam = Adam([([shared, own, sizes], _RATE)], betas=(0.8, 0.95))
    shared_variance, own_variance = (freedom * _SHARED_SPREAD) ** 2, (freedom * _OWN_SPREAD) ** 2
    gram, identity = x @ x.T, torch.eye(len(x), dtype=x.dtype)

    def current() -> Kernel:
        amplitude, slope, noise = sizes.exp().T[..., None, None]
        return Kernel((usual + 2 * (shared + own)).exp(), amplitude, slope, noise + 1e-5)

    for _ in range(_STEPS):
        kernel = current()
        squares = _squares(kernel.precisions, x, x)
        distance = squares.sqrt()
        decay = torch.exp(-distance).mul_(kernel.amplitude)
        falling = (1 + distance).mul_(decay)
        smooth = falling + squares.mul_(decay) / 3
        covariance = smooth + kernel.slope * gram + kernel.noise * identity
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(covariance))
        alpha = inverse @ y[..., None]
        # The gradient of −log likelihood with respect to the covariance, then by the chain rule.
        outer = (inverse - alpha @ alpha.mT) / 2
        by_squares = falling.mul_(outer) / -6
        by_precision = 2 * (by_squares.sum(dim=2) @ x.square() - ((by_squares @ x) * x).sum(dim=1))
        by_log = 2 * by_precision * kernel.precisions
        centred = shared - shared.mean()
        by_shared = by_log.sum(dim=0) + (centred + shared.mean() / features) / shared_variance
        by_sizes = torch.stack(
            [
                (outer * smooth).sum(dim=(1, 2)) + sizes[:, 0] / 4,
                (outer * gram).sum(dim=(1, 2)) * kernel.slope.flatten(),
                outer.diagonal(dim1=1, dim2=2).sum(dim=1) * sizes[:, 2].exp(),
            ],
            dim=1,
        )
        adam.step([by_shared, by_log + own / own_variance, by_sizes])
    return current()


def _solve(kernel: Kernel, x: Tensor, y: Tensor, centres: Tensor) -> tuple[Floats, Floats]:
    """The posterior mean's weights on the centres [output, centre] and slopes [output, feature]."""
    weights = []
    for output, precisions in enumerate(kernel.precisions.split(1)):
        among = _matern(_squares(precisions, centres, centres))[0]
        among.diagonal().add_(_JITTER)
        root = torch.linalg.cholesky(among)
        to_centres = _matern(_squares(precisions, centres, x))[0]
        amplitude, slope = kernel.amplitude[output].sqrt(), kernel.slope[output].sqrt()
        # Features whose inner products are the kernel, as far as the centres can carry it.
        carried = torch.linalg.solve_triangular(root, to_centres, upper=False)
        basis = torch.cat([amplitude * carried, slope * x.T])
        # What they can't carry acts as noise.
        lost = amplitude**2 * (1 - carried.square().sum(dim=0)).clamp(min=0)
        scale = (kernel.noise[output] + lost).rsqrt()
        basis, target = basis * scale, (y[output] * scale).T
        if len(basis) > len(x):
            inner = basis.T @ basis + torch.eye(len(x))
            solution = basis @ torch.linalg.solve(inner, target)
        else:
            solution = torch.linalg.solve(basis @ basis.T + torch.eye(len(basis)), basis @ target)
        on_centres = torch.linalg.solve_triangular(root.T, solution[: len(root)], upper=True)
        weights.append(torch.cat([amplitude * on_centres, slope * solution[len(root) :]])[:, 0])
    stacked = torch.stack(weights).numpy()
    return stacked[:, : len(centres)], stacked[:, len(centres) :]


def _centres(features: Floats, pairs: int, rng: np.random.Generator) -> Floats:
    """Blurred means of four neighbouring rows: they cover the data, and none is a row of it."""
    pool = torch.tensor(features[rng.permutation(len(features))[:_MAX_ROWS]], dtype=torch.float64)
    count = int(np.clip(1.6 * pairs, _LEAST_CENTRES, _MOST_CENTRES))
    anchors = np.resize(np.r_[rng.permutation(pairs), np.arange(pairs, len(features))], count)
    anchored = torch.tensor(features[anchors], dtype=torch.float64)
    near = torch.cdist(anchored, pool).topk(min(10, len(pool)), largest=False).indices.numpy()
    picked = rng.permuted(near, axis=1)[:, :3]
    means = (anchored.numpy() + pool.numpy()[picked].sum(axis=1)) / (1 + picked.shape[1])
    return means + 0.1 * rng.standard_normal(means.shape) * pool.std(dim=0).numpy()
