"""Each fold's coordinates z: y is white in them, and the mean's residuals are uncorrelated."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewpair.model.arrays import Floats, Integers
from fewpair.training.preprocess.folds import FOLDS, Folds
from fewpair.training.preprocess.problem import LEAST_VARIANCE

_FLOORS = np.geomspace(LEAST_VARIANCE, 1, 17)
_SHRINKAGES = np.linspace(0, 0.95, 8) ** 2
_RESIDUAL_RANGE = (LEAST_VARIANCE, 0.9)
_MAX_ROWS = 5000


@dataclass(frozen=True)
class Coordinates:
    """z = (u − centre) · rotation"""

    centres: Floats  # [fold, y]
    rotations: Floats  # [fold, y, y]
    residual_variances: Floats  # s² in z [fold, y]
    floor: float  # the variance of the noise that blurs u wherever it trains the potential


def fit_coordinates(u: Floats, residuals: Floats, held_out: Folds) -> Coordinates:
    """`u` is the pairs' y and then any unpaired y. A fold's held-out pairs take no part."""
    folds = held_out.of_pair
    each_fold = range(held_out.count)
    u = u[: len(folds) + _MAX_ROWS]
    every_fold = np.r_[folds, np.full(len(u) - len(folds), -1)]
    # The floor is for directions that few rows fail to span, and not for drift between the folds.
    floor = _variance_floor(u, np.r_[held_out.samples, np.arange(len(u) - len(folds))] % FOLDS)
    centres, whiteners, sources = [], [], []
    for fold in each_fold:
        kept = u[every_fold != fold]
        centres.append(kept.mean(axis=0))
        marginal = _moments(kept - centres[-1]) + floor * np.eye(u.shape[1])
        variances, axes = np.linalg.eigh(marginal)
        whiteners.append(axes / np.sqrt(variances))
        sources.append(_estimates(residuals[folds != fold], marginal, whiteners[-1]))
    held = [residuals[folds == fold] @ whiteners[fold] for fold in each_fold]
    mix = _best_mix(sources, held, np.linalg.inv(whiteners))
    variances, axes = np.linalg.eigh(np.tensordot(np.array(sources), mix, (1, 0)))
    rotations = np.array(whiteners) @ axes
    return Coordinates(np.array(centres), rotations, variances.clip(*_RESIDUAL_RANGE), floor)


def _moments(rows: Floats) -> Floats:
    return rows.T @ rows / len(rows)


def _variance_floor(u: Floats, folds: Integers) -> float:
    """The variance to add to y's covariance, by cross-validated Gaussian likelihood."""
    losses = np.zeros(len(_FLOORS))
    for fold in np.unique(folds):
        kept, held = u[folds != fold], u[folds == fold]
        variances, axes = np.linalg.eigh(_moments(kept - kept.mean(axis=0)))
        squares = (((held - kept.mean(axis=0)) @ axes) ** 2).sum(axis=0)
        floored = variances.clip(min=0) + _FLOORS[:, None]
        losses += (squares / floored + len(held) * np.log(floored)).sum(axis=1)
    # The least floor that does about as well as the best: a needless one blurs a precise fit.
    return float(_FLOORS[np.argmax(losses <= losses.min() + 0.01 * u.size)])


def _estimates(residuals: Floats, marginal: Floats, whitener: Floats) -> Floats:
    """Four estimates of the residuals' covariance, whitened: the sample's, then three to shrink to.

    They are its diagonal, its variances with y's correlations, and a multiple of y's covariance.
    """
    sample = _moments(residuals) + LEAST_VARIANCE * np.eye(len(marginal))
    ratios = np.sqrt(np.diag(sample) / np.diag(marginal))
    estimates = [sample, np.diag(np.diag(sample)), marginal * np.outer(ratios, ratios)]
    whitened = [whitener.T @ estimate @ whitener for estimate in estimates]
    return np.array([*whitened, np.eye(len(marginal)) * np.diag(whitened[0]).mean()])


def _best_mix(sources: Sequence[Floats], held: Sequence[Floats], unwhiteners: Floats) -> Floats:
    """The weights of the four estimates under which held-out residuals are likeliest.

    They are scored both jointly and column by column. In wide y the joint score is all thin
    directions, and would let the columns' own variances be several times too large.
    """

    def loss(mix: Floats) -> float:
        total = 0.0
        for estimates, rows, unwhitener in zip(sources, held, unwhiteners, strict=True):
            variances, axes = np.linalg.eigh(np.tensordot(mix, estimates, 1))
            variances = variances.clip(*_RESIDUAL_RANGE)
            total += ((rows @ axes) ** 2 / variances + np.log(variances)).sum()
            by_column = variances @ (axes.T @ unwhitener) ** 2
            total += ((rows @ unwhitener) ** 2 / by_column + np.log(by_column)).sum()
        return total

    shares = np.zeros(3)
    for index in (2, 0, 1):
        trials = np.tile(shares, (len(_SHRINKAGES), 1))
        trials[:, index] = _SHRINKAGES
        trials = trials[trials.sum(axis=1) <= 1]
        shares = min(trials, key=lambda trial: loss(np.r_[1 - trial.sum(), trial]))
    return np.r_[1 - shares.sum(), shares]
