"""Lets the pairs overrule the transforms that the columns' shapes suggest.

A skewed column is usually best transformed. But a line through skewed values is exact only if both
sides stay raw, and a steady relative error calls for a logarithm even over one decade.
"""

from collections.abc import Collection

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.columns import Transform
from fewpair.model.columns.transforms import Transforms
from fewpair.training.data.limits import MIN_PAIRS
from fewpair.training.data.rows import Data
from fewpair.training.preprocess.rough import numbers_of, rough_features, standardised
from fewpair.training.stats.ridge import left_out_errors
from fewpair.training.stats.transforms import fit_transform, forward, logarithm

# Nats a pair that a linear fit must gain, beyond chance. A nonlinear one would make up for less.
_DECISIVE = 0.15
_MAX_PAIRS, _MAX_COLUMNS = 2000, 60
_MAX_TIED = 0.05  # the share of the pairs that may have one value


def choose_transforms(
    data: Data, columns: list[int], raw: Collection[int]
) -> tuple[list[Transform], bool]:
    """The transforms of these y columns, and whether x may have any. Those in `raw` stay raw."""
    y, pairs = data.y.cells, min(data.pairs, _MAX_PAIRS)
    values = {at: y[~np.isnan(y[:, at]), at] for at in columns}
    by_shape = {at: fit_transform(values[at], asinh=at not in raw) for at in columns}
    if max(len(data.x.names), len(columns)) > _MAX_COLUMNS or data.x.scales:
        return list(by_shape.values()), True
    penalty = _DECISIVE + 1 / np.sqrt(pairs)

    def best(at: int, features: Floats) -> tuple[Transform, float]:
        filled = np.flatnonzero(~np.isnan(y[:pairs, at]))
        if len(filled) < MIN_PAIRS:
            return by_shape[at], 0.0
        others = [] if at in raw else _alternatives(values[at], len(filled))
        return _best([by_shape[at], *others], y[filled, at], features[filled], penalty)

    on_transformed, on_raw = (
        [best(at, features) for at in columns]
        for features in (_transformed_features(data, pairs), rough_features(data.x, pairs))
    )
    gain = np.mean([fit for _, fit in on_raw]) - np.mean([fit for _, fit in on_transformed])
    transform_x = bool(gain <= penalty)
    return [each for each, _ in (on_transformed if transform_x else on_raw)], transform_x


def _alternatives(values: Floats, pairs: int) -> list[Transform]:
    """None for tied values, whose density any transform could raise by stretching them."""
    if np.unique(values[:pairs], return_counts=True)[1].max() > max(2, _MAX_TIED * pairs):
        return []
    one_sign = values.min() > 0 or values.max() < 0
    return [fit_transform(values, asinh=False), *([logarithm(values)] if one_sign else [])]


def _best(
    choices: list[Transform], paired: Floats, features: Floats, penalty: float
) -> tuple[Transform, float]:
    """With its mean log-density under a ridge, less a constant. All but the first are penalised."""
    points = np.column_stack([forward(each, paired) for each in choices])
    # Roots, so that the few rows of a rare category, which nothing predicts, count for little.
    errors = np.sqrt(abs(left_out_errors(features, points))).mean(axis=0) ** 2
    jacobians = [Transforms([each]).log_jacobian(paired[:, None]).mean() for each in choices]
    fits = jacobians - np.log(errors + 1e-12)
    penalties = np.array([0.0 if each is choices[0] else penalty for each in choices])
    # A logarithm extrapolates better than another asinh, so it need only beat chance.
    penalties[1:] -= [_DECISIVE * (each.bent and choices[0].bent) for each in choices[1:]]
    best = int(np.argmax(fits - penalties))
    return choices[best], float(fits[best])


def _transformed_features(data: Data, pairs: int) -> Floats:
    features = rough_features(data.x, pairs)
    for at, values in enumerate(numbers_of(data.x, len(data.x.cells)).T):
        if len(filled := values[~np.isnan(values)]):
            transformed = forward(fit_transform(filled, asinh=True), values[:pairs])
            features[:, at] = standardised(transformed[:, None])[:, 0]
    return features
