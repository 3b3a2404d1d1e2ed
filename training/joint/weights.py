"""Weights that make the pairs like all the rows of x, in case they were chosen by x."""

import numpy as np
from scipy.special import chdtri

from fewpair.model.arrays import Floats

_BY_CHANCE = 0.05


def balancing_weights(x: Floats, pairs: int) -> Floats:
    """[pair], with a mean of 1. `x` [row, term] has the pairs first.

    The pairs are tilted exponentially towards all the rows' mean, by as much of the gap as chance
    doesn't explain. So pairs that were chosen at random nearly always keep equal weights.
    """
    left, values, _ = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
    white = left[:pairs, values > 1e-6 * values.max(initial=0)] * np.sqrt(len(x))
    if len(x) == pairs or not white.size:
        return np.ones(pairs)
    gap = white.mean(axis=0)
    chi_square = gap @ gap / (1 / pairs - 1 / len(x))
    if chi_square <= chdtri(len(gap), _BY_CHANCE):
        return np.ones(pairs)
    logs = -white @ gap * (1 - len(gap) / chi_square)
    weights = np.exp(logs - logs.max())
    # Ionides' truncation, so that no pair stands for the whole population.
    weights = np.minimum(weights, weights.mean() * np.sqrt(pairs))
    return weights / weights.mean()
