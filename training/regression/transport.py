"""Regressors that couple the unpaired x with the unpaired y, under a cost learned from the pairs.

The cost is −⟨xW, y⟩ for a rotation W. A free W would collapse onto y's mean.
"""

from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from types import ModuleType

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.training.preprocess.problem import Problem
from fewpair.training.regression.linear import imputed
from fewpair.training.regression.regressor import Regressor
from fewpair.training.stats.pca import leading_axes
from fewpair.training.stats.ridge import Affine
from fewpair.training.stats.sinkhorn import Array, exponentials, sinkhorn

# Each ε is in deviations of the scores.
_PLAN_ROWS, _PLAN_EPSILON, _PLAN_STEPS = 1000, 0.2, 20
_PLAN_PENALTY = 0.3  # of the cost's ridge, in pairs
_EPSILONS, _STEPS = np.linspace(0.7, 0.4, 25).tolist(), 3  # one ε for each round
_FIRST_AXES, _AXES = 64, 256
_BLOCK_ROWS, _WHOLE_ROUNDS = 2000, 5
_SAME = 1e-3  # in deviations of y: a row that was computed again, or stored with fewer digits
_PAIR_WEIGHT = 3.0  # in unpaired rows
# On the correlations. At 1 a weak direction is shrunk for the least squared error, and at 0 it is
# kept whole, which best tells one row from another.
_SHRINKAGE = 0.12


def unpaired_y(problem: Problem) -> Floats:
    """u, without rows that only repeat a pair's y: a plan would find a held-out pair in them."""
    paired, rows = np.split(problem.transformed, [problem.pairs])
    paired = paired[paired.sum(axis=1).argsort()]
    # A copy's sum is next to its pair's.
    after, repeats = paired.sum(axis=1).searchsorted(rows.sum(axis=1)), np.zeros(len(rows), bool)
    for places in (after - 1, after):
        repeats |= abs(paired.take(places, axis=0, mode="clip") - rows).max(axis=1) < _SAME
    # Where most rows are that near a pair, it is by chance.
    return rows[~repeats] if 0 < repeats.sum() < len(rows) / 2 else rows


def polar(matrix: Floats, power: float = 0.0) -> Floats:
    """The nearest rotation, but for null directions, which are only noise.

    With a `power`, that of the singular values stays in it.
    """
    left, singular, right = np.linalg.svd(matrix, full_matrices=False)
    kept = singular > 1e-6 * singular[0]
    return left[:, kept] * singular[kept] ** power @ right[kept]


@dataclass(frozen=True)
class PlanMean(Regressor):
    """The mean of y under one plan, whose cost comes from a ridge on the pairs.

    Its predictions are averages of real y, and are spread over them as the real x are.
    """

    unpaired_x: Floats
    unpaired_y: Floats
    units: Floats | float = 1.0  # [y]: how much each column counts in the cost

    def fit(self, x: Floats, y: Floats) -> "_SoftNeighbours":
        y = imputed(x, y)
        every_x = np.r_[self.unpaired_x[:_PLAN_ROWS], x][:_PLAN_ROWS]
        every_y = np.r_[self.unpaired_y[:_PLAN_ROWS], y][:_PLAN_ROWS]
        x_mean, y_mean = every_x.mean(axis=0), every_y.mean(axis=0)
        left, singular, right = np.linalg.svd(x - x_mean, full_matrices=False)
        gains = singular / (singular**2 + _PLAN_PENALTY * (singular**2).sum() / len(x) + 1e-300)
        rotation = right.T @ polar(gains[:, None] * left.T @ (y - y_mean) * self.units) * self.units
        turned, rows = (every_x - x_mean) @ rotation, every_y - y_mean
        epsilon = _PLAN_EPSILON * _deviation(turned, rows)
        scores = (turned / epsilon).astype(np.float32) @ rows.astype(np.float32).T
        potential = sinkhorn(scores, _PLAN_STEPS).potential
        slopes = Affine.through(x_mean, 0.0, rotation / epsilon)
        return _SoftNeighbours(slopes, rows.astype(np.float32), potential, y_mean)


@dataclass(frozen=True)
class _SoftNeighbours:
    """The closed form with one gate, and a narrow component at each row of y."""

    slopes: Affine
    rows: Floats  # [row, y], centred, in float32
    potential: Floats  # [row]
    centre: Floats

    def predict(self, x: Floats) -> Floats:
        scores = self.slopes.predict(x).astype(np.float32) @ self.rows.T
        scores += self.potential
        scores -= scores.max(axis=1, keepdims=True)
        weights = exponentials(scores)
        return weights @ self.rows / weights.sum(axis=1, keepdims=True) + self.centre


@dataclass(frozen=True)
class _Side:
    """The unpaired rows, in their principal components. These keep their own scales."""

    centre: Floats
    axes: Floats  # [column, axis]
    rows: Floats  # [row, axis], float32

    @staticmethod
    def of(rows: Floats, rng: np.random.Generator) -> "_Side":
        centre = rows.mean(axis=0, dtype=float)
        axes = leading_axes(rows, min(_AXES, len(rows) - 1), rng, centre).T
        return _Side(centre, axes, (rows @ axes - centre @ axes).astype(np.float32))

    def components(self, rows: Floats) -> Floats:
        return (rows - self.centre) @ self.axes

    @cached_property
    def deviations(self) -> Floats:
        found = self.rows.std(axis=0, dtype=float)
        return found + 0.01 * found[0] + 1e-150


@dataclass(frozen=True)
class Alignment(Regressor):
    """A line from the plan. In turns, the plan follows the rotation, and the rotation the plan.

    So the unpaired rows settle the many directions that a few pairs don't span.
    """

    x: _Side
    y: _Side
    seed: int
    device: str | None = None  # of torch. Without one, NumPy does the work

    @staticmethod
    def of(x: Floats, y: Floats, seed: int, device: str | None = None) -> "Alignment":
        """For these unpaired rows, which are in random order."""
        rng = np.random.default_rng(seed)
        return Alignment(_Side.of(x, rng), _Side.of(y, rng), seed, device)

    def fit(self, x: Floats, y: Floats) -> Affine:
        x, y = self.x.components(x), self.y.components(imputed(x, y))
        rng, rows = np.random.default_rng(self.seed), max(len(self.x.rows), len(self.y.rows))
        # The strong directions are found first. Only the last rounds need all the rows.
        sizes = np.geomspace(_FIRST_AXES, _AXES, len(_EPSILONS)).round().astype(int)
        blocks = np.ones(len(_EPSILONS), int)
        blocks[-_WHOLE_ROUNDS:] = np.geomspace(1, -(-rows // _BLOCK_ROWS), _WHOLE_ROUNDS).round()
        by_plan, weight = np.zeros((x.shape[1], y.shape[1])), 1.0
        for epsilon, size, count in zip(_EPSILONS, sizes, blocks, strict=True):
            by_pairs = _unit(x[:, :size]).T @ _unit(y[:, :size])
            rotation = polar(_PAIR_WEIGHT * by_pairs + weight * by_plan[:size, :size])
            found = [self._moments(rotation, epsilon, rng) for _ in range(count)]
            by_plan[:size, :size] = np.mean(found, axis=0)
            weight = count * min(len(self.x.rows), len(self.y.rows), _BLOCK_ROWS)
        weights = self._regression(by_plan, _PAIR_WEIGHT * by_pairs + weight * by_plan)
        return Affine.through(self.x.centre, self.y.centre, self.x.axes @ weights @ self.y.axes.T)

    def _moments(self, rotation: Floats, epsilon: float, rng: np.random.Generator) -> Floats:
        """The mean of xᵀy under the plan between a block of rows of each side, all of length 1."""
        library = import_module("torch" if self.device else "numpy")
        x, y = (
            self._moved(_unit(side.rows[_some(len(side.rows), rng), :size]), library)
            for side, size in zip((self.x, self.y), rotation.shape, strict=True)
        )
        turned = x @ self._moved(rotation, library)
        plan = sinkhorn(turned / (epsilon * _deviation(turned, y)) @ y.T, _STEPS, library)
        moments = x.T @ plan.barycentres(y) / len(x)
        return moments.cpu().numpy() if self.device else moments

    def _moved(self, array: Floats, library: ModuleType) -> Array:
        return library.asarray(array.astype(np.float32), device=self.device)

    def _regression(self, by_plan: Floats, moments: Floats) -> Floats:
        """[x's axis, y's axis]: a rotation between half-whitened sides, sized to the plan."""
        x, y = self.x.deviations[:, None], self.y.deviations
        weights = polar(moments / np.sqrt(x * y), _SHRINKAGE) * np.sqrt(y / x)
        covariances = by_plan * np.linalg.norm(x) * np.linalg.norm(y)
        return weights * (weights * covariances).sum() / (np.square(x * weights).sum() + 1e-300)


def _deviation(x: Array, y: Array) -> float:
    """Of the products of all their rows, about 0, from far smaller matrices."""
    return abs(float(((x.T @ x) * (y.T @ y)).sum()) / (len(x) * len(y))) ** 0.5 + 1e-30


def _some(rows: int, rng: np.random.Generator) -> np.ndarray:
    return rng.choice(rows, min(rows, _BLOCK_ROWS), replace=False)


def _unit(rows: Floats) -> Floats:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-30)
