"""A wide y as a mixture over a few components, plus noise in every other direction."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewpair.model.arrays import Floats, Integers
from fewpair.model.errors import ModelFileError, UnsupportedError
from fewpair.model.file.archive import Entries, array_bytes
from fewpair.model.inputs.encoding import Given
from fewpair.model.mixture.marginals import Marginals
from fewpair.model.mixture.mixture import Mixture, marginals_of

# Away from the pairs the noise widens with the components, up to this factor.
_WIDEST = 5.0


def too_wide(what: str) -> UnsupportedError:
    return UnsupportedError(
        f"a model of a wide y can't {what}: train one on fewer y columns", field="y"
    )


@dataclass(frozen=True)
class Trend:
    """The mean of u beyond the components: a line of any rank, in x's block or its features."""

    origin: Floats  # [input]
    weights: Floats  # [input + 1, y], with the intercepts last

    @cached_property
    def single(self) -> Floats:
        """The weights in float32."""
        return self.weights.astype(np.float32)

    def terms(self, given: Given) -> Floats:
        """[row, input + 1], in float32. They fade as the rest of a far row's answer does."""
        inputs = given.features if given.block is None else given.block
        inputs = inputs if isinstance(inputs, np.ndarray) else inputs.toarray()
        terms = np.ones((len(given), len(self.weights)), np.float32)
        if not np.count_nonzero(given.fade):
            np.subtract(inputs, self.origin, out=terms[:, :-1])
            return terms
        terms[:, :-1] = (inputs - self.origin) * (1 - given.fade[:, None])
        terms[:, -1] -= given.fade
        return terms


@dataclass(frozen=True)
class LowRank:
    """(u − base − centre) / noise is t · unit along the axes, and white in all other directions."""

    centre: Floats  # [y]
    noise: Floats  # [y]
    axes: Floats  # [y, component], orthonormal
    units: Floats  # [component]
    trend: Trend | None = None  # gives the base

    @property
    def projection(self) -> Floats:
        """[y, component]: from u − centre to t."""
        return self.axes / self.noise[:, None] / self.units

    def beyond(self, moves: Floats) -> Floats:
        """Changes of u [..., y], less their part that changes t."""
        return moves - moves @ self.projection @ self.loadings.T

    @cached_property
    def loadings(self) -> Floats:
        """[y, component]"""
        return self.noise[:, None] * self.axes * self.units

    def split(self, u: Floats) -> tuple[Floats, Floats]:
        """t, and the squared length [row] of what is left."""
        white = (u - self.centre) / self.noise
        along = white @ self.axes
        left = white - along @ self.axes.T
        return along / self.units, np.vecdot(left, left)

    def log_rest(self, squares: Floats, scales: Floats | float = 1.0) -> Floats:
        """What the density of u has beyond that of t."""
        free = len(self.noise) - len(self.units)
        volume = np.log(self.noise).sum() + np.log(self.units).sum()
        return -squares / scales**2 / 2 - free * np.log(np.sqrt(2 * np.pi) * scales) - volume

    def lifted(self, points: Floats, scales: Floats | float, rng: np.random.Generator) -> Floats:
        """Draws [..., t and labels] → [..., u and labels]"""
        t, codes = np.split(points, [len(self.units)], axis=-1)
        white = rng.standard_normal((*t.shape[:-1], len(self.noise)), np.float32) * scales
        white = white + (t * self.units - white @ self.axes) @ self.axes.T
        return np.concatenate([white * self.noise + self.centre, codes], axis=-1)

    def entries(self) -> dict[str, bytes]:
        arrays = {name: getattr(self, name) for name in ("centre", "noise", "axes", "units")}
        if self.trend:
            arrays |= {"origin": self.trend.origin, "trend": self.trend.weights}
        return {f"low_rank/{name}.npy": array_bytes(each) for name, each in arrays.items()}

    @staticmethod
    def read(entries: Entries, width: int, rank: int, inputs: int) -> "LowRank":
        """`inputs` are those of the trend, or 0 if it has none."""
        shapes = {"centre": (width,), "noise": (width,), "axes": (width, rank), "units": (rank,)}
        found = LowRank(
            **{k: entries.array(f"low_rank/{k}.npy", v) for k, v in shapes.items()}, trend=None
        )
        orthonormal = np.allclose(found.axes.T @ found.axes, np.eye(rank), atol=1e-6)
        if not orthonormal or min(found.noise.min(), found.units.min()) <= 0:
            raise ModelFileError("its low_rank arrays are not a valid reduction")
        if not inputs:
            return found
        origin = entries.array("low_rank/origin.npy", (inputs,))
        weights = entries.array("low_rank/trend.npy", (inputs + 1, width))
        return replace(found, trend=Trend(origin, weights))


@dataclass(frozen=True)
class Lifted:
    """Answers as a `Mixture` over all of u would. Its stretch is the same for every component."""

    inner: Mixture
    low_rank: LowRank
    base: Floats  # [row, y or 1]

    def __len__(self) -> int:
        return len(self.inner)

    @property
    def width(self) -> int:
        return len(self.low_rank.noise)

    @cached_property
    def _scales(self) -> Floats:
        stretch = self.inner.parts[0].stretch
        return np.minimum(stretch.scales[:, 0], _WIDEST) if stretch else np.ones(len(self))

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        return self.lifted(self.inner.sample(n, rng), np.arange(len(self))[:, None], rng)

    def lifted(self, points: Floats, rows: Integers, rng: np.random.Generator) -> Floats:
        """Draws of `inner` [row, draw, point] at these `rows` [row, draw or 1] → those of u."""
        points = self.low_rank.lifted(points, self._scales[rows, None], rng)
        points[..., : self.width] += self.base[rows]
        return points

    def log_prob(self, points: Floats) -> Floats:
        u, codes = np.split(points, [self.width], axis=1)
        if np.isnan(u).any():
            raise too_wide("give the density of a y with empty cells")
        t, squares = self.low_rank.split(u - self.base)
        return self.inner.log_prob(np.c_[t, codes]) + self.low_rank.log_rest(squares, self._scales)

    def probabilities(self) -> Floats:
        return self.inner.probabilities()

    @cached_property
    def _parts(self) -> list[tuple[Floats, Floats, Floats, Floats]]:
        """Each part's weights, and its means, covariances and scales [row] in t."""
        found = []
        for part in self.inner.parts:
            means = part.potential.moments(part.slopes)[0]
            scales: Floats = np.ones(len(self))
            if part.stretch:
                scales = part.stretch.scales[:, 0]
                means = means * scales + part.stretch.offsets.T
            found.append((part.weights(), means, part.potential.in_u[2], scales))
        return found

    def marginals(self, columns: slice) -> Marginals:
        low_rank, found = self.low_rank, []
        loadings, axes = low_rank.loadings[columns], low_rank.axes[columns]
        left = low_rank.noise[columns] ** 2 * np.maximum(1 - np.vecdot(axes, axes), 1e-12)
        base = self.base.T[columns] if self.base.shape[1] > 1 else 0.0
        for weights, means, covariances, scales in self._parts:
            variances = np.vecdot(loadings @ covariances, loadings)
            own = marginals_of(weights, loadings @ means, variances, None)
            deviations = np.sqrt((own.deviations * scales) ** 2 + np.outer(left, self._scales**2))
            moved = own.means + low_rank.centre[columns, None] + base
            found.append(Marginals(own.weights, moved, deviations, own.runs))
        return Marginals.joined(found)
