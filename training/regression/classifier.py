"""Each category of y given x: a blend of logistic regression and a forest, by held-out loss."""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import log_softmax, softmax

from fewpair.model.arrays import Floats, Integers
from fewpair.training.distil.rows import UNPAIRED_ROWS
from fewpair.training.preprocess.problem import Problem
from fewpair.training.regression.start import Start

_PENALTIES = 10.0 ** np.arange(3, -3.1, -0.75)
_TREES, _MAX_ROWS = 40, 3000
_POWERS = np.array([0.5, 0.75, 1.0, 1.4, 2.0])  # that sharpen the forest's probabilities
_SHARES = np.linspace(0.1, 0.9, 9)
_LEAST = 1e-4
_Probabilities = Callable[[Floats], Floats]  # [row, feature] → [variant, row, label]


def label_shares(problem: Problem, at: int) -> Floats:
    """Among all the rows of y. None is 0."""
    codes = problem.observed[:, problem.y.labels_at[at]]
    counts = np.bincount(codes[codes == codes].astype(int), minlength=problem.y.sizes[at]) + 0.5
    return counts / counts.sum()


def classify(problem: Problem, at: int, rows: Floats, seed: int, *, flexible: bool) -> Start:
    """The probabilities of one column's labels, held out and at `rows`."""
    codes, shares = (
        problem.observed[: problem.pairs, problem.y.labels_at[at]],
        label_shares(problem, at),
    )
    filled = np.flatnonzero(codes == codes)
    truth = codes[filled].astype(int)
    worth = len(np.unique(problem.held_out.samples)) / problem.pairs

    def cross_fitted(fit: Callable[[Floats, Integers], _Probabilities], refit: bool) -> Floats:
        """[variant, pair and then row, label]"""
        fits, parts = [], []
        for fold in range(problem.members):
            own = np.flatnonzero(problem.folds[filled] != fold)[:_MAX_ROWS]
            fits.append(_smoothed(fit, rows[filled[own]], truth[own], shares))
            parts.append(fits[-1](rows[: problem.pairs][problem.folds == fold]))
        held_out = np.concatenate(parts, axis=1)[:, problem.folds.argsort(kind="stable").argsort()]
        if refit:
            fits = [_smoothed(fit, rows[filled[:_MAX_ROWS]], truth[:_MAX_ROWS], shares)]
        return np.concatenate([held_out, np.mean([each(rows) for each in fits], axis=0)], axis=1)

    def averaged(variants: Floats) -> Floats:
        """By the evidence of the held-out pairs, which is steadier than taking the best."""
        evidence = worth * np.log(variants[:, filled, truth]).sum(axis=1)
        return np.tensordot(softmax(evidence), variants, 1)

    found = averaged(cross_fitted(_logistic, refit=True))
    if flexible:
        logs = np.log(cross_fitted(partial(_forest, seed=seed), refit=False)[0] / shares)
        forest = averaged(softmax(np.multiply.outer(_POWERS, logs) + np.log(shares), axis=2))
        found = averaged(found + np.multiply.outer(_SHARES, forest - found))
    if len(problem.observed) > problem.pairs:
        real = np.arange(min(len(problem.features), problem.pairs + UNPAIRED_ROWS))
        found = _matched(
            found, np.where(real < problem.pairs, real, problem.pairs + real), problem, at
        )
    return Start(found[: problem.pairs], found[problem.pairs :])


def _smoothed(
    fit: Callable[[Floats, Integers], _Probabilities], x: Floats, codes: Integers, shares: Floats
) -> _Probabilities:
    """Over all the labels, of which these pairs may have only some."""
    seen = np.unique(codes)
    fitted = fit(x, codes) if len(seen) > 1 else None
    doubt = 1 / (len(codes) + 1)

    def probabilities(asked: Floats) -> Floats:
        own = fitted(asked) if fitted else np.ones((1, len(asked), len(seen)))
        found = np.zeros((len(own), len(asked), len(shares)))
        found[..., seen] = own
        found = (1 - doubt) * found + doubt * shares + _LEAST / len(shares)
        variants = len(_PENALTIES) if fit is _logistic else 1
        return np.broadcast_to(
            found / found.sum(axis=2, keepdims=True), (variants, *found.shape[1:])
        )

    return probabilities


def _logistic(x: Floats, codes: Integers) -> _Probabilities:
    # Imported here, as it takes as long as a whole quick fit.
    from sklearn.linear_model import LogisticRegression

    estimator, tables = LogisticRegression(warm_start=True, max_iter=60, tol=1e-3), []
    for penalty in _PENALTIES:
        # It warns of stopping early, and of few rows to a label. Held-out pairs judge both.
        with warnings.catch_warnings(action="ignore"):
            estimator.set_params(C=1 / penalty).fit(x, codes)
        table = np.c_[estimator.intercept_, estimator.coef_]
        tables.append(np.r_[0 * table, table] if len(table) == 1 else table)
    return lambda asked: softmax(np.c_[np.ones(len(asked)), asked] @ np.array(tables).mT, axis=2)


def _forest(x: Floats, codes: Integers, seed: int) -> _Probabilities:
    from sklearn.ensemble import ExtraTreesClassifier

    forest = ExtraTreesClassifier(
        _TREES,
        min_samples_leaf=max(2, len(x) // 400),
        max_features=max(0.4, min(1.0, 3 / x.shape[1])) if x.shape[1] < 250 else 100,
        random_state=int(np.random.default_rng([seed, len(x), *codes[:20]]).integers(2**31)),
    )
    with warnings.catch_warnings(action="ignore"):
        forest.fit(x, codes)
    return lambda asked: forest.predict_proba(asked)[None]


def _matched(chances: Floats, real: Integers, problem: Problem, at: int) -> Floats:
    """Moved so that, over the `real` rows of x, each label is as common as among all the y."""
    logs, shares = np.log(chances), label_shares(problem, at)
    count = np.count_nonzero(~np.isnan(problem.observed[problem.pairs :, problem.y.labels_at[at]]))
    wanted = chances[real].mean(axis=0)
    wanted += (shares - wanted) * count / (count + problem.pairs)
    for _ in range(8):
        logs = log_softmax(logs + np.log(wanted / np.exp(logs[real]).mean(axis=0)), axis=1)
    return np.exp(logs)
