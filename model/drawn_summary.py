"""Summaries from draws, where there is no formula for them."""

from collections.abc import Sequence

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.distribution import Distribution, Summary
from fewpair.model.encoding import Given


def summary_of(draws: Floats, levels: Sequence[float]) -> Summary:
    """Of draws [row, draw, y]."""
    offsets = draws - draws[:, :1]
    quantiles = np.quantile(draws, levels, axis=1, method="median_unbiased").swapaxes(0, 1)
    return Summary(draws[:, 0] + offsets.mean(axis=1), offsets.std(axis=1, ddof=1), quantiles)


def drawn_summary(
    distribution: Distribution, given: Given, levels: Sequence[float], pooled: int, count: int
) -> Summary:
    """As `Distribution.summary`, from about `count` draws for each answer."""
    found = []
    for start in range(0, len(given), pooled):
        # Every row has the same noise, so that its answer doesn't depend on the others.
        rng, rows = np.random.default_rng(0), given.take(slice(start, start + pooled))
        draws = np.concatenate(distribution.sample(rows, -(-count // pooled), rng))
        found.append(vars(summary_of(draws[None], levels)).values())
    return Summary(*map(np.concatenate, zip(*found, strict=True)))
