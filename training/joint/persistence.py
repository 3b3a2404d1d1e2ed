"""How long errors last in a time series, from the held-out residuals."""

import numpy as np
from scipy.optimize import nnls
from scipy.special import ndtri

from fewpair.model.arrays import Floats
from fewpair.model.file.manifest import Clock
from fewpair.model.joint.persistence import knots_at
from fewpair.training.data.rows import Data

_RATIO, _MAX_LIFETIMES = 3.0, 8
_MAX_COUPLES = 200_000
_BY_CHANCE = 0.025


def clock_of(data: Data) -> Clock:
    gaps = np.diff(np.unique([] if data.times is None else data.times))
    return data.clock.model_copy(update={"step": float(np.median(gaps)) if len(gaps) else 1.0})


def fit_persistence(steps: Floats, residuals: Floats) -> tuple[list[float], Floats]:
    """Lifetimes, and the share of each column's variance [column, lifetime] that has each.

    The products of two rows' residuals [row, column] are regressed on what each lifetime would
    give them. NaN is missing.
    """
    order = np.argsort(steps, kind="stable")
    steps, residuals = steps[order], residuals[order]
    if not _are_autocorrelated(residuals):
        return [], np.zeros((residuals.shape[1], 0))
    lifetimes = _RATIO ** np.arange(_MAX_LIFETIMES)
    lifetimes = lifetimes[: max(1, np.count_nonzero(lifetimes <= np.ptp(steps) / _RATIO))]
    # Every short lag, and fewer and fewer of the long ones.
    lags = np.unique(
        np.geomspace(1, len(steps) // 2, max(16, _MAX_COUPLES // len(steps) // 20)).astype(int)
    )
    first = np.concatenate([np.arange(len(steps) - lag) for lag in lags])
    second = first + lags.repeat(len(steps) - lags)
    design = np.transpose([_correlations(steps[first], steps[second], each) for each in lifetimes])
    shares = np.zeros((residuals.shape[1], len(lifetimes)))
    for found, column in zip(shares, residuals.T, strict=True):
        products = column[first] * column[second]
        if (kept := np.isfinite(products)).any() and (variance := np.nanmean(column**2)):
            found[:] = nnls(design[kept], products[kept] / variance)[0]
    used = shares.any(axis=0)
    return lifetimes[used].tolist(), shares[:, used] / np.maximum(shares.sum(axis=1), 1)[:, None]


def _are_autocorrelated(residuals: Floats) -> bool:
    """Whether neighbours are alike beyond chance, in some column. A date alone makes no series."""
    filled = (column[column == column] for column in residuals.T)
    scores = [e[1:] @ e[:-1] / (e @ e + 1e-300) * np.sqrt(len(e)) for e in filled]
    return bool(max(scores) > -ndtri(_BY_CHANCE / len(scores)))


def _correlations(earlier: Floats, later: Floats, lifetime: float) -> Floats:
    (knot, first, second), (later_knot, third, fourth) = (
        knots_at(t, lifetime) for t in (earlier, later)
    )
    return (knot == later_knot) * (first * third + second * fourth) + (
        knot + 1 == later_knot
    ) * second * third
