"""y given rows of x that have gaps: an equal mixture over several ways of filling each row.

One filling alone would answer as narrowly as if the cells were known.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewpair.model.arrays import Floats, Integers, log_sum_exp
from fewpair.model.conditional import Conditional, Gaussians, Summary
from fewpair.model.encoding import Encoded, Encoder

_CHUNK_NUMBERS = 2**21


@dataclass(frozen=True)
class GappedConditional(Conditional):
    plain: Conditional  # of the same rows, with each gap at its mean
    encoder: Encoder

    @property
    def fillings(self) -> Integers:
        return np.where(self.encoded.gaps.any(axis=1), len(self.encoder.scatter), 1)

    def _at(self, rows: Integers, features: Floats) -> Conditional:
        """The plain conditional at `features`, which stand for these rows."""
        no = np.zeros(len(rows), bool)
        return replace(self.plain, encoded=Encoded(features, self.encoded.fade[rows], no, no))

    def _filled(self, rows: Integers) -> Floats:
        return self.encoder.fillings(self.encoded.features[rows], self.encoded.gaps[rows])

    def _chunks(self, rows: Integers, fillings: int) -> Iterator[Integers]:
        per_row = self.encoded.features.shape[1] * (fillings + self.encoder.factors.shape[1])
        step = max(1, _CHUNK_NUMBERS // (per_row + fillings * len(self.y_reader.names)))
        return (rows[start : start + step] for start in range(0, len(rows), step))

    def _parts(self) -> Iterator[tuple[Integers, Conditional, int]]:
        """Some rows, a conditional with each one's fillings in turn, and how many each has."""
        count, gapped = len(self.encoder.scatter), self.fillings > 1
        if len(whole := np.flatnonzero(~gapped)):
            yield whole, self._at(whole, self.encoded.features[whole]), 1
        for rows in self._chunks(np.flatnonzero(gapped), count):
            yield rows, self._at(rows.repeat(count), np.concatenate(self._filled(rows))), count

    def _sample(self, n: int, rng: np.random.Generator) -> Floats:
        draws = np.empty((len(self), n, len(self.y_reader.names)))
        for rows, part, count in self._parts():
            if count == 1:
                draws[rows] = part._sample(n, rng)
                continue
            for flat in self._chunks(np.arange(len(rows) * n), 1):
                row, draw = np.divmod(flat, n)
                features = part.encoded.features[row * count + rng.integers(count, size=len(row))]
                draws[rows[row], draw] = self._at(rows[row], features)._sample(1, rng)[:, 0]
        return draws

    def _log_prob(self, y: Floats) -> Floats:
        result = np.empty(len(self))
        for rows, part, count in self._parts():
            each = part._log_prob(y[rows].repeat(count, axis=0)).reshape(-1, count)
            result[rows] = log_sum_exp(each) - np.log(count)
        return result

    def _summary(self, levels: Sequence[float], pooled: int = 1) -> Summary:
        width = len(self.y_reader.names)
        mean, std = np.empty((2, len(self), width))
        quantiles = np.empty((len(self), len(levels), width))
        for rows, part, count in self._parts():
            found = part._summary(levels, count)
            mean[rows], std[rows], quantiles[rows] = found.mean, found.std, found.quantiles
        return Summary(mean, std, quantiles)

    def mixture(self) -> list[Gaussians]:
        # Rows share their components, so a whole row is repeated too.
        rows, count = np.arange(len(self)), len(self.encoder.scatter)
        features = np.concatenate([self._filled(some) for some in self._chunks(rows, count)])
        return [
            Gaussians(
                weights=each.weights.reshape(len(self), -1) / count,
                means=each.means.reshape(len(self), -1, len(each.rotation)),
                variances=np.tile(each.variances, (count, 1)),
                rotation=each.rotation,
            )
            for each in self._at(rows.repeat(count), np.concatenate(features)).mixture()
        ]
