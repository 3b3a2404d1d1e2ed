"""The settings' weights and sharpness, from their held-out densities and draws."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewpair.model.arrays import Floats, log_sum_exp
from fewpair.model.mixture.mixture import Stretch
from fewpair.training.export import HeldOut
from fewpair.training.mixture.candidates import Candidate, Scored, calibrated, scored, scored_pairs
from fewpair.training.mixture.noise import Guess, Noise, even_noise, uneven_noise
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
    scored: list[Scored]  # the candidates with weight
    weights: Floats
    noise: Noise
    held_out: HeldOut
    draws: Floats  # those of `held_out`, in the transformed space
    loss: float


def ranges_of(problem: Problem) -> Floats:
    """[2, y]: the least and the greatest u in training."""
    return np.array([problem.transformed.min(axis=0), problem.transformed.max(axis=0)])


def stack(candidates: Sequence[Candidate], guess: Guess, problem: Problem) -> Stack:
    """Weigh the candidates, let their noise depend on x, and then sharpen them all."""
    pairs = scored_pairs(problem)
    inputs, remoteness = (
        np.c_[problem.features[pairs], guess.held_out[pairs]],
        problem.remoteness[pairs],
    )

    def stretch(noise: Noise) -> Stretch:
        scales = noise.scales(inputs, remoteness)
        return Stretch(guess.held_out[pairs] * (1 - scales), scales)

    def weighed(noise: Noise) -> Stack:
        own = stretch(noise)
        every = [scored(calibrated(each, own, problem), own, problem) for each in candidates]
        weights = _weights(every, problem)
        kept = [each for each, weight in zip(every, weights, strict=True) if weight]
        return _mixed(kept, weights[weights > 0], noise, problem)

    best = weighed(even_noise(guess, problem))
    offsets = best.draws - guess.held_out[pairs, None]
    errors = (problem.transformed[pairs] - guess.held_out[pairs]) / np.sqrt(
        (offsets**2).mean(axis=1)
    )
    if uneven := uneven_noise(best.noise, inputs, errors, problem.held_out.samples[pairs]):
        best = min(best, weighed(uneven), key=lambda each: each.loss)
    # An average is wider than its parts.
    plain, own = best, stretch(best.noise)
    for factors in (_SHARPER, _WIDER):
        for factor in factors if best is plain else ():
            sharp = [scored(e.candidate.sharpened(factor), own, problem) for e in plain.scored]
            trial = _mixed(sharp, plain.weights, plain.noise, problem)
            if not trial.loss < best.loss:
                break
            best = trial
    return best


def _mixed(parts: list[Scored], weights: Floats, noise: Noise, problem: Problem) -> Stack:
    pairs = scored_pairs(problem)
    observed = problem.observed[pairs]
    log_prob = log_sum_exp(np.stack([each.log_prob for each in parts], 1) + np.log(weights))
    every = np.stack([each.draws for each in parts])
    source = np.random.default_rng(0).choice(len(every), every.shape[1:3], p=weights)
    transformed = np.take_along_axis(every, source[None, ..., None], axis=0)[0]
    draws = problem.y.decode(transformed)
    energy = energy_by_row(draws, observed, column_scale(observed)).mean()
    # Before rounding: an interval between two counts rightly covers more than it claims.
    miss = covered(transformed, problem.transformed[pairs]).mean() - _COVERAGE
    trust = observed.size / (observed.size + 200)
    loss = np.log(max(energy, 1e-12)) - log_prob.mean() / observed.shape[1]
    loss += trust * _COVERAGE_WEIGHT * miss**2
    return Stack(parts, weights, noise, HeldOut(pairs, draws, log_prob), transformed, float(loss))


def _weights(candidates: Sequence[Scored], problem: Problem) -> Floats:
    """Minimise NLL per column plus the log of the energy score.

    Errors larger by 1% add 0.01 to both. The NLL alone would chase thin directions that move no
    prediction. Weights are averaged over resamples of the pairs, which are few.
    """
    observed = problem.observed[scored_pairs(problem)]
    log_probs = np.stack([each.log_prob for each in candidates], axis=1)
    # A third of the draws tell the candidates apart well enough.
    decoded = [problem.y.decode(each.draws[:, :64]) for each in candidates]
    errors = [(each - observed[:, None]) / column_scale(observed) for each in decoded]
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
