"""y given x under a neural model, which can be drawn from but has no normalised density."""

from collections.abc import Iterator, Sequence

import numpy as np

from fewpair.model.arrays import Floats, Integers
from fewpair.model.columns import Outcomes
from fewpair.model.distribution.contract import Gaussians, Summary
from fewpair.model.distribution.drawn_summary import drawn_cdf, drawn_summary
from fewpair.model.distribution.timing import CELL, NORMAL, PASS, PRODUCT, Rate
from fewpair.model.errors import UnsupportedError
from fewpair.model.file.archive import Archive
from fewpair.model.file.manifest import NeuralSpec
from fewpair.model.file.network import Device
from fewpair.model.inputs.encoding import Given
from fewpair.model.neural.langevin import Langevin

_WIDE = 256


def no_density(operation: str) -> UnsupportedError:
    return UnsupportedError(
        f"a neural model has no density, so no {operation}: use sample or predict, or train "
        "with the mixture method"
    )


class NeuralDistribution:
    def __init__(
        self, archive: Archive, spec: NeuralSpec, features: int, y: Outcomes, device: Device
    ) -> None:
        self.langevin, self._y = Langevin(archive, spec, features, y.width, device), y
        # The draws behind each row's mean, deviation and quantiles.
        self._summary_draws = 256 if y.width <= _WIDE else 32
        self.rates = self._rates()
        self.mean_rate = self.rates["predict"]

    def _rates(self) -> dict[str, Rate]:
        langevin = self.langevin
        spec, chain, width = langevin.spec, langevin.chain, langevin.width
        context, key = langevin.context_network.seconds, langevin.key_network.seconds
        gradient = langevin.gradient_network.seconds
        call = 3e-4 + 1e-5 * spec.components + context[0] + key[0]
        call += chain.steps * (gradient[0] + 2e-5)
        candidate = key[1] + spec.axes * (NORMAL + (spec.axes + width) * PRODUCT)
        candidate += (width / 4 + spec.components + spec.embedding + 30) * PASS
        tilt = spec.components * spec.targets * (spec.targets + spec.axes) * 4 * PRODUCT
        step = gradient[1] + width * (NORMAL + PASS)
        draw = (call + context[1]) / langevin.chunk + tilt + width * CELL
        draw += chain.candidates * candidate + chain.steps * step
        summary = Rate(call, context[1] + call + self._summary_draws * draw)
        return {"sample": Rate(call, context[1], draw), "predict": summary, "cdf": summary}

    def listed(self, rows: int) -> int:
        return 0

    def gaussians(self, given: Given) -> list[Gaussians]:
        raise no_density("mixture")

    def log_prob(self, given: Given, y: Floats) -> Floats:
        raise no_density("log-prob")

    def sample(self, given: Given, n: int, rng: np.random.Generator) -> Floats:
        rows = np.arange(len(given)).repeat(n)
        draws = np.empty((len(rows), len(self._y.columns)))
        done = 0
        for chunk in self._draws(given, rows, rng):
            draws[done : done + len(chunk)] = chunk
            done += len(chunk)
        return draws.reshape(len(given), n, -1)

    def probabilities(self, given: Given, pooled: int = 1) -> Floats:
        return np.empty((len(given) // pooled, 0))

    def summary(self, given: Given, levels: Sequence[float], pooled: int = 1) -> Summary:
        return drawn_summary(self, given, levels, pooled, self._summary_draws)

    def mean(self, given: Given, pooled: int = 1) -> Floats:
        return self.summary(given, (), pooled).mean

    def cdf(self, given: Given, y: Floats, pooled: int = 1) -> Floats:
        return drawn_cdf(self, given, y, pooled, self._summary_draws)

    def probe(self, features: Floats) -> list[Floats]:
        noise = self.langevin.noise(len(features), np.random.default_rng(0))
        drawn = self.langevin.run(*self.langevin.context(features), noise)
        return [drawn, self.langevin.marginal(noise), self._y.decode(np.zeros(drawn.shape))]

    def _draws(self, given: Given, rows: Integers, rng: np.random.Generator) -> Iterator[Floats]:
        """A draw for each of `rows`, a chunk at a time."""
        langevin = self.langevin
        for start in range(0, len(rows), langevin.chunk):
            some = rows[start : start + langevin.chunk]
            distinct, inverse = np.unique(some, return_inverse=True)
            targets, query = langevin.context(given.features[distinct])
            noise = langevin.noise(len(some), rng)
            with np.errstate(all="ignore"):
                y = langevin.run(targets[inverse], query[inverse], noise)
            faded = (rng.random(len(some)) < given.fade[some]) | np.isnan(y).any(axis=1)
            if faded.any():
                y[faded] = langevin.marginal(noise)[faded]
            yield self._y.decode(y.astype(float))
