"""The coordinates that get a score each: y's numbers, then every label but its column's last."""

import numpy as np

from fewpair.model.arrays import Flags, Floats
from fewpair.model.columns import Outcomes
from fewpair.model.joint.following import Unknown
from fewpair.model.mixture.labels import spans
from fewpair.model.mixture.mixture import Mixture


class Targets:
    def __init__(self, width: int, y: Outcomes) -> None:
        """`width` is the mixture's, which for a wide y is that of its components."""
        sizes = y.sizes
        self._width, self._numbers, self._sizes = width, width - y.has_spare, sizes
        scored = [size - 1 for size in sizes]
        self._codes = np.array([code for count in scored for code in range(count)], int)
        # [target]: its coordinate of a point.
        self.columns = np.r_[: self._numbers, width + np.arange(len(sizes)).repeat(scored)]

    def __len__(self) -> int:
        return len(self.columns)

    def of(self, points: Floats) -> Floats:
        """[..., point] → [..., target], with NaN for an empty cell."""
        values = points[..., self.columns]
        codes = values[..., self._numbers :]
        codes[:] = np.where(np.isnan(codes), np.nan, codes == self._codes)
        return values

    def means(self, mixture: Mixture) -> Floats:
        """[row, target]"""
        numbers = mixture.mean()[:, : self._numbers]
        if not self._sizes:
            return numbers
        lasts = [own.stop - 1 for own in spans(self._sizes)]
        return np.c_[numbers, np.delete(mixture.probabilities(), lasts, axis=0).T]

    def split(self, empty: Flags, order: list[int]) -> tuple[list[int], list[int], Unknown]:
        """For a point's `empty` coordinates: the known targets, and the others in turn."""
        is_empty = empty[self.columns]
        numbers = [at for at in order if at < self._numbers and is_empty[at]]
        labels = [at for at in range(self._numbers, len(self)) if is_empty[at]]
        unknown = Unknown(np.flatnonzero(empty[self._width :]).tolist(), numbers)
        return np.flatnonzero(~is_empty).tolist(), labels + numbers, unknown
