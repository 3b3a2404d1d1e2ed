"""Draws a value for each cell of y that is only known to lie in an interval, or is empty.

The mean's out-of-fold predictions say where. The mixtures then see whole rows.
"""

from dataclasses import dataclass

import numpy as np

from fewpair.model.arrays import Floats, truncated_normal
from fewpair.model.mixture.labels import spans
from fewpair.training.preprocess.problem import LEAST_VARIANCE, Problem, indicators_of
from fewpair.training.regression.mean import Mean
from fewpair.training.stats.em import Imputer

_ROUNDS = 12
_LEAST_NOISE = 0.2  # of a step
_LEAST_LABEL_VARIANCE = 0.01
_FINELY = 0.6  # of the error that rounding alone would give


@dataclass(frozen=True)
class Completed:
    points: Floats  # [row of y, y + label column]: u, and each label's index
    ends: Floats  # [2, y]: the least and the greatest u


def completed(problem: Problem, mean: Mean) -> Completed:
    rng, pairs, width = problem.rng("completion"), problem.pairs, problem.y.width
    held_out = mean.out_of_fold
    u = np.r_[_ties_redrawn(problem, held_out, rng), problem.transformed[pairs:]]
    empty = np.isnan(problem.y.encode(problem.observed))
    # The spare coordinate is noise already.
    empty[:, :width] &= not problem.y.has_spare
    codes = problem.codes
    if empty.any():
        labels = [slice(width + span.start, width + span.stop) for span in spans(problem.y.sizes)]
        indicators = indicators_of(codes, problem.y.sizes)
        rows = np.c_[np.where(empty[:, :width], np.nan, u), indicators]
        floors = np.where(np.arange(rows.shape[1]) < width, LEAST_VARIANCE, _LEAST_LABEL_VARIANCE)
        predicted, filled = np.c_[held_out, mean.out_of_fold_probabilities], rows.copy()
        errors = rows[:pairs] - predicted
        if empty[:pairs].any():
            filled[:pairs] = Imputer.fit(errors, floors, rng).drawn(errors, predicted, labels, rng)
        if empty[pairs:].any():
            alone = rows[pairs:]
            filled[pairs:] = Imputer.fit(rows, floors, rng).drawn(
                alone, np.zeros_like(alone), labels, rng
            )
        u = filled[:, :width]
        codes = np.reshape([filled[:, span].argmax(axis=1) for span in labels], (-1, len(u))).T
    u = u + np.sqrt(LEAST_VARIANCE) * rng.standard_normal(u.shape)
    return Completed(np.c_[u, codes], np.array([u.min(axis=0), u.max(axis=0)]))


def _ties_redrawn(problem: Problem, held_out: Floats, rng: np.random.Generator) -> Floats:
    """Spread over its whole step, a rounded y would get the rounding's noise a second time."""
    u, numbers = problem.transformed[: problem.pairs].copy(), problem.y.numbers
    lows, highs = numbers.intervals(problem.y.numbers_of(problem.observed[: problem.pairs]))
    for at, column in enumerate(numbers.columns):
        if len(rows := np.flatnonzero(~np.isnan(problem.expected[:, at]))) < 2:
            continue
        expected, predicted = problem.expected[rows, at], held_out[rows, at]
        if not (column.whole or column.levels):
            # A y that is predicted far more finely than its steps was not rounded to them.
            if np.median(abs(predicted - expected)) < _FINELY * np.median(
                abs(u[rows, at] - expected)
            ):
                u[rows, at] = expected
            continue
        low, high, uniform = lows[rows, at], highs[rows, at], rng.random(len(rows))
        least = _LEAST_NOISE * np.median(np.minimum(high - low, 1.0))
        for _ in range(_ROUNDS):
            noise = max(float(np.sqrt(np.mean((u[rows, at] - predicted) ** 2))), least)
            u[rows, at] = truncated_normal(predicted, noise, low, high, uniform)
    return u
