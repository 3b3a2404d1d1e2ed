"""A mixture over the transformed y, u, and its labels, for each of some rows of x, as a value."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fewpair.model.arrays import Flags, Floats, Integers, choose, log_softmax, log_sum_exp, softmax
from fewpair.model.file.manifest import PLAIN
from fewpair.model.mixture.marginals import Marginals
from fewpair.model.mixture.potential import Potential

_CACHED_NUMBERS = 2**17
_NEGLIGIBLE = 1e-7


@dataclass(frozen=True)
class Stretch:
    """Moves and widens each row's mixture: u = offset + scale · unstretched."""

    offsets: Floats  # [row, y]
    scales: Floats  # [row, y]

    def __getitem__(self, index: Any) -> "Stretch":
        return Stretch(self.offsets[index], self.scales[index])

    def undo(self, u: Floats) -> Floats:
        return (u - self.offsets) / self.scales


@dataclass(frozen=True)
class Part:
    """The gates that tilt one potential."""

    potential: Potential
    gates: Floats  # [gate, row]: the log of each one's share of the whole mixture
    all_slopes: Floats  # [gate, y + label, row]: a_m, and then the labels' α_m
    stretch: Stretch | None = None

    def take(self, rows: Integers | slice) -> "Part":
        stretch = self.stretch and self.stretch[rows]
        return Part(self.potential, self.gates[:, rows], self.all_slopes[..., rows], stretch)

    @property
    def slopes(self) -> Floats:
        return self.all_slopes[:, : len(self.potential.centre)]

    @property
    def tilts(self) -> Floats:
        return self.all_slopes[:, len(self.potential.centre) :]

    @cached_property
    def _logits(self) -> Floats:
        return self.potential.logits(self.slopes)

    def _tilted(self, codes: Floats | None = None) -> Floats:
        labels = self.potential.labels
        return self._logits + labels.log_masses(self.tilts, codes) if labels else self._logits

    def weights(self) -> Floats:
        """[gate, component, row]"""
        return softmax(self._tilted(), 1) * np.exp(self.gates)[:, None]

    def log_weights(self, codes: Floats) -> Floats:
        """The same as logs, each with the probability of the filled `codes` [row, label column]."""
        return self._tilted(codes) + (self.gates - log_sum_exp(self._tilted(), 1))[:, None]

    def log_densities(self, points: Floats) -> Floats:
        """[spread, row]. Labels may be empty, but numbers may not."""
        u, codes = np.split(points, [len(self.potential.centre)], axis=1)
        own = self.stretch.undo(u) if self.stretch else u
        found = self.potential.log_densities(
            self.log_weights(codes), self._logits, self.slopes, own
        )
        return found - np.log(self.stretch.scales).sum(axis=1) if self.stretch else found

    def probabilities(self, weights: Floats, codes: Floats | None = None) -> Floats:
        """[label, row]"""
        assert self.potential.labels
        return self.potential.labels.probabilities(weights, self.tilts, codes)

    def draw(self, gates: Integers, rows: Integers, rng: np.random.Generator) -> Floats:
        (_, size, count), labels = self.all_slopes.shape, self.potential.labels
        places = gates * size * count + rows + count * np.arange(size)[:, None]
        slopes, tilts = np.split(self.all_slopes.take(places), [len(self.potential.centre)])
        masses = labels.log_masses(tilts) if labels else None
        u, components = self.potential.draw(gates, slopes, masses, rng)
        return self.finish(u, gates, components, rows, rng)

    def finish(
        self,
        u: Floats,
        gates: Integers,
        components: Integers,
        rows: Integers,
        rng: np.random.Generator,
    ) -> Floats:
        """Draws of the unstretched u → whole points."""
        if self.stretch:
            u *= self.stretch.scales.take(rows, axis=0)
            u += self.stretch.offsets.take(rows, axis=0)
        if labels := self.potential.labels:
            return np.hstack([u, labels.draw(components, self.tilts[gates, :, rows].T, rng)])
        return u

    def mean(self) -> Floats:
        """Of u [row, y], times the part's share."""
        weights = self.weights()
        u = self.potential.mean(weights, self.slopes)
        if not self.stretch:
            return u
        return u * self.stretch.scales + weights.sum(axis=(0, 1))[:, None] * self.stretch.offsets

    def marginals(self, columns: slice | Flags) -> Marginals:
        potential, stretch = self.potential, self.stretch and self.stretch[:, columns]
        plain = marginals_of(self.weights(), *potential.moments(self.slopes, columns), stretch)
        if potential.spreads == PLAIN:
            return plain
        return Marginals.joined(
            [
                replace(plain, weights=plain.weights * share, deviations=plain.deviations * root)
                for root, share in zip(potential.factors**0.5, potential.spread_shares, strict=True)
            ]
        )

    def listed(self) -> tuple[Floats, Floats, Floats]:
        """Unstretched: each Gaussian's log weight [c, row], mean [c, y, row] and covariance."""
        potential, (gates, width, rows) = self.potential, self.slopes.shape
        logits = log_softmax(self._tilted(), 1) + self.gates[:, None]
        means, _ = potential.moments(self.slopes)
        matrices = potential.unrotation.T @ potential.covariances.matrices @ potential.unrotation
        matrices = np.broadcast_to(matrices, (gates, *matrices.shape[1:]))
        return (
            np.add.outer(np.log(potential.spread_shares), logits).reshape(-1, rows),
            np.tile(means.reshape(-1, width, rows), (len(potential.factors), 1, 1)),
            np.multiply.outer(potential.factors, matrices).reshape(-1, width, width),
        )


def marginals_of(
    weights: Floats, means: Floats, variances: Floats, stretch: Stretch | None
) -> Marginals:
    """From arrays that start with [gate, component], as `Potential.moments` gives them."""
    # No draw will reach these, but far out in a bent column they would swamp the moments.
    weights = weights * (weights > _NEGLIGIBLE)
    gate, component = np.nonzero(weights.any(axis=2))
    deviations = np.sqrt(variances[gate % len(variances), component, :, None])
    runs = tuple(np.unique(gate, return_index=True)[1].tolist()) or (0,)
    every = len(gate) == means.shape[0] * means.shape[1]
    means = means.reshape(-1, *means.shape[2:]) if every else means[gate, component]
    if stretch:
        scales = stretch.scales.T
        means, deviations = means * scales + stretch.offsets.T, deviations * scales
    return Marginals(weights[gate, component, None], means, deviations, runs)


@dataclass(frozen=True)
class Mixture:
    """The shares of all the parts' gates sum to 1 in each row."""

    parts: tuple[Part, ...]

    def __len__(self) -> int:
        return self.parts[0].gates.shape[1]

    @property
    def width(self) -> int:
        return self.parts[0].slopes.shape[1]

    def take(self, rows: Integers | slice) -> "Mixture":
        return Mixture(tuple(part.take(rows) for part in self.parts))

    def log_prob(self, points: Floats) -> Floats:
        """[row, point] → [row]"""
        terms = [
            part.log_densities(points) + np.log(part.potential.spread_shares)[:, None]
            for part in self.parts
        ]
        return log_sum_exp(np.concatenate(terms), 0)

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        """[row, draw, point]: a gate, then one of its components. Nothing else is evaluated."""
        labels = self.parts[0].potential.labels
        draws = np.empty((len(self) * n, self.width + len(labels.sizes if labels else ())))
        shares = np.concatenate([part.gates for part in self.parts])
        step = max(16, _CACHED_NUMBERS // (len(shares) + self.parts[0].potential.terms))
        for start in range(0, len(draws), step):
            some = draws[start : start + step]
            rows = np.arange(start, start + len(some)) // n
            gates = choose(shares.take(rows, axis=1), rng.random(len(rows)))
            if len(self.parts) == 1:
                some[:] = self.parts[0].draw(gates, rows, rng)
                continue
            for part in self.parts:
                if len(own := np.flatnonzero((gates >= 0) & (gates < len(part.gates)))):
                    some[own] = part.draw(gates[own], rows[own], rng)
                gates -= len(part.gates)
        return draws.reshape(len(self), n, -1)

    def mean(self) -> Floats:
        """Of u [row, y]."""
        return np.sum([part.mean() for part in self.parts], axis=0)

    def marginals(self, columns: slice | Flags = slice(None)) -> Marginals:
        """Each of these columns by itself."""
        return Marginals.joined([part.marginals(columns) for part in self.parts])

    def probabilities(self) -> Floats:
        """[label, row]"""
        return np.sum([part.probabilities(part.weights()) for part in self.parts], axis=0)
