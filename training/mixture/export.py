"""Turns torch members into the model file's entries, and checks the result against them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from fewpair.model.arrays import Floats
from fewpair.model.file.manifest import MixtureSpec
from fewpair.model.mixture.family import Family, FamilySpec, Parameters, Spread
from fewpair.model.model import MARGINAL, Model, family_entries, family_folder
from fewpair.training.export import ExportError, Solution
from fewpair.training.graph import Graph
from fewpair.training.mixture.candidates import parameters_of
from fewpair.training.mixture.clusters import fit_clusters
from fewpair.training.mixture.coordinates import Coordinates
from fewpair.training.prepare.problem import Problem

_CHECKED_ROWS = 64
_MARGINAL_COMPONENTS, _MARGINAL_ROWS = 24, 4000


@dataclass(frozen=True)
class Exported:
    spec: FamilySpec
    parameters: Parameters
    network: bytes
    # The torch model: (features [row, feature], z [member, row, y]) → log π(z|x) [member, row].
    log_prob: Callable[[Floats, Tensor], Tensor]


def new_graph(problem: Problem) -> tuple[Graph, str, str]:
    """A graph, and the names of its inputs: features and members."""
    graph = Graph()
    features = graph.input("features", ["row", problem.features.shape[1]])
    return graph, features, graph.input("members", ["member"], integer=True)


def at_epsilon(parameters: Parameters, epsilon: float) -> Parameters:
    """The same potential as at ε = 1, given slopes ε a_m."""
    return replace(parameters, variances=parameters.variances / epsilon)


def solution(
    families: Sequence[Exported], problem: Problem, coordinates: Coordinates, epsilon: float
) -> Solution:
    marginal_spec, marginal = _marginal(problem, coordinates)
    entries = family_entries(MARGINAL, at_epsilon(marginal, epsilon), None)
    for index, family in enumerate(families):
        entries |= family_entries(family_folder(index), family.parameters, family.network)

    def verify(model: Model) -> None:
        for trained, served in zip(families, model.ensemble.families, strict=False):
            _compare(trained, served, problem.features[:_CHECKED_ROWS])

    specs = [family.spec for family in families]
    return Solution(
        MixtureSpec(epsilon=epsilon, families=specs, marginal=marginal_spec), entries, verify
    )


def _marginal(problem: Problem, coordinates: Coordinates) -> tuple[FamilySpec, Parameters]:
    """A plain mixture of all y, for rows of x about which the members know nothing."""
    rng = np.random.default_rng(0)
    rows = rng.permutation(problem.targets)[:_MARGINAL_ROWS]
    rows = rows + np.sqrt(coordinates.floor) * rng.standard_normal(rows.shape)
    centres, rotations = coordinates.centres[:1], coordinates.rotations[:1]
    components = int(np.clip(len(rows) // 30, 1, _MARGINAL_COMPONENTS))
    clusters = fit_clusters(torch.tensor((rows - centres) @ rotations), components)
    spec = FamilySpec(name=MARGINAL, weights=[1.0], gates=1, components=components)
    return spec, parameters_of(clusters, centres, rotations)


def _compare(trained: Exported, served: Family, features: Floats) -> None:
    """Both must give one density at the served model's own draws."""
    plain = served.spec.model_copy(update={"spreads": [Spread(factor=1.0, weight=1.0)]})
    family = Family(plain, served.parameters, served.network, served.epsilon)
    features, rng = features[: family.max_rows], np.random.default_rng(0)
    members, rows = range(family.members), np.arange(len(features))
    draws = np.array([family.sample(member, features, rows, rng) for member in members])
    ours = np.array([family.log_prob(member, features, draws[member])[:, 0] for member in members])
    rotations = trained.parameters.rotations
    z = (draws - trained.parameters.centres[:, None]) @ rotations
    theirs = trained.log_prob(features, torch.tensor(z)).numpy()
    gaps = abs(theirs + np.linalg.slogdet(rotations).logabsdet[:, None] - ours)
    if not np.quantile(gaps, 0.9) < 0.05 * np.sqrt(family.width):
        raise ExportError(
            f"the exported {plain.name!r} members differ from the trained ones "
            f"by up to {gaps.max():.3g} nats"
        )
