"""Weights for the settings, from their held-out densities and draws."""

from collections.abc import Sequence

import numpy as np

from model.arrays import Floats, log_sum_exp
from training.mixture.candidates import Candidate
from training.scores import column_scale

_LEAST_WEIGHT = 0.04
_RESAMPLES = 24
_ITERATIONS = 150


def stack(candidates: Sequence[Candidate], observed: Floats) -> Floats:
    """Minimise NLL per column plus the log of the energy score.

    Errors larger by 1% add 0.01 to both. The NLL alone would chase thin directions that move no
    prediction. Weights are averaged over resamples of the pairs, which are few.
    """
    scale = column_scale(observed)
    draws = [(each.draws - observed[:, None]) / scale for each in candidates]
    to_truth = np.stack([np.linalg.norm(each, axis=2).mean(axis=1) for each in draws], axis=1)
    rolled = [np.roll(each, 1, axis=1) for each in draws]
    between = np.array(
        [[np.linalg.norm(one - other, axis=2).mean(axis=1) for other in rolled] for one in draws]
    )
    between = (between + between.swapaxes(0, 1)) / 2  # [candidate, candidate, pair]
    log_probs = np.stack([each.log_prob for each in candidates], axis=1)
    densities = np.exp(log_probs - log_probs.max(axis=1, keepdims=True)) + 1e-300

    shares = np.random.default_rng(0).dirichlet(np.ones(len(observed)), _RESAMPLES)
    linear, quadratic = shares @ to_truth, np.moveaxis(between @ shares.T, 2, 0)
    weights = np.full((_RESAMPLES, len(candidates)), 1 / len(candidates))
    for _ in range(_ITERATIONS):
        pull = (quadratic @ weights[..., None])[..., 0]
        energy = np.vecdot(weights, linear - pull / 2)[:, None] + 1e-12
        gradient = (linear - pull) / energy
        gradient -= (shares / (weights @ densities.T)) @ densities / observed.shape[1]
        gradient -= np.vecdot(weights, gradient)[:, None]
        weights = weights * np.exp((-gradient).clip(-1, 1)) + 1e-9
        weights /= weights.sum(axis=1, keepdims=True)
    mean = weights.mean(axis=0)
    mean[mean < _LEAST_WEIGHT] = 0.0
    return mean / mean.sum()


def stacked_log_prob(candidates: Sequence[Candidate], weights: Floats) -> Floats:
    log_probs = np.stack([each.log_prob for each in candidates], axis=1)
    return log_sum_exp(log_probs[:, weights > 0] + np.log(weights[weights > 0]))


def stacked_draws(candidates: Sequence[Candidate], weights: Floats) -> Floats:
    draws = np.stack([each.draws for each in candidates])
    source = np.random.default_rng(0).choice(len(draws), draws.shape[1:3], p=weights)
    return np.take_along_axis(draws, source[None, ..., None], axis=0)[0]
