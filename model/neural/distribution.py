"""y given x under a neural model, which can be drawn from but has no normalised density."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fewpair.model.arrays import Floats, Integers
from fewpair.model.columns.transforms import Decoder
from fewpair.model.conditional import Conditional, Gaussians, Summary
from fewpair.model.errors import UnsupportedError
from fewpair.model.neural.langevin import Sampler

_WIDE = 256


def summary_draws(width: int) -> int:
    """The draws behind each row's mean, deviation and quantiles, for y of this many columns."""
    return 256 if width <= _WIDE else 32


def no_density(operation: str) -> UnsupportedError:
    return UnsupportedError(
        f"a neural model has no density, so no {operation}: use sample or predict, or train "
        "with the mixture method"
    )


@dataclass(frozen=True)
class NeuralConditional(Conditional):
    sampler: Sampler
    decoder: Decoder

    def mixture(self) -> list[Gaussians]:
        raise no_density("mixture")

    def _log_prob(self, y: Floats) -> Floats:
        raise no_density("log-prob")

    def _sample(self, n: int, rng: np.random.Generator) -> Floats:
        rows = np.arange(len(self)).repeat(n)
        draws = np.empty((len(rows), self.sampler.width))
        done = 0
        for chunk in self._draws(rows, rng):
            draws[done : done + len(chunk)] = chunk
            done += len(chunk)
        return draws.reshape(len(self), n, -1)

    def _summary(self, levels: Sequence[float], pooled: int = 1) -> Summary:
        width, count = self.sampler.width, len(self) // pooled
        mean, std = np.empty((2, count, width))
        quantiles = np.empty((count, len(levels), width))
        for row in range(count):
            # Every row has the same noise, so that its answer doesn't depend on the others.
            rng = np.random.default_rng(0)
            rows = row * pooled + np.arange(summary_draws(width)) % pooled
            draws = np.concatenate(list(self._draws(rows, rng)))
            offsets = draws - draws[0]
            mean[row], std[row] = draws[0] + offsets.mean(axis=0), offsets.std(axis=0, ddof=1)
            if levels:
                quantiles[row] = np.quantile(draws, levels, axis=0, method="median_unbiased")
        return Summary(mean, std, quantiles)

    def _draws(self, rows: Integers, rng: np.random.Generator) -> Iterator[Floats]:
        """A draw for each of `rows`, a chunk at a time."""
        sampler = self.sampler
        for start in range(0, len(rows), sampler.chunk):
            some = rows[start : start + sampler.chunk]
            distinct, inverse = np.unique(some, return_inverse=True)
            targets, query = sampler.context(self.encoded.features[distinct])
            noise = sampler.noise(len(some), rng)
            with np.errstate(all="ignore"):
                y = sampler.run(targets[inverse], query[inverse], noise)
            faded = (rng.random(len(some)) < self.encoded.fade[some]) | np.isnan(y).any(axis=1)
            if faded.any():
                y[faded] = sampler.marginal(noise)[faded]
            yield self.decoder(y.astype(float))
