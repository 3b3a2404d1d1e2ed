"""The members' weights, from their out-of-fold densities and draws."""

import numpy as np

from fewpair.model.arrays import Flags, Floats
from fewpair.training.stats.scores import distances

_RESAMPLES, _ITERATIONS = 8, 150
_DRAWS = 64  # enough to tell the members apart
_LEAST_WEIGHT = 0.08


def member_weights(
    log_probs: Floats, draws: list[Floats], y: Floats, scale: Floats, training: Flags
) -> Floats:
    """[fit, member], for each set of `training` pairs [fit, pair]. `log_probs` is [pair, member].

    They minimise the NLL per column plus the log of the energy score: errors larger by 1% add 0.01
    to both. The NLL alone would chase thin directions that move no prediction. Pairs are few, so
    the weights are averaged over a Bayesian bootstrap.
    """
    draws, (pairs, width) = [each[:, :_DRAWS] for each in draws], y.shape

    def apart(one: Floats, other: Floats) -> Floats:
        return distances(one, other, y, scale).mean(axis=1)

    to_truth = np.stack([apart(each, y[:, None]) for each in draws], axis=1)
    rolled = [np.roll(each, 1, axis=1) for each in draws]
    between = np.array([[apart(one, other) for other in rolled] for one in draws])
    between = (between + between.swapaxes(0, 1)) / 2  # [member, member, pair]
    densities = np.exp(log_probs - log_probs.max(axis=1, keepdims=True)) + 1e-300

    shares = training[:, None] * np.random.default_rng(0).exponential(size=(_RESAMPLES, pairs))
    shares = (shares / (shares.sum(axis=2, keepdims=True) + 1e-300)).reshape(-1, pairs)
    linear, quadratic = shares @ to_truth, np.moveaxis(between @ shares.T, 2, 0)
    weights = np.full((len(shares), len(draws)), 1 / len(draws))
    for _ in range(_ITERATIONS):
        pull = (quadratic @ weights[..., None])[..., 0]
        energy = np.vecdot(weights, linear - pull / 2)[:, None] + 1e-12
        gradient = (linear - pull) / energy
        gradient -= (shares / (weights @ densities.T)) @ densities / width
        gradient -= np.vecdot(weights, gradient)[:, None]
        weights = weights * np.exp((-gradient).clip(-1, 1)) + 1e-9
        weights /= weights.sum(axis=1, keepdims=True)
    mean = weights.reshape(len(training), _RESAMPLES, -1).mean(axis=1)
    mean[mean < _LEAST_WEIGHT] = 0.0
    return mean / mean.sum(axis=1, keepdims=True)
