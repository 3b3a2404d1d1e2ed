"""A trained setting as the served code sees it, and its scores on held-out pairs."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from fewpair.model.arrays import Floats, Integers, log_sum_exp
from fewpair.model.file.manifest import PLAIN, Spread
from fewpair.model.mixture.conditioned import log_density
from fewpair.model.mixture.mixture import Mixture, Part, Stretch
from fewpair.training.mixture.coordinates import Coordinates
from fewpair.training.mixture.descent import Trained
from fewpair.training.mixture.settings import Setting
from fewpair.training.preprocess.problem import Problem

# Variances are calibrated by a scale mixture on this grid. Each tail below is weights on grid
# steps, and has a little far out, since a hundred pairs rarely show the worst that can happen.
_FACTORS = 2.0 ** (np.arange(-5, 11) / 2)
_TAILS = (
    {0: 0.98, 5: 0.02},
    {0: 0.5, 1: 0.48, 5: 0.02},
    {0: 0.7, 3: 0.28, 6: 0.02},
    {0: 0.5, 3: 0.42, 7: 0.08},
)
_BENT_TAIL = 2.0  # the most variance that a tail adds, in asinh's units
_MAX_SCORED_PAIRS = 2000
_DRAW_NUMBERS = 500_000


@dataclass(frozen=True)
class Candidate:
    trained: Trained
    coordinates: Coordinates
    inputs: Floats  # [scored pair, feature + y + label]: with the start's held-out predictions
    spreads: tuple[Spread, ...] = PLAIN

    @property
    def name(self) -> str:
        return self.setting.name

    @property
    def setting(self) -> Setting:
        return self.trained.members.setting

    @property
    def components(self) -> int:
        return self.trained.members.logits.shape[2]

    def sharpened(self, factor: float) -> "Candidate":
        members = self.trained.members.sharpened(factor)
        return replace(self, trained=replace(self.trained, members=members))

    def parts(self, inputs: Floats) -> list[Part]:
        """Each member's mixture at these rows."""
        members, coordinates = self.trained.members, self.coordinates
        rows = torch.tensor(inputs).expand(len(coordinates.centres), -1, -1)
        potential, (gates, slopes) = members.potential(), members.shares_and_slopes(rows)
        potentials = [
            replace(potential.served(at, *own), spreads=self.spreads)
            for at, own in enumerate(zip(coordinates.centres, coordinates.rotations, strict=True))
        ]
        return list(map(Part, potentials, gates.numpy(), slopes.mT.contiguous().numpy()))


@dataclass(frozen=True)
class Scored:
    """Each scored pair by the member that never saw it."""

    candidate: Candidate
    log_prob: Floats  # [scored pair], in the user's units
    draws: Floats  # [scored pair, draw, point]


def scored_pairs(problem: Problem) -> Integers:
    chosen = np.random.default_rng(0).permutation(problem.pairs)[:_MAX_SCORED_PAIRS]
    return np.sort(chosen)


def calibrated(candidate: Candidate, stretch: Stretch, problem: Problem) -> Candidate:
    """With the scale mixture of its variances that suits the held-out pairs."""
    grid = tuple(Spread(factor=factor, weight=1) for factor in _FACTORS)
    by_factor = _log_probs(_held_out(replace(candidate, spreads=grid), stretch, problem), problem)
    # Replicates count once against the prior.
    worth = len(np.unique(problem.held_out.samples)) / problem.pairs
    best, farthest = -np.inf, _farthest_step(candidate, problem)
    for tail in _TAILS:
        weights = np.array(list(tail.values()))
        for first in range(len(_FACTORS) - max(tail)):
            steps = first + np.minimum(list(tail), farthest)
            log_prob = log_sum_exp(by_factor[:, steps] + np.log(weights))
            # A prior that the spread is about right as trained.
            score = worth * log_prob.sum() - 4 * (weights @ np.log(_FACTORS[steps])) ** 2
            if score > best:
                best, chosen = score, (_FACTORS[steps], weights)
    spreads = tuple(Spread(factor=f, weight=w) for f, w in zip(*chosen, strict=True))
    return replace(candidate, spreads=spreads)


def _farthest_step(candidate: Candidate, problem: Problem) -> int:
    """Once unbent, a far wider tail of a noisy column would be most of its mean."""
    predicted = candidate.inputs[:, problem.x.width :][:, : problem.y.width]
    errors = problem.transformed[scored_pairs(problem)] - predicted
    transforms = problem.y.numbers.transforms
    variance = (errors.var(axis=0) * transforms.unit**2)[transforms.bent].max(initial=1e-9)
    return round(2 * np.log2(1 + _BENT_TAIL / variance))


def scored(candidate: Candidate, stretch: Stretch, problem: Problem) -> Scored:
    held_out, y = _held_out(candidate, stretch, problem), problem.observed[scored_pairs(problem)]
    shares = held_out[0][1].potential.spread_shares
    log_prob = log_sum_exp(_log_probs(held_out, problem) + np.log(shares))
    # Every candidate draws the same random numbers, so that their differences are not noise.
    rng = np.random.default_rng(0)
    count = int(np.clip(_DRAW_NUMBERS // y.size, 24, 200))
    draws = np.empty((len(y), count, problem.y.width + len(problem.y.sizes)))
    for own, part in held_out:
        draws[own] = Mixture((part,)).sample(count, rng)
    return Scored(candidate, log_prob + problem.y.log_jacobian(y), draws)


def exactly_scored(
    candidate: Candidate, stretch: Stretch, problem: Problem
) -> tuple[Floats, Floats]:
    """The log-density [scored pair] of the cells that were filled, and the labels' chances."""
    pairs = scored_pairs(problem)
    y = problem.observed[pairs]
    points = np.where(np.isnan(problem.y.encode(y)), np.nan, problem.points[pairs])
    log_prob, chances = problem.y.log_jacobian(y), np.empty((len(y), sum(problem.y.sizes)))
    for own, part in _held_out(candidate, stretch, problem):
        log_prob[own] += log_density(Mixture((part,)), points[own])
        if problem.y.sizes:
            chances[own] = Mixture((part,)).probabilities().T
    return log_prob, chances


def _held_out(
    candidate: Candidate, stretch: Stretch, problem: Problem
) -> list[tuple[Integers, Part]]:
    """For each member, its places among the scored pairs, and its mixture there."""
    folds = problem.folds[scored_pairs(problem)]
    found: list[tuple[Integers, Part]] = []
    for member, part in enumerate(candidate.parts(candidate.inputs)):
        if len(own := np.flatnonzero(folds == member)):
            found.append((own, replace(part, stretch=stretch).take(own)))
    return found


def _log_probs(held_out: list[tuple[Integers, Part]], problem: Problem) -> Floats:
    """[scored pair, spread]. Ties are spread out as in training, or a spike on one would pay."""
    u = problem.points[scored_pairs(problem)]
    result = np.empty((len(u), len(held_out[0][1].potential.spreads)))
    for own, part in held_out:
        result[own] = part.log_densities(u[own]).T
    return result
