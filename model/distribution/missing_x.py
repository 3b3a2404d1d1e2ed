"""y given rows of x with missing values: an equal mixture over several imputations of each row.

One imputation alone would answer as narrowly as if the cells were known.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fewpair.model.arrays import Floats, Integers, log_sum_exp
from fewpair.model.distribution.contract import Distribution, Gaussians, Summary
from fewpair.model.inputs.encoding import Encoder, Given

_CHUNK_NUMBERS = 2**21


class OverImputations:
    """Answers as `inner` does, which takes every feature as known."""

    def __init__(self, inner: Distribution, encoder: Encoder, columns: int) -> None:
        self.inner, self._encoder, self._columns = inner, encoder, columns
        self._count = len(encoder.scatter)

    def imputations(self, given: Given) -> Integers:
        if given.missing is None:
            return np.ones(len(given), int)
        return np.where(given.missing.any(axis=1), self._count, 1)

    def imputed(self, given: Given, rows: Integers, chosen: Integers | None = None) -> Given:
        """Each of these rows' `chosen` [row, pick] imputations in turn; by default, all of them."""
        assert given.missing is not None
        chosen = np.tile(np.arange(self._count), (len(rows), 1)) if chosen is None else chosen
        features = self._encoder.imputations(given.features[rows], given.missing[rows], chosen)
        return replace(given.take(rows.repeat(chosen.shape[1])), features=features)

    def _chunks(self, rows: Integers) -> Iterator[Integers]:
        features, factors = self._encoder.factors.shape
        numbers = features * (self._count + factors) + self._count * self._columns
        step = max(1, _CHUNK_NUMBERS // numbers)
        return (rows[start : start + step] for start in range(0, len(rows), step))

    def parts(self, given: Given) -> Iterator[tuple[Integers, Given, int]]:
        """Some rows, each one's imputations in turn, and how many each has."""
        incomplete = self.imputations(given) > 1
        if len(whole := np.flatnonzero(~incomplete)):
            yield whole, given.take(whole), 1
        for rows in self._chunks(np.flatnonzero(incomplete)):
            yield rows, self.imputed(given, rows), self._count

    def sample(self, given: Given, n: int, rng: np.random.Generator) -> Floats:
        if given.missing is None:
            return self.inner.sample(given, n, rng)
        draws, incomplete = np.empty((len(given), n, self._columns)), self.imputations(given) > 1
        if not incomplete.all():
            draws[~incomplete] = self.inner.sample(given.take(np.flatnonzero(~incomplete)), n, rng)
        flat = (np.flatnonzero(incomplete)[:, None] * n + np.arange(n)).ravel()
        for some in self._chunks(flat):
            imputed = self.imputed(given, some // n, rng.integers(self._count, size=(len(some), 1)))
            draws.reshape(-1, self._columns)[some] = self.inner.sample(imputed, 1, rng)[:, 0]
        return draws

    def log_prob(self, given: Given, y: Floats) -> Floats:
        if given.missing is None:
            return self.inner.log_prob(given, y)
        result = np.empty(len(given))
        for rows, part, count in self.parts(given):
            each = self.inner.log_prob(part, y[rows].repeat(count, axis=0)).reshape(-1, count)
            result[rows] = log_sum_exp(each) - np.log(count)
        return result

    def summary(self, given: Given, levels: Sequence[float]) -> Summary:
        if given.missing is None:
            return self.inner.summary(given, levels)
        found = Summary.empty(len(given), len(levels), self._columns)
        for rows, part, count in self.parts(given):
            found.put(rows, self.inner.summary(part, levels, count))
        return found

    def mean(self, given: Given) -> Floats:
        if given.missing is None:
            return self.inner.mean(given)
        found = np.empty((len(given), self._columns))
        for rows, part, count in self.parts(given):
            found[rows] = self.inner.mean(part, count)
        return found

    def cdf(self, given: Given, y: Floats) -> Floats:
        found = np.empty(y.shape)
        for rows, part, count in self.parts(given):
            found[rows] = self.inner.cdf(part, y[rows], count)
        return found

    def probabilities(self, given: Given) -> Floats:
        parts = [(rows, self.inner.probabilities(own, n)) for rows, own, n in self.parts(given)]
        rows, found = map(np.concatenate, zip(*parts, strict=True))
        return found[rows.argsort()]

    def gaussians(self, given: Given) -> list[Gaussians]:
        if self.imputations(given).max() == 1:
            return self.inner.gaussians(given)
        # Rows share their components, so a whole row is repeated too.
        return [
            Gaussians(
                weights=each.weights.reshape(len(given), -1) / self._count,
                means=each.means.reshape(len(given), -1, len(each.rotation)),
                variances=np.tile(each.variances, (self._count, 1)),
                rotation=each.rotation,
            )
            for each in self.inner.gaussians(self.imputed(given, np.arange(len(given))))
        ]
