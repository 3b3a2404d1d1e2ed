"""Summaries from draws, where there is no formula for them."""

from collections.abc import Iterator, Sequence

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.distribution.contract import Distribution, Summary
from fewpair.model.inputs.encoding import Given


def summary_of(draws: Floats, levels: Sequence[float]) -> Summary:
    """Of draws [row, draw, y]."""
    offsets = draws - draws[:, :1]
    quantiles = np.quantile(draws, levels, axis=1, method="median_unbiased").swapaxes(0, 1)
    return Summary(draws[:, 0] + offsets.mean(axis=1), offsets.std(axis=1, ddof=1), quantiles)


def cdf_of(draws: Floats, y: Floats) -> Floats:
    """[row, y], of draws [row, draw, y]."""
    return (draws <= y[:, None]).mean(axis=1)


def _draws(distribution: Distribution, given: Given, pooled: int, count: int) -> Iterator[Floats]:
    """[1, draw, y] for each answer."""
    for start in range(0, len(given), pooled):
        # Every row has the same noise, so that its answer doesn't depend on the others.
        rng, rows = np.random.default_rng(0), given.take(slice(start, start + pooled))
        yield np.concatenate(distribution.sample(rows, -(-count // pooled), rng))[None]


def drawn_summary(
    distribution: Distribution, given: Given, levels: Sequence[float], pooled: int, count: int
) -> Summary:
    """As `Distribution.summary`, from about `count` draws for each answer."""
    draws = _draws(distribution, given, pooled, count)
    found = [vars(summary_of(each, levels)).values() for each in draws]
    return Summary(*map(np.concatenate, zip(*found, strict=True)))


def drawn_cdf(
    distribution: Distribution, given: Given, y: Floats, pooled: int, count: int
) -> Floats:
    """As `Distribution.cdf`, from the very draws of `drawn_summary`."""
    answers = zip(_draws(distribution, given, pooled, count), y[:, None], strict=True)
    return np.concatenate([cdf_of(draws, own) for draws, own in answers])
