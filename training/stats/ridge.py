"""Ridge regression, with each column's penalty averaged by the evidence for it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from fewpair.model.arrays import Floats

_PENALTIES = np.logspace(-9, 5, 36)
# The marginal likelihood is the steadier on few rows, and leave-one-out error assumes less.
_LEFT_OUT_SHARE = 0.3


@dataclass(frozen=True)
class Affine:
    weights: Floats  # [feature, y]
    intercepts: Floats  # [y]

    @staticmethod
    def through(x: Floats, y: Floats | float, weights: Floats) -> "Affine":
        """The one that takes this x to this y."""
        return Affine(weights, y - x @ weights)

    def predict(self, x: Floats) -> Floats:
        return x @ self.weights + self.intercepts


@dataclass(frozen=True)
class Line(Affine):
    left_out_errors: Floats  # [row, y]: each row's error under the fit to the others


def fit_ridge(x: Floats, y: Floats) -> Line:
    rows, x_mean, y_mean = len(x), x.mean(axis=0), y.mean(axis=0)
    x, y = x - x_mean, y - y_mean
    left, singular, right = np.linalg.svd(x, full_matrices=False)
    projected = left.T @ y
    kept = singular**2 / (singular**2 + _PENALTIES[:, None])
    freedom = np.maximum(1 - left**2 @ kept.T - 1 / rows, 1e-12)  # [row, penalty]
    squares = [
        (((y - left @ (share[:, None] * projected)) / free[:, None]) ** 2).mean(axis=0)
        for share, free in zip(kept, freedom.T, strict=True)
    ]
    by_errors = -rows / 2 * np.log(np.array(squares) + 1e-300)
    by_likelihood = _log_evidence(left, singular, y, _PENALTIES)
    if 1 < rows <= len(singular) + 1:
        # All the penalties that fit every row exactly are one model, and count as one.
        exact = np.maximum(singular[rows - 2] ** 2, _PENALTIES)
        by_likelihood += np.log(_PENALTIES / exact)[:, None]
    belief = softmax(_LEFT_OUT_SHARE * by_errors + (1 - _LEFT_OUT_SHARE) * by_likelihood, axis=0)
    gains = singular / (singular**2 + _PENALTIES[:, None])
    weights = right.T @ ((gains.T @ belief) * projected)
    return Line(weights, y_mean - x_mean @ weights, (y - x @ weights) / (freedom @ belief))


def shared_penalty(left: Floats, singular: Floats, y: Floats) -> float:
    """One for all columns of a centred y, by generalised cross-validation, from the SVD of x."""
    along = np.square(left.T @ y).sum(axis=1)
    penalties = _PENALTIES * (np.mean(singular**2) + 1e-300)
    unfitted = penalties[:, None] / (singular**2 + penalties[:, None])
    squares = max(np.square(y).sum() - along.sum(), 0.0) + unfitted**2 @ along
    freedom = len(y) - 1 - (1 - unfitted).sum(axis=1)
    # With hardly any freedom left, both are only rounding.
    return float(penalties[np.where(freedom >= 0.5, squares / freedom**2, np.inf).argmin()])


def left_out_errors(x: Floats, y: Floats) -> Floats:
    """[row, y]: each row's error under a ridge that is fitted to the others."""
    return fit_ridge(x, y).left_out_errors


def log_evidence(x: Floats, y: Floats) -> Floats:
    """[y]: the marginal likelihood of a ridge whose penalty is 1, up to a constant."""
    left, singular, _ = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
    return _log_evidence(left, singular, y - y.mean(axis=0), np.ones(1))[0]


def _log_evidence(left: Floats, singular: Floats, y: Floats, penalties: Floats) -> Floats:
    """[penalty, y], from the SVD of x, with the weights and the noise's size integrated out."""
    projected = left.T @ y
    unfitted = penalties[:, None] / (singular**2 + penalties[:, None])
    squares = ((y - left @ projected) ** 2).sum(axis=0) + unfitted @ projected**2 + 1e-300
    return np.log(unfitted).sum(axis=1)[:, None] / 2 - (len(y) - 1) / 2 * np.log(squares)
