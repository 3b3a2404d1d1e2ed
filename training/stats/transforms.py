"""The transform of one numeric column, from the shape of its values alone."""

import numpy as np
from scipy.special import ndtri

from fewpair.model.arrays import Floats
from fewpair.model.columns import Transform
from fewpair.model.columns.relations import PRECISION
from fewpair.model.columns.transforms import MAX_KNOT, Transforms

# A column with no more values than a scale of 0 to 10 may be discrete, and shows no shape.
MAX_LEVELS = 11
_MIN_ROWS = 15  # fewer rows show no shape either
_QUANTILES = 400  # at most about so many values are compared with a normal's
_TAIL = 0.02  # the share of the sizes, at each end, that a span of decades leaves out
_DECADE = 10.0
# Of asinh's linear part, relative to the column's spread.
_WIDTHS = np.array([2, 1, 0.5, 0.25, 0.1, 0.03])
# A transform spoils linear relations, so it must halve the misfit to a normal, and gain this too.
_MIN_GAIN = 0.04
# The share of the best gain that may be given up for a logarithm, and for a gentler curve.
_FOR_LOGARITHM, _FOR_GENTLER = 0.25, 0.1
_KNOT_MARGIN = 1.0  # as an angle: the tangent starts about e times as far out as the data ends


def forward(transform: Transform, values: Floats) -> Floats:
    return Transforms([transform]).forward(values[:, None])[:, 0]


def without_knot(transform: Transform) -> Transform:
    """For measuring values far beyond those that it was fitted to."""
    return transform.model_copy(update={"knot": MAX_KNOT})


def fit_transform(values: Floats, asinh: bool) -> Transform:
    """Standardises. With `asinh`, it first transforms a skewed or heavy-tailed column."""
    centre, scale = float(np.median(values)), float(np.std(values - values[0]))
    raw = Transform(centre=centre, scale=scale or abs(centre) or 1.0)
    return _standardising(_nearest_normal(np.sort(values), raw) if asinh else raw, values)


def logarithm(values: Floats) -> Transform:
    """For values of one sign, or zero. Far from 0, asinh is a logarithm."""
    return _standardising(_logarithm(values), values)


def _logarithm(values: Floats) -> Transform:
    sizes = abs(values[values != 0])
    # It must turn linear to reach any zeros, and otherwise does so far below every value.
    scale = np.quantile(sizes, _TAIL) if len(sizes) < len(values) else sizes.min() * PRECISION
    return Transform(centre=0.0, scale=scale, bent=True)


def _standardising(transform: Transform, values: Floats) -> Transform:
    angles = forward(transform, values)
    update = {"shift": float(angles.mean()), "unit": float(angles.std()) or 1.0}
    if transform.bent:
        # The next value may pass the greatest by about the spacing of those so far.
        reach = abs(angles).max() + np.ptp(angles) / len(angles)
        update["knot"] = min(float(reach) + _KNOT_MARGIN, MAX_KNOT)
    return transform.model_copy(update=update)


def _nearest_normal(ordered: Floats, raw: Transform) -> Transform:
    """The simplest transform that brings the values nearly as close to a normal as any does."""
    # Values piled up at an end stand for anything beyond it, so they say nothing of the shape.
    positions = np.flatnonzero((ordered > ordered[0]) & (ordered < ordered[-1]))
    positions = positions[:: max(1, len(positions) // _QUANTILES)]
    inner, scores = ordered[positions], ndtri((positions + 0.5) / len(ordered))
    if len(ordered) < _MIN_ROWS:
        return _logarithm(ordered) if _is_plainly_logarithmic(ordered) else raw
    if len(np.unique(inner)) <= MAX_LEVELS:
        return raw
    logarithms = [_logarithm(ordered)] if _spans_decades(ordered) else []
    candidates = [raw, *logarithms, *_curves(ordered, inner, raw.scale)]
    points = Transforms(candidates).forward(inner[:, None].repeat(len(candidates), axis=1))
    misfits = 1 - np.corrcoef(scores, points, rowvar=False)[0, 1:] ** 2
    before, best = misfits[0], misfits.min()
    noise = 2 / len(ordered)  # about a normal sample's misfit, which must not pass for skew
    if before - best < max(best, _MIN_GAIN + 2 * noise):
        return raw
    allowances = np.where([each in logarithms for each in candidates], _FOR_LOGARITHM, _FOR_GENTLER)
    return candidates[np.argmax(misfits <= best + allowances * (before - best))]


def _curves(ordered: Floats, inner: Floats, deviation: float) -> list[Transform]:
    """A grid of asinh transforms, the gentlest first."""
    middle = float(np.median(inner))
    spread = _quartiles(inner) @ [-1, 1] or deviation
    # Centred in the middle, asinh draws in both tails.
    grid = [(middle, spread * width) for width in _WIDTHS[_WIDTHS >= 0.5]]
    # Centred beyond an end, it is a logarithm of the distance from there.
    for end in ordered[[0, -1]]:
        grid += [(end + step, abs(step) / 2) for step in (end - middle) * _WIDTHS]
    grid.sort(key=lambda each: -each[1])
    return [Transform(centre=centre, scale=scale, bent=True) for centre, scale in grid]


def _quartiles(values: Floats) -> Floats:
    return np.quantile(values, [0.25, 0.75])


def _spans_decades(values: Floats) -> bool:
    if values.min() < 0 < values.max() or not values.any():
        return False
    small, large = np.quantile(abs(values[values != 0]), [_TAIL, 1 - _TAIL])
    return bool(large >= _DECADE**2 * small)


def _is_plainly_logarithmic(values: Floats) -> bool:
    """The middle half must span a decade too, which one value near 0 can't bring about."""
    sizes = np.unique(abs(values[values != 0]))
    if 2 * len(sizes) < _MIN_ROWS or not _spans_decades(values):
        return False
    lower, upper = _quartiles(sizes)
    return bool(upper >= _DECADE * lower)
