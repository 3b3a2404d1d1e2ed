"""A trained setting as the served code sees it, and its scores on held-out pairs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from fewpair.model.arrays import Floats, Integers, log_sum_exp
from fewpair.model.columns.transforms import Decoder
from fewpair.model.mixture.family import Family, FamilySpec, Parameters, Spread
from fewpair.training.mixture.closed_form import Potential
from fewpair.training.mixture.coordinates import Coordinates
from fewpair.training.mixture.descent import Trained
from fewpair.training.mixture.members import Members
from fewpair.training.prepare.problem import Problem
from fewpair.training.starts.regression import Start

# Variances are calibrated by a scale mixture on this grid. Each tail below is weights on grid
# steps, and has a little far out, since a hundred pairs rarely show the worst that can happen.
_FACTORS = 2.0 ** (np.arange(-5, 11) / 2)
_TAILS = (
    {0: 0.98, 5: 0.02},
    {0: 0.5, 1: 0.48, 5: 0.02},
    {0: 0.7, 3: 0.28, 6: 0.02},
    {0: 0.5, 3: 0.42, 7: 0.08},
)
_MAX_SCORED_PAIRS = 2000
_DRAW_NUMBERS = 500_000


@dataclass(frozen=True)
class Candidate:
    trained: Trained
    start: Start
    inputs: Floats  # [row, feature + y]
    spec: FamilySpec
    parameters: Parameters
    log_prob: Floats  # [scored pair], held out, in the user's units
    draws: Floats  # [scored pair, draw, y], held out, in the transformed space

    @property
    def uses_unpaired(self) -> bool:
        return self.trained.members.setting.uses_unpaired


class _TorchOutputs:
    """Stands in for the ONNX network, whose start has seen the held-out pairs."""

    max_rows = 4096

    def __init__(self, members: Members) -> None:
        self._members = members

    def __call__(self, feeds: Mapping[str, np.ndarray]) -> Sequence[Floats]:
        inputs, (member,) = torch.tensor(feeds["features"], dtype=torch.float32), feeds["members"]
        cost = self._members.cost(inputs.expand(len(self._members.centres), -1, -1))
        return cost.log_v[member, None].numpy(), cost.slopes[member, None].numpy()


def scored_pairs(problem: Problem) -> Integers:
    return np.arange(problem.pairs)[:: -(-problem.pairs // _MAX_SCORED_PAIRS)]


def parameters_of(potential: Potential, centres: Floats, rotations: Floats) -> Parameters:
    arrays = potential.log_weights, potential.means, potential.variances
    return Parameters(
        centres, rotations, *(each.detach().double().cpu().numpy() for each in arrays)
    )


def assess(
    trained: Trained, start: Start, inputs: Floats, coordinates: Coordinates, problem: Problem
) -> Candidate:
    """Calibrate the setting's spread, and score each pair by the member that never saw it."""
    members, setting = trained.members, trained.members.setting
    parameters = parameters_of(members.potential(), coordinates.centres, coordinates.rotations)
    spec = FamilySpec(
        name=setting.name,
        weights=[1.0] * problem.members,
        gates=setting.gates,
        components=parameters.means.shape[1],
        gate_output="log_v" if setting.objective == "inverse-ot" else "shares",
        spreads=[Spread(factor=factor, weight=1.0) for factor in _FACTORS],
    )
    by_factor = _log_probs(Family(spec, parameters, _TorchOutputs(members)), inputs, problem)
    spec = spec.model_copy(update={"spreads": _calibrate(by_factor)})
    scores = _scores(Family(spec, parameters, _TorchOutputs(members)), inputs, problem)
    return Candidate(trained, start, inputs, spec, parameters, *scores)


def sharpened(candidate: Candidate, factor: float, problem: Problem) -> Candidate:
    members, before = candidate.trained.members.sharpened(factor), candidate.parameters
    parameters = parameters_of(members.potential(), before.centres, before.rotations)
    family = Family(candidate.spec, parameters, _TorchOutputs(members))
    log_prob, draws = _scores(family, candidate.inputs, problem)
    trained = replace(candidate.trained, members=members)
    return replace(
        candidate, trained=trained, parameters=parameters, log_prob=log_prob, draws=draws
    )


def _log_probs(family: Family, inputs: Floats, problem: Problem) -> Floats:
    """[scored pair, spread]. Ties are spread out as in training, or a spike on one would pay."""
    scored = scored_pairs(problem)
    result = np.empty((len(scored), len(family.factors)))
    for member in range(problem.members):
        held = problem.folds[scored] == member
        result[held] = family.log_prob(member, inputs[scored[held]], problem.targets[scored[held]])
    return result


def _scores(family: Family, inputs: Floats, problem: Problem) -> tuple[Floats, Floats]:
    scored = scored_pairs(problem)
    log_prob = log_sum_exp(_log_probs(family, inputs, problem) + family.log_spread_weights)
    log_prob += Decoder(problem.y_columns).transforms.log_jacobian(problem.observed[scored])
    # Every candidate draws the same random numbers, so that their differences are not noise.
    rng = np.random.default_rng(0)
    count = int(np.clip(_DRAW_NUMBERS // (len(scored) * family.width), 24, 200))
    draws = np.empty((len(scored), count, family.width))
    for member in range(problem.members):
        rows = np.flatnonzero(problem.folds[scored] == member)
        for some in np.array_split(rows, 1 + len(rows) * count // family.max_rows):
            if len(some):
                each = np.arange(len(some)).repeat(count)
                drawn = family.sample(member, inputs[scored[some]], each, rng)
                draws[some] = drawn.reshape(len(some), count, -1)
    return log_prob, draws


def _calibrate(by_factor: Floats) -> list[Spread]:
    """The scale mixture that suits the held-out densities [pair, factor]."""
    best = -np.inf
    for tail in _TAILS:
        weights = np.array(list(tail.values()))
        for first in range(len(_FACTORS) - max(tail)):
            steps = first + np.array(list(tail))
            log_prob = log_sum_exp(by_factor[:, steps] + np.log(weights))
            # A prior that the spread is about right as trained.
            score = log_prob.sum() - 4 * (weights @ np.log(_FACTORS[steps])) ** 2
            if score > best:
                best, chosen = score, (_FACTORS[steps], weights)
    return [Spread(factor=f, weight=w) for f, w in zip(*chosen, strict=True)]
