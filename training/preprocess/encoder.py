"""Fits the encoder of x: a Gaussian of all rows, to fill gaps, and the reach of the pairs."""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import ndtri

from fewpair.model.arrays import Floats, Integers
from fewpair.model.columns import Layout
from fewpair.model.errors import InputError, TooLargeError
from fewpair.model.file.manifest import Familiar
from fewpair.model.inputs.encoding import FEATURE_LIMIT, Encoder
from fewpair.model.inputs.reach import Reach
from fewpair.training.preprocess.folds import Folds

MAX_FEATURES = 10_000
_MAX_FACTORS = 32
_FILLINGS = 16
_CLUSTERS, _PAIRS_PER_CLUSTER, _MAX_PAIRS = 24, 4, 3000
# A direction in which the pairs vary less than this, of a column's variance, counts as this.
_THINNEST = 0.3
_BLUR = 0.03


def fit_encoder(
    layout: Layout, cells: Floats, held_out: Folds, rng: np.random.Generator
) -> tuple[Encoder, Floats]:
    """The encoder, and each pair's remoteness from the other folds.

    The first rows of `cells` are the pairs, with their folds.
    """
    folds = held_out.of_pair
    if not layout.width:
        raise InputError(
            "every x column is constant, empty, an identifier, or a time that shows no cycle",
            field="x",
        )
    if layout.width > MAX_FEATURES:
        message = f"x makes {layout.width:,} features, and the limit is {MAX_FEATURES:,}"
        raise TooLargeError(message, field="x")
    rows = max(1000, 2_000_000 // layout.width)
    some = cells[:: max(1, len(cells) // rows)]
    features = np.nan_to_num(layout.encode(some)).clip(-FEATURE_LIMIT, FEATURE_LIMIT)
    factors, noise = _factors(features)
    unsized = Encoder(layout, factors, Familiar(radius=1.0))
    radius = unsized.distance(unsized(some).given.features.astype(float)).max()
    # With few rows, new ones often lie beyond the farthest.
    radius = float(radius) * (1 + 5 / len(features)) + 1e-6
    # The variance that the pairs' own gaps cause is in the fitted spread already.
    pairs = rng.permutation(len(folds))[:_MAX_PAIRS]
    known = 1 - np.isnan(layout.encode(cells[pairs[:rows]])).mean(axis=0)
    scatter = np.sqrt(noise * known) * _scatter(layout.width)
    familiar, reach = Familiar(radius=radius), None
    distances: Floats = np.zeros(len(folds))
    if layout.numbers.width:
        paired = unsized(cells[: len(folds)]).given.features.astype(float)
        reach = _reach(paired[pairs], layout.numbers.width, rng)
        distances = _held_out_distances(paired, layout.numbers.width, folds, rng)
        # Later rows drift away, where new rows from a shuffled table are as near as these.
        ordinary = 0.6 if held_out.time_ordered else max(0.8, 1 - 10 / len(folds))
        usual, rare = np.quantile(distances, [ordinary, max(ordinary, 0.97)])
        familiar = Familiar(radius=radius, usual=usual, limit=1.2 * rare + 0.35)
    remoteness = np.maximum(distances - familiar.usual, 0.0)
    return Encoder(layout, factors, familiar, scatter, reach), remoteness


def _factors(features: Floats) -> tuple[Floats, float]:
    """Probabilistic PCA: W, and the variance that it leaves."""
    rows, width = features.shape
    _, singular, axes = np.linalg.svd(features / np.sqrt(rows), full_matrices=False)
    variances, kept = singular**2, min(_MAX_FACTORS, rows // 4, width - 1)
    # The floor keeps a direction that the rows happen not to span from looking impossible.
    noise = variances[kept:].sum() / (width - kept) + 0.01 + 1 / rows
    return axes[:kept].T * np.sqrt(np.maximum(1 - noise / (variances[:kept] + 0.01), 0)), noise


def _scatter(features: int) -> Floats:
    """A Latin hypercube [filling, feature] of normal scores."""
    scores = ndtri((np.arange(_FILLINGS) + 0.5) / _FILLINGS)
    table = np.tile(scores[:, None] / scores.std(), features)
    return np.random.default_rng(0).permuted(table, axis=0)


def _held_out_distances(
    paired: Floats, numbers: int, folds: Integers, rng: np.random.Generator
) -> Floats:
    """[pair]: from the other folds, in the units of all the pairs."""
    distances = np.empty(len(paired))
    for fold in np.unique(folds):
        reach = _reach(
            rng.permutation(paired[folds != fold])[:_MAX_PAIRS], numbers, rng, paired.std(axis=0)
        )
        distances[folds == fold] = reach.distance(paired[folds == fold])
    return distances


def _reach(
    paired: Floats, numbers: int, rng: np.random.Generator, deviations: Floats | None = None
) -> Reach:
    """The first `numbers` features count. All is taken from blurred rows, so that none shows."""
    deviations = np.maximum(paired.std(axis=0) if deviations is None else deviations, 0.02)
    blurred = paired + _BLUR * deviations * rng.standard_normal(paired.shape)
    centre, scales = blurred.mean(axis=0), (np.arange(paired.shape[1]) < numbers) / deviations
    scales *= 1 + _BLUR * rng.standard_normal(len(scales))
    scaled = (blurred - centre) * scales
    _, singular, axes = np.linalg.svd(scaled / np.sqrt(len(scaled)), full_matrices=False)
    kept = max(1, min(_MAX_FACTORS, len(scaled) // _PAIRS_PER_CLUSTER, numbers))
    rest = (singular[kept:] ** 2).sum() / max(numbers - kept, 1)
    gains = np.sqrt((rest + _THINNEST) / (singular[:kept] ** 2 + _THINNEST))
    points = scaled @ axes[:kept].T * gains
    unit = np.sqrt((points**2).sum(axis=1).mean() + rest * (numbers - kept)) + 1e-3
    reach = Reach(centre, scales, axes[:kept].T, gains, _clusters(points, rng))
    return replace(reach, scales=scales / unit, clusters=reach.clusters / unit)


def _clusters(points: Floats, rng: np.random.Generator) -> Floats:
    """k-means, started far apart. A centre is the mean of at least a few rows."""
    count = int(np.clip(len(points) // _PAIRS_PER_CLUSTER, 1, _CLUSTERS))
    chosen, distances = [], rng.random(len(points))
    for _ in range(count):
        chosen.append(distances.argmax())
        latest = cdist(points, points[chosen[-1:]])[:, 0]
        distances = latest if len(chosen) == 1 else np.minimum(distances, latest)
    centres = points[chosen]
    for _ in range(5):
        distances = cdist(centres, points)
        members = distances.argmin(axis=0) == np.arange(count)[:, None]
        members |= distances.argsort(axis=1).argsort(axis=1) < _PAIRS_PER_CLUSTER - 1
        centres = members @ points / members.sum(axis=1, keepdims=True)
    return centres
