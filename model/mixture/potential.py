"""The part of the closed form that does not depend on x.

A potential lives in its own coordinates z = (u − centre) · rotation, where u is the transformed y.
With ε = 1, a gate whose slope is a gives the mixture

    Σ_n softmax_n(log w_n + ½ aᵀ B_n a + b_nᵀ a) · N(z | b_n + B_n a, B_n)

Its arrays start with the axis of gates, which has size 1 where all gates share their Gaussians.
Rows and draws run along the last axis, where NumPy's loops are long.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewpair.model.arrays import Flags, Floats, Integers, choose, log_sum_exp
from fewpair.model.file.manifest import PLAIN, Spread
from fewpair.model.mixture.covariances import Covariances
from fewpair.model.mixture.labels import Labels
from fewpair.model.mixture.split import Split

_CACHED_SPLITS, _CACHED_NUMBERS = 256, 2**22


@dataclass(frozen=True)
class Potential:
    centre: Floats  # [y]
    rotation: Floats  # [y, y]
    log_weights: Floats  # log w_n [gate, component]
    means: Floats  # b_n [gate, component, y]
    covariances: Covariances  # B_n
    spreads: tuple[Spread, ...] = PLAIN
    labels: Labels | None = None  # if y has categories

    @property
    def components(self) -> int:
        return self.log_weights.shape[1]

    @cached_property
    def unrotation(self) -> Floats:
        return np.linalg.inv(self.rotation)

    @cached_property
    def factors(self) -> Floats:
        return np.array([spread.factor for spread in self.spreads])

    @cached_property
    def spread_shares(self) -> Floats:
        weights = np.array([spread.weight for spread in self.spreads])
        return weights / weights.sum()

    @property
    def terms(self) -> int:
        """About how many numbers are held for one gate at one row."""
        return self.log_weights.shape[1] * len(self.spreads) + self._tilting.shape[2]

    def _powers(self, vectors: Floats) -> Floats:
        """[..., y, row] → [..., term, row]: their squares, themselves, and 1."""
        ones = np.ones((*vectors.shape[:-2], 1, vectors.shape[-1]))
        return np.concatenate([self.covariances.squares(vectors), vectors, ones], axis=-2)

    @cached_property
    def _tilting(self) -> Floats:
        return np.dstack([self.covariances.terms / 2, self.means, self.log_weights])

    def logits(self, slopes: Floats) -> Floats:
        """log w_n + ½ aᵀ B_n a + b_nᵀ a: [gate, y, row] → [gate, component, row]."""
        return self._tilting @ self._powers(slopes)

    @cached_property
    def _distancing(self) -> Floats:
        precisions = self.covariances.inverse()
        pulls = precisions.times(self.means)
        constants = np.vecdot(pulls, self.means) / 2 - self.log_weights
        return np.dstack([precisions.terms / 2, -pulls, constants])

    @cached_property
    def _log_volumes(self) -> Floats:
        """Of each Gaussian in u, [gate, component, 1]."""
        in_z = self.covariances.log_determinants() + len(self.centre) * math.log(2 * math.pi)
        return in_z[..., None] / 2 - np.linalg.slogdet(self.rotation).logabsdet

    def log_densities(self, weights: Floats, logits: Floats, slopes: Floats, u: Floats) -> Floats:
        """log Σ weight · density at u [row, y], under each spread: [spread, row].

        `weights` are logs [gate, component, row], and `logits` are those of the slopes.
        """
        z = self.rotation.T @ (u - self.centre).T
        # ½ |z − b_n − B_n a|² in units of B_n, with no [gate, component, y, row] array.
        halves = self._distancing @ self._powers(z) + logits
        halves -= (slopes * z).sum(axis=1, keepdims=True)
        weights = weights - self._log_volumes
        sums = [log_sum_exp(weights - halves / factor, (0, 1)) for factor in self.factors]
        return np.array(sums) - len(z) * np.log(self.factors)[:, None] / 2

    @cached_property
    def _offsets(self) -> Floats:
        offsets = self.means + self.centre @ self.rotation
        return np.ascontiguousarray(offsets.reshape(-1, len(self.centre)).T)

    def draw(
        self, gates: Integers, slopes: Floats, masses: Floats | None, rng: np.random.Generator
    ) -> tuple[Floats, Integers]:
        """A draw of u [draw, y], and its component, for each of `gates` and its slope [y, draw].

        `masses` [component, draw] are the labels' own terms of the logits.
        """
        tables, components = self.log_weights.shape
        first = gates * components if tables > 1 else np.zeros_like(gates)
        chosen = np.zeros_like(gates)
        if components > 1:
            logits = self._tilting.reshape(tables * components, -1) @ self._powers(slopes)
            if tables > 1:
                places = first * len(gates) + np.arange(len(gates))
                logits = logits.take(places + len(gates) * np.arange(components)[:, None])
            chosen = choose(logits if masses is None else logits + masses, rng.random(len(gates)))
        noise = rng.standard_normal(slopes.shape)
        if self.spreads != PLAIN:
            spreads = self.spread_shares[:-1].cumsum().searchsorted(rng.random(len(gates)))
            noise *= np.sqrt(self.factors).take(spreads)
        return self.points(first + chosen, slopes, noise), chosen

    def points(self, chosen: Integers, slopes: Floats, noise: Floats) -> Floats:
        """u [draw, y] under the Gaussians `chosen` by their flat index, from noise [y, draw]."""
        z = self.covariances.draw(chosen, slopes, noise)
        z += self._offsets.take(chosen, axis=1)
        return z.T @ self.unrotation

    @cached_property
    def _splits(self) -> dict[bytes, Split]:
        return {}

    @cached_property
    def in_u(self) -> tuple[Floats, Floats, Floats]:
        """Each Gaussian's mean at a slope of 0, how a slope moves it, and its covariance."""
        pulls = self.covariances.along(self.unrotation.T)
        return self.means @ self.unrotation + self.centre, pulls, pulls @ self.unrotation

    def split(self, known: Flags) -> Split:
        """Kept, since requests repeat a few patterns."""
        if (found := self._splits.get(known.tobytes())) is None:
            found = Split.of(known, *self.in_u)
            if len(self._splits) >= min(_CACHED_SPLITS, _CACHED_NUMBERS // (found.errors.size + 1)):
                self._splits.clear()
            self._splits[known.tobytes()] = found
        return found

    @cached_property
    def _last_roots(self) -> dict[tuple[bytes, tuple[int, ...]], Floats]:
        return {}

    def roots(self, known: Flags, columns: list[int]) -> Floats:
        """Cholesky's factors of these columns, given the known: [spread, gate, component, ...].

        The last are kept, since a table's chunks repeat them.
        """
        if (found := self._last_roots.get(key := (known.tobytes(), tuple(columns)))) is None:
            whole = self.in_u[2][..., columns]
            left = (whole - self.split(known).gains @ whole[:, :, known])[:, :, columns]
            roots = np.linalg.cholesky(left + 1e-12 * whole[:, :, columns] * np.eye(len(columns)))
            found = np.multiply.outer(np.sqrt(self.factors), roots).astype(np.float32)
            self._last_roots.clear()
            self._last_roots[key] = found
        return found

    def mean(self, weights: Floats, slopes: Floats) -> Floats:
        """Σ weight · mean of u [row, y], with no array of every Gaussian's mean in every row."""
        z = self._offsets.reshape(len(self.centre), -1, weights.shape[1]).swapaxes(0, 1) @ weights
        z += self.covariances.mixed_times(weights, slopes)
        return z.sum(axis=0).T @ self.unrotation

    def moments(
        self, slopes: Floats, columns: slice | Flags | list[int] = slice(None)
    ) -> tuple[Floats, Floats]:
        """Each Gaussian's means [gate, component, column, row] and variances in columns of u."""
        directions = self.unrotation.T[columns]
        gains = self.covariances.along(directions)
        offsets = self.means @ directions.T + self.centre[columns]
        moved = gains.reshape(len(gains), -1, len(self.centre)) @ slopes
        means = moved.reshape(len(slopes), *offsets.shape[1:], slopes.shape[2])
        means += offsets[..., None]
        return means, np.vecdot(gains, directions)
