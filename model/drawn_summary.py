"""Summaries from draws, where there is no formula for them."""

from collections.abc import Sequence

import numpy as np

from fewpair.model.distribution import Distribution, Summary
from fewpair.model.encoding import Given


def drawn_summary(
    distribution: Distribution, given: Given, levels: Sequence[float], pooled: int, count: int
) -> Summary:
    """As `Distribution.summary`, from about `count` draws for each answer."""
    means, deviations, quantiles = [], [], []
    for start in range(0, len(given), pooled):
        # Every row has the same noise, so that its answer doesn't depend on the others.
        rng, rows = np.random.default_rng(0), given.take(slice(start, start + pooled))
        draws = np.concatenate(distribution.sample(rows, -(-count // pooled), rng))
        offsets = draws - draws[0]
        means.append(draws[0] + offsets.mean(axis=0))
        deviations.append(offsets.std(axis=0, ddof=1))
        quantiles.append(np.quantile(draws, levels, axis=0, method="median_unbiased"))
    return Summary(np.array(means), np.array(deviations), np.array(quantiles))
