"""One category of y given x: a blend of logistic regressions and a forest, by out-of-fold loss."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import log_softmax, softmax

from fewpair.model.arrays import Floats, Integers
from fewpair.training.preprocess.problem import Problem
from fewpair.training.regression.forest import tree_settings
from fewpair.training.runtime.stages import UNWATCHED, Stage

_PENALTIES = np.logspace(3, -3, 9)
_POWERS = np.geomspace(0.5, 2, 5)  # that sharpen the forest's probabilities
_FOREST_SHARES = np.linspace(0.1, 0.9, 9)
_MAX_ROWS, _SHIFTS = 3000, 8


@dataclass(frozen=True)
class _Candidates:
    """Fitted to pairs that may have only some of the labels."""

    frequencies: Floats  # [label], among all the rows of y
    seen: Integers
    pairs: int
    tables: Floats  # [penalty, 1 + feature, seen label]
    forest: Any | None

    def __call__(self, x: Floats) -> tuple[Floats, Floats]:
        """Probabilities [penalty, row, label] and [power, row, label]."""
        logistic = self._smoothed(softmax(np.c_[np.ones(len(x)), x] @ self.tables, axis=2))
        if self.forest is None:
            return logistic, logistic
        odds = np.log(self._smoothed(self.forest.predict_proba(x)) / self.frequencies)
        return logistic, softmax(np.multiply.outer(_POWERS, odds) + np.log(self.frequencies), 2)

    def _smoothed(self, probabilities: Floats) -> Floats:
        """As if one more pair had had a label at random."""
        found = np.zeros((*probabilities.shape[:-1], len(self.frequencies)))
        found[..., self.seen] = probabilities
        return (self.pairs * found + self.frequencies) / (self.pairs + 1)


@dataclass(frozen=True)
class Classifier:
    candidates: _Candidates
    weights: tuple[Floats, Floats]  # of the logistic regressions, and of the forests
    shift: Floats  # [label], of the log probabilities

    def predict(self, x: Floats) -> Floats:
        """Probabilities [row, label]."""
        return softmax(np.log(_weighted(self.weights, self.candidates(x))) + self.shift, axis=1)


def label_frequencies(codes: Floats, size: int) -> Floats:
    """None is 0."""
    counts = np.bincount(codes[~np.isnan(codes)].astype(int), minlength=size) + 0.5
    return counts / counts.sum()


def classify(
    problem: Problem, at: int, unpaired_x: Floats, stage: Stage = UNWATCHED
) -> tuple[Classifier, Floats]:
    """The classifier of one label column, and its out-of-fold probabilities [pair, label]."""
    x, folds = problem.sampled_x[: problem.pairs], problem.folds
    frequencies = label_frequencies(problem.codes[:, at], problem.y.sizes[at])
    cells, unpaired_codes = np.split(problem.codes[:, at], [problem.pairs])
    training = folds.training & ~np.isnan(cells)
    codes, fits = np.nan_to_num(cells).astype(int), []
    for kept in training:
        rows = problem.rng("classifier").permutation(np.flatnonzero(kept))[:_MAX_ROWS]
        fits.append(_fitted(x[rows], codes[rows], frequencies, problem))
        stage.report(len(fits) / len(training))

    # What each candidate gave each pair's own label, in the fold that held it out.
    held = [np.flatnonzero(folds.of_pair == fold) for fold in range(folds.count)]
    parts = [fit(x[rows]) for fit, rows in zip(fits, held, strict=False)]
    order, pairs = np.concatenate(held).argsort(), np.arange(len(x))
    logistic, forest = (
        np.hstack(each)[:, order][:, pairs, codes] for each in zip(*parts, strict=True)
    )

    share, unpaired = folds.effective_share(cells[:, None]), np.isfinite(unpaired_codes).sum()
    # A time series drifts, so its unpaired rows are another population than the pairs.
    unpaired *= not folds.time_ordered
    out_of_fold = np.empty((len(x), len(frequencies)))
    for fold, (fit, kept) in enumerate(zip(fits, training, strict=True)):
        weights = _weights(logistic[:, kept], forest[:, kept], share)
        predicted = _weighted(weights, fit(np.r_[x, unpaired_x]))
        classifier = Classifier(
            fit, weights, _shift(predicted, frequencies, unpaired / (unpaired + len(x)))
        )
        if fold < folds.count:
            out_of_fold[held[fold]] = classifier.predict(x[held[fold]])
    return classifier, out_of_fold


def _fitted(x: Floats, codes: Integers, frequencies: Floats, problem: Problem) -> _Candidates:
    seen, flexible = np.unique(codes), problem.options.preset == "default"
    tables, forest = np.zeros((len(_PENALTIES), 1 + x.shape[1], max(len(seen), 1))), None
    if not len(seen):
        return _Candidates(frequencies, np.zeros(1, int), 0, tables, None)
    # Imported here, as it takes as long as a whole quick fit.
    from sklearn.ensemble import ExtraTreesClassifier
    from sklearn.linear_model import LogisticRegression

    # They warn of stopping early, and of few rows to a label. Held-out pairs judge both.
    with warnings.catch_warnings(action="ignore"):
        logistic = LogisticRegression(warm_start=True, max_iter=60, tol=1e-3)
        for table, penalty in zip(tables, _PENALTIES, strict=True) if len(seen) > 1 else ():
            logistic.set_params(C=1 / penalty).fit(x, codes)
            # With two labels it gives the second's row alone.
            table[:, -len(logistic.coef_) :] = np.c_[logistic.intercept_, logistic.coef_].T
        if flexible:
            settings = tree_settings(x, problem.options.seed, least_leaf=2)
            settings["max_features"] = -(-settings["max_features"] // 2)
            forest = ExtraTreesClassifier(**settings).fit(x, codes)
    return _Candidates(frequencies, seen, len(x), tables, forest)


def _weights(logistic: Floats, forest: Floats, effective_share: float) -> tuple[Floats, Floats]:
    """From likelihoods [candidate, pair]. Averaging by the evidence is steadier than the best."""

    def belief(likelihoods: Floats) -> Floats:
        return softmax(effective_share * np.log(likelihoods).sum(axis=1))

    of_logistic, of_forest = belief(logistic), belief(forest)
    blends = np.c_[1 - _FOREST_SHARES, _FOREST_SHARES] @ [
        of_logistic @ logistic,
        of_forest @ forest,
    ]
    share = belief(blends) @ _FOREST_SHARES
    return (1 - share) * of_logistic, share * of_forest


def _weighted(weights: tuple[Floats, Floats], probabilities: tuple[Floats, Floats]) -> Floats:
    return np.tensordot(np.concatenate(weights), np.concatenate(probabilities), 1)


def _shift(predicted: Floats, frequencies: Floats, weight: float) -> Floats:
    """It moves the labels' frequencies over the rows of x by `weight` towards those in all y."""
    wanted = (1 - weight) * predicted.mean(axis=0) + weight * frequencies
    shift = np.zeros(len(frequencies))
    for _ in range(_SHIFTS):
        shift += np.log(wanted / np.exp(log_softmax(np.log(predicted) + shift, 1)).mean(axis=0))
    return shift
