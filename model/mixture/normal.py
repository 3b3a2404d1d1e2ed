"""The normal distribution's CDF, in a form that NumPy runs in vector instructions.

SciPy's `ndtr` takes one number at a time, and would be most of a summary's cost. Here
Φ(−s) = exp(−s²/2) · t · P(t), with t = 1 / (1 + s/3.5). P is within 1 in 100,000 of its true value,
however far out s lies, and the exponential also serves the density.
"""

import numpy as np
from scipy.special import erfcx

from fewpair.model.arrays import Floats

_KNEE = 3.5
_NODES = (1 + np.cos(np.linspace(0, np.pi, 200)[:-1])) / 2
_TRUE = erfcx(_KNEE * (1 / _NODES - 1) / np.sqrt(2)) / (2 * _NODES)
_COEFFICIENTS = np.polyfit(_NODES, _TRUE, 6, w=1 / _TRUE).tolist()


def mixture_cdf(weights: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """Σ weight · Φ(score) over the first axis, and each term's weight · exp(−score²/2)."""
    t = np.abs(scores)
    # The ceiling keeps exp out of denormal numbers, which are many times slower.
    heights = np.minimum(t, 11.0 if scores.dtype == np.float32 else 38.0)
    heights *= heights
    heights *= -0.5
    np.exp(heights, out=heights)
    heights *= weights
    t += _KNEE
    np.divide(_KNEE, t, out=t)
    tails = t * _COEFFICIENTS[0]
    for coefficient in _COEFFICIENTS[1:]:
        tails += coefficient
        tails *= t
    tails *= heights
    # Above its mean, a Gaussian gives its weight less its tail.
    above = np.subtract(weights, tails, out=t)
    above -= tails
    above *= scores > 0
    tails += above
    return tails.sum(axis=0), heights
