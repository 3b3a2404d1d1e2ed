"""Peers that give quantiles of one column at a time. A Gaussian copula joins the columns."""

import contextlib
import itertools
import sys
from collections.abc import Callable
from functools import partial

import numpy as np
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError
from quantile_forest import ExtraTreesQuantileRegressor, RandomForestQuantileRegressor
from scipy.stats import norm
from sklearn.covariance import ledoit_wolf
from tabicl import TabICLRegressor

from benchmarks import folds
from benchmarks.trials import Fitted, UnavailableError
from fewpair.model.arrays import Floats

_LEVELS = (np.arange(50) + 0.5) / 50
# Quantiles [row, level]: of the pairs, each held out, and as a function of new rows.
Column = tuple[Floats, Callable[[Floats], Floats]]


def _joined(
    column: Callable[[Floats, Floats, int], Column], x: Floats, y: Floats, seed: int = 0
) -> Fitted:
    held_out, predictors = zip(*(column(x, each, seed) for each in y.T), strict=True)
    # A value that equals several quantiles gets the middle one's rank.
    ranks = np.sign(y[..., None] - np.stack(held_out, axis=1)).sum(axis=2)
    scores = norm.ppf(0.5 + ranks / (2 * len(_LEVELS) + 2))
    covariance = ledoit_wolf(scores)[0] + 1e-6 * np.eye(y.shape[1])

    def sample(x: Floats, n: int, rng: np.random.Generator) -> Floats:
        noise = rng.multivariate_normal(np.zeros(len(covariance)), covariance, (len(x), n))
        draws = norm.cdf(noise / np.sqrt(covariance.diagonal()))
        for index, predict in enumerate(predictors):
            for levels, quantiles in zip(draws[..., index], predict(x), strict=True):
                levels[:] = np.interp(levels, _LEVELS, quantiles)
        return draws

    return Fitted(sample)


def _pinball(y: Floats, quantiles: Floats) -> float:
    errors = y[:, None] - quantiles
    return float((errors * (_LEVELS - (errors < 0))).mean())


def _forest(x: Floats, y: Floats, seed: int) -> Column:
    """The kind of tree and the leaf size are chosen by the out-of-bag quantiles."""

    def grown(kind: type, leaf: int, trees: int) -> Column:
        options = {"min_samples_leaf": leaf, "max_samples_leaf": None, "bootstrap": True}
        forest = kind(trees, random_state=seed, **options).fit(x, y)
        predict = partial(forest.predict, quantiles=_LEVELS.tolist())
        return predict(x, oob_score=True), predict

    kinds = ExtraTreesQuantileRegressor, RandomForestQuantileRegressor
    settings = itertools.product(kinds, (1, 5))
    return grown(*min(settings, key=lambda each: _pinball(y, grown(*each, 50)[0])), 200)


def _tabicl(x: Floats, y: Floats, seed: int) -> Column:
    """As it comes. The folds only serve the copula."""

    def quantiles(own_x: Floats, own_y: Floats, asked: Floats) -> Floats:
        try:
            with contextlib.redirect_stdout(sys.stderr):
                model = TabICLRegressor(device="cpu", random_state=seed).fit(own_x, own_y)
        except (EntryNotFoundError, HfHubHTTPError) as error:
            raise UnavailableError("its weights could not be downloaded") from error
        return model.predict(asked, output_type="quantiles", alphas=_LEVELS.tolist())

    held_out = np.empty((len(x), len(_LEVELS)))
    for held in (folds.held_out(len(x), fold) for fold in range(folds.FOLDS)):
        held_out[held] = quantiles(x[~held], y[~held], x[held])
    return held_out, partial(quantiles, x, y)


quantile_forest = partial(_joined, _forest)
tabicl = partial(_joined, _tabicl)
