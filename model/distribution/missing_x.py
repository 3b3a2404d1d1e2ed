"""y given rows of x that have gaps: an equal mixture over several ways of filling each row.

One filling alone would answer as narrowly as if the cells were known.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fewpair.model.arrays import Floats, Integers, log_sum_exp
from fewpair.model.distribution.contract import Distribution, Gaussians, Summary
from fewpair.model.inputs.encoding import Encoder, Given

_CHUNK_NUMBERS = 2**21


class OverFillings:
    """Answers as `inner` does, which takes every feature as known."""

    def __init__(self, inner: Distribution, encoder: Encoder, columns: int) -> None:
        self.inner, self._encoder, self._columns = inner, encoder, columns
        self._count = len(encoder.scatter)

    def fillings(self, given: Given) -> Integers:
        if given.gaps is None:
            return np.ones(len(given), int)
        return np.where(given.gaps.any(axis=1), self._count, 1)

    def filled(self, given: Given, rows: Integers, chosen: Integers | None = None) -> Given:
        """Each of these rows' `chosen` [row, pick] fillings in turn; by default, all of them."""
        assert given.gaps is not None
        chosen = np.tile(np.arange(self._count), (len(rows), 1)) if chosen is None else chosen
        features = self._encoder.fillings(given.features[rows], given.gaps[rows], chosen)
        return replace(given.take(rows.repeat(chosen.shape[1])), features=features)

    def _chunks(self, rows: Integers) -> Iterator[Integers]:
        features, factors = self._encoder.factors.shape
        numbers = features * (self._count + factors) + self._count * self._columns
        step = max(1, _CHUNK_NUMBERS // numbers)
        return (rows[start : start + step] for start in range(0, len(rows), step))

    def _parts(self, given: Given) -> Iterator[tuple[Integers, Given, int]]:
        """Some rows, each one's fillings in turn, and how many each has."""
        gapped = self.fillings(given) > 1
        if len(whole := np.flatnonzero(~gapped)):
            yield whole, given.take(whole), 1
        for rows in self._chunks(np.flatnonzero(gapped)):
            yield rows, self.filled(given, rows), self._count

    def sample(self, given: Given, n: int, rng: np.random.Generator) -> Floats:
        if given.gaps is None:
            return self.inner.sample(given, n, rng)
        draws, gapped = np.empty((len(given), n, self._columns)), self.fillings(given) > 1
        if not gapped.all():
            draws[~gapped] = self.inner.sample(given.take(np.flatnonzero(~gapped)), n, rng)
        flat = (np.flatnonzero(gapped)[:, None] * n + np.arange(n)).ravel()
        for some in self._chunks(flat):
            filled = self.filled(given, some // n, rng.integers(self._count, size=(len(some), 1)))
            draws.reshape(-1, self._columns)[some] = self.inner.sample(filled, 1, rng)[:, 0]
        return draws

    def log_prob(self, given: Given, y: Floats) -> Floats:
        if given.gaps is None:
            return self.inner.log_prob(given, y)
        result = np.empty(len(given))
        for rows, part, count in self._parts(given):
            each = self.inner.log_prob(part, y[rows].repeat(count, axis=0)).reshape(-1, count)
            result[rows] = log_sum_exp(each) - np.log(count)
        return result

    def summary(self, given: Given, levels: Sequence[float]) -> Summary:
        if given.gaps is None:
            return self.inner.summary(given, levels)
        found = Summary.empty(len(given), len(levels), self._columns)
        for rows, part, count in self._parts(given):
            found.put(rows, self.inner.summary(part, levels, count))
        return found

    def cdf(self, given: Given, y: Floats) -> Floats:
        found = np.empty(y.shape)
        for rows, part, count in self._parts(given):
            found[rows] = self.inner.cdf(part, y[rows], count)
        return found

    def probabilities(self, given: Given) -> Floats:
        parts = [(rows, self.inner.probabilities(own, n)) for rows, own, n in self._parts(given)]
        rows, found = map(np.concatenate, zip(*parts, strict=True))
        return found[rows.argsort()]

    def gaussians(self, given: Given) -> list[Gaussians]:
        if self.fillings(given).max() == 1:
            return self.inner.gaussians(given)
        # Rows share their components, so a whole row is repeated too.
        return [
            Gaussians(
                weights=each.weights.reshape(len(given), -1) / self._count,
                means=each.means.reshape(len(given), -1, len(each.rotation)),
                variances=np.tile(each.variances, (self._count, 1)),
                rotation=each.rotation,
            )
            for each in self.inner.gaussians(self.filled(given, np.arange(len(given))))
        ]
