"""Moves a regression so that, over the unpaired x, it has the mean and spread of the unpaired y.

A few pairs fix a regression's level and gain only roughly. Many unpaired rows fix them well,
if they come from the pairs' population.
"""

import numpy as np
from scipy.special import expit

from fewpair.model.arrays import Floats

_LEAST_ROWS = 30
# Priors: the log odds of one population, and how far apart two would lie, in y's deviations.
_SAME_LOG_ODDS, _APART = 2.0, 0.5
_MOST_GAIN = 0.3


def moment_matching(
    predicted: Floats, unpaired_y: Floats, noise: Floats, pairs: float
) -> tuple[Floats, Floats]:
    """The gain and offset [y] for predictions [unpaired x, y] whose errors have variance `noise`.

    `unpaired_y` is NaN where a value is missing.
    """
    counts = np.isfinite(unpaired_y).sum(axis=0)
    if min(len(predicted), counts.min()) < _LEAST_ROWS:
        return np.ones_like(noise), np.zeros_like(noise)
    mean, variance = np.nanmean(unpaired_y, axis=0), np.nanvar(unpaired_y, axis=0) + 1e-12
    middle, explained = predicted.mean(axis=0), predicted.var(axis=0) + 1e-12
    # The variance of the level, as the pairs have it and as the unpaired rows do.
    by_pairs, by_rest = noise / pairs, variance / counts + explained / len(predicted)
    miss, expected = mean - middle, by_pairs + by_rest
    evidence = _log_normal(miss, expected) - _log_normal(miss, expected + _APART**2 * variance)
    weight = expit(_SAME_LOG_ODDS + evidence.mean()) * by_pairs / expected
    wanted = np.sqrt(np.maximum(variance - noise, 0) / explained)
    # A variance is known less well than a mean, so the gain moves half as far.
    gain = 1 + weight / 2 * (wanted - 1).clip(-_MOST_GAIN, _MOST_GAIN)
    return gain, middle * (1 - gain) + weight * miss


def _log_normal(value: Floats, variance: Floats) -> Floats:
    return -(value**2 / variance + np.log(variance)) / 2
