"""The values that a y column can take, and the interval that each of its cells stands for.

A restriction is a claim of certainty, so each needs evidence: values piled on an end, a natural end
that the noise would have crossed by now, or a few levels that recur.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from fewpair.model.arrays import Floats, Integers, truncated_normal
from fewpair.model.columns import NumberColumn, Transform
from fewpair.training.stats.transforms import MAX_LEVELS, fit_transform, forward

Bounds = tuple[float | None, float | None]
# An end is real if so many rows would have passed it otherwise, and none has: the rule of three.
_CROSSINGS = 3.0
_CROSSINGS_OF_COUNTS = 0.3  # whole numbers that are never negative are probably counts anyway
_PILED = 3  # Poisson deviations by which an end's count exceeds that of so many neighbours
_ROWS_PER_LEVEL = 8
_RARE = 0.02  # among consecutive whole numbers, a rarer value suggests a tail of others
_DISTINCT = 0.75  # a column with fewer distinct values for each row was rounded
# Levels were set by design if x's predictions of them lie so many deviations apart.
_DESIGNED = 7.0
_TIE_POINTS = 16


@dataclass(frozen=True)
class Shaped:
    """A y column, and the interval of the transformed space that each of its values stands for."""

    column: NumberColumn
    lower: Floats
    upper: Floats
    # The normal distribution that tied values are spread by.
    mean: float = 0.0
    deviation: float = 1.0


def plain_y(name: str, values: Floats, bounds: Bounds = (None, None)) -> Shaped:
    """Standardised, and nothing more."""
    transform = fit_transform(values, asinh=False)
    points = forward(transform, values)
    levels = [float(values[0])] if values.min() == values.max() else None
    column = NumberColumn(
        name=name, transform=transform, levels=levels, low=bounds[0], high=bounds[1]
    )
    return Shaped(column, points, points)


def is_designed(paired: Floats, predicted: Floats) -> bool:
    """Whether y is a few standards, such as known concentrations, between which new rows lie."""
    levels, level, counts = np.unique(paired, return_inverse=True, return_counts=True)
    if len(levels) < 3 or np.median(counts) < 2:
        return False
    means = np.bincount(level, predicted) / counts
    variances = np.bincount(level, (predicted - means[level]) ** 2) / np.maximum(counts - 1, 1)
    steps = np.diff(means)
    noise = np.sqrt((variances[1:] + variances[:-1]) / 2)
    return bool((steps > 0).all() and np.median(steps - _DESIGNED * noise) > 0)


def shape_y(
    name: str, values: Floats, transform: Transform, errors: Floats, bounds: Bounds
) -> Shaped:
    """`errors` are a rough regression's at the first values. `bounds` overrule those found."""
    distinct, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    rows = len(values)
    whole = bool((distinct == np.rint(distinct)).all()) and np.spacing(abs(distinct).max()) <= 1
    few = len(distinct) <= MAX_LEVELS and rows >= _ROWS_PER_LEVEL * len(distinct)
    counting = whole and np.median(np.diff(distinct, prepend=distinct[0] - 1)) == 1
    # A rare value shows that there are others still to see.
    recur = few and counts.min() >= (_RARE * rows if counting else 2)
    if few and _is_reading(values, errors, distinct):
        few = recur = False
    if len(distinct) == 1 or recur:
        column = NumberColumn(name=name, transform=transform, levels=distinct.tolist())
        edges = np.r_[-np.inf, (distinct[1:] + distinct[:-1]) / 2, np.inf]
        lower, upper = edges[:-1], edges[1:]
    else:
        low = float(distinct[0]) if _is_piled(counts[::-1], few) else None
        high = float(distinct[-1]) if _is_piled(counts, few) else None
        low, high = _natural_ends(values, errors, whole, low, high)
        # Skewed whole numbers that are never negative are counts.
        low = 0.0 if low is None and whole and transform.bent and distinct[0] >= 0 else low
        low, high = (
            found if given is None else given
            for given, found in zip(bounds, (low, high), strict=True)
        )
        whole &= all(end is None or end == round(end) for end in (low, high))
        column = NumberColumn(name=name, transform=transform, low=low, high=high, whole=whole)
        # A rounded reading stands for its whole step; left exact, it would attract a spike.
        step = float(np.diff(distinct).min()) if len(distinct) < _DISTINCT * rows else 0.0
        lower, upper = distinct - step / 2, distinct + step / 2
        if low == distinct[0]:
            lower[0], upper[0] = -np.inf, distinct[0] + 0.5 * whole
        if high == distinct[-1]:
            lower[-1], upper[-1] = distinct[-1] - 0.5 * whole, np.inf
    lower, upper = (_forward_edges(transform, each) for each in (lower, upper))
    mean, deviation = _latent_normal(upper[:-1], counts.cumsum()[:-1] / rows, counts[:-1])
    return Shaped(column, lower[inverse], upper[inverse], mean, deviation)


def _is_reading(values: Floats, errors: Floats, distinct: Floats) -> bool:
    """Whether y is a rounded measurement: it follows x in even steps, and ends where x does."""
    steps, noise = np.diff(distinct), float(np.sqrt(np.mean(errors**2))) + 1e-300
    if len(steps) < 3 or not np.allclose(steps / steps[0], 1) or noise > values.std() / 2:
        return False
    # A rating scale starts at 0 or 1, or is symmetric about 0.
    if distinct[0] in (0, steps[0], -distinct[-1]):
        return False
    predicted = values[: len(errors)] - errors
    beyond = np.array([distinct[0] - predicted, predicted - distinct[-1]]) - steps[0] / 2
    return bool(ndtr(beyond / noise).sum(axis=1).max() < _CROSSINGS)


def _forward_edges(transform: Transform, edges: Floats) -> Floats:
    return np.where(np.isinf(edges), edges, forward(transform, edges))


def _is_piled(counts: Integers, few: bool) -> bool:
    """Whether the last of the distinct values is too common for there to be more beyond it."""
    beside = max(1.0, float(np.median(counts[:-1][-_PILED:])))
    if counts[-1] > beside + _PILED * np.sqrt(beside):
        return True
    # On a short scale, if counts fell off geometrically the next value would have turned up.
    return bool(few and counts[-1] ** 2 >= 2 * counts[-2] and counts[-1] >= _PILED)


def _natural_ends(
    values: Floats, errors: Floats, whole: bool, low: float | None, high: float | None
) -> Bounds:
    """Adds an end at 0, 1 or 100 that no value passes, though the noise should have."""
    noise = max(float(np.sqrt(np.mean(errors**2))), 1e-300)
    predicted = values[: len(errors)] - errors

    def crossings(end: float, side: int) -> float:
        return ndtr((side * (predicted - end) - 0.5 * whole) / noise).mean() * len(values)

    needed = _CROSSINGS_OF_COUNTS if whole else _CROSSINGS
    if high is None and values.max() <= 0:
        return low, 0.0 if crossings(0.0, 1) >= needed else None
    if values.min() < 0:
        return low, high
    below = crossings(0.0, -1)
    if low is None and below >= needed:
        low = 0.0
    top = 1.0 if values.max() <= 1 else 100.0
    if high is None and not low and values.max() <= top:
        above = crossings(top, 1)
        # For a proportion, the evidence at its two ends adds up.
        if (low == 0 or below >= 1) and above >= 1 and below + above >= _CROSSINGS:
            return 0.0, top
    return low, high


def _latent_normal(edges: Floats, below: Floats, weights: Integers) -> tuple[float, float]:
    """The normal whose CDF comes nearest to `below` at `edges`."""
    if not len(edges):
        return 0.0, 1.0
    scores = ndtri(below)
    deviation = float(np.polyfit(scores, edges, 1)[0]) if len(edges) > 1 else 1.0
    return float(np.average(edges - deviation * scores, weights=weights)), deviation


def spread_ties(shaped: Shaped, uniform: Floats) -> Floats:
    """A point of the transformed space for every cell, within the interval that it stands for."""
    return truncated_normal(shaped.mean, shaped.deviation, shaped.lower, shaped.upper, uniform)


def tie_means(shaped: Shaped, rows: int) -> Floats:
    """The mean of `spread_ties` for each of the first cells."""
    uniform = (np.arange(_TIE_POINTS)[:, None] + 0.5) / _TIE_POINTS
    ends = shaped.lower[:rows], shaped.upper[:rows]
    return truncated_normal(shaped.mean, shaped.deviation, *ends, uniform).mean(axis=0)
