"""Draws a value for each cell of y that only says which side of a limit it lies on, as <0.5 does.

They come from a censored regression (Tobit's) on x and the rest of y, fitted by stochastic EM, on
whichever scale is likeliest.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import log_ndtr

from fewpair.model.arrays import Floats, Integers, truncated_normal
from fewpair.model.cells.text import quoted
from fewpair.model.errors import InputError
from fewpair.training.data.limits import MIN_PAIRS
from fewpair.training.data.rows import Data
from fewpair.training.preprocess.rough import rough_features, standardised
from fewpair.training.stats.ridge import shared_penalty

_ROUNDS = 60
_OTHER_COLUMNS = 30
_ROUNDED = 0.75  # a column with fewer distinct values for each row has a step
Map = Callable[[Floats], Floats]
# Each scale, its inverse, and the log of its slope. The cube root makes a gamma nearly normal.
_SCALES: list[tuple[Map, Map, Map]] = [
    (np.positive, np.positive, np.zeros_like),
    (np.cbrt, lambda u: u**3, lambda y: -np.log(3 * np.cbrt(y) ** 2)),
    (np.log, np.exp, lambda y: -np.log(y)),
]


def within_limits(data: Data, rng: np.random.Generator) -> Data:
    y, pairs = data.y, data.pairs
    if y.sides is None or not y.sides.any():
        return data
    cells, x = y.cells.copy(), rough_features(data.x, pairs)
    for at in np.flatnonzero(y.sides.any(axis=0)).tolist():
        values, sides = y.cells[:, at], y.sides[:, at]
        if len(np.unique(values[(sides == 0) & ~np.isnan(values)])) < MIN_PAIRS:
            message = f"column {quoted(y.names[at])} of y has hardly any value within its limits"
            raise InputError(f"{message}: name it in categories", field="y", column=y.names[at])
        others = standardised(np.delete(cells, [at, *y.labels], axis=1)[:, :_OTHER_COLUMNS])
        drawn = _drawn(others, values, sides, rng)
        if np.count_nonzero(~np.isnan(values[:pairs]) & (sides[:pairs] == 0)) >= MIN_PAIRS:
            drawn[:pairs] = _drawn(np.c_[x, others[:pairs]], values[:pairs], sides[:pairs], rng)
        low, high = data.bounds.get(at, (None, None))
        # An amount with a limit of detection is never negative.
        low = (
            0.0 if low is None and np.nanmin(values) >= 0 and (values[sides < 0] > 0).all() else low
        )
        drawn = _on_steps(drawn, values, sides).clip(-np.inf if low is None else low, high)
        cells[:, at] = np.where(sides, drawn, values)
    return replace(data, y=replace(y, cells=cells, sides=None))


def _drawn(features: Floats, values: Floats, sides: Integers, rng: np.random.Generator) -> Floats:
    filled, found = ~np.isnan(values), values.copy()
    features, values, sides = features[filled], values[filled], sides[filled]
    left, singular, _ = np.linalg.svd(features - features.mean(axis=0), full_matrices=False)
    best = -np.inf
    for forward, inverse, log_slope in _SCALES[: None if values.min() > 0 else 1]:
        u, likelihood = _tobit(left, singular, forward(values), sides, rng)
        if (likelihood := likelihood + log_slope(values[sides == 0]).sum()) > best:
            best, found[filled] = likelihood, inverse(u)
    return found


def _tobit(
    left: Floats, singular: Floats, limits: Floats, sides: Integers, rng: np.random.Generator
) -> tuple[Floats, float]:
    """Values within their intervals, and the log-likelihood of leave-one-out predictions."""
    u, beyond, likelihoods = limits.copy(), sides != 0, []
    lower, upper = np.where(sides < 0, -np.inf, limits), np.where(sides > 0, np.inf, limits)
    for _ in range(_ROUNDS):
        centred = u - u.mean()
        penalty = shared_penalty(left, singular, centred[:, None]) if len(singular) else 1.0
        kept = singular**2 / (singular**2 + penalty)
        freedom = np.maximum(1 - left**2 @ kept - 1 / len(u), 1e-6)
        errors = (centred - left @ (kept * (centred @ left))) / freedom
        means, noise = u - errors, np.sqrt(np.mean(errors**2)) + 1e-12 * u.std() + 1e-300
        scores = (limits - means) / noise
        terms = np.where(beyond, log_ndtr(-sides * scores), -(scores**2) / 2 - np.log(noise))
        likelihoods.append(terms.sum())
        ends = lower[beyond], upper[beyond]
        u[beyond] = truncated_normal(means[beyond], noise, *ends, rng.random(beyond.sum()))
    return u, float(np.mean(likelihoods[_ROUNDS // 2 :]))


def _on_steps(drawn: Floats, values: Floats, sides: Integers) -> Floats:
    """Rounded as the exact values are, if they repeat, and still beyond their limits."""
    exact = values[(sides == 0) & ~np.isnan(values)]
    distinct = np.unique(exact)
    if len(distinct) >= _ROUNDED * len(exact) and (distinct % 1).any():
        return drawn
    step = float(f"{np.diff(distinct).min():.6g}") if (distinct % 1).any() else 1.0
    rounded = np.rint(drawn / step) * step
    return np.where(
        sides * (rounded - values) < step / 1000, rounded + sides * step, rounded
    ).round(12)
