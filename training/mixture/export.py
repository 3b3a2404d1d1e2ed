"""What every mixture's model file needs: the marginal of y, and a check against the torch model."""

from collections.abc import Callable

import numpy as np
import torch

from fewpair.model.arrays import Floats
from fewpair.model.inputs.encoding import Given
from fewpair.model.mixture.distribution import MixtureDistribution
from fewpair.model.mixture.mixture import Mixture
from fewpair.model.mixture.potential import Potential
from fewpair.model.model import Model
from fewpair.training.export.solution import ExportError
from fewpair.training.mixture.clusters import fit_clusters
from fewpair.training.preprocess.problem import Problem, indicated

_CHECKED_ROWS, _CHECKED_SHARE, _TOLERANCE = 64, 0.9, 0.05  # nats, for the root of the columns
_MARGINAL_COMPONENTS, _MARGINAL_ROWS, _ROWS_PER_COMPONENT = 24, 4000, 30


def marginal(points: Floats, like: Potential, problem: Problem) -> Potential:
    """A plain mixture of all y, for rows of x about which the pairs say nothing."""
    rows = indicated(np.random.default_rng(0).permutation(points)[:_MARGINAL_ROWS], problem.y)
    u = rows[:, : problem.y.width]
    u[:] = (u - like.centre) @ like.rotation
    components = int(np.clip(len(rows) // _ROWS_PER_COMPONENT, 1, _MARGINAL_COMPONENTS))
    clusters = fit_clusters(torch.tensor(rows)[None], components, problem.y.sizes)
    return clusters.served(0, like.centre, like.rotation)


def served_at(model: Model, features: Floats, variance: Floats) -> Mixture:
    assert isinstance(model.distribution, MixtureDistribution)
    given = Given(features.astype(np.float32), np.zeros(len(features)), variance)
    return model.distribution.at(given)


def verify(model: Model, problem: Problem, log_prob: Callable[[Floats, Floats], Floats]) -> None:
    """The served and the trained model must give one density, at the served one's own draws.

    `log_prob` is the trained one's: (features, u and any labels' indicators) → [row].
    """
    features = problem.features[:_CHECKED_ROWS]
    mixture = served_at(model, features, model.posterior.variance(features))
    points = mixture.sample(1, np.random.default_rng(0))[:, 0]
    trained = log_prob(features.astype(float), indicated(points, problem.y))
    differences = abs(trained - mixture.log_prob(points))
    if not np.quantile(differences, _CHECKED_SHARE) < _TOLERANCE * np.sqrt(mixture.width):
        raise ExportError(
            f"the exported model differs from the trained one by up to {differences.max():.3g} nats"
        )
