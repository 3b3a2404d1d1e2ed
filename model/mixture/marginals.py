"""Moments of single y columns, each a one-dimensional Gaussian mixture in u."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtr

from fewpair.model.arrays import Floats
from fewpair.model.columns import YColumn
from fewpair.model.columns.transforms import Transforms

# Rounding a count matters only near its lower bound; further up it adds a variance of 1/12.
_COUNTS_SUMMED = 24


@dataclass(frozen=True)
class Marginal:
    """One column's mixture for each row. Every array broadcasts to [row, component]."""

    weights: Floats
    means: Floats
    deviations: Floats

    def cdf(self, u: Floats) -> Floats:
        scores = (u[:, None] - self.means) / self.deviations
        return np.vecdot(self.weights, ndtr(scores))

    def moments(self, column: YColumn) -> tuple[Floats, Floats]:
        """Mean and standard deviation [row] of the column's draws, in the user's units."""
        transform = column.transform
        edges, values, smooth_from, smooth_to = _cells(column)
        # Work on t = (y − centre) / scale, so that a shift of 1e8 costs no digits.
        values = (values - transform.centre) / transform.scale
        forward = Transforms([transform]).forward
        first, second = np.zeros((2, len(self.weights)))
        if len(values):
            below = [self.cdf(np.full(len(first), u)) for u in forward(edges[:, None])[:, 0]]
            masses = np.diff(below, axis=0, prepend=0.0, append=1.0)
            first, second = values @ masses, values**2 @ masses
        if smooth_from < smooth_to:
            ends = forward(np.array([[smooth_from], [smooth_to]]))[:, 0]
            mass, one, two = _partial_moments(
                self.means * transform.unit + transform.shift,
                self.deviations * transform.unit,
                ends * transform.unit + transform.shift,
                transform.bent,
            )
            rounding = column.whole / (12 * transform.scale**2)
            first = first + np.vecdot(self.weights, one)
            second = second + np.vecdot(self.weights, two + rounding * mass)
        if column.levels and len(column.levels) == 1:
            return np.full(len(first), column.levels[0]), np.zeros(len(first))
        deviation = np.sqrt(np.maximum(second - first**2, 0.0))
        return first * transform.scale + transform.centre, deviation * transform.scale


def _cells(column: YColumn) -> tuple[Floats, Floats, float, float]:
    """Edges that cut the line into cells, each cell's value, and the one cell that is smooth.

    The smooth cell is given the value `centre`, so that it adds nothing to sums over cells.
    """
    if column.levels:
        levels = np.array(column.levels)
        return (levels[1:] + levels[:-1]) / 2, levels if len(levels) > 1 else levels[:0], 0.0, 0.0
    low = -np.inf if column.low is None else column.low
    high = np.inf if column.high is None else column.high
    edges, values = [], []
    if column.low is not None:
        count = int(min(_COUNTS_SUMMED, max(high - low, 1))) if column.whole else 1
        values = [low + step for step in range(count)]
        edges = [value + 0.5 * column.whole for value in values]
        low = edges[-1]
    values.append(column.transform.centre)
    if column.high is not None:
        high = max(low, high - 0.5 * column.whole)
        edges.append(high)
        values.append(column.high)
    return np.array(edges), np.array(values if edges else []), low, high


def _partial_moments(
    mean: Floats, deviation: Floats, ends: Floats, bent: bool
) -> tuple[Floats, Floats, Floats]:
    """E[t^k; s between the ends] for k = 0, 1, 2, where s is normal and t is sinh s or s."""
    if ends[0] < -200 and ends[1] > 200 and max(abs(mean).max(), deviation.max() ** 2) < 50:
        # Nothing is cut off, so no CDF is needed.
        if not bent:
            return np.ones_like(mean), mean, mean**2 + deviation**2
        growth, one = np.exp(deviation**2 / 2), np.sinh(mean)
        return np.ones_like(mean), one * growth, (one**2 + 0.5) * growth**4 - 0.5
    low, high = (((end - mean) / deviation).clip(-1e3, 1e3) for end in ends)
    mass = ndtr(high) - ndtr(low)
    if not bent:
        at_low, at_high = (np.exp(-end * end / 2) / np.sqrt(2 * np.pi) for end in (low, high))
        one = deviation * (at_low - at_high)
        two = deviation**2 * (mass + low * at_low - high * at_high)
        return mass, mean * mass + one, mean**2 * mass + 2 * mean * one + two

    def exponential(power: int) -> Floats:
        """E[exp(power · s); s between the ends], from the tail in which it doesn't cancel."""
        tilt = abs(power) * deviation
        near, far = (high, low) if power > 0 else (-low, -high)
        log_size = power * mean + tilt**2 / 2
        upper, lower = (np.minimum(log_size + log_ndtr(end - tilt), 500.0) for end in (near, far))
        return np.exp(upper) - np.exp(lower)

    one = (exponential(1) - exponential(-1)) / 2
    return mass, one, (exponential(2) + exponential(-2) - 2 * mass) / 4
