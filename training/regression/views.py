"""A regressor that sees x and y in other coordinates."""

from dataclasses import dataclass, replace

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.training.regression.raw_scale import RawScale
from fewpair.training.regression.regressor import Predictor, Regressor

_WHITENING, _FAINTEST = 0.35, 0.03


@dataclass(frozen=True)
class OnRawScale(Regressor):
    """An asinh transform spoils a relation that was linear in the user's units, such as a sum."""

    regressor: Regressor
    x: RawScale
    y: RawScale

    def fit(self, x: Floats, y: Floats) -> Predictor:
        return _FromRawScale(self.regressor.fit(self.x.raw(x), self.y.raw(y)), self.x, self.y)

    def tuned(self, x: Floats, y: Floats) -> Regressor:
        return replace(self, regressor=self.regressor.tuned(self.x.raw(x), self.y.raw(y)))


@dataclass(frozen=True)
class _FromRawScale:
    inner: Predictor
    x: RawScale
    y: RawScale

    def predict(self, x: Floats) -> Floats:
        return self.y.transformed(self.inner.predict(self.x.raw(x)))


@dataclass(frozen=True)
class Whitened(Regressor):
    """Where x's columns move together, y often follows their small differences."""

    regressor: Regressor
    matrix: Floats  # [feature, feature]

    def fit(self, x: Floats, y: Floats) -> Predictor:
        return _FromWhitened(self.regressor.fit(x @ self.matrix, y), self.matrix)


@dataclass(frozen=True)
class _FromWhitened:
    inner: Predictor
    matrix: Floats

    def predict(self, x: Floats) -> Floats:
        return self.inner.predict(x @ self.matrix)


def whitener(x: Floats) -> Floats:
    """Most of the way to white, with each new column as near to its old one as can be."""
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(x.T)))
    gains = (variances + _FAINTEST) ** -_WHITENING
    return axes * gains @ axes.T / np.sqrt(np.mean(variances * gains**2) + 1e-12)
