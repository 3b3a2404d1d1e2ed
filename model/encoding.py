"""x cells → the features that the networks take, and how far each row is from the training data."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from fewpair.model.arrays import Flags, Floats
from fewpair.model.cells import UNSEEN
from fewpair.model.columns import CategoryColumn, NumberColumn, XColumn
from fewpair.model.columns.transforms import Transforms

FEATURE_LIMIT = 50.0
# Novelty is how far a row lies outside the training data, in widths of that data.
UNFAMILIAR = 0.25
FADE_START, FADE_END = 0.5, 2.5
_NO_GAPS = np.zeros((0, 0), bool)


@dataclass(frozen=True)
class Encoded:
    features: Floats  # [row, feature], float32
    fade: Floats  # [row]: the share of the answer that is the marginal of y
    unfamiliar: Flags  # [row]
    unseen: Flags  # [row]: has a category that no pair had
    gaps: Flags = field(default_factory=lambda: _NO_GAPS)  # [row, feature]: filled, not known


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
        self.transforms = Transforms([column.transform for column in self.numeric])
        self.count = len(numeric) + sum(map(len, self.categories.values())) + len(self._marked)

    def __call__(self, cells: Floats) -> Floats:
        """[row, feature], NaN where a value is unknown."""
        numbers = self.transforms.forward(cells.take(self.numeric_at, axis=1))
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
    the greatest distance √(fᵀ(I − W Wᵀ)f) of a training row's features f. `scatter`
    [filling, feature] is the fixed noise from which a gap's several fillings are made.
    """

    def __init__(
        self,
        columns: Sequence[XColumn],
        factors: Floats,
        radius: float,
        scatter: Floats | None = None,
    ) -> None:
        self.features = Features(columns)
        self.scatter = np.zeros((1, len(factors))) if scatter is None else scatter
        self.factors = factors
        self.radius = radius
        low, high = np.reshape([(c.low, c.high) for c in self.features.numeric], (-1, 2)).T
        self._ends = self.features.transforms.forward(np.array([low, high]))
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
            codes = cells[:, list(self.features.categories)]
            unseen = (codes == UNSEEN).any(axis=1)
            blank = np.isnan(cells[:, self._used]).all(axis=1)
            fade[blank] = 1.0
            gaps[fade == 1] = False
            unusual = np.isnan(np.c_[numbers[:, self._never_empty], codes]).any(axis=1)
            unfamiliar |= unseen | blank | unusual
        return Encoded(features.astype(np.float32), fade, unfamiliar, unseen, gaps)

    def fillings(self, features: Floats, gaps: Flags) -> Floats:
        """[row, filling, feature]: gaps spread about their means, given the known features."""
        noise, unknown = gaps[:, None] * self.scatter, gaps[..., None] * self.factors
        # The noise times (I − U Uᵀ)^−½, by way of the small matrix Uᵀ U.
        values, axes = np.linalg.eigh(unknown.mT @ unknown)
        root, along = np.sqrt(np.maximum(1 - values, 1e-12))[:, None], unknown @ axes
        filled = features[:, None] + noise + (noise @ along / (root * (1 + root))) @ along.mT
        start = len(self.features.numeric)
        filled[..., :start] = filled[..., :start].clip(
            *self._ends.clip(-FEATURE_LIMIT, FEATURE_LIMIT)
        )
        for shares in self.features.categories.values():
            block = slice(start, start + len(shares))
            if len(shares) and gaps[:, start].any():
                levels = (self.scatter[:, start].argsort().argsort() + 0.5) / len(self.scatter)
                edges = (features[:, block] + shares).clip(min=0).cumsum(axis=1)
                edges /= np.maximum(edges[:, -1:], 1)
                codes = (levels[:, None] >= edges[:, None]).sum(axis=2, keepdims=True)
                filled[..., block] = (codes == np.arange(len(shares))) - shares
            start = block.stop
        return np.where(gaps[:, None], filled, features[:, None]).astype(np.float32)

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
