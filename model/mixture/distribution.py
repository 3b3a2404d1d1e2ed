"""The distribution of y given some rows of x, under a weighted average of members."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.columns.transforms import Decoder
from fewpair.model.conditional import Conditional, Gaussians, Summary
from fewpair.model.mixture.family import Family
from fewpair.model.mixture.marginals import Marginal
from fewpair.model.mixture.quantiles import mixture_quantile
from fewpair.model.mixture.sampler import Sampler

_CHUNK_NUMBERS = 2**22
_CACHED_NUMBERS = 2**16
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

    def _weighted(self, rows: slice) -> Iterator[tuple[Family, Floats]]:
        """Each family that counts for some of these rows, with its weights [member, row]."""
        fade = self.encoded.fade[rows]
        weights = np.vstack([self.ensemble.weights[:, None] * (1 - fade), fade])
        for family in self.ensemble.families:
            own, weights = weights[: family.members], weights[family.members :]
            if own.any():
                yield family, own

    def _components(self, rows: slice) -> Iterator[tuple[Family, int, Floats, Floats]]:
        """Each member's part of the weight [row, gate, component], and its slopes."""
        for family, weights in self._weighted(rows):
            shares, slopes = family.components(self.encoded.features[rows])
            shares *= weights[..., None, None]
            for member in range(family.members):
                yield family, member, shares[member], slopes[member]

    def _sample(self, n: int, rng: np.random.Generator) -> Floats:
        draws = self.ensemble.sampler(self.encoded.features, self.encoded.fade, n, rng)
        return self.decoder(draws).reshape(len(self), n, -1)

    def _log_prob(self, y: Floats) -> Floats:
        transformed = self.decoder.transforms.forward(y)
        total = np.full(len(self), -np.inf)
        for family, weights in self._weighted(slice(None)):
            log_probs = family.log_probs(self.encoded.features, transformed)
            with np.errstate(divide="ignore"):
                total = np.logaddexp(total, np.logaddexp.reduce(log_probs + np.log(weights)))
        return total + self.decoder.transforms.log_jacobian(y)

    def _summary(self, levels: Sequence[float], pooled: int = 1) -> Summary:
        columns, count = self.decoder.columns, len(self) // pooled
        mean, std = np.empty((2, count, len(columns)))
        quantiles = np.empty((count, len(levels), len(columns)))
        numbers = min(_CHUNK_NUMBERS // len(columns), _CACHED_NUMBERS)
        step = max(1, numbers // (self.ensemble.size * pooled))
        for start in range(0, count, step):
            rows, sources = (
                slice(start, start + step),
                slice(start * pooled, (start + step) * pooled),
            )
            for index, marginal in enumerate(self._marginals(sources, pooled)):
                mean[rows, index], std[rows, index] = marginal.moments(columns[index])
                parts = marginal.weights, marginal.means, marginal.deviations[0]
                for place, level in enumerate(levels):
                    quantiles[rows, place, index] = mixture_quantile(*parts, level)
        return Summary(mean, std, self.decoder(quantiles))

    def _marginals(self, rows: slice, pooled: int) -> Iterator[Marginal]:
        """Each column's mixture, of the Gaussians that matter to some of these rows."""
        weights, means, deviations, sources = [], [], [], []
        count = 0
        for family, member, shares, slopes in self._components(rows):
            shares[shares < _NEGLIGIBLE] = 0.0
            gate, component = np.nonzero(shares.any(axis=0))
            offsets, variances, _ = family.moment_table[member, component].swapaxes(0, 1)
            z = (offsets + variances * slopes[:, gate]).reshape(-1, family.width)
            inverse = family.inverse_rotations[member]
            means.append((inverse.T @ z.T).reshape(family.width, len(shares), len(gate)))
            # A spread's Gaussians share their means, so those are listed once.
            for factor, log_weight in zip(family.factors, family.log_spread_weights, strict=True):
                weights.append(shares[:, gate, component] * np.exp(log_weight))
                deviations.append(np.sqrt(factor * variances @ inverse**2))
                sources.append(count + np.arange(len(gate)))
            count += len(gate)
        joined, source = np.ascontiguousarray(np.hstack(weights)), np.concatenate(sources)
        joined = joined.reshape(-1, pooled * len(source))
        joined /= joined.sum(axis=1, keepdims=True)
        for mean, deviation in zip(np.dstack(means), np.vstack(deviations).T.copy(), strict=True):
            centres = mean.take(source, axis=1).reshape(joined.shape)
            yield Marginal(joined, centres, np.tile(deviation, (1, pooled)))

    def mixture(self) -> list[Gaussians]:
        members = []
        for family, member, shares, slopes in self._components(slice(None)):
            variances = family.variances[member]
            z = family.parameters.means[member] + variances * slopes[:, :, None]
            means = z @ family.inverse_rotations[member] + family.parameters.centres[member]
            weights = shares.reshape(len(self), 1, -1) * np.exp(family.log_spread_weights)[:, None]
            scaled = family.factors[:, None, None] * np.tile(variances, (family.spec.gates, 1))
            members.append(
                Gaussians(
                    weights=weights.reshape(len(self), -1),
                    means=np.tile(means.reshape(len(self), -1, family.width), (len(scaled), 1)),
                    variances=scaled.reshape(-1, family.width),
                    rotation=family.parameters.rotations[member],
                )
            )
        return members
