"""x cells → the features that the networks take, with missing values at their means."""

from dataclasses import dataclass

import numpy as np

from fewpair.model.arrays import Flags, Floats, Integers, patterns_of
from fewpair.model.cells import UNSEEN
from fewpair.model.columns import Layout
from fewpair.model.columns.block import Matrix

FEATURE_LIMIT = 50.0
_CHUNK_NUMBERS = 2**21


@dataclass(frozen=True)
class Given:
    """Some rows of x, as a distribution takes them."""

    features: Floats  # [row, feature], float32
    fade: Floats  # [row]: the share of the answer that is the marginal of y
    variance: Floats  # [row]: the posterior's, in units of the noise's
    missing: Flags | None = None  # [row, feature]: set to its mean, not known
    block: Matrix | None = None  # x's own, where a wide y is that plus a correction, or its trend

    def __len__(self) -> int:
        return len(self.features)

    def take(self, rows: slice | Integers) -> "Given":
        """Those rows, as if their features were all known."""
        block = None if self.block is None else self.block[rows]
        return Given(self.features[rows], self.fade[rows], self.variance[rows], None, block)


@dataclass(frozen=True)
class Encoded:
    given: Given
    unfamiliar: Flags  # [row]
    unseen: Flags  # [row]: has a category that no pair had


class Encoder:
    """Missing values are imputed from a Gaussian that was fitted to the training x.

    Its precision is ∝ I − W Wᵀ, where W is `factors` [feature, factor]. `scatter`
    [imputation, feature] is the fixed noise from which a row's several imputations are made.
    """

    def __init__(self, layout: Layout, factors: Floats, scatter: Floats | None = None) -> None:
        self.layout, self.factors = layout, factors
        self.scatter = np.zeros((1, len(factors))) if scatter is None else scatter
        self._ranks = (self.scatter.argsort(axis=0).argsort(axis=0) + 0.5) / len(self.scatter)
        numbers = layout.numbers
        self._never_empty = np.array([not each.had_empty for each in numbers.columns], bool)
        seen = abs(numbers.encode(numbers.spans)).max(axis=0)
        self._absurd = np.maximum(FEATURE_LIMIT, 2 * seen)

    def __call__(self, cells: Floats) -> Encoded:
        """It flags what the cells alone show. The variance is 0 until the posterior judges it."""
        # Column by column, so that NumPy's loops are long.
        cells, zeros = np.asfortranarray(cells), np.zeros(len(cells))
        features = self.layout.encode(cells)
        # The common case, in few calls. A missing value fails the comparison.
        if np.count_nonzero(abs(features) <= FEATURE_LIMIT) == features.size:
            flags = zeros.astype(bool)
            return Encoded(
                Given(features.astype(np.float32, order="C"), zeros, zeros), flags, flags
            )
        absurd = (abs(features[:, : len(self._absurd)]) > self._absurd).any(axis=1)
        features = features.clip(-FEATURE_LIMIT, FEATURE_LIMIT)
        missing = np.isnan(features)
        self._fill(features, missing)
        numbers, codes = cells[:, self.layout.numbers.at], cells[:, self.layout.categories.at]
        unseen = (codes == UNSEEN).any(axis=1)
        codes = np.c_[codes, cells[:, self.layout.cycles.at]]
        useless = absurd | np.isnan(np.c_[numbers, codes]).all(axis=1)
        missing[useless] = False
        unusual = np.isnan(np.c_[numbers[:, self._never_empty], codes]).any(axis=1)
        given = Given(features.astype(np.float32, order="C"), useless * 1.0, zeros, missing)
        return Encoded(given, unseen | useless | unusual, unseen)

    def imputations(self, features: Floats, missing: Flags, chosen: Integers) -> Floats:
        """The `chosen` [row, pick] imputations of each row, as [row · pick, feature].

        Missing values are spread about their means, given the known features.
        """
        patterns, pattern = patterns_of(missing)
        noise, unknown = patterns[:, None] * self.scatter, patterns[..., None] * self.factors
        # The noise times (I − U Uᵀ)^−½, by way of the small matrix Uᵀ U.
        values, axes = np.linalg.eigh(unknown.mT @ unknown)
        root, along = np.sqrt(np.maximum(1 - values, 1e-12))[:, None], unknown @ axes
        offsets = noise + (noise @ along / (root * (1 + root))) @ along.mT
        picks, chosen = chosen.shape[1], chosen.ravel()
        expected = features.repeat(picks, axis=0)
        filled = expected + offsets[pattern.repeat(picks), chosen]
        filled = self.layout.possible(filled, expected, self._ranks[chosen])
        filled = filled.clip(-FEATURE_LIMIT, FEATURE_LIMIT).astype(np.float32)
        return np.where(missing.repeat(picks, axis=0), filled, expected)

    def _fill(self, features: Floats, missing: Flags) -> None:
        """Replace each unknown feature by its mean given the row's known ones."""
        features[missing] = 0.0
        rows = np.flatnonzero(missing.any(axis=1))
        identity = np.eye(self.factors.shape[1])
        step = max(1, _CHUNK_NUMBERS // max(1, self.factors.size))
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            patterns, pattern = patterns_of(missing[some])
            unknown = patterns[..., None] * self.factors
            gains = np.linalg.inv(identity - unknown.mT @ unknown)
            latent = np.vecdot(gains[pattern], (features[some] @ self.factors)[:, None])
            features[some] += missing[some] * (latent @ self.factors.T)
