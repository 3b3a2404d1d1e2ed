"""The matrices B_n, in their two forms. Vectors run down an axis, with rows along the last."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fewpair.model.arrays import Floats, Integers


@dataclass(frozen=True)
class Diagonal:
    values: Floats  # [gate, component, y]

    @staticmethod
    def squares(vectors: Floats) -> Floats:
        """[..., y, row] → [..., term, row], such that `terms` · squares is vᵀ B v."""
        return vectors * vectors

    @property
    def terms(self) -> Floats:
        return self.values

    @property
    def matrices(self) -> Floats:
        return self.values[..., None] * np.eye(self.values.shape[-1])

    def inverse(self) -> Self:
        return type(self)(1 / self.values)

    def log_determinants(self) -> Floats:
        return np.log(self.values).sum(axis=-1)

    def times(self, vectors: Floats) -> Floats:
        """Each matrix times its own vector [gate, component, y]."""
        return self.values * vectors

    def mixed_times(self, weights: Floats, vectors: Floats) -> Floats:
        """Σ_n weight_n B_n v, for weights [gate, component, row] and v [gate, y, row]."""
        return self.values.mT @ weights * vectors

    def along(self, directions: Floats) -> Floats:
        """[gate, component, direction, y]: d B for each row d of `directions`."""
        return self.values[:, :, None] * directions

    @cached_property
    def _roots(self) -> Floats:
        return np.sqrt(self.values.reshape(-1, self.values.shape[-1]).T, order="C")

    def draw(self, chosen: Integers, slopes: Floats, noise: Floats) -> Floats:
        """B a + √B noise [y, draw], with B `chosen` by its flat index."""
        roots = self._roots.take(chosen, axis=1)
        return (roots * slopes + noise) * roots


@dataclass(frozen=True)
class Full:
    """The same, for any positive-definite matrices."""

    values: Floats  # [gate, component, y, y]

    @staticmethod
    def squares(vectors: Floats) -> Floats:
        products = vectors[..., None, :, :] * vectors[..., :, None, :]
        return products.reshape(*vectors.shape[:-2], -1, vectors.shape[-1])

    @property
    def terms(self) -> Floats:
        return self.values.reshape(*self.values.shape[:2], -1)

    @property
    def matrices(self) -> Floats:
        return self.values

    def inverse(self) -> Self:
        return type(self)(np.linalg.inv(self.values))

    def log_determinants(self) -> Floats:
        return 2 * np.log(np.linalg.cholesky(self.values).diagonal(0, -2, -1)).sum(axis=-1)

    def times(self, vectors: Floats) -> Floats:
        return np.vecdot(self.values, vectors[:, :, None])

    def mixed_times(self, weights: Floats, vectors: Floats) -> Floats:
        gates, width, rows = vectors.shape
        mixed = (self.terms.mT @ weights).reshape(gates, width, width, rows)
        return np.einsum("gijr,gjr->gir", mixed, vectors)

    def along(self, directions: Floats) -> Floats:
        return directions @ self.values

    @cached_property
    def _roots(self) -> Floats:
        roots = np.linalg.cholesky(self.values.reshape(-1, *self.values.shape[2:]))
        return np.ascontiguousarray(roots.transpose(1, 2, 0))

    def draw(self, chosen: Integers, slopes: Floats, noise: Floats) -> Floats:
        roots = self._roots.take(chosen, axis=2)
        return np.einsum("ijd,jd->id", roots, np.einsum("ijd,id->jd", roots, slopes) + noise)


Covariances = Diagonal | Full
