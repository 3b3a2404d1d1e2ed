"""The noise's size and shape in one draw, as a warp of its normal score.

The probability u = Φ(score) gets the density 1 + Σ a_k L_k(u), in Legendre polynomials L_2, L_3 and
so on (Neyman's smooth family). L_2 changes the size, and L_3 the skew. n residuals fix each a_k to
within 1/√n. The density is linear in them, so draws of a_k about 0 leave it flat on average.
"""

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.special import ndtr, ndtri

from fewpair.model.arrays import Floats

TERMS = 5
_REACH, _CELLS = 4.0, 32
_GRID = np.linspace(-_REACH, _REACH, _CELLS + 1)
_EDGES = np.r_[0, ndtr(_GRID), 1]
_MOST = 0.95  # the most that the density may fall by


def polynomials(u: Floats) -> Floats:
    """[..., term]: L_k(u), each of variance 1."""
    return legvander(2 * u - 1, TERMS + 1)[..., 2:] * np.sqrt(2 * np.arange(2, TERMS + 2) + 1)


_AT_CELLS = polynomials((_EDGES[1:] + _EDGES[:-1]) / 2).T


class Warps:
    """One for each target and draw. Each is a straight line within a cell of the grid."""

    def __init__(self, coefficients: Floats) -> None:
        """[target, draw, term]"""
        # Both steps are odd in the coefficients, and so keep the average flat.
        changes = (coefficients @ _AT_CELLS).clip(-_MOST, _MOST)
        changes -= changes @ np.diff(_EDGES)[:, None]
        changes /= np.maximum(abs(changes).max(axis=-1, keepdims=True) / _MOST, 1)
        masses = ((1 + changes) * np.diff(_EDGES)).reshape(-1, _CELLS + 2)
        sources = ndtri(masses.cumsum(axis=1)[:, :-1])
        # All are inverted in one call, each moved clear of the one before.
        apart = 4 * _REACH * np.arange(len(sources))[:, None]
        ends = np.array([-1.5, 1.5]) * _REACH
        sources = np.c_[
            sources[:, 0] + ends[0] + _REACH, sources, sources[:, -1] + ends[1] - _REACH
        ]
        targets = np.tile(np.r_[ends[0], _GRID, ends[1]], len(sources))
        warped = np.interp(_GRID + apart, (sources + apart).ravel(), targets)
        slopes = np.diff(warped) / np.diff(_GRID)
        self._slopes = slopes.astype(np.float32).ravel()
        self._intercepts = (warped[:, :-1] - slopes * _GRID[:-1]).astype(np.float32).ravel()
        self._starts = _CELLS * np.arange(len(slopes)).reshape(len(coefficients), 1, -1)

    def __call__(self, scores: Floats) -> Floats:
        """[target, row, draw]"""
        cells = ((scores + _REACH) * (_CELLS / 2 / _REACH)).clip(0, _CELLS - 1).astype(np.intp)
        cells += self._starts
        return self._intercepts.take(cells) + self._slopes.take(cells) * scores
