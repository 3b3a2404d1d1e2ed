"""Quantiles of one-dimensional Gaussian mixtures, from their CDF.

Each evaluation of the CDF costs a pass over every Gaussian. Halley's method on Φ⁻¹(CDF), which is
nearly straight, needs two or three, where SciPy's bracketing search needs a dozen.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import ndtri

from fewpair.model.arrays import Floats
from fewpair.model.mixture.normal import mixture_cdf

_MAX_STEPS = 60
_CLOSE = 0.02  # a step this small, in deviations, leaves an error of about its cube
_RESOLUTION = 3e-7
_LEAST_IN_FLOAT32 = 1e-12


def mixture_quantiles(
    weights: Floats, means: Floats, deviations: Floats, levels: Sequence[float]
) -> Floats:
    """[level, case], for mixtures [component, case] of mean 0 and variance 1."""
    kind: Any = np.float32 if min(levels, default=1) >= _LEAST_IN_FLOAT32 else np.float64
    weights, means, deviations = (each.astype(kind) for each in (weights, means, deviations))
    weights /= weights.sum(axis=0)
    # The CDF keeps its digits only in the lower tail.
    found = [
        _lower(weights, means, deviations, level)
        if level <= 0.5
        else -_lower(weights, -means, deviations, 1 - level)
        for level in levels
    ]
    return np.reshape(found, (len(levels), weights.shape[1]))


def _lower(weights: Floats, means: Floats, deviations: Floats, level: float) -> Floats:
    target, precisions = float(ndtri(level)), 1 / deviations
    # The mixture's quantile lies among its components' own.
    own = means + target * deviations
    low, high = own.min(axis=0), own.max(axis=0)
    result = np.clip(target, low, high)
    close, last = _CLOSE / (weights * precisions).sum(axis=0), high - low
    cases = np.arange(len(result))
    for _ in range(_MAX_STEPS):
        at = result[cases]
        scores = at - means
        scores *= precisions
        cdf, heights = mixture_cdf(weights, scores)
        probit = ndtri(np.minimum(cdf, 1))
        heights *= precisions
        scores *= precisions
        with np.errstate(all="ignore"):
            density = heights.sum(axis=0)
            slope = density * np.exp(probit**2 / 2)
            bend = probit * slope - np.einsum("kc,kc->c", heights, scores) / density
            newton = (target - probit) / slope
            step = newton / (1 + newton * bend / 2).clip(0.5, 2.0)
        low, high = np.where(probit < target, at, low), np.where(probit < target, high, at)
        # Between modes the step is useless, and the bracket is halved instead.
        useful = (low <= at + step) & (at + step <= high) & (abs(step) <= last / 2)
        step = np.where(useful, step, (low + high) / 2 - at)
        result[cases] = at + step
        near = useful & (abs(target - probit) < _CLOSE)
        going = abs(step) > np.where(near, close, close * _CLOSE**2) + _RESOLUTION * abs(at)
        if not going.any():
            break
        last = np.where(useful, abs(step), high - low)
        if not going.all():
            cases, low, high, close, last = (a[going] for a in (cases, low, high, close, last))
            weights, means, precisions = (
                each.compress(going, axis=1) for each in (weights, means, precisions)
            )
    return result
