"""Means and deviations of y columns in the user's units, from their marginals in u.

A column's decoded value is a staircase (its levels, or its lowest counts), plus a smooth part that
is held between two ends.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from fewpair.model.arrays import Floats
from fewpair.model.columns import NumberColumn
from fewpair.model.columns.transforms import Transforms
from fewpair.model.mixture.marginals import Marginals

# Rounding matters only for small counts near their bound; elsewhere it adds a variance of 1/12.
_COUNTS_SUMMED, _SMALL_COUNTS = 24, 12.0
_EDGES_AT_ONCE = 3
_NARROW = 0.6
_MAX_EXPONENT = 150.0
_BEYOND = 6.0  # deviations
# Roughly: the weight of all Gaussians beyond an end, and the mass above a step, that are left out.
_NEGLIGIBLE, _USED_UP = 3e-6, 3e-7


class Moments:
    """Works on t = (y − centre) / scale, so that a shift of 1e8 costs no digits."""

    def __init__(self, columns: Sequence[NumberColumn]) -> None:
        self._transforms = Transforms([column.transform for column in columns])
        self._columns = columns
        self._bent = np.array([column.transform.bent for column in columns])
        self._stairs = list(map(_stairs, columns))

    def __call__(self, marginals: Marginals) -> tuple[Floats, Floats]:
        """The mean and the standard deviation [row, column] of the columns' draws."""
        transforms = self._transforms
        unit, shift = transforms.unit[:, None], transforms.shift[:, None]
        means, deviations = marginals.means * unit + shift, marginals.deviations * unit
        for at in np.flatnonzero(self._bent).tolist():
            # Wholly beyond an end, a Gaussian may as well be nearer, where its moments keep digits.
            for end, _, side in _ends(self._columns[at], self._stairs[at]):
                farthest = side * np.arcsinh(end) + _BEYOND * deviations[:, at]
                means[:, at] = side * np.minimum(side * means[:, at], farthest)
        first, second = _whole(means, deviations, self._bent)
        weights = np.broadcast_to(marginals.weights, means.shape)
        deviations = np.broadcast_to(deviations, means.shape)
        for at, column in enumerate(self._columns):
            own = weights[:, at], means[:, at], deviations[:, at]
            for end, value, side in _ends(column, self._stairs[at]):
                _hold(first[:, at], second[:, at], *own, end, value, side, self._bent[at])
            if column.whole and not column.levels:
                _round(first[:, at], second[:, at], *own[1:], column, self._stairs[at])
        first, second = marginals.average(first), marginals.average(second)
        for at, column in enumerate(self._columns):
            if len(values := self._stairs[at]) or column.whole:
                first[at], second[at] = _stepped(
                    first[at], second[at], marginals, at, column, values
                )
        mean = first.T * transforms.scale + transforms.centre
        deviation = np.sqrt(np.maximum(second - first**2, 0.0)).T * transforms.scale
        for at, column in enumerate(self._columns):
            if column.levels and len(column.levels) == 1:
                mean[:, at], deviation[:, at] = column.levels[0], 0.0
        return mean, deviation


def _stairs(column: NumberColumn) -> Floats:
    """The values whose probabilities are summed one by one."""
    if column.levels:
        return np.array(column.levels)
    low, high = column.bounds
    if not column.whole or column.low is None:
        return np.zeros(0)
    ends = Transforms([column.transform]).inverse(np.array([[-1.0], [1.0]]))
    count = _COUNTS_SUMMED if np.ptp(ends) / 2 < _SMALL_COUNTS else 1
    return low + np.arange(min(count, max(high - low, 1)))


def _ends(column: NumberColumn, stairs: Floats) -> list[tuple[float, float, int]]:
    """Each end of the smooth part: where it is, the value beyond it, and −1 or 1 for its side.

    Both are given as t.
    """
    if column.levels:
        return []
    (low, high), transform, half = column.bounds, column.transform, 0.5 * column.whole
    low = stairs[-1] if len(stairs) else low
    ends = (low + half, low, -1), (max(low + half, high - half), high, 1)
    return [
        (
            (end - transform.centre) / transform.scale,
            (value - transform.centre) / transform.scale,
            side,
        )
        for end, value, side in ends
        if np.isfinite(value)
    ]


def _whole(means: Floats, deviations: Floats, bent: np.ndarray) -> tuple[Floats, Floats]:
    """E t and E t² of each Gaussian s, where t is sinh s in a `bent` column, and s in another."""
    variances = deviations * deviations
    first, second = means.copy(), means * means + variances
    if bent.any():
        rising = np.exp(means[:, bent].clip(-_MAX_EXPONENT, _MAX_EXPONENT))
        sinh = (rising - 1 / rising) / 2
        excess = np.expm1(np.minimum(variances[:, bent], _MAX_EXPONENT))
        growth = excess * (excess + 2)  # exp(2 variance) − 1
        first[:, bent] = sinh * np.sqrt(excess + 1)
        second[:, bent] = sinh * sinh * (growth + 1) + growth / 2
    return first, second


def _hold(
    first: Floats,
    second: Floats,
    weights: Floats,
    means: Floats,
    deviations: Floats,
    end: float,
    value: float,
    side: int,
    bent: bool,
) -> None:
    """Correct E t and E t² for t being `value` beyond `end`. Few Gaussians reach that far."""
    scores = side * (means - (np.arcsinh(end) if bent else end)) / deviations
    # An exponential tail weighs as if it lay farther out, and by its size there.
    short = (scores + 2 * deviations if bent else scores).clip(-10, 0).astype(np.float32)
    beyond = weights * np.exp(short * short / -2) * (1 + second / (1 + end * end))
    near = beyond > _NEGLIGIBLE / len(weights)
    mean, deviation, scores = means[near], deviations[near], scores[near].clip(-1e3, 1e3)
    mass = ndtr(scores)
    if bent:

        def exponential(power: int) -> Floats:
            """E[exp(power · s); s beyond the end]"""
            tilt = power * deviation
            size = np.exp(np.minimum(power * mean + tilt * tilt / 2, 4 * _MAX_EXPONENT))
            return size * ndtr(scores + side * tilt)

        one = (exponential(1) - exponential(-1)) / 2
        two = (exponential(2) + exponential(-2) - 2 * mass) / 4
    else:
        height = deviation * np.exp(-scores * scores / 2) / np.sqrt(2 * np.pi)
        one = mean * mass + side * height
        two = (mean * mean + deviation * deviation) * mass + side * height * (mean + end)
    first[near] += value * mass - one
    second[near] += value * value * mass - two


def _round(
    first: Floats,
    second: Floats,
    means: Floats,
    deviations: Floats,
    column: NumberColumn,
    stairs: Floats,
) -> None:
    """Correct E t and E t² for rounding, in Gaussians so narrow that it does more than add 1/12."""
    transform, (low, high) = column.transform, column.bounds
    if deviations.min() * transform.scale >= _NARROW:
        return
    t = np.sinh(means.clip(-_MAX_EXPONENT, _MAX_EXPONENT)) if transform.bent else means
    widths = deviations * transform.scale * (np.hypot(1, t) if transform.bent else 1)
    values = t * transform.scale + transform.centre
    narrow = (
        (widths < _NARROW)
        & (values > (stairs[-1] if len(stairs) else low) + 0.5)
        & (values < high - 0.5)
    )
    widths, offsets = widths[narrow], values[narrow] - np.rint(values[narrow])
    steps = np.arange(-3, 4)[:, None]
    masses = np.diff(ndtr((np.r_[steps - 0.5, [[3.5]]] - offsets) / widths), axis=0)
    moved, squares = (
        (masses * (steps - offsets)).sum(axis=0),
        (masses * (steps - offsets) ** 2).sum(axis=0),
    )
    first[narrow] += moved / transform.scale
    second[narrow] += (
        2 * t[narrow] * moved / transform.scale
        + (squares - widths**2 - 1 / 12) / transform.scale**2
    )


def _stepped(
    first: Floats,
    second: Floats,
    marginals: Marginals,
    at: int,
    column: NumberColumn,
    values: Floats,
) -> tuple[Floats, Floats]:
    """Add the staircase, which the smooth part has taken to be at its top step throughout."""
    transform = Transforms([column.transform])
    edges = [(values[1:] + values[:-1]) / 2]
    if not column.levels:
        low, high = column.bounds
        edges.append(np.array([(values[-1] if len(values) else low) + 0.5, high - 0.5]))
    u = transform.forward(np.concatenate(edges)[:, None])
    own, below = marginals.take(slice(at, at + 1)), np.ones((len(u), len(first)))
    # A few edges at a time, and only for the rows whose mass is not yet used up.
    rows = np.arange(len(first))
    for start in range(0, len(u), _EDGES_AT_ONCE):
        some = slice(start, start + _EDGES_AT_ONCE)
        below[some, rows] = found = own.cdf(u[some])
        if not (left := found[-1] < 1 - _USED_UP).all():
            rows, own = rows[left], own.at_rows(left)
    powers = ((values - transform.centre) / transform.scale) ** np.array([[1], [2]])
    steps = (
        -np.diff(powers) @ below[: max(len(values) - 1, 0)] if len(values) > 1 else np.zeros((2, 1))
    )
    if column.levels:
        return powers[0, -1] + steps[0], powers[1, -1] + steps[1]
    rounding = np.maximum(below[-1] - below[-2], 0) / (12 * transform.scale**2)
    return first + steps[0], second + steps[1] + rounding
