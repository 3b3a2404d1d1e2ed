"""A trained setting as the served code sees it, and its scores on held-out pairs."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from fewpair.model.arrays import Floats, Integers, log_sum_exp
from fewpair.model.mixture.mixture import Mixture, Part
from fewpair.model.mixture.potential import Potential, Spread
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
    potentials: list[Potential]  # [member]
    log_prob: Floats  # [scored pair], held out, in the user's units
    draws: Floats  # [scored pair, draw, y], held out, in the transformed space

    @property
    def name(self) -> str:
        return self.trained.members.setting.name

    @property
    def uses_unpaired(self) -> bool:
        return self.trained.members.setting.uses_unpaired


def scored_pairs(problem: Problem) -> Integers:
    return np.arange(problem.pairs)[:: -(-problem.pairs // _MAX_SCORED_PAIRS)]


def assess(
    trained: Trained, start: Start, inputs: Floats, coordinates: Coordinates, problem: Problem
) -> Candidate:
    """Calibrate the setting's spread, and score each pair by the member that never saw it."""
    potential, grid = trained.members.potential(), [Spread(factor=f, weight=1) for f in _FACTORS]
    places = enumerate(zip(coordinates.centres, coordinates.rotations, strict=True))
    potentials = [replace(potential.served(at, *own), spreads=tuple(grid)) for at, own in places]
    by_factor = _log_probs(_held_out(trained.members, potentials, inputs, problem), problem)
    potentials = [
        replace(each, spreads=spreads) for spreads in [_calibrate(by_factor)] for each in potentials
    ]
    scores = _scores(_held_out(trained.members, potentials, inputs, problem), problem)
    return Candidate(trained, start, inputs, potentials, *scores)


def sharpened(candidate: Candidate, factor: float, problem: Problem) -> Candidate:
    members = candidate.trained.members.sharpened(factor)
    potentials = [
        replace(members.potential().served(at, each.centre, each.rotation), spreads=each.spreads)
        for at, each in enumerate(candidate.potentials)
    ]
    log_prob, draws = _scores(_held_out(members, potentials, candidate.inputs, problem), problem)
    trained = replace(candidate.trained, members=members)
    return replace(
        candidate, trained=trained, potentials=potentials, log_prob=log_prob, draws=draws
    )


def parts_at(members: Members, potentials: list[Potential], inputs: Floats) -> list[Part]:
    """Each member's mixture at these rows."""
    potential = members.potential()
    rows = torch.tensor(inputs, dtype=torch.float32).expand(len(potentials), -1, -1)
    cost = members.cost(rows, potential)
    gates = (cost.log_v + potential.log_masses(cost.slopes)).log_softmax(dim=1).numpy()
    return list(map(Part, potentials, gates, cost.slopes.mT.contiguous().numpy()))


def _held_out(
    members: Members, potentials: list[Potential], inputs: Floats, problem: Problem
) -> list[tuple[Integers, Part]]:
    """For each member, its places among the scored pairs, and its mixture there."""
    scored = scored_pairs(problem)
    found: list[tuple[Integers, Part]] = []
    for member, part in enumerate(parts_at(members, potentials, inputs[scored])):
        if len(own := np.flatnonzero(problem.folds[scored] == member)):
            found.append((own, Part(part.potential, part.gates[:, own], part.slopes[..., own])))
    return found


def _log_probs(held_out: list[tuple[Integers, Part]], problem: Problem) -> Floats:
    """[scored pair, spread]. Ties are spread out as in training, or a spike on one would pay."""
    u = problem.transformed[scored_pairs(problem)]
    result = np.empty((len(u), len(held_out[0][1].potential.spreads)))
    for own, part in held_out:
        result[own] = part.log_densities(u[own]).T
    return result


def _scores(held_out: list[tuple[Integers, Part]], problem: Problem) -> tuple[Floats, Floats]:
    y = problem.observed[scored_pairs(problem)]
    shares = held_out[0][1].potential.spread_shares
    log_prob = log_sum_exp(_log_probs(held_out, problem) + np.log(shares))
    log_prob += problem.y.numbers.transforms.log_jacobian(y)
    # Every candidate draws the same random numbers, so that their differences are not noise.
    rng = np.random.default_rng(0)
    count = int(np.clip(_DRAW_NUMBERS // y.size, 24, 200))
    draws = np.empty((len(y), count, problem.y.width))
    for own, part in held_out:
        draws[own] = Mixture((part,)).sample(count, rng)
    return log_prob, draws


def _calibrate(by_factor: Floats) -> tuple[Spread, ...]:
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
    return tuple(Spread(factor=f, weight=w) for f, w in zip(*chosen, strict=True))
