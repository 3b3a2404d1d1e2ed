"""Single y columns, each a one-dimensional Gaussian mixture in u."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewpair.model.arrays import Floats, Integers
from fewpair.model.mixture.normal import mixture_cdf
from fewpair.model.mixture.quantiles import mixture_quantiles


@dataclass(frozen=True)
class Marginals:
    weights: Floats  # [component, 1, row]
    means: Floats  # [component, column, row]
    deviations: Floats  # [component, column, row or 1]

    @staticmethod
    def joined(parts: Sequence["Marginals"]) -> "Marginals":
        """One mixture with the components of them all."""
        if len(parts) == 1:
            return parts[0]
        rows = max(part.deviations.shape[2] for part in parts)
        return Marginals(
            np.concatenate([part.weights for part in parts]),
            np.concatenate([part.means for part in parts]),
            np.concatenate(
                [np.broadcast_to(part.deviations, (*part.means.shape[:2], rows)) for part in parts]
            ),
        )

    def take(self, columns: Integers) -> "Marginals":
        return Marginals(self.weights, self.means[:, columns], self.deviations[:, columns])

    def pooled(self, count: int) -> "Marginals":
        """The equal mixture of each `count` rows in turn."""
        if count == 1:
            return self

        def regrouped(values: Floats) -> Floats:
            grouped = values.reshape(*values.shape[:2], -1, count).transpose(3, 0, 1, 2)
            return grouped.reshape(-1, *grouped.shape[2:])

        deviations = np.broadcast_to(self.deviations, self.means.shape)
        return Marginals(*map(regrouped, (self.weights / count, self.means, deviations)))

    def average(self, values: Floats) -> Floats:
        """[component, column, row] → [column, row]"""
        return np.einsum("kcr,kr->cr", values, self.weights[:, 0]) / self.weights.sum(axis=0)

    def cdf(self, u: Floats) -> Floats:
        """[column, row or 1] → [column, row]"""
        scores = ((u - self.means) / self.deviations).clip(-40, 40).astype(np.float32)
        return mixture_cdf(self.weights.astype(np.float32), scores)[0].astype(float)

    def quantiles(self, levels: Sequence[float]) -> Floats:
        """[level, column, row]"""
        mean = self.average(self.means)
        offsets = self.means - mean
        deviation = np.sqrt(self.average(offsets**2 + self.deviations**2))
        standard = (self.weights, offsets / deviation, self.deviations / deviation)
        weights, means, deviations = (
            np.broadcast_to(each, offsets.shape).reshape(len(offsets), -1) for each in standard
        )
        found = mixture_quantiles(weights, means, deviations, levels)
        return mean + deviation * found.reshape(-1, *mean.shape)
