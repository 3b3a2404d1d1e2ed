"""A mixture given some cells of y. They reweigh its Gaussians and move their means."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewpair.model.arrays import Flags, Floats, Integers, choose, log_sum_exp, patterns_of
from fewpair.model.mixture.marginals import Marginals
from fewpair.model.mixture.mixture import Mixture, Part, marginals_of

_CACHED_NUMBERS = 2**17


@dataclass(frozen=True)
class ConditionedPart:
    """One part, and its rows' cells."""

    part: Part
    known: Flags  # [y]
    values: Floats  # [known, row], unstretched
    codes: Floats  # [row, label column]

    @cached_property
    def log_weights(self) -> Floats:
        """log of weight × density at the cells [spread, gate, component, row]."""
        part, potential = self.part, self.part.potential
        split, (gates, _, rows) = potential.split(self.known), part.slopes.shape
        logits = part.log_weights(self.codes) - split.log_volumes
        if part.stretch:
            logits -= np.log(part.stretch.scales[:, self.known]).sum(axis=1)
        if not len(self.values):
            return np.add.outer(np.log(potential.spread_shares), logits)
        cells = np.broadcast_to(np.r_[self.values, np.ones((1, rows))], (gates, split.size, rows))
        errors = split.errors @ np.concatenate([part.slopes, cells], axis=1)
        errors = errors.reshape(*logits.shape[:2], len(self.values), rows)
        halves = np.einsum("gckr,gckr->gcr", errors, errors) / 2
        offsets = np.log(potential.spread_shares) - len(self.values) * np.log(potential.factors) / 2
        pairs = zip(offsets, potential.factors, strict=True)
        return np.array([logits - halves / factor + offset for offset, factor in pairs])

    def draw(self, chosen: Integers, rows: Integers, rng: np.random.Generator) -> Floats:
        """A plain draw from each `chosen` Gaussian, moved by how far it misses the cells."""
        part, potential = self.part, self.part.potential
        spreads, gates, components = np.unravel_index(chosen, self.log_weights.shape[:3])
        own = components + gates * potential.components * (len(potential.means) > 1)
        slopes = part.slopes[gates, :, rows].T
        noise = rng.standard_normal(slopes.shape) * np.sqrt(potential.factors)[spreads]
        u = potential.points(own, slopes, noise)
        gains = potential.split(self.known).gains
        gains = gains.reshape(gains.shape[0] * gains.shape[1], *gains.shape[2:])
        misses = self.values.T[rows] - u[:, self.known]
        u += np.einsum("dyk,dk->dy", gains.take(own, axis=0), misses)
        return part.finish(u, gates, components, rows, rng)

    def _means(self, columns: slice | list[int]) -> Floats:
        """[gate, component, column, row], unstretched."""
        potential, slopes = self.part.potential, self.part.slopes
        means, _ = potential.moments(slopes, columns)
        if len(self.values):
            misses = self.values - potential.moments(slopes, self.known)[0]
            means += potential.split(self.known).gains[:, :, columns] @ misses
        return means

    def marginals(self, weights: Floats, columns: slice) -> list[Marginals]:
        potential, means, stretch = self.part.potential, self._means(columns), self.part.stretch
        variances = potential.split(self.known).variances[..., columns]
        return [
            marginals_of(own, means, factor * variances, stretch and stretch[:, columns])
            for own, factor in zip(weights, potential.factors, strict=True)
        ]

    def gaussians(self, columns: list[int]) -> tuple[Floats, Floats]:
        """Unstretched means [Gaussian, column, row] and roots, in `log_weights`' order."""
        potential, means = self.part.potential, self._means(columns)
        roots = potential.roots(self.known, columns)
        roots = np.broadcast_to(roots, (len(roots), *means.shape[:2], *roots.shape[3:]))
        means = np.broadcast_to(means, (len(roots), *means.shape))
        return means.reshape(-1, *means.shape[3:]), roots.reshape(-1, *roots.shape[3:])


class Conditioned:
    """`points` are NaN where unknown, and all have the same numbers known.

    Each `pooled` rows in turn are variants of one, with these `log_priors`, and the cells choose
    among them too. Known columns keep their places in every answer, but mean nothing there.
    """

    def __init__(
        self, mixture: Mixture, points: Floats, pooled: int = 1, log_priors: Floats | float = 0.0
    ) -> None:
        u, codes = np.split(points, [mixture.width], axis=1)
        known, self.pooled, self.priors = ~np.isnan(u[0]), pooled, log_priors
        self.columns = points.shape[1]
        self.parts = [
            ConditionedPart(
                part, known, (part.stretch.undo(u) if part.stretch else u).T[known], codes
            )
            for part in mixture.parts
        ]
        self._ends = np.cumsum([0, *(each.log_weights[..., 0].size for each in self.parts)])

    @cached_property
    def _logits(self) -> Floats:
        """[variant · Gaussian, row]"""
        flat = [each.log_weights.reshape(-1, each.codes.shape[0]) for each in self.parts]
        logits = flat[0] if len(flat) == 1 else np.concatenate(flat)
        if self.pooled == 1:
            return logits
        logits = (logits + self.priors).reshape(len(logits), -1, self.pooled)
        return logits.transpose(2, 0, 1).reshape(self.pooled * len(logits), -1)

    @cached_property
    def log_evidence(self) -> Floats:
        """[row]: the marginal log-density of the cells, summed over the variants."""
        return log_sum_exp(self._logits, 0)

    def _weights(self) -> Sequence[Floats]:
        """Each part's. They sum to `pooled` over a row's variants."""
        offsets = (self.priors if self.pooled > 1 else 0) + np.log(self.pooled)
        offsets = offsets - self.log_evidence.repeat(self.pooled)
        return [np.exp(np.maximum(each.log_weights + offsets, -300)) for each in self.parts]

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        """[row, draw, point]"""
        draws = np.empty((self._logits.shape[1] * n, self.columns))
        step = max(16, _CACHED_NUMBERS // len(self._logits))
        for start in range(0, len(draws), step):
            some = draws[start : start + step]
            rows = np.arange(start, start + len(some)) // n
            logits = self._logits[:, start : start + step] if n == 1 else self._logits[:, rows]
            variants, chosen = np.divmod(choose(logits, rng.random(len(rows))), self._ends[-1])
            rows = rows * self.pooled + variants
            for part, first, last in zip(self.parts, self._ends, self._ends[1:], strict=False):
                if len(own := np.flatnonzero((chosen >= first) & (chosen < last))):
                    some[own] = part.draw(chosen[own] - first, rows[own], rng)
        return draws.reshape(-1, n, self.columns)

    def marginals(self, columns: slice = slice(None)) -> Marginals:
        """For each variant, to be pooled."""
        parts = zip(self.parts, self._weights(), strict=True)
        return Marginals.joined([m for told, own in parts for m in told.marginals(own, columns)])

    def probabilities(self) -> Floats:
        """[label, variant], to be averaged."""
        parts = zip(self.parts, self._weights(), strict=True)
        return np.sum([t.part.probabilities(own.sum(axis=0), t.codes) for t, own in parts], axis=0)


def log_density(mixture: Mixture, points: Floats) -> Floats:
    """[row]: of each point's filled coordinates, with the empty ones integrated out."""
    empty = np.isnan(points[:, : mixture.width])
    if not empty.any():
        return mixture.log_prob(points)
    found, (patterns, pattern) = np.empty(len(points)), patterns_of(empty)
    for at in range(len(patterns)):
        rows = np.flatnonzero(pattern == at)
        found[rows] = Conditioned(mixture.take(rows), points[rows]).log_evidence
    return found
