"""Turns a trained mixture into the model file's entries, and checks the result against it."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from fewpair.model.arrays import Floats
from fewpair.model.inputs.encoding import Given
from fewpair.model.mixture.distribution import MixtureDistribution
from fewpair.model.mixture.entries import mixture_entries
from fewpair.model.mixture.potential import Potential
from fewpair.model.model import Model
from fewpair.training.export.solution import ExportError, Solution
from fewpair.training.mixture.clusters import fit_clusters
from fewpair.training.preprocess.problem import Problem, indicated

_CHECKED_ROWS = 64
_MARGINAL_COMPONENTS, _MARGINAL_ROWS = 24, 4000


def solution(
    network: bytes,
    tilted: Sequence[tuple[Potential, int]],
    log_prob: Callable[[Floats, Floats], Floats],
    problem: Problem,
    floor: float,
    epsilon: float,
    stretched: bool = False,
) -> Solution:
    """`log_prob` is that of the trained model: (features, u and any labels' indicators) → [row].

    `floor` is the variance of the noise that blurs u wherever it trains a potential.
    """
    marginal = _marginal(problem, tilted[0][0], floor)

    def verify(model: Model) -> None:
        """Both must give one density at the served model's own draws."""
        assert isinstance(model.distribution, MixtureDistribution)
        features = problem.features[:_CHECKED_ROWS]
        mixture = model.distribution.at(Given(features, *np.zeros((2, len(features)))))
        points = mixture.sample(1, np.random.default_rng(0))[:, 0]
        gaps = abs(log_prob(features, indicated(points, problem.y)) - mixture.log_prob(points))
        if not np.quantile(gaps, 0.9) < 0.05 * np.sqrt(mixture.width):
            raise ExportError(
                f"the exported model differs from the trained one by up to {gaps.max():.3g} nats"
            )

    return Solution(*mixture_entries(network, tilted, marginal, epsilon, stretched), verify)


def _marginal(problem: Problem, like: Potential, floor: float) -> Potential:
    """A plain mixture of all y, for rows of x about which the pairs say nothing."""
    rng = np.random.default_rng(0)
    rows = rng.permutation(problem.indicated)[:_MARGINAL_ROWS]
    u = rows[:, : problem.y.width]
    u[:] = (u + np.sqrt(floor) * rng.standard_normal(u.shape) - like.centre) @ like.rotation
    components = int(np.clip(len(rows) // 30, 1, _MARGINAL_COMPONENTS))
    clusters = fit_clusters(torch.tensor(rows)[None], components, problem.y.sizes)
    return clusters.served(0, like.centre, like.rotation)
