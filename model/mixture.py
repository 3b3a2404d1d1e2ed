"""The distribution of y given some rows of x, under a weighted average of members."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from model.arrays import Floats, log_sum_exp
from model.conditional import Conditional, Gaussians, Summary
from model.family import Family
from model.marginals import Marginal
from model.sampler import Sampler
from model.transforms import Decoder

_CHUNK_NUMBERS = 2**22
_NEGLIGIBLE = 1e-9


class Ensemble:
    """All members in one list. The last is the marginal of y, which far rows fade into."""

    def __init__(self, families: Sequence[Family], marginal: Family) -> None:
        self.families = [*families, marginal]
        self.members = [(each, index) for each in self.families for index in range(each.members)]
        weights = np.concatenate([family.spec.weights for family in families])
        self.weights = weights / weights.sum()
        self.sampler = Sampler(self.families, self.weights)
        self.size = sum(family.size for family, _ in self.members)


@dataclass(frozen=True)
class MixtureConditional(Conditional):
    ensemble: Ensemble
    decoder: Decoder

    def _weighted(self, rows: slice) -> Iterator[tuple[Family, int, Floats]]:
        """Each member that counts for some of these rows, with its weight [row]."""
        fade = self.encoded.fade[rows]
        weights = [*(self.ensemble.weights[:, None] * (1 - fade)), fade]
        for (family, member), weight in zip(self.ensemble.members, weights, strict=True):
            if weight.any():
                yield family, member, weight

    def _sample(self, n: int, rng: np.random.Generator) -> Floats:
        draws = self.ensemble.sampler(self.encoded.features, self.encoded.fade, n, rng)
        return self.decoder(draws).reshape(len(self), n, -1)

    def _log_prob(self, y: Floats) -> Floats:
        transformed = self.decoder.transforms.forward(y)
        total = np.full(len(self), -np.inf)
        for family, member, weight in self._weighted(slice(None)):
            by_spread = family.log_prob(member, self.encoded.features, transformed)
            with np.errstate(divide="ignore"):
                term = log_sum_exp(by_spread + family.log_spread_weights) + np.log(weight)
            total = np.logaddexp(total, term)
        return total + self.decoder.transforms.log_jacobian(y)

    def _summary(self, levels: Sequence[float]) -> Summary:
        columns = self.decoder.columns
        mean, std = np.empty((2, len(self), len(columns)))
        quantiles = np.empty((len(self), len(levels), len(columns)))
        step = max(1, _CHUNK_NUMBERS // (self.ensemble.size * len(columns)))
        for start in range(0, len(self), step):
            rows = slice(start, start + step)
            weights, means, deviations = self._flattened(rows)
            for index, column in enumerate(columns):
                marginal = Marginal(weights, means[index], deviations[index])
                mean[rows, index], std[rows, index] = marginal.moments(column)
            if levels:
                # All columns at once, since each search has a fixed cost.
                flat = (each.reshape(-1, weights.shape[1]) for each in (means, deviations))
                marginal = Marginal(np.tile(weights, (len(columns), 1)), *flat)
                for index, level in enumerate(levels):
                    quantiles[rows, index] = marginal.quantile(level).reshape(len(columns), -1).T
        return Summary(mean, std, self.decoder(quantiles))

    def _flattened(self, rows: slice) -> tuple[Floats, Floats, Floats]:
        """Each row's Gaussians that matter: weights [row, c], means and deviations [y, row, c]."""
        parts = []
        for family, member, weight in self._weighted(rows):
            shares, slopes = family.components(member, self.encoded.features[rows])
            shares *= weight[:, None, None]
            row, gate, component = np.nonzero(shares > _NEGLIGIBLE)
            variances, inverse = family.variances[member], family.inverse_rotations[member]
            means = family.parameters.means[member, component]
            means = (means + variances[component] * slopes[row, gate]) @ inverse
            means += family.parameters.centres[member]
            deviations = np.sqrt(variances @ inverse**2)[component]
            for factor, log_weight in zip(family.factors, family.log_spread_weights, strict=True):
                share = shares[row, gate, component] * np.exp(log_weight)
                parts.append((row, share, means, deviations * np.sqrt(factor)))
        row, share, mean, deviation = map(np.concatenate, zip(*parts, strict=True))
        counts = np.bincount(row)
        slot = np.empty_like(row)
        slot[row.argsort(kind="stable")] = np.arange(len(row)) - np.repeat(
            counts.cumsum() - counts, counts
        )
        weights = np.zeros((len(counts), counts.max()))
        means = np.zeros((mean.shape[1], *weights.shape))
        deviations = np.ones_like(means)
        weights[row, slot] = share
        means[:, row, slot], deviations[:, row, slot] = mean.T, deviation.T
        return weights / weights.sum(axis=1, keepdims=True), means, deviations

    def mixture(self) -> list[Gaussians]:
        members = []
        for family, member, weight in self._weighted(slice(None)):
            shares, slopes = family.components(member, self.encoded.features)
            variances = family.variances[member]
            z = family.parameters.means[member] + variances * slopes[:, :, None]
            means = z @ family.inverse_rotations[member] + family.parameters.centres[member]
            weights = shares.reshape(len(self), 1, -1) * np.exp(family.log_spread_weights)[:, None]
            scaled = family.factors[:, None, None] * np.tile(variances, (family.spec.gates, 1))
            members.append(
                Gaussians(
                    weights=weights.reshape(len(self), -1) * weight[:, None],
                    means=np.tile(means.reshape(len(self), -1, family.width), (len(scaled), 1)),
                    variances=scaled.reshape(-1, family.width),
                    rotation=family.parameters.rotations[member],
                )
            )
        return members
