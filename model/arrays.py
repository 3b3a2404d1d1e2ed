"""Array types, and the log-space arithmetic that the mixture is written in."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]

# The limit on a model's parameters, so that products of several stay finite.
MAX_MAGNITUDE = 1e40

# glibc returns any block above a threshold to the system, so each temporary pays for its pages
# anew, which can double an answer's time. Freeing one large block raises that threshold for good.
np.empty(2**24, np.uint8)


def _relative_exp(logits: Floats, peak: Floats) -> Floats:
    """exp(logits − peak), in float32: five times as fast, and the terms near 1 lose nothing."""
    # The floor keeps exp out of denormal numbers, which are many times slower.
    terms = np.maximum(logits - peak, -60.0).astype(np.float32)
    return np.exp(terms, out=terms)


def log_sum_exp(values: Floats, axis: int | tuple[int, ...] = -1) -> Floats:
    """log Σ exp. SciPy's spends 100 µs a call on generality, more than a whole request."""
    peak = values.max(axis=axis, keepdims=True)
    return np.log(_relative_exp(values, peak).sum(axis=axis)) + peak.squeeze(axis)


def log_softmax(values: Floats, axis: int = -1) -> Floats:
    return values - np.expand_dims(log_sum_exp(values, axis), axis)


def softmax(values: Floats, axis: int = -1) -> Floats:
    terms = _relative_exp(values, values.max(axis=axis, keepdims=True))
    terms /= terms.sum(axis=axis, keepdims=True)
    return terms


def choose(logits: Floats, uniform: Floats) -> Integers:
    """One index per draw, with probability ∝ exp(logits[:, draw])."""
    if len(logits) == 1:
        return np.zeros(len(uniform), np.intp)
    return reached(accumulate(_relative_exp(logits, logits.max(axis=0))), uniform)


def accumulate(weights: Floats) -> Floats:
    """Running totals down [choice, draw]. It may overwrite `weights`."""
    if weights.shape[1] < 256:
        return weights.cumsum(axis=0)
    # cumsum goes down one column at a time, which takes ten times as long.
    for before, row in itertools.pairwise(weights):
        row += before
    return weights


def reached(totals: Floats, uniform: Floats) -> Integers:
    """[draw]: the first choice whose running total reaches that share of the last."""
    below = totals[:-1] < (uniform * totals[-1]).astype(np.float32)
    return below.view(np.uint8).sum(axis=0, dtype=np.uint32).astype(np.intp)


def patterns_of(missing: Flags) -> tuple[Flags, Integers]:
    """The distinct rows of `missing`, and which of them each row is."""
    packed = np.ascontiguousarray(np.packbits(missing, axis=1))
    keys = packed.view(f"V{packed.shape[1]}")[:, 0]
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return missing[first], inverse


def truncated_normal(
    mean: Floats | float, deviation: Floats | float, lower: Floats, upper: Floats, uniform: Floats
) -> Floats:
    """Draws from a normal, each held within its own interval."""
    low, high = (lower - mean) / deviation, (upper - mean) / deviation
    # ndtr keeps its digits only in the left tail, so intervals on the right are mirrored.
    sign = np.where(low > 0, -1.0, 1.0)
    start, end = ndtr(sign * low), ndtr(sign * high)
    scores = sign * ndtri((start + uniform * (end - start)).clip(1e-300, 1 - 1e-16))
    return (mean + deviation * scores).clip(lower, upper)


def filled_rows(cells: Floats) -> Flags:
    """[row]: whether any of its cells is filled."""
    return np.asarray(~np.isnan(cells).all(axis=1))
