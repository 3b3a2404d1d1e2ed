"""Quantiles of one-dimensional Gaussian mixtures, from their CDF.

Each evaluation of the CDF costs a pass over every Gaussian. Halley's method on Φ⁻¹(CDF), which is
nearly straight, needs two or three, where SciPy's bracketing search needs a dozen.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from fewpair.model.arrays import Floats
from fewpair.model.mixture.normal import mixture_cdf

_MAX_STEPS = 60
_CLOSE = 0.03  # a step this small, in deviations, leaves an error of about its cube
_NO_LEAP = 0.5  # of the least deviation: a longer last step could cross a light spike unseen
_RESOLUTION = 3e-7


def mixture_quantiles(
    weights: Floats, means: Floats, deviations: Floats, levels: Sequence[float], guesses: Floats
) -> Floats:
    """[level, case], for mixtures [component, case] whose means are near 0."""
    precisions = 1 / deviations
    typical = np.einsum("kc,kc->c", weights, precisions)
    close = np.minimum(_CLOSE / typical, _NO_LEAP * deviations.min(axis=0))
    widest, farthest = deviations.max(axis=0), np.maximum(means.max(axis=0), -means.min(axis=0))
    found = []
    for level, guess in zip(levels, guesses.astype(means.dtype), strict=True):
        # The CDF keeps its digits only in the lower tail.
        sign, target = (1, float(ndtri(level))) if level <= 0.5 else (-1, float(ndtri(1 - level)))
        # The mixture's quantile lies among its components' own.
        bracket = target * widest - farthest, farthest
        own = means if sign == 1 else -means
        found.append(sign * _lower(weights, own, precisions, target, sign * guess, bracket, close))
    return np.array(found)


def _lower(
    weights: Floats,
    means: Floats,
    precisions: Floats,
    target: float,
    guess: Floats,
    bracket: tuple[Floats, Floats],
    close: Floats,
) -> Floats:
    """Where Φ⁻¹(CDF) is `target`."""
    low, high = bracket
    result, last = guess.clip(low, high), high - low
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
        going = np.where(near, abs(step) - close, high - low - close / 1000) > _RESOLUTION * abs(at)
        if not going.any():
            break
        last = np.where(useful, abs(step), high - low)
        if not going.all():
            cases, close, last = cases[going], close[going], last[going]
            low, high = low[going], high[going]
            weights, means, precisions = (
                each.compress(going, axis=1) for each in (weights, means, precisions)
            )
    return result
