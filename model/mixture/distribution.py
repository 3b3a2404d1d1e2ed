"""The mixture method as it is served: a network gives gates and slopes, which tilt potentials."""

from collections.abc import Iterator, Sequence

import numpy as np

from fewpair.model.arrays import Floats, log_softmax
from fewpair.model.columns import Outcomes
from fewpair.model.distribution.contract import Gaussians, Summary
from fewpair.model.distribution.drawn_summary import drawn_cdf, drawn_summary
from fewpair.model.distribution.timing import CDF, CELL, PRODUCT, TERM, Rate
from fewpair.model.errors import UnsupportedError
from fewpair.model.file.archive import Archive
from fewpair.model.file.manifest import MixtureSpec
from fewpair.model.file.network import Device, Network, Shapes
from fewpair.model.inputs.encoding import Given
from fewpair.model.mixture.conditioned import Conditioned, log_density
from fewpair.model.mixture.entries import NETWORK, read_potentials
from fewpair.model.mixture.labels import spans
from fewpair.model.mixture.listing import by_rotation
from fewpair.model.mixture.low_rank import Lifted, LowRank, too_wide
from fewpair.model.mixture.mixture import Mixture, Part, Stretch
from fewpair.model.mixture.moments import Moments
from fewpair.model.mixture.wide_mean import WideMean

# How many numbers an array may hold: to stay in the processor's cache, and to spare the memory.
_CACHED_NUMBERS, _CHUNK_NUMBERS = 2**17, 2**18
_COLUMNS_AT_ONCE, _FEW_GAUSSIANS = 16, 3
_MEAN_ROWS = 512
_NEVER = 1e-300
# Taken from the log-density of a y that no draw can give. It is finite, so that JSON can carry it.
IMPOSSIBLE = 25.0
_RELATION_DRAWS = 2000
AnyMixture = Mixture | Conditioned | Lifted


class MixtureDistribution:
    """Built from an archive, which it checks as untrusted."""

    def __init__(
        self, archive: Archive, spec: MixtureSpec, features: int, y: Outcomes, device: Device
    ) -> None:
        self.y, self._epsilon = y, spec.epsilon
        block = sum(each.kind == "block" for each in archive.manifest.x_columns)
        trend = {"block": block, "features": features, None: 0}[spec.trend]
        self.low_rank = LowRank.read(archive, y.width, spec.rank, trend) if spec.rank else None
        plain = self.low_rank and self.low_rank.trend and not (y.sizes or y.related_at)
        self._wide_mean = WideMean(self.low_rank, y.numbers) if self.low_rank and plain else None
        self.width = width = spec.rank or y.width
        *self.potentials, self._marginal = read_potentials(archive, spec, width, y.sizes)
        ends = np.cumsum([0, *(each.gates for each in spec.potentials)]).tolist()
        self._gates = list(map(slice, ends, ends[1:]))
        inputs: Shapes = {"features": (None, features)}
        slopes = width + sum(y.sizes)
        outputs: Shapes = {"gates": (None, ends[-1]), "slopes": (None, ends[-1], slopes)}
        self._stretched = spec.stretched
        if spec.stretched:
            inputs = {**inputs, "variance": (None, 1)}
            outputs = {**outputs, "offsets": (None, width), "scales": (None, width)}
        self.network = Network(archive.entry(NETWORK), inputs, outputs, device)
        blocks = [slice(at, at + _COLUMNS_AT_ONCE) for at in range(0, y.width, _COLUMNS_AT_ONCE)]
        self._moments = [(block, Moments(y.numbers.columns[block])) for block in blocks]
        self.usual_size = sum(each.size for each in spec.potentials)
        self._faded_size = spec.marginal.size
        terms = sum(
            s.gates * p.terms for s, p in zip(spec.potentials, self.potentials, strict=True)
        )
        terms += self.usual_size * len(y.sizes)
        self._density_rows = max(1, _CHUNK_NUMBERS // (terms + y.width))
        self._draw_rows = max(1, _CHUNK_NUMBERS // (ends[-1] * slopes + y.width))
        self.rates = self._rates(terms)
        is_product = self._wide_mean and not self._wide_mean.curved.any()
        self.mean_rate = self.rates["log-prob" if is_product else "predict"]

    def _rates(self, terms: int) -> dict[str, Rate]:
        call, row = self.network.seconds
        width, parts = self.y.width, len(self.potentials)
        y_row = width * (CELL + self.width * PRODUCT)
        if self.low_rank and self.low_rank.trend:
            row += self.low_rank.trend.weights.size * PRODUCT
        every = row + y_row + terms * TERM + 2 * self.usual_size * width * PRODUCT
        by_column = self.usual_size * width * (CDF + self.width * PRODUCT)
        draw = y_row + (self.potentials[0].terms + 4 * sum(self.y.sizes)) * TERM
        by_column += bool(self.y.related_at) * (call + 3e-4 + _RELATION_DRAWS * draw)
        summary = Rate(call + 2e-4 * parts + 1e-3 * len(self._moments), every + by_column)
        rates = {
            "sample": Rate(call + 1e-4, row, draw),
            "predict": summary,
            "cdf": summary,
            "log-prob": Rate(call + 1e-4 * parts, every),
            "mixture": Rate(call + 1e-4 * parts, every + self.listed(1) * y_row / 3),
        }
        if self.low_rank or self.y.has_spare:
            del rates["mixture"]
        return rates

    def listed(self, rows: int) -> int:
        return self.usual_size * (rows if self._stretched else 1) + self._faded_size

    def at(self, given: Given) -> Mixture:
        """The mixture over u. Far rows fade into the marginal of y."""
        feeds = {"features": given.features}
        if self._stretched:
            feeds["variance"] = given.variance[:, None].astype(np.float32)
        gates, slopes, *widening = self.network.by_rows(feeds)
        stretch = Stretch(*(each.astype(float) for each in widening)) if widening else None
        gates = log_softmax(gates.T.astype(float, order="C"), 0)
        slopes = np.divide(slopes.transpose(1, 2, 0), self._epsilon, dtype=float, order="C")
        faded = []
        if np.count_nonzero(given.fade):
            gates += np.log(np.maximum(1 - given.fade, _NEVER))
            share = np.log(np.maximum(given.fade, _NEVER))[None]
            faded.append(Part(self._marginal, share, np.zeros_like(slopes[:1])))
        parts = [
            Part(potential, gates[own], slopes[own], stretch)
            for potential, own in zip(self.potentials, self._gates, strict=True)
        ]
        return Mixture((*parts, *faded))

    def _chunks(self, given: Given, size: int) -> Iterator[tuple[slice, Mixture | Lifted]]:
        for start in range(0, len(given), size):
            rows = slice(start, start + size)
            own = given.take(rows)
            mixture = self.at(own)
            yield rows, self.lifted(mixture, own) if self.low_rank else mixture

    def lifted(self, mixture: Mixture, given: Given) -> Lifted:
        assert self.low_rank
        return Lifted(mixture, self.low_rank, self._base(given))

    def _base(self, given: Given) -> Floats:
        """What a wide y's components are added to: [row, y or 1]."""
        if self.low_rank and (trend := self.low_rank.trend):
            return trend.terms(given) @ trend.single
        if given.block is None:
            return np.zeros((len(given), 1))
        return self.y.numbers.encode(given.block)

    def _pooled_chunks(self, given: Given, pooled: int) -> Iterator[tuple[slice, Mixture | Lifted]]:
        """Some answers, and the mixtures of the `pooled` rows of each, for work by column."""
        numbers = self.usual_size * min(self.y.width, _COLUMNS_AT_ONCE) * pooled
        size = max(1, _CACHED_NUMBERS * min(pooled, 4) // numbers) * pooled
        for sources, mixture in self._chunks(given, size):
            yield slice(sources.start // pooled, sources.stop // pooled), mixture

    def sample(self, given: Given, n: int, rng: np.random.Generator) -> Floats:
        draws = np.empty((len(given), n, len(self.y.columns)))
        for rows, mixture in self._chunks(given, self._draw_rows):
            draws[rows] = self.y.decode(mixture.sample(n, rng))
        return draws

    def log_prob(self, given: Given, y: Floats) -> Floats:
        points, found = self.y.encode(y), np.empty(len(y))
        for rows, mixture in self._chunks(given, self._density_rows):
            own = points[rows]
            found[rows] = (
                mixture.log_prob(own) if isinstance(mixture, Lifted) else log_density(mixture, own)
            )
        return found + self.y.log_jacobian(y) - IMPOSSIBLE * self.y.impossible(y)

    def probabilities(self, given: Given, pooled: int = 1) -> Floats:
        chunks = self._chunks(given, max(1, self._density_rows // pooled) * pooled)
        return np.concatenate([self.pooled_probabilities(each, pooled) for _, each in chunks])

    def pooled_probabilities(self, mixture: AnyMixture, pooled: int) -> Floats:
        """[row, label]"""
        found = mixture.probabilities().T.reshape(-1, pooled, sum(self.y.sizes)).sum(axis=1)
        for own in spans(self.y.sizes):
            found[:, own] /= found[:, own].sum(axis=1, keepdims=True)
        return found

    def summary(self, given: Given, levels: Sequence[float], pooled: int = 1) -> Summary:
        found = Summary.empty(len(given) // pooled, len(levels), len(self.y.columns))
        for rows, mixture in self._pooled_chunks(given, pooled):
            found.put(rows, self.summarised(mixture, len(mixture) // pooled, levels, pooled))
        if related := self.y.related_at:
            # A projected column depends on the other terms of its relations, so has no formula.
            found.take_columns(drawn_summary(self, given, levels, pooled, _RELATION_DRAWS), related)
        return found

    def mean(self, given: Given, pooled: int = 1) -> Floats:
        if not self._wide_mean:
            return self.summary(given, (), pooled).mean
        found = np.empty((len(given), self.y.width))
        for start in range(0, len(given), _MEAN_ROWS):
            own = given.take(rows := slice(start, start + _MEAN_ROWS))
            self._wide_mean.put(found[rows], own, self.at(own).mean())
        # The few columns that are bent, bounded or rounded need their whole marginals.
        curved = [(at, each) for at, each in self._moments if self._wide_mean.curved[at].any()]
        for rows, mixture in self._pooled_chunks(given, 1) if curved else ():
            for columns, moments in curved:
                found[rows, columns] = moments(mixture.marginals(columns))[0]
        return found if pooled == 1 else found.reshape(-1, pooled, self.y.width).mean(axis=1)

    def summarised(
        self, mixture: AnyMixture, rows: int, levels: Sequence[float], pooled: int
    ) -> Summary:
        """Each column by itself. A category's figures are those of its index."""
        found = Summary.empty(rows, len(levels), self.y.width)
        for columns, moments in () if self.y.has_spare else self._moments:
            marginals = mixture.marginals(columns)
            exact = marginals.pooled(pooled)
            found.mean[:, columns], found.std[:, columns] = moments(exact)
            # Merging is close but not exact, and a stack's stored answers must not move.
            merge = self._stretched and pooled > 1 and len(marginals.means) > _FEW_GAUSSIANS
            if levels:
                quantiles = (marginals.merged(pooled) if merge else exact).quantiles(levels)
                found.quantiles[..., columns] = quantiles.transpose(2, 0, 1)
        if not self.y.has_spare:
            found.quantiles[:] = self.y.numbers.decode(found.quantiles)
        if not self.y.sizes:
            return found
        labels = _of_indices(self.pooled_probabilities(mixture, pooled), self.y.sizes, levels)
        return Summary(*map(self.y.joined, vars(found).values(), vars(labels).values()))

    def cdf(self, given: Given, y: Floats, pooled: int = 1) -> Floats:
        found = np.empty(y.shape)
        for rows, mixture in self._pooled_chunks(given, pooled):
            found[rows] = self.cumulated(mixture, y[rows], pooled)
        if related := self.y.related_at:
            found[:, related] = drawn_cdf(self, given, y, pooled, _RELATION_DRAWS)[:, related]
        return found

    def cumulated(self, mixture: AnyMixture, y: Floats, pooled: int) -> Floats:
        """Each column by itself. A category's is that of its index, as its quantiles are."""
        numbers = self.y.numbers.ceilings(self.y.numbers_of(y))
        for columns, _ in () if self.y.has_spare else self._moments:
            marginals = mixture.marginals(columns).pooled(pooled)
            numbers[:, columns] = marginals.exact_cdf(numbers[:, columns].T).T
        labels = y[:, self.y.labels_at]
        if self.y.sizes:
            probabilities = self.pooled_probabilities(mixture, pooled)
            for at, own in enumerate(spans(self.y.sizes)):
                totals = probabilities[:, own].cumsum(axis=1)
                labels[:, at] = totals[range(len(y)), labels[:, at].astype(int)] / totals[:, -1]
        return self.y.joined(numbers, labels)

    def gaussians(self, given: Given) -> list[Gaussians]:
        if self.low_rank:
            raise too_wide("list its Gaussians")
        if self.y.has_spare:
            raise UnsupportedError("y has no numbers, so no Gaussians: use sample or predict")
        return [each for part in self.at(given).parts for each in by_rotation(part)]

    def probe(self, features: Floats) -> list[Floats]:
        mixture = self.at(Given(features, np.full(len(features), 0.5), np.ones(len(features))))
        u, t = (
            np.zeros((len(features), n + len(self.y.sizes))) for n in (self.y.width, self.width)
        )
        return [self.y.decode(u), *(part.log_densities(t) for part in mixture.parts)]


def _of_indices(probabilities: Floats, sizes: tuple[int, ...], levels: Sequence[float]) -> Summary:
    found = Summary.empty(len(probabilities), len(levels), len(sizes))
    for at, own in enumerate(spans(sizes)):
        masses, indices = probabilities[:, own], np.arange(sizes[at])
        found.mean[:, at] = masses @ indices
        found.std[:, at] = np.sqrt(np.vecdot(masses, (indices - found.mean[:, at, None]) ** 2))
        below = masses[:, None, :-1].cumsum(axis=2)
        found.quantiles[..., at] = (below < np.array(levels)[:, None]).sum(axis=2)
    return found
