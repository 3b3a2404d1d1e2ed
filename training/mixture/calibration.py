"""Turns a member's Gaussians into Student t's, of the width and tails that held-out pairs show.

A t is a mixture of one Gaussian at many variances. Its width and degrees of freedom are averaged
over their posterior, so few pairs give heavy tails by themselves.
"""

import numpy as np
from scipy.special import softmax

from fewpair.model.arrays import Floats
from fewpair.model.file.manifest import Spread

FACTORS = 2.0 ** np.arange(-5, 5.1, 0.5)  # on every variance
_FREEDOMS = np.array([4.0, 8.0, 20.0, 100.0])
_NEGLIGIBLE = 3e-3


def scale_mixtures(by_factor: Floats, weights: Floats) -> Floats:
    """Log densities [pair, factor], and each pair's weight [fit, pair] → shares [fit, factor]."""
    # A t's precision has a gamma distribution.
    precisions = FACTORS[:, None] / FACTORS  # [width, factor]
    tails = np.multiply.outer(_FREEDOMS / 2, np.log(precisions) - precisions)
    shares = softmax(tails, axis=2).reshape(-1, len(FACTORS))  # [freedom · width, factor]
    peaks = by_factor.max(axis=1, keepdims=True)
    log_likelihoods = np.log(np.exp(by_factor - peaks) @ shares.T + 1e-300)
    # The prior on the width's logarithm is standard normal.
    log_prior = np.tile(-(np.log(FACTORS) ** 2) / 2, len(_FREEDOMS))
    return softmax(weights @ log_likelihoods + log_prior, axis=1) @ shares


def spreads_of(shares: Floats, widening: float = 1.0) -> tuple[Spread, ...]:
    kept = shares > _NEGLIGIBLE
    return tuple(
        Spread(factor=f, weight=w)
        for f, w in zip(widening * FACTORS[kept], shares[kept], strict=True)
    )
