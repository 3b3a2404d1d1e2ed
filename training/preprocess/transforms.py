"""The transform of one numeric column."""

import numpy as np
from scipy.special import ndtri

from fewpair.model.arrays import Floats
from fewpair.model.columns import Transform
from fewpair.model.columns.transforms import Transforms

MAX_LEVELS = 10
_QUANTILES = 400
_MIN_ROWS_FOR_SHAPE = 15
_DECADES = 100.0
# A bend must leave at most this share of the straight column's misfit to a normal, and mend
# at least this much of it; otherwise it would spoil linear relations for little.
_BEND_RATIO, _BEND_GAIN = 0.5, 0.04
# A normal sample's own misfit is about 2 / rows, which must not pass for skew.
_BEND_NOISE = 4.0


def forward(transform: Transform, values: Floats) -> Floats:
    return Transforms([transform]).forward(values[:, None])[:, 0]


def fit_transform(values: Floats, bend: bool) -> Transform:
    """Standardise, after an asinh if that brings a skewed or heavy-tailed column near normal."""
    centre, scale = float(np.median(values)), float(np.std(values - values[0]))
    best = Transform(centre=centre, scale=scale or abs(centre) or 1.0)
    if bend and len(values) >= _MIN_ROWS_FOR_SHAPE:
        best = _bent(np.sort(values), best)
    elif bend and _spans_decades(values) and _middle_spans_a_decade(values):
        return logarithm(values)
    return _standardising(best, values)


def logarithm(values: Floats) -> Transform:
    """For values of one sign, or zero. Far from 0, asinh is a logarithm."""
    sizes = abs(values[values != 0])
    # It must turn straight to reach any zeros, and otherwise does so far below every value.
    scale = np.quantile(sizes, 0.02) if len(sizes) < len(values) else sizes.min() * 1e-6
    return _standardising(Transform(centre=0.0, scale=scale, bent=True), values)


def _standardising(transform: Transform, values: Floats) -> Transform:
    points = forward(transform.model_copy(update={"shift": 0.0, "unit": 1.0}), values)
    update = {"shift": float(points.mean()), "unit": float(points.std()) or 1.0}
    return transform.model_copy(update=update)


def _bent(ordered: Floats, straight: Transform) -> Transform:
    low, high = ordered[0], ordered[-1]
    # Values piled up at an end stand for anything beyond it, so they say nothing of the shape.
    positions = np.flatnonzero((ordered > low) & (ordered < high))
    positions = positions[:: max(1, len(positions) // _QUANTILES)]
    inner, scores = ordered[positions], ndtri((positions + 0.5) / len(ordered))
    if len(np.unique(inner)) <= MAX_LEVELS:
        return straight

    def misfit(transform: Transform) -> float:
        return 1 - np.corrcoef(forward(transform, inner), scores)[0, 1] ** 2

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
    logarithms = [logarithm(ordered)] if _spans_decades(ordered) else []
    candidates += logarithms
    misfits, before = np.array(list(map(misfit, candidates))), misfit(straight)
    if misfits.min() > min(_BEND_RATIO * before, before - _BEND_GAIN - _BEND_NOISE / len(ordered)):
        return straight
    if logarithms and misfits[-1] <= misfits.min() + 0.25 * (before - misfits.min()):
        return logarithms[0]
    # The gentlest bend that does nearly as well as the best.
    good = np.flatnonzero(misfits <= misfits.min() + 0.1 * (before - misfits.min()))
    return max((candidates[index] for index in good), key=lambda each: each.scale / quartiles)


def _spans_decades(values: Floats) -> bool:
    if values.min() < 0 < values.max() or not values.any():
        return False
    small, large = np.quantile(abs(values[values != 0]), [0.02, 0.98])
    return bool(large >= _DECADES * small)


def _middle_spans_a_decade(values: Floats) -> bool:
    """Which one value that happens to lie near 0 can't bring about."""
    sizes = np.unique(abs(values[values != 0]))
    return len(sizes) >= 8 and bool(np.quantile(sizes, 0.75) >= 10 * np.quantile(sizes, 0.25))
