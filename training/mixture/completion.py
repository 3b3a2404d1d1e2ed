"""Draws a value for each cell of y that is only known to lie in an interval, or is empty.

The regressions' held-out predictions say where. All that follows them then sees whole rows.
"""

from dataclasses import replace

import numpy as np

from fewpair.model.arrays import Floats, truncated_normal
from fewpair.model.mixture.labels import spans
from fewpair.training.preprocess.problem import Problem, indicators_of
from fewpair.training.stats.em import Imputer

_ROUNDS = 12
_LEAST_NOISE = 0.2  # of a step
_NUMBER_FLOOR, _LABEL_FLOOR = 1e-10, 0.01


def completed(problem: Problem, held_out: Floats, chances: Floats, seed: int) -> Problem:
    """`held_out` [pair, y] predicts u, and `chances` [pair, label] the labels."""
    rng, pairs, width = np.random.default_rng([seed, 5]), problem.pairs, problem.y.width
    u = np.r_[_ties_redrawn(problem, held_out, rng), problem.transformed[pairs:]]
    empty = np.isnan(problem.y.encode(problem.observed))
    # The spare coordinate is noise already.
    empty[:, :width] &= not problem.y.has_spare
    codes = problem.codes
    if empty.any():
        labels = [slice(width + own.start, width + own.stop) for own in spans(problem.y.sizes)]
        indicators = indicators_of(codes, problem.y.sizes)
        rows = np.c_[np.where(empty[:, :width], np.nan, u), indicators]
        floors = np.where(np.arange(rows.shape[1]) < width, _NUMBER_FLOOR, _LABEL_FLOOR)
        predicted, filled = np.c_[held_out, chances], rows.copy()
        errors = rows[:pairs] - predicted
        if empty[:pairs].any():
            filled[:pairs] = Imputer.fit(errors, floors, rng).drawn(errors, predicted, labels, rng)
        if empty[pairs:].any():
            alone = rows[pairs:]
            filled[pairs:] = Imputer.fit(rows, floors, rng).drawn(
                alone, np.zeros_like(alone), labels, rng
            )
        u = filled[:, :width]
        codes = np.reshape([filled[:, own].argmax(axis=1) for own in labels], (-1, len(u))).T
    expected = np.where(np.isnan(problem.expected), u[:pairs], problem.expected)
    return replace(problem, transformed=u, codes=codes, expected=expected)


def _ties_redrawn(problem: Problem, held_out: Floats, rng: np.random.Generator) -> Floats:
    """Spread over its whole step, a rounded y would get the rounding's noise a second time."""
    u, numbers = problem.transformed[: problem.pairs].copy(), problem.y.numbers
    lows, highs = numbers.intervals(problem.y.numbers_of(problem.observed[: problem.pairs]))
    for at, column in enumerate(numbers.columns):
        if len(own := np.flatnonzero(~np.isnan(problem.expected[:, at]))) < 2:
            continue
        expected, predicted = problem.expected[own, at], held_out[own, at]
        if not (column.whole or column.levels):
            # A y that is predicted far more finely than its steps was not rounded to them.
            if np.median(abs(predicted - expected)) < 0.6 * np.median(abs(u[own, at] - expected)):
                u[own, at] = expected
            continue
        low, high, uniform = lows[own, at], highs[own, at], rng.random(len(own))
        least = _LEAST_NOISE * np.median(np.minimum(high - low, 1.0))
        for _ in range(_ROUNDS):
            noise = max(float(np.sqrt(np.mean((u[own, at] - predicted) ** 2))), least)
            u[own, at] = truncated_normal(predicted, noise, low, high, uniform)
    return u
