"""Lets the pairs overrule the transforms that the columns' own shapes suggest.

A skewed column is usually best bent. But a line through skewed values is exact only if neither side
is, and a steady relative error calls for a logarithm even over one decade.
"""

from collections.abc import Collection

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.columns import Transform
from fewpair.model.columns.transforms import Transforms
from fewpair.training.data.limits import MIN_PAIRS
from fewpair.training.data.rows import Data
from fewpair.training.preprocess.rough import numbers_of, rough_features, standardised
from fewpair.training.preprocess.transforms import fit_transform, forward, logarithm
from fewpair.training.stats.ridge import left_out_errors

# Nats a pair that a linear fit must gain, beyond chance. A curved one would make up for less.
_DECISIVE = 0.15
_MAX_PAIRS, _MAX_COLUMNS = 2000, 60


def choose_transforms(
    data: Data, columns: list[int], straight: Collection[int]
) -> tuple[list[Transform], bool]:
    """The transform of these y columns, and whether x may be bent. Those in `straight` stay so."""
    y, pairs = data.y.cells, min(data.pairs, _MAX_PAIRS)
    values = {at: y[~np.isnan(y[:, at]), at] for at in columns}
    usual = {at: fit_transform(values[at], bend=at not in straight) for at in columns}
    if max(len(data.x.names), len(usual)) > _MAX_COLUMNS or data.x.scales:
        return list(usual.values()), True
    toll = _DECISIVE + 1 / np.sqrt(pairs)

    def best(at: int, features: Floats) -> tuple[Transform, float]:
        own = np.flatnonzero(~np.isnan(y[:pairs, at]))
        if len(own) < MIN_PAIRS:
            return usual[at], 0.0
        others = [] if at in straight else _others(values[at], len(own))
        return _best([usual[at], *others], y[own, at], features[own], toll)

    bent, plain = (
        [best(at, features) for at in columns]
        for features in (_bent_features(data, pairs), rough_features(data.x, pairs))
    )
    bend_x = np.mean([fit for _, fit in plain]) - np.mean([fit for _, fit in bent]) <= toll
    return [transform for transform, _ in (bent if bend_x else plain)], bool(bend_x)


def _others(values: Floats, pairs: int) -> list[Transform]:
    """None for tied values, whose density any transform could raise by stretching them."""
    if np.unique(values[:pairs], return_counts=True)[1].max() > max(2, pairs / 20):
        return []
    one_sign = values.min() > 0 or values.max() < 0
    return [fit_transform(values, bend=False), *([logarithm(values)] if one_sign else [])]


def _best(
    choices: list[Transform], paired: Floats, features: Floats, toll: float
) -> tuple[Transform, float]:
    """With its mean log-density under a ridge, less a constant. All but the first pay the toll."""
    points = np.column_stack([forward(each, paired) for each in choices])
    # Roots, so that the few rows of a rare category, which nothing predicts, count for little.
    errors = np.sqrt(abs(left_out_errors(features, points))).mean(axis=0) ** 2
    jacobians = [Transforms([each]).log_jacobian(paired[:, None]).mean() for each in choices]
    fits = jacobians - np.log(errors + 1e-12)
    tolls = np.array([0.0 if each is choices[0] else toll for each in choices])
    # Between two bends, the logarithm is the one that carries on past the pairs.
    tolls[1:] -= [_DECISIVE * (each.bent and choices[0].bent) for each in choices[1:]]
    best = int(np.argmax(fits - tolls))
    return choices[best], float(fits[best])


def _bent_features(data: Data, pairs: int) -> Floats:
    features = rough_features(data.x, pairs)
    for at, values in enumerate(numbers_of(data.x, len(data.x.cells)).T):
        if len(known := values[~np.isnan(values)]):
            bent = forward(fit_transform(known, bend=True), values[:pairs])
            features[:, at] = standardised(bent[:, None])[:, 0]
    return features
