"""How the noise's size depends on x, from the out-of-fold errors.

Its logarithm is a sum of parabolas, each in one covariate. Few covariates matter, so each step
averages over which one does, if any, by the evidence: first for all of y, then for each column.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from fewpair.model.arrays import Floats
from fewpair.model.file.graph import Graph

# The prior's variances, of the log deviation's slope and curvature in a standardised covariate.
_PRIORS = np.array([0.4, 0.1]) ** 2
_SHARED_STEPS = 3
_CONSTANT = 1e-6  # the range of a covariate that only rounding moves
_HELD_WITHIN = 0.03  # the share of the pairs at either end that a covariate is not followed to


@dataclass(frozen=True)
class Noise:
    """log size = [c, c²] · weights + bias, for covariates c, held between two ends and centred."""

    low: Floats  # [covariate]
    high: Floats
    centre: Floats
    weights: Floats  # [2 · covariate, y]
    bias: Floats  # [y]

    def log_sizes(self, covariates: Floats) -> Floats:
        held = covariates.clip(self.low, self.high) - self.centre
        return np.c_[held, held**2] @ self.weights + self.bias

    def emit(self, graph: Graph, covariates: str) -> str:
        held = graph("Sub", graph.clip(covariates, self.low, self.high), self.centre)
        powers = graph("Concat", held, graph("Mul", held, held), axis=1)
        return graph.affine(powers, self.weights, self.bias)


def fit_noise(covariates: Floats, errors: Floats, effective_share: float, shared: bool) -> Noise:
    """`errors` [pair, y] are NaN where y is missing. With `shared`, all columns get one size."""
    low, high = rounded_outwards(*np.quantile(covariates, [_HELD_WITHIN, 1 - _HELD_WITHIN], axis=0))
    held = covariates.clip(low, high)
    centre = (low + high) / 2
    # Scaled by the range too, or a rare label's indicator would get a prior as wide as its rarity.
    unit = np.where(
        np.ptp(held, axis=0) > _CONSTANT, np.maximum(held.std(axis=0), (high - low) / 4), np.inf
    )
    standard = ((held - centre) / unit).T
    basis = np.stack([standard, standard**2], axis=2)  # [covariate, pair, 2]
    basis -= basis.mean(axis=1, keepdims=True)

    width = errors.shape[1]
    found = np.zeros((len(basis), 2, width))
    for pooled in [True] * _SHARED_STEPS + [False] * (width > 1 and not shared):
        responses = _responses(errors * np.exp(-np.tensordot(basis, found, ([0, 2], [0, 1]))))
        responses = responses.mean(axis=1, keepdims=True) if pooled else responses
        found += _single_effect(basis, responses, effective_share)

    weights = np.r_[found[:, 0] / unit[:, None], found[:, 1] / unit[:, None] ** 2]
    noise = Noise(low, high, centre, weights, np.zeros(width))
    return replace(noise, bias=-np.log(np.exp(noise.log_sizes(covariates)).mean(axis=0)))


def rounded_outwards(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """To about a tenth of their range, so that neither end is a pair's own value."""
    step = 10.0 ** np.floor(np.log10(np.where(high > low, high - low, abs(high) + (high == 0)) / 5))
    return np.floor(low / step) * step, np.ceil(high / step) * step


def _responses(errors: Floats) -> Floats:
    """About how far each error's log size is from the usual one. A root is nearly normal."""
    roots = np.sqrt(abs(errors))
    usual = np.nansum(roots, axis=0) / np.isfinite(roots).sum(axis=0).clip(min=1)
    return np.nan_to_num(2 * (roots - usual) / (usual + 1e-300))


def _single_effect(basis: Floats, responses: Floats, effective_share: float) -> Floats:
    """The posterior mean of the coefficients [covariate, 2, response], if at most one has any."""
    precisions = effective_share / (responses.var(axis=0) + 1e-12)  # [response]
    grams = precisions[:, None, None, None] * (basis.mT @ basis) + np.diag(1 / _PRIORS)
    pulls = np.moveaxis(basis.mT @ responses * precisions, 2, 0)  # [response, covariate, 2]
    means = np.linalg.solve(grams, pulls[..., None])[..., 0]
    log_factors = (np.vecdot(means, pulls) - np.linalg.slogdet(grams * _PRIORS)[1]) / 2
    # The last has no covariate, and is as likely beforehand as all the others together.
    belief = softmax(np.c_[log_factors - np.log(len(basis)), np.zeros(len(means))], axis=1)
    return np.moveaxis(belief[:, :-1, None] * means, 0, 2)
