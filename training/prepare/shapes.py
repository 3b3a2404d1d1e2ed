"""The shape of one numeric column: its transform, its wild cells, its bounds and its ties."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from fewpair.model.arrays import Flags, Floats, Integers
from fewpair.model.columns import NumberColumn, Transform
from fewpair.model.columns.transforms import Transforms

_MAX_LEVELS = 10
_QUANTILES = 400
_MIN_ROWS_FOR_SHAPE = 30
# A bend must leave at most this share of the straight column's misfit to a normal, and mend
# at least this much of it; otherwise it would spoil linear relations for little.
_BEND_RATIO, _BEND_GAIN = 0.5, 0.04
# A normal sample's own misfit is about 2 / rows, which must not pass for skew.
_BEND_NOISE = 4.0


def _forward(transform: Transform, values: Floats) -> Floats:
    return Transforms([transform]).forward(values[:, None])[:, 0]


def _bulk(ordered: Floats) -> Floats:
    """Sorted values without their outer 0.5%, and without at least one at each end."""
    cut = max(1, round(0.005 * len(ordered))) if len(ordered) > 4 else 0
    return ordered[cut : len(ordered) - cut]


def wild_cells(values: Floats) -> Flags:
    """Cells so far from the rest, even for a column of this skew, that they must be mistakes."""
    ordered = np.sort(values[~np.isnan(values)])
    distinct, counts = np.unique(ordered, return_counts=True)
    if len(distinct) < 3:
        return np.zeros(len(values), bool)
    # In a zero-heavy column, the other values are the ones that show what is usual.
    common = ordered[len(ordered) // 2]
    others = ordered[ordered != common] if counts.max() > len(ordered) / 2 else ordered
    bulk = _bulk(others)
    low, high = min(bulk[0], common), max(bulk[-1], common)
    reach = 3 * (high - low) * max(1.0, (20 / len(others)) ** 3)
    far = (values < low - reach) | (values > high + reach)
    if far.any():
        transform = fit_transform(ordered[(ordered >= low) & (ordered <= high)], bend=True)
        low, high = _forward(transform, np.array([low, high]))
        far[far] = abs(_forward(transform, values[far]) - (low + high) / 2) > 1.5 * (high - low)
    return far


def fit_transform(values: Floats, bend: bool) -> Transform:
    """Standardise, after an asinh if that brings a skewed or heavy-tailed column near normal."""
    centre, scale = float(np.median(values)), float(np.std(values - values[0]))
    best = Transform(centre=centre, scale=scale or abs(centre) or 1.0)
    if bend and len(values) >= _MIN_ROWS_FOR_SHAPE:
        best = _bent(np.sort(values), best)
    transformed = _forward(best, values)
    return best.model_copy(
        update={"shift": float(transformed.mean()), "unit": float(transformed.std()) or 1.0}
    )


def _bent(ordered: Floats, straight: Transform) -> Transform:
    low, high = ordered[0], ordered[-1]
    # Values piled up at an end stand for anything beyond it, so they say nothing of the shape.
    positions = np.flatnonzero((ordered > low) & (ordered < high))
    positions = positions[:: max(1, len(positions) // _QUANTILES)]
    inner, scores = ordered[positions], ndtri((positions + 0.5) / len(ordered))
    if len(np.unique(inner)) <= _MAX_LEVELS:
        return straight

    def misfit(transform: Transform) -> float:
        return 1 - np.corrcoef(_forward(transform, inner), scores)[0, 1] ** 2

    middle = float(np.median(inner))
    quartiles = np.subtract(*np.quantile(inner, [0.75, 0.25])) or straight.scale
    bends = [(middle, quartiles * width) for width in (2, 1, 0.5)]
    for end, away in ((low, -1), (high, 1)):
        reach = abs(middle - end)
        # Centred beyond the end, asinh is a logarithm of the distance from there.
        bends += [
            (end + away * reach * gap, reach * gap / 2) for gap in (2, 1, 0.5, 0.25, 0.1, 0.03)
        ]
    candidates = [Transform(centre=centre, scale=scale, bent=True) for centre, scale in bends]
    misfits, before = np.array(list(map(misfit, candidates))), misfit(straight)
    if misfits.min() > min(_BEND_RATIO * before, before - _BEND_GAIN - _BEND_NOISE / len(ordered)):
        return straight
    # The gentlest bend that does nearly as well as the best.
    good = np.flatnonzero(misfits <= misfits.min() + 0.1 * (before - misfits.min()))
    return max((candidates[index] for index in good), key=lambda each: each.scale / quartiles)


@dataclass(frozen=True)
class Shaped:
    """A y column, and the interval of the transformed space that each of its values stands for."""

    column: NumberColumn
    lower: Floats
    upper: Floats
    # The normal distribution that tied values are spread by.
    mean: float
    deviation: float


def plain_y(name: str, values: Floats) -> Shaped:
    """Standardised, and nothing more."""
    transform = fit_transform(values, bend=False)
    points = _forward(transform, values)
    levels = [float(values[0])] if values.min() == values.max() else None
    return Shaped(
        NumberColumn(name=name, transform=transform, levels=levels), points, points, 0.0, 1.0
    )


def shape_y(name: str, values: Floats) -> Shaped:
    distinct, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    rows = len(values)
    transform = fit_transform(values, bend=True)
    whole = bool((distinct == np.rint(distinct)).all()) and abs(distinct).max() < 2**53
    few = len(distinct) == 1 or (len(distinct) <= _MAX_LEVELS and rows >= 8 * len(distinct))
    piled = counts[[0, -1]] >= max(3, 0.01 * rows)
    low, high = _bounds(values, piled, transform, whole)
    piled &= [low == distinct[0], high == distinct[-1]]
    if few:
        column = NumberColumn(name=name, transform=transform, levels=distinct.tolist())
        edges = np.r_[-np.inf, (distinct[1:] + distinct[:-1]) / 2, np.inf]
        lower, upper = edges[:-1], edges[1:]
    else:
        column = NumberColumn(name=name, transform=transform, low=low, high=high, whole=whole)
        # A rounded reading stands for its whole step; left exact, it would attract a spike.
        step = float(np.diff(distinct).min()) if len(distinct) < 0.75 * rows else 0.0
        lower, upper = distinct - step / 2, distinct + step / 2
        if piled[0]:
            lower[0], upper[0] = -np.inf, distinct[0] + 0.5 * whole
        if piled[1]:
            lower[-1], upper[-1] = distinct[-1] - 0.5 * whole, np.inf
    lower, upper = _forward(transform, lower), _forward(transform, upper)
    mean, deviation = _latent_normal(upper[:-1], counts.cumsum()[:-1] / rows, counts[:-1])
    lower[0], upper[-1] = (
        -np.inf if few or piled[0] else lower[0],
        np.inf if few or piled[1] else upper[-1],
    )
    return Shaped(column, lower[inverse], upper[inverse], mean, deviation)


def _bounds(
    values: Floats, piled: Flags, transform: Transform, whole: bool
) -> tuple[float | None, float | None]:
    """An end that the data piles up against is a bound. Others get one farther out, or none."""
    ends = np.array([values.min(), values.max()])
    shoulders = np.quantile(values, [0.1, 0.9])
    near = abs(shoulders - ends) <= 0.5 * abs(np.median(values) - shoulders)
    crowded = piled & (near | (np.array([(values == end).mean() for end in ends]) >= 0.03))
    abrupt = near & (len(values) >= 2 * _MIN_ROWS_FOR_SHAPE)
    # sinh would otherwise turn a Gaussian tail into draws many times the largest value seen.
    far = ends + np.where(abrupt, 0.25, 0.5) * [-1, 1] * (ends[1] - ends[0])
    far = np.rint(far) if whole else far
    limited = abrupt | transform.bent
    # Counts and amounts that come near zero don't pass it.
    if far[0] < 0 <= ends[0] and (whole or limited[0]):
        far[0], limited[0] = 0.0, True
    low, high = (
        float(end) if is_bound else float(limit) if is_limited else None
        for end, is_bound, limit, is_limited in zip(ends, crowded, far, limited, strict=True)
    )
    return low, high


def _latent_normal(edges: Floats, shares: Floats, weights: Integers) -> tuple[float, float]:
    """The normal whose CDF comes nearest to `shares` at `edges`."""
    if not len(edges):
        return 0.0, 1.0
    scores = ndtri(shares)
    deviation = float(np.polyfit(scores, edges, 1)[0]) if len(edges) > 1 else 1.0
    return float(np.average(edges - deviation * scores, weights=weights)), deviation


def truncated_normal(
    mean: Floats | float, deviation: float, lower: Floats, upper: Floats, uniform: Floats
) -> Floats:
    """Draws from a normal, each held within its own interval."""
    low, high = (lower - mean) / deviation, (upper - mean) / deviation
    # ndtr keeps its digits only in the left tail, so intervals on the right are mirrored.
    sign = np.where(low > 0, -1.0, 1.0)
    start, end = ndtr(sign * low), ndtr(sign * high)
    scores = sign * ndtri((start + uniform * (end - start)).clip(1e-300, 1 - 1e-16))
    return (mean + deviation * scores).clip(lower, upper)
