"""Linear regressors, and the imputation by one that regressors of complete rows rely on."""

from dataclasses import dataclass, replace

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.columns.number import Numbers
from fewpair.model.inputs.encoding import FEATURE_LIMIT
from fewpair.training.regression.regressor import Predictor, Regressor
from fewpair.training.stats.em import Imputer
from fewpair.training.stats.pca import principal_axes
from fewpair.training.stats.ridge import Line, fit_ridge

_CLEARLY_BETTER = 0.9  # in squared error
_CLEAN = 0.01  # the share of y's variance that a clean trend leaves
_REFITS = 2


class Ridge(Regressor):
    """Two ridges, on y's own columns and on its principal components, weighted by precision."""

    def fit(self, x: Floats, y: Floats) -> Line:
        y = imputed(x, y)
        axes, width = principal_axes(y), y.shape[1]
        both = fit_ridge(x, np.c_[y, (y - y.mean(axis=0)) @ axes.T])
        errors = both.left_out_errors[:, :width], both.left_out_errors[:, width:] @ axes
        by_columns, by_components = (np.square(each).sum(axis=0) + 1e-300 for each in errors)
        share = by_components / (by_columns + by_components)
        back = np.r_[np.diag(share), axes * (1 - share)]
        weights = both.weights @ back
        intercepts = y.mean(axis=0) - x.mean(axis=0) @ weights
        return Line(weights, intercepts, both.left_out_errors @ back)


@dataclass(frozen=True)
class Correction(Regressor):
    """For two instruments that measure the same things: y is x plus a ridge on the difference."""

    x: Numbers
    y: Numbers

    def as_y(self, x: Floats) -> Floats:
        values = self.x.transforms.inverse(x[:, : self.x.width])
        return self.y.encode(values).clip(-FEATURE_LIMIT, FEATURE_LIMIT)

    def fit(self, x: Floats, y: Floats) -> Predictor:
        plain, correction = Ridge().fit(x, y), Ridge().fit(x, y - self.as_y(x))
        ours, theirs = (np.mean(each.left_out_errors**2) for each in (correction, plain))
        # Only for a clear gain, or columns that happen to be alike would tie the fit to its units.
        return _Corrected(self, correction) if ours < _CLEARLY_BETTER * theirs else plain


@dataclass(frozen=True)
class _Corrected:
    base: Correction
    correction: Line

    def predict(self, x: Floats) -> Floats:
        return self.base.as_y(x) + self.correction.predict(x)


@dataclass(frozen=True)
class AboutLine(Regressor):
    """The more of y a line explains, the more the regressor learns only what that leaves.

    By itself it would flatten a straight trend past the pairs, which no held-out pair can show.
    """

    regressor: Regressor

    def fit(self, x: Floats, y: Floats) -> "Sum":
        y = imputed(x, y)
        line = Ridge().fit(x, y)
        unexplained = np.mean(line.left_out_errors**2, axis=0) / (y.var(axis=0) + 1e-300)
        share = _CLEAN / (_CLEAN + unexplained)
        trend = replace(line, weights=share * line.weights)
        return Sum(trend, self.regressor.fit(x, y - trend.predict(x)))


@dataclass(frozen=True)
class Sum:
    trend: Line
    rest: Predictor

    def predict(self, x: Floats) -> Floats:
        return self.trend.predict(x) + self.rest.predict(x)


def imputed(x: Floats, y: Floats) -> Floats:
    """Each missing y at its mean, given x and the errors of a ridge in the rest of its row."""
    if not np.isnan(y).any():
        return y
    predicted = np.zeros_like(y)
    for at, filled in enumerate(~np.isnan(y.T)):
        if filled.sum() > 1:
            line = fit_ridge(x[filled], y[filled, at, None])
            predicted[:, at] = line.predict(x)[:, 0]
            predicted[filled, at] = y[filled, at] - line.left_out_errors[:, 0]
    # Lines through different rows break the relations among y's columns, so all are fitted again.
    for _ in range(_REFITS):
        whole = predicted + expected_errors(y - predicted)
        predicted = whole - fit_ridge(x, whole).left_out_errors
    return predicted + expected_errors(y - predicted)


def expected_errors(errors: Floats) -> Floats:
    """With each missing one at its mean, given the rest of its row."""
    if not np.isnan(errors).any():
        return errors
    return Imputer.fit(errors, np.full(errors.shape[1], 1e-10)).expected(errors)
