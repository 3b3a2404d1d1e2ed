"""A trained setting as the served code sees it, and its scores on held-out pairs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from model.arrays import Floats, Integers, log_sum_exp
from model.family import Family, FamilySpec, Parameters, Spread
from model.transforms import Decoder
from training.mixture.closed_form import Potential
from training.mixture.coordinates import Coordinates
from training.mixture.descent import Trained
from training.mixture.members import Members
from training.problem import Problem
from training.starts.regression import Start

# Variances are calibrated by a scale mixture on this grid. Each tail below is weights on grid
# steps, and has a little far out, since a hundred pairs rarely show the worst that can happen.
_FACTORS = 2.0 ** (np.arange(-5, 11) / 2)
_TAILS = ({0: 0.98, 5: 0.02}, {0: 0.5, 1: 0.48, 5: 0.02}, {0: 0.7, 3: 0.28, 6: 0.02})
_HEAVY_TAILS = ({0: 0.5, 3: 0.42, 7: 0.08},)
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
    draws: Floats  # [scored pair, draw, y], held out, in the user's units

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
    trained: Trained,
    start: Start,
    inputs: Floats,
    coordinates: Coordinates,
    problem: Problem,
    rng: np.random.Generator,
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
    scored, decoder = scored_pairs(problem), Decoder(problem.y_columns)
    held = [np.flatnonzero(problem.folds[scored] == fold) for fold in range(problem.members)]
    family = Family(spec, parameters, _TorchOutputs(members))
    # Ties are scored spread out as in training, or a spike on a common value would pay.
    by_factor = np.empty((len(scored), len(_FACTORS)))
    for member, rows in enumerate(held):
        pairs = scored[rows]
        by_factor[rows] = family.log_prob(member, inputs[pairs], problem.targets[pairs])
    spreads, log_prob = _calibrate(by_factor)
    spec = spec.model_copy(update={"spreads": spreads})
    family = Family(spec, parameters, _TorchOutputs(members))
    count = int(np.clip(_DRAW_NUMBERS // (len(scored) * family.width), 24, 200))
    draws = np.empty((len(scored), count, family.width))
    for member, rows in enumerate(held):
        for some in np.array_split(rows, 1 + len(rows) * count // family.max_rows):
            if len(some):
                each = np.arange(len(some)).repeat(count)
                drawn = family.sample(member, inputs[scored[some]], each, rng)
                draws[some] = decoder(drawn).reshape(len(some), count, -1)
    log_prob = log_prob + decoder.transforms.log_jacobian(problem.observed[scored])
    return Candidate(trained, start, inputs, spec, parameters, log_prob, draws)


def _calibrate(by_factor: Floats) -> tuple[list[Spread], Floats]:
    """The scale mixture that suits the held-out densities [pair, factor], and their new values."""
    best = -np.inf
    for tail in _TAILS + _HEAVY_TAILS:
        weights = np.array(list(tail.values()))
        for first in range(len(_FACTORS) - max(tail)):
            steps = first + np.array(list(tail))
            log_prob = log_sum_exp(by_factor[:, steps] + np.log(weights))
            # A prior that the spread is about right as trained.
            score = log_prob.sum() - 4 * (weights @ np.log(_FACTORS[steps])) ** 2
            if score > best:
                best, chosen = score, (_FACTORS[steps], weights, log_prob)
    factors, weights, log_prob = chosen
    return [Spread(factor=f, weight=w) for f, w in zip(factors, weights, strict=True)], log_prob
