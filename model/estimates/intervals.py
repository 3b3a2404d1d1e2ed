"""From a quantity's draws to the figures of the answer."""

import warnings

import numpy as np
from scipy.special import ndtri, stdtrit

from fewpair.model.arrays import Floats
from fewpair.model.estimates.question import Question
from fewpair.model.estimates.tallies import Draws

_LEAST_ROWS = 1.5  # effective. One row shows nothing of how a population varies


def figures(
    draws: Draws, question: Question, is_share: bool, rng: np.random.Generator
) -> dict[str, Floats]:
    """The answer's columns, [group] each. A group with no figure gets NaN."""
    tails = (1 + np.array([-1, 1]) * question.level) / 2

    def interval(estimate: Floats, resampled: Floats, rows: Floats) -> Floats:
        """[error, low and high, group]"""
        if question.is_sample:
            rows = np.nanmean(rows, axis=1, keepdims=True)
            widen = (
                _jeffreys(resampled, rows, rng)
                if is_share
                else _student(estimate, resampled, rows, tails[1])
            )
            resampled = np.where(rows >= _LEAST_ROWS, widen, np.nan)
        low, high = np.nanquantile(resampled, tails, axis=1, method="weibull")
        error = np.nanstd(resampled - low[:, None], axis=1, ddof=1)
        return np.array([error, np.minimum(low, estimate), np.maximum(high, estimate)])

    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", RuntimeWarning)
        estimate, alone = _mean(draws.plain), _mean(draws.pairs_plain)
        error, low, high = interval(estimate, draws.resampled, draws.effective_rows)
        _, pairs_low, pairs_high = interval(alone, draws.pairs_resampled, draws.effective_pairs)
    rows, pairs = (
        np.rint(np.nan_to_num(each).mean(axis=1)).astype(int) for each in (draws.rows, draws.pairs)
    )
    if not question.is_sample:
        pairs_low, pairs_high = np.full((2, len(rows)), np.nan)
    return {
        "estimate": estimate,
        "error": error,
        "low": low,
        "high": high,
        "rows": rows,
        "pairs": pairs,
        "pairs_estimate": alone,
        "pairs_low": pairs_low,
        "pairs_high": pairs_high,
    }


def _mean(draws: Floats) -> Floats:
    """To the last digit, where all draws agree."""
    least = np.nanmin(draws, axis=1, keepdims=True)
    return least[:, 0] + np.nanmean(draws - least, axis=1)


def _student(estimate: Floats, resampled: Floats, rows: Floats, tail: float) -> Floats:
    """The bootstrap of a few rows is too narrow. This gives it the width of Student's interval."""
    factor = stdtrit(rows - 1, tail) / ndtri(tail) * np.sqrt((rows + 1) / (rows - 1))
    return estimate[:, None] + factor * (resampled - estimate[:, None])


def _jeffreys(shares: Floats, rows: Floats, rng: np.random.Generator) -> Floats:
    """With half a row more on each side, so that a share of 0 or 1 is not taken for certain."""
    weights = rng.gamma(np.nan_to_num(rows), size=shares.shape)
    passing, failing = rng.gamma(0.5, size=(2, *shares.shape))
    return (shares * weights + passing) / (weights + passing + failing)
