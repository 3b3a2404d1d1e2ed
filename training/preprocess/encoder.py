"""Fits the encoder of x: a Gaussian of all rows, from which missing values are imputed."""

import numpy as np
from scipy.special import ndtri

from fewpair.model.arrays import Flags, Floats
from fewpair.model.columns import Layout
from fewpair.model.errors import InputError, TooLargeError
from fewpair.model.inputs.encoding import FEATURE_LIMIT, Encoder
from fewpair.training.data.limits import MAX_FEATURES
from fewpair.training.stats.pca import leading_axes

_MAX_FACTORS, _ROWS_PER_FACTOR, _IMPUTATIONS = 32, 4, 16
_MAX_NUMBERS, _ENCODED_AT_ONCE = 2_000_000, 8192
# It keeps a direction that the rows happen not to span from looking impossible.
_LEAST_VARIANCE = 0.01


def fit_encoder(layout: Layout, cells: Floats, pairs: int, rng: np.random.Generator) -> Encoder:
    """The first rows of `cells` are the pairs."""
    if not layout.width:
        raise InputError(
            "every x column is constant, empty, an identifier, or a time that shows no cycle",
            field="x",
        )
    if layout.width > MAX_FEATURES:
        message = f"x makes {layout.width:,} features, and the limit is {MAX_FEATURES:,}"
        raise TooLargeError(message, field="x")
    every, paired = (layout.encode(_thinned(each, layout.width)) for each in (cells, cells[:pairs]))
    factors, noise = fit_factors(np.nan_to_num(every).clip(-FEATURE_LIMIT, FEATURE_LIMIT), rng)
    # The variance that the pairs' own missing values cause is in the fitted noise already.
    known = 1 - np.isnan(paired).mean(axis=0)
    return Encoder(layout, factors, np.sqrt(noise * known) * _latin_hypercube(layout.width))


def encode_all(encoder: Encoder, cells: Floats) -> tuple[Floats, Flags]:
    """The features, and the rows that their cells alone flag."""
    starts = range(0, len(cells), _ENCODED_AT_ONCE)
    chunks = [encoder(cells[start : start + _ENCODED_AT_ONCE]) for start in starts]
    features = np.concatenate([each.given.features for each in chunks])
    return features, np.concatenate([each.unfamiliar for each in chunks])


def _thinned(rows: Floats, width: int) -> Floats:
    return rows[:: 1 + len(rows) * width // _MAX_NUMBERS]


def fit_factors(features: Floats, rng: np.random.Generator) -> tuple[Floats, float]:
    """Probabilistic PCA about 0: W, and the variance that it leaves."""
    features = _thinned(features, features.shape[1]).astype(float)
    rows, width = features.shape
    kept = min(_MAX_FACTORS, rows // _ROWS_PER_FACTOR, width - 1)
    axes = leading_axes(features, kept, rng)
    variances = np.square(features @ axes.T).mean(axis=0)
    rest = max(np.square(features).sum() / rows - variances.sum(), 0.0)
    noise = rest / (width - kept) + _LEAST_VARIANCE + 1 / rows
    return axes.T * np.sqrt(np.maximum(1 - noise / (variances + _LEAST_VARIANCE), 0)), noise


def _latin_hypercube(features: int) -> Floats:
    """Normal scores [imputation, feature]."""
    scores = ndtri((np.arange(_IMPUTATIONS) + 0.5) / _IMPUTATIONS)
    table = np.tile(scores[:, None] / scores.std(), features)
    return np.random.default_rng(0).permuted(table, axis=0)
