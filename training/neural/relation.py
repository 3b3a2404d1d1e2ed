"""The cost's quadratic term, ½ ‖t(x) − z · directions‖², from canonical correlations.

It holds whatever is linear between x and y, and it tilts the proposal in closed form.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from fewpair.model.arrays import Flags, Floats
from fewpair.training.stats.pca import leading_axes

_MAX_INPUTS, _MAX_TARGETS = 128, 64
_PENALTIES = (1e-5, 1e-3, 0.03, 0.3, 1.0, 4.0)
_MAX_CORRELATION = 0.9995
_SCALE_ROWS = 2000
_MAX_PAIRS = 20_000


@dataclass(frozen=True)
class Relation:
    """t(x) = features · weight + bias"""

    weight: Floats  # [feature, target]
    bias: Floats  # [target]
    directions: Floats  # [z, target]

    def scaled(self, strength: float) -> "Relation":
        """The same cost times `strength`."""
        root, kept = np.sqrt(strength), slice(None if strength else 1)
        return Relation(
            root * self.weight[:, kept], root * self.bias[kept], root * self.directions[:, kept]
        )

    def costs(self, features: Floats, z: Floats) -> Floats:
        """[row of x, row of z], up to a term in x alone."""
        along = z @ self.directions
        return np.square(along).sum(axis=1) / 2 - (features @ self.weight + self.bias) @ along.T


def fit_relations(
    features: Floats, z: Floats, folds: list[Flags], rng: np.random.Generator
) -> list[Relation]:
    """One for each fold, without the pairs that it holds out, and last one from all pairs."""
    centre = features.mean(axis=0)
    axes = leading_axes(features - centre, _MAX_INPUTS, rng).T
    x = features @ axes.astype(np.float32) - centre @ axes
    pairs = min(len(folds[0]), _MAX_PAIRS)
    held = [np.flatnonzero(fold[:pairs]) for fold in folds]
    kept = [np.flatnonzero(~fold[:pairs]) for fold in folds]
    analyses = [_Analysis(x, z, rows) for rows in [*kept, np.arange(pairs)]]

    def correlations(penalties: tuple[float, float]) -> Floats:
        found = [each.variates(penalties, rows) for each, rows in zip(analyses, held, strict=False)]
        return _trusted(*map(np.concatenate, zip(*found, strict=True)))

    tried = {both: correlations(both) for both in product(_PENALTIES, _PENALTIES)}
    best = min(tried, key=lambda penalties: np.log1p(-(tried[penalties] ** 2)).sum())
    trusted = tried[best][: max(1, np.count_nonzero(tried[best]))]
    relations = []
    for analysis in analyses:
        from_x, from_z = (each[:, : len(trusted)] for each in analysis.projections(best))
        # The x variate is ρ times the z variate, plus noise of variance 1 − ρ².
        noise = np.sqrt(1 - trusted**2)
        weight, directions = axes @ from_x / noise, from_z * trusted / noise
        bias = analysis.z_mean @ directions - centre @ weight - analysis.x_mean @ from_x / noise
        relations.append(Relation(weight, bias, directions))
    return relations


class _Analysis:
    """Regularised canonical correlation analysis of some of the pairs."""

    def __init__(self, x: Floats, z: Floats, rows: np.ndarray) -> None:
        self.x_mean, self.z_mean = x[rows].mean(axis=0), z[rows].mean(axis=0)
        self._sides = x - self.x_mean, z - self.z_mean
        paired = [side[rows] for side in self._sides]
        self._cross = paired[0].T @ paired[1] / len(rows)
        self._spectra = [np.linalg.eigh(side.T @ side / len(rows)) for side in paired]
        # Variates are scaled on all rows, since the pairs that chose them flatter them.
        some = [side[:: -(-len(side) // _SCALE_ROWS)] for side in self._sides]
        self._moments = [side.T @ side / len(side) for side in some]

    def projections(self, penalties: tuple[float, float]) -> list[Floats]:
        whitening = [
            vectors / np.sqrt(abs(values) + penalty * values.mean() + 1e-12)
            for (values, vectors), penalty in zip(self._spectra, penalties, strict=True)
        ]
        left, _, right = np.linalg.svd(whitening[0].T @ self._cross @ whitening[1], False)
        found = whitening[0] @ left[:, :_MAX_TARGETS], whitening[1] @ right[:_MAX_TARGETS].T
        return [
            each / np.sqrt(abs((each * (moments @ each)).sum(axis=0)) + 1e-12)
            for each, moments in zip(found, self._moments, strict=True)
        ]

    def variates(self, penalties: tuple[float, float], rows: np.ndarray) -> list[Floats]:
        projections = zip(self._sides, self.projections(penalties), strict=True)
        return [side[rows] @ projection for side, projection in projections]


def _trusted(from_x: Floats, from_z: Floats) -> Floats:
    """Held-out correlations, less a standard error, up to the first that could be chance."""
    found = 2 * (from_x * from_z).sum(axis=0) / ((from_x**2 + from_z**2).sum(axis=0) + 1e-12)
    scores = np.arctanh(found.clip(0, _MAX_CORRELATION))
    error = 1 / np.sqrt(max(len(from_x) - 3, 1))
    return np.tanh(scores - error) * np.cumprod(scores > 2 * error)
