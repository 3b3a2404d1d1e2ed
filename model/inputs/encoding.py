"""x cells → the features that the networks take, and how far each row is from the training data."""

from dataclasses import dataclass

import numpy as np

from fewpair.model.arrays import Flags, Floats, Integers, patterns_of
from fewpair.model.cells import UNSEEN
from fewpair.model.columns import Layout
from fewpair.model.file.manifest import Familiar
from fewpair.model.inputs.reach import Reach

FEATURE_LIMIT = 50.0
# Novelty is how far a row lies outside the training data, in widths of that data.
UNFAMILIAR = 0.25
_CHUNK_NUMBERS = 2**21


@dataclass(frozen=True)
class Given:
    """Some rows of x, as a distribution takes them."""

    features: Floats  # [row, feature], float32
    fade: Floats  # [row]: the share of the answer that is the marginal of y
    remoteness: Floats  # [row]: how much farther from the pairs it is than they are from each other
    gaps: Flags | None = None  # [row, feature]: filled with its mean, not known
    block: Floats | None = None  # [row, y]: x itself, where y is x plus a correction

    def __len__(self) -> int:
        return len(self.features)

    def take(self, rows: slice | Integers) -> "Given":
        """Those rows, as if their features were all known."""
        block = None if self.block is None else self.block[rows]
        return Given(self.features[rows], self.fade[rows], self.remoteness[rows], None, block)


@dataclass(frozen=True)
class Encoded:
    given: Given
    unfamiliar: Flags  # [row]
    unseen: Flags  # [row]: has a category that no pair had


class Encoder:
    """Features with their gaps filled, and novelty, from a Gaussian fitted to the training x.

    That Gaussian has precision ∝ I − W Wᵀ, where W is `factors` [feature, factor]. `scatter`
    [filling, feature] is the fixed noise from which a gap's several fillings are made.
    """

    def __init__(
        self,
        layout: Layout,
        factors: Floats,
        familiar: Familiar,
        scatter: Floats | None = None,
        reach: Reach | None = None,
    ) -> None:
        self.layout, self.factors, self.familiar, self.reach = layout, factors, familiar, reach
        self.scatter = np.zeros((1, len(factors))) if scatter is None else scatter
        self._ranks = (self.scatter.argsort(axis=0).argsort(axis=0) + 0.5) / len(self.scatter)
        low, high = layout.numbers.spans
        self._middle, self._width = (low + high) / 2, np.where(high > low, high - low, 1.0)
        self._room = (0.5 + UNFAMILIAR) * self._width
        self._never_empty = np.array([not each.had_empty for each in layout.numbers.columns], bool)

    def __call__(self, cells: Floats) -> Encoded:
        # Column by column, so that NumPy's loops are long.
        cells = np.asfortranarray(cells)
        features = self.layout.encode(cells)
        np.minimum(np.maximum(features, -FEATURE_LIMIT, out=features), FEATURE_LIMIT, out=features)
        numbers = cells.T.take(self.layout.numbers.at, axis=0).T
        if self._all_familiar(numbers, features):
            remoteness, unfamiliar = self.from_pairs(features)
            given = Given(features.astype(np.float32, order="C"), np.zeros(len(cells)), remoteness)
            return Encoded(given, unfamiliar, np.zeros(len(cells), bool))
        gaps = np.isnan(features)
        has_gaps = gaps.any()
        if has_gaps:
            self._fill(features, gaps)
        with np.errstate(over="ignore"):
            outside = np.fmax.reduce(abs(numbers - self._middle) / self._width, axis=1, initial=0.0)
        novelty = np.maximum(
            outside - 0.5, (self.distance(features) / self.familiar.radius - 1) / 2
        )
        remoteness, unfamiliar = self.from_pairs(features)
        unfamiliar |= novelty > UNFAMILIAR
        fade = ((novelty - self.familiar.fade_start) / self.familiar.fade_length).clip(0.0, 1.0)
        if not has_gaps:
            given = Given(features.astype(np.float32, order="C"), fade, remoteness)
            return Encoded(given, unfamiliar, np.zeros(len(cells), bool))
        codes = cells[:, self.layout.categories.at]
        unseen = (codes == UNSEEN).any(axis=1)
        codes = np.c_[codes, cells[:, self.layout.cycles.at]]
        blank = np.isnan(np.c_[numbers, codes]).all(axis=1)
        fade[blank] = 1.0
        gaps[fade == 1] = False
        unusual = np.isnan(np.c_[numbers[:, self._never_empty], codes]).any(axis=1)
        given = Given(features.astype(np.float32, order="C"), fade, remoteness, gaps)
        return Encoded(given, unfamiliar | unseen | blank | unusual, unseen)

    def fillings(self, features: Floats, gaps: Flags, chosen: Integers) -> Floats:
        """The `chosen` [row, pick] fillings of each row, as [row · pick, feature].

        Gaps are spread about their means, given the known features.
        """
        patterns, pattern = patterns_of(gaps)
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
        return np.where(gaps.repeat(picks, axis=0), filled, expected)

    def from_pairs(self, features: Floats) -> tuple[Floats, Flags]:
        """Each row's remoteness, and whether it is too remote to trust."""
        distance = self.reach.distance(features) if self.reach else np.zeros(len(features))
        return np.maximum(distance - self.familiar.usual, 0.0), distance > self.familiar.limit

    def _all_familiar(self, numbers: Floats, features: Floats) -> bool:
        """The common case, in few calls. A gap fails both comparisons."""
        if np.count_nonzero(abs(numbers - self._middle) <= self._room) < numbers.size:
            return False
        near = self.distance(features) <= (1 + 2 * UNFAMILIAR) * self.familiar.radius
        return bool(np.count_nonzero(near) == len(near))

    def distance(self, features: Floats) -> Floats:
        along = self.factors.T @ features.T
        whole = np.einsum("rf,rf->r", features, features)
        return np.sqrt(abs(whole - np.einsum("fr,fr->r", along, along)))

    def _fill(self, features: Floats, gaps: Flags) -> None:
        """Replace each unknown feature by its mean given the row's known ones."""
        features[gaps] = 0.0
        rows = np.flatnonzero(gaps.any(axis=1))
        identity = np.eye(self.factors.shape[1])
        step = max(1, _CHUNK_NUMBERS // max(1, self.factors.size))
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            patterns, pattern = patterns_of(gaps[some])
            unknown = patterns[..., None] * self.factors
            gains = np.linalg.inv(identity - unknown.mT @ unknown)
            latent = np.vecdot(gains[pattern], (features[some] @ self.factors)[:, None])
            features[some] += gaps[some] * (latent @ self.factors.T)
