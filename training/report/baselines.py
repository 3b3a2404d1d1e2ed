"""What the model is measured against. Like it, each sees only the pairs of the other folds."""

import numpy as np

from fewpair.model.arrays import Floats, choose
from fewpair.model.mixture.labels import spans
from fewpair.training.export.solution import HeldOut
from fewpair.training.preprocess.problem import Problem, indicators_of
from fewpair.training.preprocess.rough import rough_features
from fewpair.training.stats.ridge import fit_ridge

_MAX_PAIRS = 5000


def ignoring_x(problem: Problem, held: HeldOut) -> tuple[Floats, Floats]:
    """Draws [pair, draw, y] of other pairs' y, and how many pairs each one's came from."""
    y, rng = problem.users_y.observed[: problem.pairs], np.random.default_rng(0)
    draws, counts = np.empty_like(held.draws), np.empty(len(held.pairs))
    for fold, kept in enumerate(problem.folds.training[:-1]):
        own = problem.folds.of_pair[held.pairs] == fold
        draws[own] = y[rng.choice(np.flatnonzero(kept), (own.sum(), draws.shape[1]))]
        counts[own] = kept.sum()
    for values, drawn in zip(y.T, np.moveaxis(draws, 2, 0), strict=True):
        if len(filled := values[~np.isnan(values)]):
            drawn[np.isnan(drawn)] = rng.choice(filled, np.isnan(drawn).sum())
    return np.nan_to_num(draws), counts


def plain_ridge(problem: Problem, held: HeldOut) -> Floats:
    """Draws [pair, draw, y] from a ridge on the columns as given, with normal errors.

    A category's probabilities are the ridge's predictions of its indicators.
    """
    y, rng = problem.users_y.y, np.random.default_rng(0)
    observed, x = (
        problem.users_y.observed[: problem.pairs],
        rough_features(problem.data.x, problem.pairs),
    )
    targets = np.c_[y.numbers_of(observed), indicators_of(observed[:, y.labels_at], y.sizes)]
    counts = np.isfinite(targets).sum(axis=0).clip(min=1)
    targets = np.where(np.isnan(targets), np.nansum(targets, axis=0) / counts, targets)
    draws, x = np.empty_like(held.draws), np.c_[x, np.zeros(len(x))]
    for fold, kept in enumerate(problem.folds.training[:-1]):
        own, rows = (
            problem.folds.of_pair[held.pairs] == fold,
            rng.permutation(np.flatnonzero(kept))[:_MAX_PAIRS],
        )
        line, shape = fit_ridge(x[rows], targets[rows]), (own.sum(), draws.shape[1])
        means, probabilities = np.hsplit(line.predict(x[held.pairs[own]]), [y.width])
        root = np.linalg.qr(line.left_out_errors[:, : y.width], mode="r") / np.sqrt(len(rows))
        numbers = means[:, None] + rng.standard_normal((*shape, len(root))) @ root
        logits = np.log(probabilities.clip(min=1e-9)).repeat(shape[1], axis=0).T
        labels = [choose(logits[span], rng.random(logits.shape[1])) for span in spans(y.sizes)]
        draws[own] = y.joined(numbers, np.array(labels, float).T.reshape(*shape, len(labels)))
    return draws
