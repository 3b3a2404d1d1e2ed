"""What a regressor is, and how it is fitted in each fold."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fewpair.model.arrays import Flags, Floats
from fewpair.training.preprocess.folds import FOLDS
from fewpair.training.preprocess.problem import Problem
from fewpair.training.runtime.stages import UNWATCHED, Stage


class Predictor(Protocol):
    def predict(self, x: Floats) -> Floats:
        """[row, feature] → [row, y]"""


class Regressor(Protocol):
    def fit(self, x: Floats, y: Floats) -> Predictor:
        """y is NaN where a value is missing. The regressor itself doesn't change."""

    def tuned(self, x: Floats, y: Floats) -> "Regressor":
        """With whatever is slow to choose fixed by these pairs, for fits to more of them."""
        return self


@dataclass(frozen=True)
class CrossFit:
    predictor: Predictor  # from all the pairs
    out_of_fold: Floats  # [pair, y]
    unpaired: Floats  # [block and then none, row, y]: each fit at the same unpaired x


@dataclass(frozen=True)
class _Average:
    predictors: list[Predictor]

    def predict(self, x: Floats) -> Floats:
        return np.mean([each.predict(x) for each in self.predictors], axis=0)


def cross_fit(
    regressor: Regressor, problem: Problem, unpaired_x: Floats, stage: Stage = UNWATCHED
) -> CrossFit:
    x, folds = problem.without_line[: problem.pairs], problem.folds
    # A flexible regressor would learn replicates by heart, so it gets their means.
    sample_x, sample_y = folds.sample_means(x), folds.sample_means(problem.expected)
    blocks, count = folds.sample_blocks, int(folds.blocks.max()) + 1
    tuned: list[Regressor] = []
    out_of_fold, predictors = np.empty_like(problem.expected), []
    for block in range(count):
        if block < FOLDS:
            outside = blocks % FOLDS != block
            tuned.append(regressor.tuned(sample_x[outside], sample_y[outside]))
        kept, held = blocks != block, folds.blocks == block
        predictors.append(tuned[block % FOLDS].fit(sample_x[kept], sample_y[kept]))
        out_of_fold[held] = predictors[-1].predict(x[held])
        stage.report((block + 1) / (count + 1))
    predictors.append(regressor.fit(sample_x, sample_y))
    # New rows will find a label known that only one block has, so its pairs borrow others' errors.
    if 0 < (lone := _has_lone_label(problem)).sum() < len(x) / 2:
        errors = np.nan_to_num(out_of_fold - problem.expected)[~lone]
        out_of_fold[lone] = predictors[-1].predict(x[lone]) + errors[: lone.sum()]
    unpaired = [each.predict(unpaired_x) for each in predictors if len(unpaired_x)]
    shape = count + 1, len(unpaired_x), problem.y.width
    # Each period's fit extrapolates in its own way, and their mean ages better than any one.
    predictor = _Average(predictors) if folds.time_ordered else predictors[-1]
    return CrossFit(predictor, out_of_fold, np.reshape(unpaired, shape))


def _has_lone_label(problem: Problem) -> Flags:
    """[pair]: whether it has a label of x that no other block has."""
    blocks, categories = problem.folds.blocks, problem.x.categories
    features = problem.features[: problem.pairs, problem.x.numbers.width :][:, : categories.width]
    has = features + categories.shares > 0.5
    blocks_with = sum(has[blocks == block].any(axis=0) for block in np.unique(blocks))
    return has @ (blocks_with == 1)
