"""Means and deviations of y columns in the user's units, from their marginals in u.

A column's decoded value is a staircase (its levels, or its lowest counts) plus a continuous part.
That part is a function t of the transform's angle s, in up to five pieces: constant beyond each
bound, linear beyond each knot, and sinh s between the knots. Working on t = (y − centre) / scale
means that a shift of 1e8 costs no digits.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtr

from fewpair.model.arrays import Flags, Floats
from fewpair.model.columns import NumberColumn
from fewpair.model.columns.transforms import (
    MAX_KNOT,
    Transforms,
    linear_tailed_asinh,
    linear_tailed_sinh,
)
from fewpair.model.mixture.marginals import Marginals

# Rounding matters only for small counts near their bound; elsewhere it adds a variance of 1/12.
_COUNTS_SUMMED = 24
_NARROW = 0.6  # the deviation below which that 1/12 is not accurate
_EDGES_AT_ONCE = 3
# What may be ignored: of a Gaussian's moments beyond an end, and of a row's mass above a step.
_NEGLIGIBLE, _USED_UP = 1e-8, 3e-7
# These keep squares and exponentials finite. A wider Gaussian reaches every knot.
_MAX_VARIANCE, _MAX_SCORE, _MIN_DEVIATION = 100.0, 1e150, 1e-30


class Moments:
    """The moments of some columns. Arrays are [component, column, row], as in `Marginals`."""

    def __init__(self, columns: Sequence[NumberColumn]) -> None:
        self._transforms = Transforms([column.transform for column in columns])
        self._columns = columns
        self._stairs = list(map(_stairs, columns))
        self._curves = {
            at: _Curve.of(column, self._stairs[at])
            for at, column in enumerate(columns)
            if not column.levels and (column.transform.bent or np.isfinite(column.bounds).any())
        }
        self._ranges = np.array([column.extremes for column in columns]).T

    def __call__(self, marginals: Marginals) -> tuple[Floats, Floats]:
        """The mean and the standard deviation [row, column] of the columns' draws."""
        transforms = self._transforms
        unit, shift = transforms.unit[:, None], transforms.shift[:, None]
        means = marginals.means * unit + shift
        deviations = np.maximum(marginals.deviations * unit, _MIN_DEVIATION)
        first, second = _unbounded(means, deviations, transforms)
        weights = np.broadcast_to(marginals.weights, means.shape)
        deviations = np.broadcast_to(deviations, means.shape)
        for at, column in enumerate(self._columns):
            gaussians = means[:, at], deviations[:, at]
            if curve := self._curves.get(at):
                near = curve.is_near_an_end(*gaussians, weights[:, at] * (1 + second[:, at]))
                if near.any():
                    found = curve.moments(*(each[near] for each in gaussians))
                    first[:, at][near], second[:, at][near] = found
            if column.whole and not column.levels:
                _round(first[:, at], second[:, at], *gaussians, column, self._stairs[at])
        first, second = marginals.average(first), marginals.average(second)
        for at, column in enumerate(self._columns):
            if len(values := self._stairs[at]) or column.whole:
                first[at], second[at] = _stepped(
                    first[at], second[at], marginals, at, column, values
                )
        low, high = self._ranges
        mean = (first.T * transforms.scale + transforms.centre).clip(low, high)
        deviation = np.sqrt(np.maximum(second - first**2, 0.0)).T * transforms.scale
        return mean, np.minimum(deviation, (high - low) / 2)


def _stairs(column: NumberColumn) -> Floats:
    """The values whose probabilities are summed one by one."""
    if column.levels:
        return np.array(column.levels)
    low, high = column.bounds
    if not column.whole or column.low is None:
        return np.zeros(0)
    ends = Transforms([column.transform]).inverse(np.array([[-1.0], [1.0]]))
    count = _COUNTS_SUMMED if np.ptp(ends) < _COUNTS_SUMMED else 1
    return low + np.arange(min(count, max(high - low, 1)))


def _unbounded(means: Floats, deviations: Floats, transforms: Transforms) -> tuple[Floats, Floats]:
    """E t and E t² of each Gaussian, if there were no bound and no knot."""
    variances, bent = deviations * deviations, transforms.bent
    first, second = means.copy(), means * means + variances
    if len(bent):
        rising = np.exp(means[:, bent].clip(-MAX_KNOT, MAX_KNOT))
        sinh = (rising - 1 / rising) / 2
        excess = np.expm1(np.minimum(variances[:, bent], _MAX_VARIANCE))
        growth = excess * (excess + 2)  # exp(2 variance) − 1
        first[:, bent] = sinh * np.sqrt(excess + 1)
        second[:, bent] = sinh * sinh * (growth + 1) + growth / 2
    return first, second


@dataclass(frozen=True)
class _Curve:
    """A column's continuous part: t as a function of s."""

    start: float  # the angles between which t is not constant
    end: float
    below: float  # t outside those
    above: float
    knot: float  # 0 in a raw column, which is then all tangent, of slope 1

    @staticmethod
    def of(column: NumberColumn, stairs: Floats) -> "_Curve":
        (low, high), transform, half = column.bounds, column.transform, 0.5 * column.whole
        low = stairs[-1] if len(stairs) else low
        values = np.array([low + half, max(low + half, high - half), low, high])
        t, knot = (values - transform.centre) / transform.scale, transform.knot * transform.bent
        start, end = linear_tailed_asinh(t[:2], knot)
        return _Curve(start, end, t[2], t[3], knot)

    def is_near_an_end(self, means: Floats, deviations: Floats, sizes: Floats) -> Flags:
        """Whether `_unbounded` won't do, for Gaussians that add `sizes` to their row's E t²."""
        knot = self.knot or np.inf
        room = np.minimum(means - max(self.start, -knot), min(self.end, knot) - means) / deviations
        if self.knot:
            # Weighting by sinh² moves a Gaussian outwards by two of its variances.
            room -= 2 * deviations
        tails = np.exp(room.clip(0, 10).astype(np.float32) ** 2 / -2)
        return tails * np.minimum(sizes, 1) > _NEGLIGIBLE

    def moments(self, means: Floats, deviations: Floats) -> Floats:
        """E t and E t² [2, Gaussian], as sums over the pieces.

        Taking the tails from `_unbounded` instead would subtract numbers as large as exp(2σ²).
        """
        found = np.zeros((2, len(means)))
        for angle, value, side in ((self.start, self.below, 1), (self.end, self.above, -1)):
            if np.isfinite(value):
                found += np.outer([value, value * value], ndtr(side * (angle - means) / deviations))
        knot = self.knot
        pieces = [(-np.inf, -knot, -knot), (knot, np.inf, knot)] if knot else [(-np.inf, np.inf, 0)]
        for start, end, touching in pieces:
            if (start := max(start, self.start)) < (end := min(end, self.end)):
                found += _over_tangent(means, deviations, start, end, touching)
        if (start := max(-knot, self.start)) < (end := min(knot, self.end)):
            found += _over_sinh(means, deviations, start, end)
        return found


def _scores(means: Floats, deviations: Floats, start: float, end: float) -> Floats:
    return ((np.array([[start], [end]]) - means) / deviations).clip(-_MAX_SCORE, _MAX_SCORE)


def _mirrored(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """An interval of the same normal mass that leans to the left, where Φ keeps its digits."""
    return np.minimum(low, -high), np.minimum(high, -low)


def _over_tangent(
    means: Floats, deviations: Floats, start: float, end: float, touching: float
) -> Floats:
    """E[t; start < s < end] and the same of t², where t is the tangent to sinh at `touching`."""
    low, high = scores = _scores(means, deviations, start, end)
    left, right = _mirrored(low, high)
    mass, heights = ndtr(right) - ndtr(left), np.exp(scores * scores / -2) / np.sqrt(2 * np.pi)
    # t = middle + slope · z, and these are the standard normal z's moments over the interval.
    z, z_squared = heights[0] - heights[1], mass + low * heights[0] - high * heights[1]
    middle = np.sinh(touching) + np.cosh(touching) * (means - touching)
    slope = np.cosh(touching) * deviations
    first = middle * mass + slope * z
    return np.array([first, middle * (first + slope * z) + slope * (slope * z_squared)])


def _over_sinh(means: Floats, deviations: Floats, start: float, end: float) -> Floats:
    """E[sinh s; start < s < end] and the same of sinh² s, from those of exp(power · s)."""
    powers = np.arange(-2, 3)[:, None]
    low, high = _scores(means, deviations, start, end)
    tilts = powers * deviations
    left, right = map(log_ndtr, _mirrored(low - tilts, high - tilts))
    logs = np.minimum(
        powers * means + tilts**2 / 2 + right, np.maximum(powers * start, powers * end)
    )
    falling_2, falling, mass, rising, rising_2 = np.exp(logs) * -np.expm1(left - right)
    return np.array([(rising - falling) / 2, (rising_2 + falling_2 - 2 * mass) / 4])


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
    knot = transform.knot * transform.bent
    t = linear_tailed_sinh(means, knot)
    widths = deviations * transform.scale * np.cosh(means.clip(-knot, knot))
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
    """Add the staircase, which the continuous part has taken to be at its top step throughout."""
    transform = Transforms([column.transform])
    edges = [(values[1:] + values[:-1]) / 2]
    if not column.levels:
        low, high = column.bounds
        edges.append(np.array([(values[-1] if len(values) else low) + 0.5, high - 0.5]))
    u = transform.forward(np.concatenate(edges)[:, None])
    marginal, below = marginals.take(slice(at, at + 1)), np.ones((len(u), len(first)))
    # A few edges at a time, and only for the rows whose mass is not yet used up.
    rows = np.arange(len(first))
    for start in range(0, len(u), _EDGES_AT_ONCE):
        some = slice(start, start + _EDGES_AT_ONCE)
        below[some, rows] = found = marginal.cdf(u[some])
        if not (left := found[-1] < 1 - _USED_UP).all():
            rows, marginal = rows[left], marginal.at_rows(left)
    powers = ((values - transform.centre) / transform.scale) ** np.array([[1], [2]])
    steps = (
        -np.diff(powers) @ below[: max(len(values) - 1, 0)] if len(values) > 1 else np.zeros((2, 1))
    )
    if column.levels:
        return powers[0, -1] + steps[0], powers[1, -1] + steps[1]
    rounding = np.maximum(below[-1] - below[-2], 0) / (12 * transform.scale**2)
    return first + steps[0], second + steps[1] + rounding
