"""Single y columns, each a one-dimensional Gaussian mixture in u."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from fewpair.model.arrays import Flags, Floats
from fewpair.model.mixture.normal import mixture_cdf
from fewpair.model.mixture.quantiles import mixture_quantiles

# Merging sorts Gaussians into so many bins of mean, and so many of width.
_BINS, _WIDTHS = 16, 3
_WIDTH_STEP = 0.5  # in the log of a deviation
_FAINT = 1e-4  # a Gaussian of less weight does not move the bins
_LEAST_IN_FLOAT32 = 1e-12  # a quantile of a lower level is found in float64


@dataclass(frozen=True)
class Marginals:
    weights: Floats  # [component, column or 1, row]
    means: Floats  # [component, column, row]
    deviations: Floats  # [component, column, row or 1]
    runs: tuple[int, ...] = (0,)  # where each run of like components starts, such as a gate's

    @staticmethod
    def joined(parts: Sequence["Marginals"]) -> "Marginals":
        """One mixture with the components of them all."""
        if len(parts) == 1:
            return parts[0]
        starts = np.cumsum([0, *(len(part.means) for part in parts[:-1])]).tolist()
        rows = max(part.deviations.shape[2] for part in parts)
        return Marginals(
            np.concatenate([part.weights for part in parts]),
            np.concatenate([part.means for part in parts]),
            np.concatenate(
                [np.broadcast_to(part.deviations, (*part.means.shape[:2], rows)) for part in parts]
            ),
            tuple(
                start + run for start, part in zip(starts, parts, strict=True) for run in part.runs
            ),
        )

    def take(self, columns: slice) -> "Marginals":
        weights = self.weights if self.weights.shape[1] == 1 else self.weights[:, columns]
        return Marginals(weights, self.means[:, columns], self.deviations[:, columns])

    def at_rows(self, kept: Flags) -> "Marginals":
        deviations = np.broadcast_to(self.deviations, self.means.shape)
        return Marginals(self.weights[..., kept], self.means[..., kept], deviations[..., kept])

    def pooled(self, count: int) -> "Marginals":
        """The equal mixture of each `count` rows in turn."""
        if count == 1:
            return self

        def regrouped(values: Floats) -> Floats:
            grouped = values.reshape(*values.shape[:2], -1, count).transpose(3, 0, 1, 2)
            return grouped.reshape(-1, *grouped.shape[2:])

        deviations = np.broadcast_to(self.deviations, self.means.shape)
        parts = self.weights / count, self.means, deviations
        return Marginals(regrouped(parts[0]), regrouped(parts[1]), regrouped(parts[2]))

    def merged(self, count: int) -> "Marginals":
        """Nearly `pooled`, with far fewer Gaussians: neighbours become one with their moments.

        Neighbours have a like mean and a like width.
        """
        columns = self.means.shape[1]
        lowest, highest = (
            extreme(
                extreme(np.where(self.weights > _FAINT, self.means, outside), axis=0).reshape(
                    columns, -1, count
                ),
                axis=2,
            )
            for extreme, outside in ((np.min, np.inf), (np.max, -np.inf))
        )
        offsets = self.means - lowest.repeat(count, axis=1)
        places = offsets * ((_BINS - 0.01) / (highest - lowest + 1e-30)).repeat(count, axis=1)
        bins = places.clip(0, _BINS - 1).astype(np.intp)
        # Widths are compared within a row, so that an answer doesn't depend on the other rows.
        widths = np.log(np.broadcast_to(self.deviations, offsets.shape).astype(np.float32))
        widths -= np.where(self.weights > _FAINT, widths, np.inf).min(axis=0)
        bins += _BINS * (widths / _WIDTH_STEP).clip(0, _WIDTHS - 1).astype(np.intp)
        bins *= lowest.size
        bins += np.arange(lowest.size).reshape(lowest.shape).repeat(count, axis=1)
        weights = np.broadcast_to(self.weights, offsets.shape)
        first = weights * offsets
        terms = weights, first, first * offsets + weights * self.deviations**2
        size = _WIDTHS * _BINS * lowest.size
        mass, first, second = (
            np.bincount(bins.ravel(), each.ravel(), size).reshape(-1, *lowest.shape)
            for each in terms
        )
        means = first / (mass + 1e-300)
        runs = tuple(range(0, len(mass), _BINS))
        narrowest = np.broadcast_to(self.deviations.min(axis=0), offsets.shape[1:])
        least = narrowest.reshape(columns, -1, count).min(axis=2) ** 2
        variances = np.maximum(second / (mass + 1e-300) - means**2, least)
        return Marginals(mass / count, means + lowest, np.sqrt(variances), runs)

    def average(self, values: Floats) -> Floats:
        """[component, column, row] → [column, row]"""
        weights = np.broadcast_to(self.weights, values.shape)
        return np.einsum("kcr,kcr->cr", values, weights) / self.weights.sum(axis=0, dtype=float)

    def cdf(self, u: Floats) -> Floats:
        """[column, row or 1] → [column, row]"""
        means, deviations = self.means.astype(np.float32), self.deviations.astype(np.float32)
        scores = (u.clip(-1e9, 1e9).astype(np.float32) - means) / deviations
        weights = self.weights.astype(np.float32)
        # The same rounding above and below, so that far out it is exactly 1.
        return mixture_cdf(weights, scores)[0].astype(float) / weights.sum(axis=0)

    def exact_cdf(self, u: Floats) -> Floats:
        """As `cdf`, but slower, and with the digits for a small probability in either tail."""
        # A known column has no deviation.
        with np.errstate(divide="ignore", invalid="ignore"):
            below = ndtr((u - self.means) / self.deviations)
        weights = np.broadcast_to(self.weights, below.shape)
        mass, rest = ((weights * each).sum(axis=0) for each in (below, 1 - below))
        return mass / (mass + rest)

    def quantiles(self, levels: Sequence[float]) -> Floats:
        """[level, column, row]. The search starts from those of one Gaussian for each run."""
        mean = self.average(self.means)
        kind: Any = np.float32 if min(levels) >= _LEAST_IN_FLOAT32 else np.float64
        offsets = np.subtract(self.means, mean, out=np.empty(self.means.shape, kind))
        weights, means, deviations = (
            np.ascontiguousarray(np.broadcast_to(each, offsets.shape), kind).reshape(
                len(offsets), -1
            )
            for each in (self.weights / self.weights.sum(axis=0), offsets, self.deviations)
        )
        first = weights * means
        mass, first, second = (
            np.stack([run.sum(axis=0) for run in np.split(each, self.runs[1:])])
            for each in (weights, first, first * means + weights * deviations * deviations)
        )
        guesses = np.multiply.outer(ndtri(levels), np.sqrt(second.sum(axis=0)))
        if len(self.runs) > 1 and len(offsets) > 3 * len(self.runs):
            centres, least = first / (mass + 1e-30), deviations.min() ** 2
            variances = np.maximum(second / (mass + 1e-30) - centres**2, least)
            guesses = mixture_quantiles(mass, centres, np.sqrt(variances), levels, guesses)
        found = mixture_quantiles(weights, means, deviations, levels, guesses)
        return mean + found.reshape(-1, *mean.shape)
