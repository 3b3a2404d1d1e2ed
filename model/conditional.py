"""The one contract of every model: given rows of x, an immutable distribution of y."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewpair.model.arrays import Flags, Floats, Integers
from fewpair.model.cells import RowReader, Rows
from fewpair.model.encoding import Encoded
from fewpair.model.errors import InputError

_unseeded = np.random.default_rng()


@dataclass(frozen=True)
class Summary:
    mean: Floats  # [row, y]
    std: Floats  # [row, y]
    quantiles: Floats  # [row, level, y]


@dataclass(frozen=True)
class Gaussians:
    """One member's part of the mixture over the transformed y, u.

    Under component c, (u − means[row, c]) · rotation is normal with variances[c].
    """

    weights: Floats  # [row, component]; a row's weights sum to 1 over all members
    means: Floats  # [row, component, y]
    variances: Floats  # [component, y]
    rotation: Floats  # [y, y]


@dataclass(frozen=True)
class Conditional(ABC):
    """y given each of some rows of x. Everything is in the user's units, unless it says not."""

    encoded: Encoded
    y_reader: RowReader

    def __len__(self) -> int:
        return len(self.encoded.features)

    @property
    def unfamiliar(self) -> Flags:
        """[row]: whether the row is unlike the training data, so that its answer is a guess."""
        return self.encoded.unfamiliar

    @property
    def unseen(self) -> Flags:
        """[row]: whether the row has a category that no training pair had."""
        return self.encoded.unseen

    @property
    def fillings(self) -> Integers:
        """[row]: how many fillings of its gaps the row's answer mixes, and so its relative cost."""
        return np.ones(len(self), int)

    def sample(self, n: int = 1, seed: int | np.random.Generator | None = None) -> Floats:
        """Independent draws [row, draw, y]. The same rows, n and seed give the same draws."""
        if not isinstance(n, int | np.integer) or n < 1:
            raise InputError("n must be a whole number, at least 1", field="n")
        if isinstance(seed, int | np.integer) and seed < 0:
            raise InputError("seed must not be negative", field="seed")
        return self._sample(n, _unseeded if seed is None else np.random.default_rng(seed))

    def log_prob(self, y: Rows) -> Floats:
        """The log-density [row] of y [row, y]."""
        values = self.y_reader(y)
        if len(values) != len(self):
            raise InputError(f"y has {len(values)} rows, but x has {len(self)}", field="y")
        return self._log_prob(values)

    def summary(self, quantiles: Sequence[float] = ()) -> Summary:
        """Mean, standard deviation and quantiles together, for the cost of one."""
        if not all(0 < level < 1 for level in quantiles):
            raise InputError("quantiles must be above 0 and below 1", field="quantiles")
        return self._summary(list(quantiles))

    def mean(self) -> Floats:
        """[row, y]"""
        return self.summary().mean

    def std(self) -> Floats:
        """[row, y]"""
        return self.summary().std

    def quantiles(self, levels: float | Sequence[float]) -> Floats:
        """[row, level, y]"""
        return self.summary(np.ravel(levels).tolist()).quantiles

    @abstractmethod
    def mixture(self) -> list[Gaussians]:
        """The Gaussian mixture itself, member by member, in the transformed space."""

    @abstractmethod
    def _sample(self, n: int, rng: np.random.Generator) -> Floats: ...

    @abstractmethod
    def _log_prob(self, y: Floats) -> Floats: ...

    @abstractmethod
    def _summary(self, levels: Sequence[float], pooled: int = 1) -> Summary:
        """One answer for each `pooled` rows in turn, of their equal mixture."""
