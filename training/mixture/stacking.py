"""The settings' weights and sharpness, from their held-out densities and draws."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewpair.model.arrays import Floats, log_sum_exp
from fewpair.training.export import HeldOut
from fewpair.training.mixture.candidates import Candidate, scored_pairs, sharpened
from fewpair.training.prepare.problem import Problem
from fewpair.training.scores import column_scale, covered, energy_by_row

_LEAST_WEIGHT = 0.08
_RESAMPLES = 24
_ITERATIONS = 150
_SHARPER, _WIDER = (1.2, 1.45, 1.75, 2.2, 3.0), (0.85, 0.7)
# Above 0.9, since blending and stopping on the held-out pairs flatter them a little.
_COVERAGE, _COVERAGE_WEIGHT = 0.91, 25.0


@dataclass(frozen=True)
class Stack:
    candidates: list[Candidate]  # those with weight
    weights: Floats
    held_out: HeldOut
    loss: float


def stack(candidates: Sequence[Candidate], problem: Problem) -> Stack:
    """Weigh the candidates, and then sharpen them all: an average is wider than its parts."""
    decoder, observed = problem.y.decode, problem.observed[scored_pairs(problem)]
    weights = _weights(
        np.stack([each.log_prob for each in candidates], axis=1),
        [(decoder(each.draws) - observed[:, None]) / column_scale(observed) for each in candidates],
    )
    kept = [each for each, weight in zip(candidates, weights, strict=True) if weight]
    best = plain = _mixed(kept, weights[weights > 0], problem)
    for factors in (_SHARPER, _WIDER):
        for factor in factors if best is plain else ():
            sharp = [sharpened(each, factor, problem) for each in kept]
            trial = _mixed(sharp, plain.weights, problem)
            if not trial.loss < best.loss:
                break
            best = trial
    return best


def _mixed(candidates: list[Candidate], weights: Floats, problem: Problem) -> Stack:
    pairs = scored_pairs(problem)
    observed = problem.observed[pairs]
    log_prob = log_sum_exp(np.stack([each.log_prob for each in candidates], 1) + np.log(weights))
    every = np.stack([each.draws for each in candidates])
    source = np.random.default_rng(0).choice(len(every), every.shape[1:3], p=weights)
    transformed = np.take_along_axis(every, source[None, ..., None], axis=0)[0]
    draws = problem.y.decode(transformed)
    energy = energy_by_row(draws, observed, column_scale(observed)).mean()
    # Before rounding: an interval between two counts rightly covers more than it claims.
    miss = covered(transformed, problem.transformed[pairs]).mean() - _COVERAGE
    trust = observed.size / (observed.size + 200)
    loss = np.log(max(energy, 1e-12)) - log_prob.mean() / observed.shape[1]
    loss += trust * _COVERAGE_WEIGHT * miss**2
    return Stack(candidates, weights, HeldOut(pairs, draws, log_prob), float(loss))


def _weights(log_probs: Floats, errors: Sequence[Floats]) -> Floats:
    """Minimise NLL per column plus the log of the energy score.

    Errors larger by 1% add 0.01 to both. The NLL alone would chase thin directions that move no
    prediction. Weights are averaged over resamples of the pairs, which are few.
    """
    pairs, _, width = errors[0].shape
    to_truth = np.stack([np.linalg.norm(each, axis=2).mean(axis=1) for each in errors], axis=1)
    rolled = [np.roll(each, 1, axis=1) for each in errors]
    between = np.array(
        [[np.linalg.norm(one - other, axis=2).mean(axis=1) for other in rolled] for one in errors]
    )
    between = (between + between.swapaxes(0, 1)) / 2  # [candidate, candidate, pair]
    densities = np.exp(log_probs - log_probs.max(axis=1, keepdims=True)) + 1e-300

    shares = np.random.default_rng(0).dirichlet(np.ones(pairs), _RESAMPLES)
    linear, quadratic = shares @ to_truth, np.moveaxis(between @ shares.T, 2, 0)
    weights = np.full((_RESAMPLES, len(errors)), 1 / len(errors))
    for _ in range(_ITERATIONS):
        pull = (quadratic @ weights[..., None])[..., 0]
        energy = np.vecdot(weights, linear - pull / 2)[:, None] + 1e-12
        gradient = (linear - pull) / energy
        gradient -= (shares / (weights @ densities.T)) @ densities / width
        gradient -= np.vecdot(weights, gradient)[:, None]
        weights = weights * np.exp((-gradient).clip(-1, 1)) + 1e-9
        weights /= weights.sum(axis=1, keepdims=True)
    mean = weights.mean(axis=0)
    mean[mean < _LEAST_WEIGHT] = 0.0
    return mean / mean.sum()
