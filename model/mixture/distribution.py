"""The mixture method as it is served: a network gives gates and slopes, which tilt potentials."""

from collections.abc import Iterator, Sequence

import numpy as np

from fewpair.model.arrays import Floats, log_softmax
from fewpair.model.columns import Layout
from fewpair.model.distribution import Gaussians, Summary
from fewpair.model.drawn_summary import drawn_summary
from fewpair.model.encoding import Given
from fewpair.model.file.archive import Archive
from fewpair.model.file.manifest import MixtureSpec
from fewpair.model.file.network import Device, Network, Shapes
from fewpair.model.file.potentials import NETWORK, read_potentials
from fewpair.model.mixture.listing import by_rotation
from fewpair.model.mixture.mixture import Mixture, Part, Stretch
from fewpair.model.mixture.moments import Moments
from fewpair.model.timing import CDF, CELL, PRODUCT, TERM, Rate

# How many numbers an array may hold: to stay in the processor's cache, and to spare the memory.
_CACHED_NUMBERS, _CHUNK_NUMBERS = 2**17, 2**18
_COLUMNS_AT_ONCE, _FEW_GAUSSIANS = 16, 3
_NEVER = 1e-300
# Taken from the log-density of a y that no draw can give. It is finite, so that JSON can carry it.
_IMPOSSIBLE = 25.0
_SHARE_DRAWS = 2000


class MixtureDistribution:
    """Built from an archive, which it checks as untrusted."""

    def __init__(
        self, archive: Archive, spec: MixtureSpec, features: int, y: Layout, device: Device
    ) -> None:
        self._y, self._epsilon = y, spec.epsilon
        *self.potentials, self._marginal = read_potentials(archive, spec, y.width)
        ends = np.cumsum([0, *(each.gates for each in spec.potentials)]).tolist()
        self._gates = list(map(slice, ends, ends[1:]))
        inputs: Shapes = {"features": (None, features)}
        outputs: Shapes = {"gates": (None, ends[-1]), "slopes": (None, ends[-1], y.width)}
        self._stretched = spec.stretched
        if spec.stretched:
            inputs = {**inputs, "remoteness": (None, 1)}
            outputs = {**outputs, "offsets": (None, y.width), "scales": (None, y.width)}
        self.network = Network(archive.entry(NETWORK), inputs, outputs, device)
        blocks = [slice(at, at + _COLUMNS_AT_ONCE) for at in range(0, y.width, _COLUMNS_AT_ONCE)]
        self._moments = [(block, Moments(y.numbers.columns[block])) for block in blocks]
        self._usual_size = sum(each.size for each in spec.potentials)
        self._faded_size = spec.marginal.size
        terms = sum(
            s.gates * p.terms for s, p in zip(spec.potentials, self.potentials, strict=True)
        )
        self._density_rows = max(1, _CHUNK_NUMBERS // terms)
        self._draw_rows = max(1, _CHUNK_NUMBERS // (ends[-1] * y.width))
        self.rates = self._rates(terms)

    def _rates(self, terms: int) -> dict[str, Rate]:
        call, row = self.network.seconds
        width, parts = self._y.width, len(self.potentials)
        y_row = width * (CELL + width * PRODUCT)
        every = row + y_row + terms * TERM + 2 * self._usual_size * width * PRODUCT
        by_column = self._usual_size * width * (CDF + width * PRODUCT)
        draw = y_row + self.potentials[0].terms * TERM
        by_column += bool(self._y.shares) * (call + 3e-4 + _SHARE_DRAWS * draw)
        return {
            "sample": Rate(call + 1e-4, row, draw),
            "predict": Rate(call + 2e-4 * parts + 1e-3 * len(self._moments), every + by_column),
            "log-prob": Rate(call + 1e-4 * parts, every),
            "mixture": Rate(call + 1e-4 * parts, every + self.listed(1) * y_row / 3),
        }

    def listed(self, rows: int) -> int:
        return self._usual_size * (rows if self._stretched else 1) + self._faded_size

    def at(self, given: Given) -> Mixture:
        """The mixture over u. Far rows fade into the marginal of y."""
        feeds = {"features": given.features}
        if self._stretched:
            feeds["remoteness"] = given.remoteness[:, None].astype(np.float32)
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

    def _chunks(self, given: Given, size: int) -> Iterator[tuple[slice, Mixture]]:
        for start in range(0, len(given), size):
            rows = slice(start, start + size)
            yield rows, self.at(given.take(rows))

    def sample(self, given: Given, n: int, rng: np.random.Generator) -> Floats:
        draws = np.empty((len(given), n, len(self._y.columns)))
        for rows, mixture in self._chunks(given, self._draw_rows):
            draws[rows] = self._y.decode(mixture.sample(n, rng))
        return draws

    def log_prob(self, given: Given, y: Floats) -> Floats:
        u, chunks = self._y.encode(y), self._chunks(given, self._density_rows)
        log_prob = np.concatenate([mixture.log_prob(u[rows]) for rows, mixture in chunks])
        log_prob -= _IMPOSSIBLE * self._y.impossible(y)
        return log_prob + self._y.numbers.transforms.log_jacobian(y)

    def summary(self, given: Given, levels: Sequence[float], pooled: int = 1) -> Summary:
        count, width = len(given) // pooled, self._y.width
        mean, std = np.empty((2, count, width))
        quantiles = np.empty((count, len(levels), width))
        numbers = self._usual_size * min(width, _COLUMNS_AT_ONCE) * pooled
        for sources, mixture in self._chunks(
            given, max(1, _CACHED_NUMBERS * min(pooled, 4) // numbers) * pooled
        ):
            rows = slice(sources.start // pooled, sources.stop // pooled)
            for columns, moments in self._moments:
                marginals = mixture.marginals(columns)
                exact = marginals.pooled(pooled)
                mean[rows, columns], std[rows, columns] = moments(exact)
                # Merging is close but not exact, and a stack's stored answers must not move.
                merge = self._stretched and pooled > 1 and len(marginals.means) > _FEW_GAUSSIANS
                if levels:
                    found = (marginals.merged(pooled) if merge else exact).quantiles(levels)
                    quantiles[rows, :, columns] = found.transpose(2, 0, 1)
        quantiles[:] = self._y.numbers.decode(quantiles)
        if shares := [at for each in self._y.shares for at in each.columns]:
            # A share depends on the other parts of its whole, and so has no formula.
            drawn = drawn_summary(self, given, levels, pooled, _SHARE_DRAWS)
            for answer, own in zip((mean, std, quantiles), vars(drawn).values(), strict=True):
                answer[..., shares] = own[..., shares]
        return Summary(mean, std, quantiles)

    def gaussians(self, given: Given) -> list[Gaussians]:
        return [each for part in self.at(given).parts for each in by_rotation(part)]

    def probe(self, features: Floats) -> list[Floats]:
        mixture = self.at(Given(features, np.full(len(features), 0.5), np.ones(len(features))))
        u = np.zeros((len(features), self._y.width))
        return [self._y.decode(u), *(part.log_densities(u) for part in mixture.parts)]
