"""Weights for several regressors, in each direction of y, from their out-of-fold errors."""

import numpy as np
from scipy.optimize import nnls

from fewpair.model.arrays import Floats
from fewpair.training.stats.pca import principal_axes

# As if so many pairs had shown all regressors to be as good, and all directions to be alike.
_EQUAL_PAIRS, _ALIKE_PAIRS = 4.0, 40.0
_PAIRS_PER_AXIS = 5


def blend_weights(errors: Floats, effective_share: float) -> Floats:
    """Errors [pair, y, regressor] → matrices [regressor, y, y] that sum to the identity.

    Weights by column suit the predictions, and by the errors' principal axes the joint density.
    A pair counts as `effective_share` of an independent one.
    """
    pairs, width, _ = errors.shape
    bases: list[Floats] = [np.eye(width)]
    shares = [_shares(errors, effective_share)]
    if width > 1 and pairs >= _PAIRS_PER_AXIS * width:
        bases.append(principal_axes(np.vecdot(errors, shares[0])))
        shares.append(_shares(bases[1] @ errors, effective_share))
    matrices = [(axes.T * own.T[:, None]) @ axes for axes, own in zip(bases, shares, strict=True)]
    return np.mean(matrices, axis=0)


def hedged_weights(errors: Floats) -> Floats:
    """The same, in inverse proportion to each regressor's squared error.

    A few periods can't tell which regressor will age best, nor how their errors will cancel.
    """
    precisions = 1 / ((errors**2).mean(axis=0) + 1e-24)
    shares = precisions / precisions.sum(axis=1, keepdims=True)
    return shares.T[:, None] * np.eye(len(shares))


def _shares(errors: Floats, effective_share: float) -> Floats:
    """Errors [pair, axis, regressor] → weights [axis, regressor]."""
    errors = errors / (np.sqrt((errors**2).mean(axis=0).min(axis=1))[:, None] + 1e-12)
    errors = errors * np.sqrt(effective_share)
    overall = _convex_weights(errors.reshape(-1, errors.shape[2]))
    by_axis = np.array([_convex_weights(axis) for axis in errors.swapaxes(0, 1)])
    pairs = effective_share * len(errors)
    return (pairs * by_axis + _ALIKE_PAIRS * overall) / (pairs + _ALIKE_PAIRS)


def _convex_weights(errors: Floats) -> Floats:
    """Weights ≥ 0 that sum to 1 and make the weighted error [row, regressor] least."""
    rows, regressors = errors.shape
    # With any other sum the errors only scale, so the last row gives the same weights as that rule.
    system = np.r_[errors, np.sqrt(_EQUAL_PAIRS) * np.eye(regressors), np.ones((1, regressors))]
    weights = nnls(system, np.r_[np.zeros(rows + regressors), 1.0])[0]
    return weights / weights.sum()
