"""Quantiles of one-dimensional Gaussian mixtures, from their exact CDF.

Each evaluation of the CDF costs a pass over thousands of Gaussians. Halley's method on Φ⁻¹(CDF),
which is nearly straight, needs two to five, where SciPy's bracketing search needs a dozen.
"""

import math

import numpy as np
from scipy.special import ndtr, ndtri

from fewpair.model.arrays import Floats

_MAX_STEPS = 100
_CLOSE = 1e-3  # a step this small, in deviations, leaves an error of about its cube


def mixture_quantile(weights: Floats, means: Floats, deviations: Floats, level: float) -> Floats:
    """[row], for weights and means [row, component] and deviations [component]."""
    if level > 0.5:
        # The CDF keeps its digits only in the lower tail.
        return -mixture_quantile(weights, -means, deviations, 1 - level)
    target, precisions = ndtri(level), 1 / deviations
    # The mixture's quantile lies among its components' own.
    own = means + target * deviations
    low, high = own.min(axis=1), own.max(axis=1)
    mean = np.vecdot(weights, means)
    variance = np.vecdot(weights, (means - mean[:, None]) ** 2) + weights @ deviations**2
    result = (mean + target * np.sqrt(variance)).clip(low, high)
    close, last = _CLOSE / (weights @ precisions), high - low
    rows = np.arange(len(result))
    for _ in range(_MAX_STEPS):
        at = result[rows]
        scores = (at[:, None] - means) * precisions
        probit = ndtri(np.vecdot(weights, ndtr(scores)))
        heights = weights * np.exp(np.maximum(scores * scores / -2, -700.0))
        with np.errstate(all="ignore"):
            density = heights @ precisions
            slope = density * np.exp(probit**2 / 2)
            bend = probit * slope - (heights * scores) @ precisions**2 / density
            newton = (target - probit) / slope
            step = newton / (1 + newton * bend / 2).clip(0.5, 2.0)
        low, high = np.where(probit < target, at, low), np.where(probit < target, high, at)
        # Between modes the step is useless, and the bracket is halved instead.
        useful = (low <= at + step) & (at + step <= high) & (abs(step) <= last / 2)
        step = np.where(useful, step, (low + high) / 2 - at)
        result[rows] = at + step
        near = useful & (abs(target - probit) < _CLOSE)
        going = abs(step) > np.where(near, close, close * _CLOSE**2) + 4 * math.ulp(1) * abs(at)
        if not going.any():
            break
        last = np.where(useful, abs(step), high - low)
        if not going.all():
            rows, low, high, close, last = (each[going] for each in (rows, low, high, close, last))
            weights, means = weights[going], means[going]
    return result
