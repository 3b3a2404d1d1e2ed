"""A Gaussian mixture over the transformed y, u, for each of some rows of x, as a value."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewpair.model.arrays import Flags, Floats, Integers, choose, log_softmax, log_sum_exp, softmax
from fewpair.model.mixture.covariances import Full
from fewpair.model.mixture.marginals import Marginals
from fewpair.model.mixture.potential import PLAIN, Potential

_CACHED_NUMBERS = 2**17
_NEGLIGIBLE = 1e-9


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
    slopes: Floats  # a_m [gate, y, row]
    stretch: Stretch | None = None

    def take(self, rows: Integers | slice) -> "Part":
        stretch = self.stretch and self.stretch[rows]
        return Part(self.potential, self.gates[:, rows], self.slopes[..., rows], stretch)

    def weights(self) -> Floats:
        """[gate, component, row]"""
        return softmax(self.potential.logits(self.slopes), 1) * np.exp(self.gates)[:, None]

    def log_densities(self, u: Floats) -> Floats:
        """[spread, row]"""
        if self.stretch is None:
            return self.potential.log_densities(self.gates, self.slopes, u)
        gates = self.gates - np.log(self.stretch.scales).sum(axis=1)
        return self.potential.log_densities(gates, self.slopes, self.stretch.undo(u))

    def draw(self, gates: Integers, rows: Integers, rng: np.random.Generator) -> Floats:
        _, width, count = self.slopes.shape
        places = gates * width * count + rows + count * np.arange(width)[:, None]
        u = self.potential.draw(gates, self.slopes.take(places), rng)
        if self.stretch:
            u *= self.stretch.scales.take(rows, axis=0)
            u += self.stretch.offsets.take(rows, axis=0)
        return u

    def marginals(self, columns: slice) -> Marginals:
        potential, weights = self.potential, self.weights()
        means, variances = potential.moments(self.slopes, columns)
        gate, component = np.nonzero(weights.max(axis=2) > _NEGLIGIBLE)
        deviations = np.sqrt(variances[gate % len(variances), component, :, None])
        weights = weights[gate, component, None]
        runs = tuple(np.unique(gate, return_index=True)[1].tolist()) or (0,)
        every = len(gate) == means.shape[0] * means.shape[1]
        means = means.reshape(-1, *means.shape[2:]) if every else means[gate, component]
        if self.stretch:
            scales = self.stretch.scales.T[columns]
            means, deviations = (
                means * scales + self.stretch.offsets.T[columns],
                deviations * scales,
            )
        if potential.spreads == PLAIN:
            return Marginals(weights, means, deviations, runs)
        return Marginals.joined(
            [
                Marginals(weights * share, means, deviations * np.sqrt(factor), runs)
                for factor, share in zip(potential.factors, potential.spread_shares, strict=True)
            ]
        )

    def listed(self) -> tuple[Floats, Floats, Floats]:
        """Unstretched log weights [c, row], means [c, y, row] and covariances [c, y, y]."""
        potential, (gates, width, rows) = self.potential, self.slopes.shape
        logits = log_softmax(potential.logits(self.slopes), 1) + self.gates[:, None]
        means, _ = potential.moments(self.slopes)
        matrices = potential.unrotation.T @ potential.covariances.matrices @ potential.unrotation
        matrices = np.broadcast_to(matrices, (gates, *matrices.shape[1:]))
        return (
            np.add.outer(np.log(potential.spread_shares), logits).reshape(-1, rows),
            np.tile(means.reshape(-1, width, rows), (len(potential.factors), 1, 1)),
            np.multiply.outer(potential.factors, matrices).reshape(-1, width, width),
        )

    def over(
        self, columns: Flags, log_weights: Floats, means: Floats, covariances: Floats
    ) -> "Part":
        """Listed Gaussians over some columns. Each is a gate with one component and b = 0."""
        count, width, _ = means.shape
        zeros = np.zeros((count, 1, width))
        matrices = Full(covariances[:, None])
        potential = Potential(np.zeros(width), np.eye(width), zeros[..., 0], zeros, matrices)
        stretch = self.stretch and self.stretch[:, columns]
        return Part(potential, log_weights, np.linalg.inv(covariances) @ means, stretch)


@dataclass(frozen=True)
class Mixture:
    """The shares of all the parts' gates sum to 1 in each row."""

    parts: tuple[Part, ...]

    def __len__(self) -> int:
        return self.parts[0].gates.shape[1]

    @property
    def width(self) -> int:
        return self.parts[0].slopes.shape[1]

    def log_prob(self, u: Floats) -> Floats:
        """[row, y] → [row]"""
        terms = [
            part.log_densities(u) + np.log(part.potential.spread_shares)[:, None]
            for part in self.parts
        ]
        return log_sum_exp(np.concatenate(terms), 0)

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        """[row, draw, y]: first a gate, then one of its components. Nothing else is evaluated."""
        draws = np.empty((len(self) * n, self.width))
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

    def marginals(self, columns: slice = slice(None)) -> Marginals:
        """Each of these columns by itself."""
        return Marginals.joined([part.marginals(columns) for part in self.parts])

    def marginal(self, kept: Flags) -> "Mixture":
        """The columns that are `kept` [y], together."""
        parts = []
        for part in self.parts:
            log_weights, means, covariances = part.listed()
            among = covariances[:, kept][..., kept]
            parts.append(part.over(kept, log_weights, means[:, kept], among))
        return Mixture(tuple(parts))

    def condition(self, known: Flags, values: Floats) -> "Mixture":
        """The other columns, given the `values` [row, known column] of those `known` [y]."""
        parts = []
        for part in self.parts:
            (log_weights, means, covariances), own = part.listed(), values
            if part.stretch:
                own = part.stretch[:, known].undo(values)
                log_weights -= np.log(part.stretch.scales[:, known]).sum(axis=1)
            among, across = covariances[:, known][..., known], covariances[:, ~known][..., known]
            errors, precisions = own.T - means[:, known], np.linalg.inv(among)
            pulls = precisions @ errors
            misfits = (errors * pulls).sum(axis=1) + np.linalg.slogdet(among).logabsdet[:, None]
            moved = means[:, ~known] + across @ pulls
            left = covariances[:, ~known][..., ~known] - across @ precisions @ across.mT
            parts.append(part.over(~known, log_weights - misfits / 2, moved, left))
        total = log_sum_exp(np.concatenate([part.gates for part in parts]), 0)
        return Mixture(tuple(replace(part, gates=part.gates - total) for part in parts))
