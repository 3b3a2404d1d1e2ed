"""Pairs that are not separate evidence: copies of one row, and replicates of one sample."""

from dataclasses import replace

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist

from fewpair.model.arrays import Floats, Integers
from fewpair.training.data import Data
from fewpair.training.limits import MIN_PAIRS
from fewpair.training.prepare.rough import numbers_of, standardised

# With fewer, the samples are more likely settings, such as doses, that new rows will repeat.
_LEAST_SAMPLES = 10
# Replicates are at least this many times nearer to each other than any two samples are.
_NEARER = 3.0
_MAX_LINKED, _MAX_COLUMNS = 3000, 50


def _measured(numbers: Floats) -> bool:
    """Whether some column is so fine that different rows hardly ever share a value."""
    distinct = [len(np.unique(column[~np.isnan(column)])) for column in numbers.T]
    return len(numbers) >= _LEAST_SAMPLES and max(distinct, default=0) >= 0.7 * len(numbers)


def without_copies(data: Data) -> Data:
    """Each pair once, where chance can't account for its repeats. A join often makes them."""
    rows = np.c_[data.x.cells[: data.pairs], data.y.cells[: data.pairs]]
    _, first, inverse, counts = np.unique(np.nan_to_num(rows, nan=np.inf), True, True, True, axis=0)
    if len(first) == data.pairs or len(first) < MIN_PAIRS:
        return data
    x, y = (numbers_of(side, data.pairs)[first] for side in (data.x, data.y))
    if _measured(x) and (counts.min() > 1 or _measured(y)):
        wanted = np.ones_like(counts)
    elif _measured(y) or _measured(x):
        # Some rows, such as a category's zeros, may well repeat more than the rest.
        wanted = np.maximum(1, np.rint(counts / np.median(counts)).astype(int))
    else:
        return data
    order = np.argsort(inverse, kind="stable")
    nth = np.arange(data.pairs) - (counts.cumsum() - counts).repeat(counts)
    kept = np.sort(order[nth < wanted.repeat(counts)])
    unpaired = (np.arange(data.pairs, len(side.cells)) for side in (data.x, data.y))
    return replace(data.take(kept, *unpaired), copies=data.pairs - len(kept))


def samples_of(data: Data) -> Integers:
    """[pair]: a number that replicates share. Their x is the same, or far nearer than is usual."""
    alone = np.arange(data.pairs)
    numbers = numbers_of(data.x, data.pairs + 500)[:, :_MAX_COLUMNS]
    if not numbers.size:
        return alone
    points, unpaired = np.split(standardised(numbers), [data.pairs])
    distinct, samples = np.unique(points, axis=0, return_inverse=True)
    reach = 0.0
    if _LEAST_SAMPLES < len(distinct) <= _MAX_LINKED:
        tree = linkage(distinct, "single")
        links = tree[: 1 - _LEAST_SAMPLES, 2]
        jumps = np.flatnonzero(tree[1 : len(links) + 1, 2] > _NEARER * links)
        # A few rows lie close together by chance.
        if len(jumps) and jumps[-1] >= len(distinct) / 4:
            reach = _NEARER * links[jumps[-1]]
            samples = fcluster(tree, links[jumps[-1]], "distance")[samples]
    if not _measured(points[np.unique(samples, return_index=True)[1]]):
        return alone
    if (
        len(unpaired)
        and np.mean(cdist(unpaired, distinct[:_MAX_LINKED]).min(axis=1) <= reach) > 0.5
    ):
        return alone  # new rows will be replicates too
    codes = np.nan_to_num(data.x.cells[: data.pairs, list(data.x.labels)], nan=-1)
    return np.unique(np.c_[samples, codes], axis=0, return_inverse=True)[1]
