"""The mean of y given x: the regressors' blend, matched to the unpaired y, and the classifiers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fewpair.model.arrays import Flags, Floats
from fewpair.training.preprocess.problem import Problem
from fewpair.training.regression.blend import blend_weights, hedged_weights
from fewpair.training.regression.choice import TRANSPORT, regressors_for
from fewpair.training.regression.classifier import Classifier, classify
from fewpair.training.regression.linear import Sum, expected_errors
from fewpair.training.regression.matching import moment_matching
from fewpair.training.regression.process import FittedProcess
from fewpair.training.regression.regressor import CrossFit, Predictor, cross_fit
from fewpair.training.runtime.stages import UNWATCHED, Stage
from fewpair.training.runtime.tasks import Task, cores, run_tasks
from fewpair.training.stats.layers import Layers

MAX_LOG_ODDS = 7.0
_MATCHED_ROWS = 400


@dataclass(frozen=True)
class Mean:
    """A pair's out-of-fold values come from regressors and weights fitted without it."""

    out_of_fold: Floats  # u [pair, y]
    out_of_fold_probabilities: Floats  # [pair, label]
    pairs_alone: Floats  # `out_of_fold`, without transport and matching
    predictors: list[Predictor]
    seen: Flags  # [regressor, feature]
    weights: Floats  # [regressor, y, y]
    offset: Floats  # [y]
    classifiers: list[Classifier]
    relevance: Floats  # [output, feature]: how fast y changes along it, as 1 / length²

    def predict(self, x: Floats) -> Floats:
        """u [row, y]"""
        terms = zip(self.predictors, self.seen, self.weights, strict=True)
        return sum((each.predict(x * seen) @ weights for each, seen, weights in terms), self.offset)

    def probabilities(self, x: Floats) -> Floats:
        """[row, label]"""
        return np.hstack([x[:, :0], *(each.predict(x) for each in self.classifiers)])

    @property
    def layers(self) -> Layers | None:
        """The part of `predict` that a trained network gives, which can be served as it is."""
        for each, seen, weights in zip(self.predictors, self.seen, self.weights, strict=True):
            if isinstance(each, Sum) and isinstance(each.rest, Layers):
                return each.rest.seeing(seen).times(weights)
        return None

    @property
    def frequencies(self) -> Floats:
        """[label], among all the rows of y."""
        return np.concatenate([[], *(each.candidates.frequencies for each in self.classifiers)])

    def log_odds(self, probabilities: Floats) -> Floats:
        """How much likelier x makes each label."""
        return np.log(probabilities / self.frequencies).clip(-MAX_LOG_ODDS, MAX_LOG_ODDS)

    def errors(self, problem: Problem) -> Floats:
        """Out of fold, for each of `problem.targets`."""
        predicted = self.out_of_fold[:, problem.y.has_spare :], self.out_of_fold_probabilities
        return problem.targets - np.hstack(predicted)


def fit_mean(
    problem: Problem, stage: Stage = UNWATCHED, meanwhile: Callable[[], object] = lambda: None
) -> Mean:
    """This process calls `meanwhile` while others fit the regressors."""
    unpaired_x = problem.sampled_x[problem.pairs :][:_MATCHED_ROWS]
    seen = ~problem.from_line
    regressors = regressors_for(problem)
    tasks: list[Task[Any]] = [
        Task(name, 1, partial(cross_fit, each, problem, unpaired_x * seen))
        for name, each in regressors.items()
    ]
    tasks += [
        Task(f"label {at}", 1, partial(classify, problem, at, unpaired_x))
        for at in range(len(problem.y.sizes))
    ]
    # The first all start at once, since this process is too busy to start the next.
    flexible = cores() > 1 and problem.options.preset == "default"
    found = run_tasks(tasks, stage, max(cores(), len(regressors)) if flexible else 1, meanwhile)
    fits, classified = found[: len(regressors)], found[len(regressors) :]

    alone = [fit for name, fit in zip(regressors, fits, strict=True) if name not in TRANSPORT]
    if line := problem.line:
        unpaired = np.zeros(0)  # only matching reads it
        fits.append(CrossFit(line.whole, line.out_of_fold, unpaired))
        alone.append(CrossFit(line.whole, line.pairs_alone, unpaired))
    # The line has weighed the unpaired rows' level already.
    out_of_fold, weights, offset = _blended(fits, problem, matched=not line)
    predictors = [fit.predictor for fit in fits]
    return Mean(
        out_of_fold,
        np.hstack([out_of_fold[:, :0], *(probabilities for _, probabilities in classified)]),
        _blended(alone, problem, matched=False)[0],
        predictors,
        np.array([seen] * len(regressors) + [seen | True] * bool(problem.line)),
        weights,
        offset,
        [classifier for classifier, _ in classified],
        _relevance(predictors, problem.x.width),
    )


def _blended(
    fits: list[CrossFit], problem: Problem, *, matched: bool
) -> tuple[Floats, Floats, Floats]:
    """`Mean.out_of_fold`, `Mean.weights` and `Mean.offset`."""
    each_out_of_fold, blocks = np.array([fit.out_of_fold for fit in fits]), problem.folds.blocks
    errors = np.stack(
        [expected_errors(each - problem.expected) for each in each_out_of_fold], axis=2
    )
    out_of_fold = np.empty_like(problem.expected)
    # The last is no block, and gives the weights from all the pairs.
    for block in range(blocks.max() + 2):
        weights, offset = _blend(fits, errors, problem, block, matched)
        held = blocks == block
        out_of_fold[held] = (each_out_of_fold[:, held] @ weights).sum(axis=0) + offset
    return out_of_fold, weights, offset


def _blend(
    fits: list[CrossFit], errors: Floats, problem: Problem, block: int, matched: bool
) -> tuple[Floats, Floats]:
    """`Mean.weights` and `Mean.offset`, from the pairs outside one block."""
    folds, kept = problem.folds, problem.folds.blocks != block
    share = folds.effective_share(errors.mean(axis=2))
    # A time series drifts, so its unpaired rows are another population than the pairs.
    if folds.time_ordered:
        return hedged_weights(errors[kept]), np.zeros(problem.y.width)
    weights = blend_weights(errors[kept], share)
    if not matched:
        return weights, np.zeros(problem.y.width)
    blended = np.einsum("pyr,ryz->pz", errors[kept], weights)
    # By the mean absolute error, since one pair far from the rest can make up most of the squares.
    filled = np.isfinite(problem.expected[kept])
    noise = np.pi / 2 * ((abs(blended) * filled).sum(axis=0) / filled.sum(axis=0).clip(min=1)) ** 2
    predicted = (np.array([fit.unpaired[block] for fit in fits]) @ weights).sum(axis=0)
    missing = np.isnan(problem.y.numbers_of(problem.observed[problem.pairs :]))
    unpaired_y = np.where(missing, np.nan, problem.transformed[problem.pairs :])
    gain, offset = moment_matching(predicted, unpaired_y, noise + 1e-20, share * kept.sum())
    return weights * gain, offset


def _relevance(predictors: list[Predictor], features: int) -> Floats:
    """From the length scales of the Gaussian process on transformed columns, if there is one."""
    found = [
        each.process.kernels.precisions for each in predictors if isinstance(each, FittedProcess)
    ]
    return found[0] if found else np.ones((1, features))
