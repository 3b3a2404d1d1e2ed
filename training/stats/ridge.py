"""Ridge regression, with each column's penalty averaged by the evidence for it."""

from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from fewpair.model.arrays import Floats
from fewpair.training.stats.em import Imputer

Predictor = Callable[[Floats], Floats]

_PENALTIES = np.logspace(-9, 5, 36)
# The marginal likelihood is the steadier on few rows, and leave-one-out error assumes less.
_LEFT_OUT_SHARE = 0.3


def fit_ridge(features: Floats, u: Floats) -> Predictor:
    """The mean of two ridges: on y's own columns, and on its principal components."""
    x_mean, y_mean = features.mean(axis=0), u.mean(axis=0)
    axes = np.linalg.svd(u - y_mean, full_matrices=False)[2]
    weight, _ = _solve(features - x_mean, np.c_[u - y_mean, (u - y_mean) @ axes.T])
    width = u.shape[1]
    weight = (weight[:, :width] + weight[:, width:] @ axes) / 2
    return lambda asked: (asked - x_mean) @ weight + y_mean


def with_gaps_filled(features: Floats, u: Floats) -> Floats:
    """Each gap at its mean, given x and the errors that a ridge makes in the rest of its row."""
    predicted = np.zeros_like(u)
    for at, own in enumerate(~np.isnan(u.T)):
        if own.sum() > 1:
            x, y = features - features[own].mean(axis=0), u[own, at, None]
            weight, errors = _solve(x[own], y - y.mean())
            predicted[:, at] = x @ weight[:, 0] + y.mean()
            predicted[own, at] = (y - errors)[:, 0]
    errors = u - predicted
    return predicted + Imputer.fit(errors, np.full(u.shape[1], 1e-10)).expected(errors)


def left_out_errors(features: Floats, u: Floats) -> Floats:
    """[row, y]: each row's error under a ridge that is fitted to the others."""
    return _solve(features - features.mean(axis=0), u - u.mean(axis=0))[1]


def _solve(features: Floats, u: Floats) -> tuple[Floats, Floats]:
    """Weights and leave-one-out errors, for centred rows."""
    rows = len(features)
    left, singular, right = np.linalg.svd(features, full_matrices=False)
    projected = left.T @ u
    kept = singular**2 / (singular**2 + _PENALTIES[:, None])
    freedom = np.maximum(1 - left**2 @ kept.T - 1 / rows, 1e-12)  # [row, penalty]
    squares = [
        (((u - left @ (share[:, None] * projected)) / free[:, None]) ** 2).mean(axis=0)
        for share, free in zip(kept, freedom.T, strict=True)
    ]
    by_errors = -rows / 2 * np.log(np.array(squares) + 1e-300)
    by_likelihood = _log_likelihoods(singular, projected, u - left @ projected)
    belief = softmax(_LEFT_OUT_SHARE * by_errors + (1 - _LEFT_OUT_SHARE) * by_likelihood, axis=0)
    gains = singular / (singular**2 + _PENALTIES[:, None])
    weight = right.T @ ((gains.T @ belief) * projected)
    return weight, (u - features @ weight) / (freedom @ belief)


def _log_likelihoods(singular: Floats, projected: Floats, rest: Floats) -> Floats:
    """[penalty, y], with the weights and the noise's size integrated out."""
    rows, unfitted = len(rest), _PENALTIES[:, None] / (singular**2 + _PENALTIES[:, None])
    squares = (rest**2).sum(axis=0) + unfitted @ projected**2 + 1e-300
    found = np.log(unfitted).sum(axis=1)[:, None] / 2 - (rows - 1) / 2 * np.log(squares)
    if 1 < rows <= len(singular) + 1:
        # All the penalties that fit every row exactly are one model, and count as one.
        found += np.log(_PENALTIES / np.maximum(singular[rows - 2] ** 2, _PENALTIES))[:, None]
    return found
