"""CatBoost's uncertainty model, which gives a mean and a variance for one column."""

from collections.abc import Callable

import numpy as np
from catboost import CatBoostRegressor
from scipy.stats import norm

from benchmarks import folds
from benchmarks.peers import gaussian
from benchmarks.trials import Fitted
from fewpair.model.arrays import Floats

_DEPTHS = (2, 4, 6)
_TREES, _CHECK_EVERY = 300, 10


def _crps(y: Floats, mean: Floats, variance: Floats) -> float:
    """At the factor on the deviations that suits them, since they are rescaled in the end."""
    scale = np.sqrt(variance * np.mean((y - mean) ** 2 / variance)) + 1e-9
    z = (y - mean) / scale
    return float(np.mean(scale * (z * (2 * norm.cdf(z) - 1) + 2 * norm.pdf(z) - np.pi**-0.5)))


def _column(x: Floats, y: Floats, seed: int) -> tuple[Floats, Callable[[Floats], Floats]]:
    """Means and variances [2, row]: of the pairs, each held out, and as a function of new rows."""

    def train(depth: int, fold: int) -> tuple[float, tuple[CatBoostRegressor, Floats]]:
        held = folds.held_out(len(x), fold)
        booster = CatBoostRegressor(
            _TREES,
            learning_rate=0.06,
            depth=depth,
            loss_function="RMSEWithUncertainty",
            border_count=32,
            allow_const_label=True,
            random_seed=seed,
            thread_count=1,
            logging_level="Silent",
            allow_writing_files=False,
        )
        # It can't start from a variance of zero.
        jitter = 1e-4 * np.random.default_rng(seed).standard_normal((~held).sum())
        booster.fit(x[~held], y[~held] + jitter)
        stages = booster.staged_predict(x[held], eval_period=_CHECK_EVERY, thread_count=1)
        staged = np.array(list(stages)).mT
        staged[:, 1] = np.exp(2 * staged[:, 1])  # stages give the log of the deviation
        return min(_crps(y[held], *stage) for stage in staged), (booster, staged)

    members = folds.members(_DEPTHS, train)
    staged = np.empty((_TREES // _CHECK_EVERY, 2, len(x)))
    for fold, (_, own) in enumerate(members):
        staged[..., folds.held_out(len(x), fold)] = own
    best = int(np.argmin([_crps(y, *stage) for stage in staged]))

    def predict(x: Floats) -> Floats:
        trees = (best + 1) * _CHECK_EVERY
        each = [booster.predict(x, ntree_end=trees, thread_count=1).T for booster, _ in members]
        return np.mean(each, axis=0)

    return staged[best], predict


def catboost(x: Floats, y: Floats, seed: int = 0) -> Fitted:
    """Five boosters a column. Held-out residuals rescale the columns, and join them."""
    held_out, columns = zip(*(_column(x, each, seed) for each in y.T), strict=True)
    held_mean, held_variance = np.stack(held_out, axis=2)

    def predict(x: Floats) -> tuple[Floats, Floats]:
        mean, variance = np.stack([column(x) for column in columns], axis=2)
        return mean, np.sqrt(variance)

    return gaussian(predict, (y - held_mean) / np.sqrt(held_variance))
