"""x cells → the features that the networks take, and how far each row is from the training data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from model.arrays import Flags, Floats
from model.cells import UNSEEN
from model.columns import CategoryColumn, NumberColumn, XColumn
from model.transforms import Transforms

FEATURE_LIMIT = 50.0
# Novelty is how far a row lies outside the training data, in widths of that data.
UNFAMILIAR = 0.25
FADE_START, FADE_END = 0.5, 2.5


@dataclass(frozen=True)
class Encoded:
    features: Floats  # [row, feature], float32
    fade: Floats  # [row]: the share of the answer that is the marginal of y
    unfamiliar: Flags  # [row]
    unseen: Flags  # [row]: has a category that training never saw


class Features:
    """Numbers first, then each category column's indicators, then the marks of empty cells."""

    def __init__(self, columns: Sequence[XColumn]) -> None:
        numeric = {i: each for i, each in enumerate(columns) if isinstance(each, NumberColumn)}
        self.numeric = list(numeric.values())
        self.numeric_at = np.array(list(numeric), np.intp)
        self.categories = {
            index: np.array(column.shares)
            for index, column in enumerate(columns)
            if isinstance(column, CategoryColumn)
        }
        self._marked = [index for index, column in numeric.items() if column.had_empty]
        self._transforms = Transforms([column.transform for column in self.numeric])
        self.count = len(numeric) + sum(map(len, self.categories.values())) + len(self._marked)

    def __call__(self, cells: Floats) -> Floats:
        """[row, feature], NaN where a value is unknown."""
        numbers = self._transforms.forward(cells.take(self.numeric_at, axis=1))
        blocks = [np.minimum(np.maximum(numbers, -FEATURE_LIMIT), FEATURE_LIMIT)]
        for index, shares in self.categories.items():
            codes = cells[:, index, None]
            indicators = (codes == np.arange(len(shares))) - shares
            blocks.append(np.where(codes >= 0, indicators, np.nan))
        if self._marked:
            blocks.append(np.isnan(cells[:, self._marked]))
        return np.concatenate(blocks, axis=1) if len(blocks) > 1 else blocks[0]


class Encoder:
    """Features with their gaps filled, and novelty, from a Gaussian fitted to the training x.

    That Gaussian has precision ∝ I − W Wᵀ, where W is `factors` [feature, factor]. `radius` is
    the greatest distance √(fᵀ(I − W Wᵀ)f) of a training row's features f.
    """

    def __init__(self, columns: Sequence[XColumn], factors: Floats, radius: float) -> None:
        self.features = Features(columns)
        self.factors = factors
        self.radius = radius
        low, high = np.reshape([(c.low, c.high) for c in self.features.numeric], (-1, 2)).T
        self._middle, self._width = (low + high) / 2, np.where(high > low, high - low, 1.0)
        self._reach = (0.5 + UNFAMILIAR) * self._width
        self._never_empty = np.array([not each.had_empty for each in self.features.numeric], bool)
        self._used = [*self.features.numeric_at, *self.features.categories]

    def __call__(self, cells: Floats) -> Encoded:
        features = self.features(cells)
        numbers = cells.take(self.features.numeric_at, axis=1)
        if self._all_familiar(numbers, features):
            no = np.zeros(len(cells), bool)
            return Encoded(features.astype(np.float32), np.zeros(len(cells)), no, no)
        gaps = np.isnan(features)
        has_gaps = gaps.any()
        if has_gaps:
            self._fill(features, gaps)
        with np.errstate(over="ignore"):
            outside = np.fmax.reduce(abs(numbers - self._middle) / self._width, axis=1, initial=0.0)
        novelty = np.maximum(outside - 0.5, (self.distance(features) / self.radius - 1) / 2)
        unfamiliar = novelty > UNFAMILIAR
        fade = ((novelty - FADE_START) / (FADE_END - FADE_START)).clip(0.0, 1.0)
        unseen = np.zeros(len(cells), bool)
        if has_gaps:
            unseen = (cells[:, list(self.features.categories)] == UNSEEN).any(axis=1)
            blank = np.isnan(cells[:, self._used]).all(axis=1)
            fade[blank] = 1.0
            unfamiliar |= unseen | blank | np.isnan(numbers[:, self._never_empty]).any(axis=1)
        return Encoded(features.astype(np.float32), fade, unfamiliar, unseen)

    def _all_familiar(self, numbers: Floats, features: Floats) -> bool:
        """The common case, in few calls. A gap fails both comparisons."""
        if np.count_nonzero(abs(numbers - self._middle) <= self._reach) < numbers.size:
            return False
        near = self.distance(features) <= (1 + 2 * UNFAMILIAR) * self.radius
        return bool(np.count_nonzero(near) == len(near))

    def distance(self, features: Floats) -> Floats:
        along = features @ self.factors
        return np.sqrt(abs(np.vecdot(features, features) - np.vecdot(along, along)))

    def _fill(self, features: Floats, gaps: Flags) -> None:
        """Replace each unknown feature by its mean given the row's known ones."""
        features[gaps] = 0.0
        rows = np.flatnonzero(gaps.any(axis=1))
        identity = np.eye(self.factors.shape[1])
        step = max(1, 2**21 // max(1, self.factors.size))
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            unknown = gaps[some, :, None] * self.factors
            known = (features[some] @ self.factors)[..., None]
            latent = np.linalg.solve(identity - unknown.mT @ unknown, known)
            features[some] += (unknown @ latent)[..., 0]
