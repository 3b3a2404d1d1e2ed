"""Draws of the served model at the pairs, from the same random numbers every time."""

import numpy as np

from fewpair.model.arrays import Flags, Floats, patterns_of
from fewpair.model.inputs.encoding import Encoded, Given
from fewpair.model.joint.errors import rotation_for
from fewpair.model.joint.following import following
from fewpair.model.joint.targets import Targets
from fewpair.model.mixture.conditioned import Conditioned
from fewpair.model.mixture.distribution import MixtureDistribution
from fewpair.model.model import Model
from fewpair.training.preprocess.problem import LEAST_VARIANCE, Problem

_DRAWS, _FEWEST, _MOST = 10_000, 4, 100  # in all, and for a pair. Each has a mirror image too
_CHUNK_NUMBERS = 2**20


class Drawer:
    """Targets are in `order`: each is given those before."""

    def __init__(self, problem: Problem, model: Model) -> None:
        assert isinstance(model.distribution, MixtureDistribution)
        self._problem, self._mixture, pairs = problem, model.distribution, problem.pairs
        zeros, self._targets = np.zeros(pairs), Targets(problem.y.width, problem.y)
        encoded = Encoded(Given(problem.features[:pairs], zeros, zeros), zeros > 0, zeros > 0)
        self._given = model.posterior.judged(encoded).given
        values = self._targets.of(problem.y.encode(problem.observed[:pairs]))
        self.order = _best_known_first(values, self._targets.columns < problem.y.width)
        self.columns = self._targets.columns[self.order].astype(float)
        self.observed = self.targets_in(problem.observed[:pairs])
        self._empty = np.ones(problem.y.width + len(problem.y.sizes), bool)
        _, drawn, self._unknown = self._targets.split(self._empty, self.order)

        shape = len(self.order), pairs, int(np.clip(_DRAWS // pairs, _FEWEST, _MOST))
        halves = problem.rng("joint").standard_normal((2, *shape), np.float32)
        self.normals, others = np.concatenate([halves, -halves], axis=3)
        # From other numbers, or the draws would lie nearer to their means than the pairs can.
        plain = self._values(others, "joint means")
        self.means = plain.mean(axis=1)  # [pair, target]
        self.covariance = second_moments(plain - self.means[:, None])
        self.whitener = np.linalg.inv(np.linalg.cholesky(self.covariance))
        self._rotation = rotation_for(self.covariance, np.argsort(self.order)[drawn])[0]

    def targets_in(self, values: Floats) -> Floats:
        """[..., column of y] → [..., target]"""
        points = self._problem.y.encode(values.reshape(-1, values.shape[-1]))
        return self._targets.of(points)[:, self.order].reshape(*values.shape[:-1], -1)

    def white(self, residuals: Floats) -> Floats:
        """[pair, target], with each missing one at its mean given the rest of its row."""
        found, (patterns, pattern) = residuals.copy(), patterns_of(~np.isnan(residuals))
        for at, filled in enumerate(patterns):
            gains = np.linalg.solve(self.covariance[filled][:, filled], self.covariance[filled])
            found[pattern == at] = residuals[pattern == at][:, filled] @ gains
        return found @ self.whitener.T

    def residuals(self, scores: Floats) -> Floats:
        """Scores [target, pair, draw] → [pair, draw, target], about the model's own means."""
        scores = np.tensordot(self._rotation, scores, 1).astype(np.float32)
        return self._values(scores, "joint draws") - self.means[:, None]

    def _values(self, scores: Floats, purpose: str) -> Floats:
        rng, found = self._problem.rng(purpose), []
        step = max(1, _CHUNK_NUMBERS // (self._mixture.usual_size * self._mixture.width))
        for start in range(0, len(self._given), step):
            rows = slice(start, start + step)
            mixture = self._mixture.at(self._given.take(rows))
            plain = Conditioned(mixture, np.full((len(mixture), len(self._empty)), np.nan))
            points, _ = following(plain, self._unknown, scores[:, rows], rng)
            found.append(self.targets_in(self._problem.y.decode(points)))
        return np.concatenate(found)


def _best_known_first(values: Floats, is_number: Flags) -> list[int]:
    """A target passes its doubt on to the later ones, so those that tell least come last.

    Among those that are as often filled, labels are first, as they are in a draw.
    """
    filled = [each[each == each] for each in values.T]
    distinct = np.array([len(np.unique(each)) for each in filled])
    counts = np.array(list(map(len, filled))) * (distinct > 1)
    return np.lexsort([-distinct, is_number, -counts]).tolist()


def second_moments(residuals: Floats) -> Floats:
    """[target, target]. They can be inverted, even if a target is constant or a sum of others."""
    rows = residuals.reshape(-1, residuals.shape[-1])
    moments = rows.T @ rows / len(rows)
    return moments + np.diag(1e-6 * moments.diagonal() + LEAST_VARIANCE)
