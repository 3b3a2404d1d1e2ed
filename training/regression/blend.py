"""A weighted mean of several starts, with weights for each direction of y from held-out errors."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import nnls

from fewpair.model.arrays import Floats
from fewpair.training.regression.start import Start, principal_axes

_LEAST_WEIGHT = 0.02
_PAIRS_PER_AXIS = 5


def blend(starts: Sequence[Start], u: Floats) -> Start:
    """Weights by column suit the predictions, and by the errors' own axes the joint density."""
    if len(starts) == 1:
        return starts[0]
    errors = np.nan_to_num(np.stack([each.held_out - u for each in starts], -1))  # [pair, y, start]
    pairs, width = u.shape
    bases: list[Floats] = [np.eye(width)]
    shares = [_shares(errors)]
    if pairs >= _PAIRS_PER_AXIS * width:
        bases.append(principal_axes(np.vecdot(errors, shares[0])))
        shares.append(_shares(bases[1] @ errors))
    kept = np.flatnonzero(np.mean(shares, axis=(0, 1)) >= _LEAST_WEIGHT).tolist()
    weights = np.zeros((len(kept), width, width))
    for axes, share in zip(bases, shares, strict=True):
        own = share[:, kept].T + 1e-15
        weights += (axes.T * (own / own.sum(axis=0))[:, None]) @ axes / len(bases)
    chosen = [(starts[index], weight) for index, weight in zip(kept, weights, strict=True)]
    return Start(
        np.sum([start.held_out @ weight for start, weight in chosen], axis=0),
        np.sum([start.predicted @ weight for start, weight in chosen], axis=0),
    )


def _shares(errors: Floats) -> Floats:
    """Errors [pair, axis, start] → weights [axis, start]."""
    errors = errors / (np.sqrt((errors**2).mean(axis=0).min(axis=1))[:, None] + 1e-12)
    overall = _convex_weights(errors.reshape(-1, errors.shape[2]))
    own = np.array([_convex_weights(axis) for axis in errors.swapaxes(0, 1)])
    # An axis's own weights are noisy, so they count for more as the pairs grow in number.
    trust = len(errors) / (len(errors) + 40)
    return trust * own + (1 - trust) * overall


def _convex_weights(errors: Floats) -> Floats:
    """Weights ≥ 0 that sum to 1 and make the weighted error [row, start] least."""
    rows, starts = errors.shape
    # The identity is a mild pull towards equal weights; the last row holds the sum at 1.
    system = np.r_[errors, 2 * np.eye(starts), np.full((1, starts), 10.0 * np.sqrt(rows))]
    weights = nnls(system, np.r_[np.zeros(rows + starts), 10.0 * np.sqrt(rows)])[0]
    return weights / weights.sum()
