"""The settings' weights and sharpness, from their held-out densities and draws."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewpair.model.arrays import Floats, Integers, log_sum_exp, softmax
from fewpair.model.mixture.mixture import Mixture, Part, Stretch
from fewpair.training.export.solution import HeldOut
from fewpair.training.mixture.candidates import (
    Candidate,
    Scored,
    calibrated,
    exactly_scored,
    scored,
    scored_pairs,
)
from fewpair.training.preprocess.problem import Problem, indicators_of
from fewpair.training.regression.choice import Starts
from fewpair.training.scale.noise import Guess, Noise, even_noise, uneven_noise
from fewpair.training.stats.scores import column_scale, covered, distances, energy_by_row

STEPS = frozenset({"spreads", "widening", "uneven noise", "sharpening"})
_LATER = 1.2
_TRUSTS = np.linspace(0, 1, 6)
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
    trust: float = 1.0  # in its own chances of labels; the rest goes to the classifiers'

    def at(self, starts: Starts, lessons: Integers, problem: Problem) -> Mixture:
        """The unstretched mixture at some of the starts' rows."""
        parts: list[Part] = []
        for each, weight in zip(self.scored, self.weights, strict=True):
            own = each.candidate.parts(inputs_at(starts, each.candidate, lessons, problem))
            parts += [replace(part, gates=part.gates + np.log(weight / len(own))) for part in own]
        return Mixture(tuple(parts))


def inputs_at(starts: Starts, candidate: Candidate, lessons: Integers, problem: Problem) -> Floats:
    """The start is held where y has been seen. Beyond that, the stretch carries the mixture on."""
    predicted = starts[candidate.setting.start].predicted[lessons]
    return np.c_[
        starts.rows[lessons], predicted.clip(*ranges_of(problem)), starts.odds.predicted[lessons]
    ]


def ranges_of(problem: Problem) -> Floats:
    """[2, y]: the least and the greatest u in training."""
    return np.array([problem.transformed.min(axis=0), problem.transformed.max(axis=0)])


def stack(
    candidates: Sequence[Candidate], guess: Guess, problem: Problem, steps: Collection[str] = STEPS
) -> Stack:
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
        ready = [
            calibrated(each, own, problem) if "spreads" in steps else each for each in candidates
        ]
        every = [scored(each, own, problem) for each in ready]
        weights = _weights(every, problem)
        kept = [each for each, weight in zip(every, weights, strict=True) if weight]
        return _mixed(kept, weights[weights > 0], noise, problem)

    even = even_noise(guess, problem)
    best = weighed(even if "widening" in steps else replace(even, growth=0 * even.growth))
    even = best.noise
    # Twice: settings that stood in for uneven noise lose their weight, and leave more of it to fit.
    for _ in range(2 if "uneven noise" in steps else 0):
        spreads = np.sqrt(
            ((best.draws[..., : problem.y.width] - guess.held_out[pairs, None]) ** 2).mean(axis=1)
        )
        spreads *= stretch(even).scales / stretch(best.noise).scales
        errors = (problem.transformed[pairs] - guess.held_out[pairs]) / spreads
        uneven = uneven_noise(
            even, inputs, errors, problem.held_out.samples[pairs], one_scale=problem.one_scale
        )
        if not uneven or (trial := weighed(uneven)).loss >= best.loss:
            break
        best, dropped = trial, len(trial.scored) < len(best.scored)
        if not dropped:
            break
    # An average is wider than its parts.
    plain, own = best, stretch(best.noise)
    for factors in (_SHARPER, _WIDER) if "sharpening" in steps else ():
        for factor in factors if best is plain else ():
            sharp = [scored(e.candidate.sharpened(factor), own, problem) for e in plain.scored]
            trial = _mixed(sharp, plain.weights, plain.noise, problem)
            if not trial.loss < best.loss:
                break
            best = trial
    if problem.held_out.time_ordered:
        # A held-out stretch has pairs on both sides of it, or close by. Later rows have neither.
        later = replace(best.noise, bias=best.noise.bias + np.log(_LATER))
        wider = [scored(each.candidate, stretch(later), problem) for each in best.scored]
        best = _mixed(wider, best.weights, later, problem)
    return _exact(best, stretch(best.noise), guess.chances[pairs], problem)


def _exact(stacked: Stack, stretch: Stretch, classified: Floats, problem: Problem) -> Stack:
    """Scored on the cells that were there, and with its labels' chances blended."""
    found = [exactly_scored(each.candidate, stretch, problem) for each in stacked.scored]
    log_probs, chances = map(np.array, zip(*found, strict=True))
    blends = classified + np.multiply.outer(
        _TRUSTS, np.tensordot(stacked.weights, chances, 1) - classified
    )
    codes = problem.observed[stacked.held_out.pairs][:, problem.y.labels_at]
    evidence = np.nansum(indicators_of(codes, problem.y.sizes) * np.log(blends + 1e-9), axis=(1, 2))
    belief, log_prob = softmax(evidence, 0), log_sum_exp(log_probs.T + np.log(stacked.weights))
    held_out = replace(stacked.held_out, log_prob=log_prob, chances=np.tensordot(belief, blends, 1))
    return replace(stacked, held_out=held_out, trust=float(belief @ _TRUSTS))


def _mixed(parts: list[Scored], weights: Floats, noise: Noise, problem: Problem) -> Stack:
    pairs = scored_pairs(problem)
    observed = problem.observed[pairs]
    log_prob = log_sum_exp(np.stack([each.log_prob for each in parts], 1) + np.log(weights))
    every = np.stack([each.draws for each in parts])
    source = np.random.default_rng(0).choice(len(every), every.shape[1:3], p=weights)
    transformed = np.take_along_axis(every, source[None, ..., None], axis=0)[0]
    draws = problem.y.decode(transformed)
    energy = energy_by_row(draws, observed, column_scale(observed, problem.y.is_label)).mean()
    # Before rounding: an interval between two counts rightly covers more than it claims.
    miss = (
        covered(transformed[..., : problem.y.width], problem.transformed[pairs]).mean() - _COVERAGE
    )
    cells = np.isfinite(problem.y.numbers_of(observed)).sum()
    trust = cells / (cells + 200)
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
    (pairs, width), scale = observed.shape, column_scale(observed, problem.y.is_label)

    def apart(one: Floats, other: Floats) -> Floats:
        return distances(one, other, observed, scale).mean(axis=1)

    to_truth = np.stack([apart(each, observed[:, None]) for each in decoded], axis=1)
    rolled = [np.roll(each, 1, axis=1) for each in decoded]
    between = np.array([[apart(one, other) for other in rolled] for one in decoded])
    between = (between + between.swapaxes(0, 1)) / 2  # [candidate, candidate, pair]
    densities = np.exp(log_probs - log_probs.max(axis=1, keepdims=True)) + 1e-300

    shares = np.random.default_rng(0).dirichlet(np.ones(pairs), _RESAMPLES)
    linear, quadratic = shares @ to_truth, np.moveaxis(between @ shares.T, 2, 0)
    weights = np.full((_RESAMPLES, len(decoded)), 1 / len(decoded))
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
