"""Means and deviations of y columns in the user's units, from their marginals in u.

Decoding cuts a column's line into cells. In all but one, every u gives the same value (a level, a
count or a bound); the remaining one is smooth.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import log_ndtr, ndtr

from fewpair.model.arrays import Floats
from fewpair.model.columns import NumberColumn
from fewpair.model.columns.transforms import Transforms
from fewpair.model.mixture.marginals import Marginals

# Rounding a count matters only near its lower bound; further up it adds a variance of 1/12.
_COUNTS_SUMMED = 24


class Moments:
    """Works on t = (y − centre) / scale, so that a shift of 1e8 costs no digits."""

    def __init__(self, columns: Sequence[NumberColumn]) -> None:
        self._transforms = transforms = Transforms([column.transform for column in columns])
        self._rounding = np.array([each.whole for each in columns]) / (12 * transforms.scale**2)
        self._constants = {
            index: column.levels[0]
            for index, column in enumerate(columns)
            if column.levels and len(column.levels) == 1
        }
        cells = list(map(_cells, columns))
        self._owners = np.arange(len(columns)).repeat([len(edges) for edges, _, _ in cells])
        edges = np.concatenate([edges for edges, _, _ in cells])
        self._edges = Transforms([columns[at].transform for at in self._owners.tolist()]).forward(
            edges
        )
        # Σ value^k · mass is the last value^k, plus each step down in it times the CDF there.
        powers = [
            ((values - centre) / scale) ** np.array([[1], [2]])
            for (_, values, _), centre, scale in zip(
                cells, transforms.centre, transforms.scale, strict=True
            )
        ]
        self._last = np.array([each[:, -1] for each in powers]).T[..., None]
        steps = np.hstack([-np.diff(each) for each in powers])
        self._steps = steps[:, None] * (np.arange(len(columns))[:, None] == self._owners)
        ends = np.array([ends for _, _, ends in cells]).T
        self._ends = transforms.forward(ends) * transforms.unit + transforms.shift
        bent = np.array([column.transform.bent for column in columns])
        smooth, cut = ends[0] < ends[1], np.isfinite(ends).any(axis=0)
        groups = [(b, c, smooth & (bent == b) & (cut == c)) for b in (0, 1) for c in (0, 1)]
        self._groups = [(b, c, np.flatnonzero(own)) for b, c, own in groups if own.any()]

    def __call__(self, marginals: Marginals) -> tuple[Floats, Floats]:
        """The mean and the standard deviation [row, column] of the columns' draws."""
        transforms = self._transforms
        first, second = self._last + np.zeros(marginals.means.shape[2])
        if len(self._owners):
            stepped = self._steps @ marginals.take(self._owners).cdf(self._edges[:, None])
            first, second = first + stepped[0], second + stepped[1]
        for bent, cut, at in self._groups:
            own, unit = marginals.take(at), transforms.unit[at, None]
            normal = own.means * unit + transforms.shift[at, None], own.deviations * unit
            if cut:
                mass, one, two = (_cut_sinh if bent else _cut)(*normal, self._ends[:, at, None])
            else:
                mass, one, two = (_whole_sinh if bent else _whole)(*normal)
            first[at] += own.average(one)
            second[at] += own.average(two + self._rounding[at, None] * mass)
        mean = first.T * transforms.scale + transforms.centre
        deviation = np.sqrt(np.maximum(second - first**2, 0.0)).T * transforms.scale
        for index, constant in self._constants.items():
            mean[:, index], deviation[:, index] = constant, 0.0
        return mean, deviation


def _cells(column: NumberColumn) -> tuple[Floats, Floats, tuple[float, float]]:
    """Edges that cut the line into cells, each cell's value, and the ends of the smooth cell.

    The smooth cell is given the value `centre`, so that it adds nothing to sums over cells.
    """
    if column.levels:
        levels = np.array(column.levels)
        return (levels[1:] + levels[:-1]) / 2, levels, (0.0, 0.0)
    low, high = column.bounds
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
    return np.array(edges), np.array(values), (low, high)


# Each of these gives E[t^k; s in the smooth cell] for k = 0, 1, 2, where s is normal, and t is s or
# sinh s.
_Powers = tuple[Floats | float, Floats, Floats]
_MAX_EXPONENT = 150.0


def _whole(mean: Floats, deviation: Floats) -> _Powers:
    return 1.0, mean, mean**2 + deviation**2


def _whole_sinh(mean: Floats, deviation: Floats) -> _Powers:
    growth = np.exp(np.minimum(deviation**2 / 2, _MAX_EXPONENT / 2))
    one = np.sinh(mean.clip(-_MAX_EXPONENT, _MAX_EXPONENT))
    return 1.0, one * growth, (one**2 + 0.5) * growth**4 - 0.5


def _scores(mean: Floats, deviation: Floats, ends: Floats) -> tuple[Floats, Floats, Floats]:
    low, high = (((end - mean) / deviation).clip(-1e3, 1e3) for end in ends)
    return low, high, ndtr(high) - ndtr(low)


def _cut(mean: Floats, deviation: Floats, ends: Floats) -> _Powers:
    low, high, mass = _scores(mean, deviation, ends)
    at_low, at_high = (np.exp(-end * end / 2) / np.sqrt(2 * np.pi) for end in (low, high))
    one = deviation * (at_low - at_high)
    two = deviation**2 * (mass + low * at_low - high * at_high)
    return mass, mean * mass + one, mean**2 * mass + 2 * mean * one + two


def _cut_sinh(mean: Floats, deviation: Floats, ends: Floats) -> _Powers:
    low, high, mass = _scores(mean, deviation, ends)

    def exponential(power: int) -> Floats:
        """E[exp(power · s); s between the ends], from the tail in which it doesn't cancel."""
        tilt = abs(power) * deviation
        near, far = (high, low) if power > 0 else (-low, -high)
        log_size = power * mean + tilt**2 / 2
        upper, lower = (np.minimum(log_size + log_ndtr(end - tilt), 500.0) for end in (near, far))
        return np.exp(upper) - np.exp(lower)

    one = (exponential(1) - exponential(-1)) / 2
    return mass, one, (exponential(2) + exponential(-2) - 2 * mass) / 4
