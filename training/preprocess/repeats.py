"""Pairs that are not separate evidence: copies of one row, and replicates of one sample."""

from dataclasses import replace

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist

from fewpair.model.arrays import Floats, Integers
from fewpair.training.data.limits import MIN_PAIRS
from fewpair.training.data.rows import Data
from fewpair.training.preprocess.rough import numbers_of, standardised

# With fewer, the samples are more likely settings, such as doses, that new rows will repeat.
_LEAST_SAMPLES = 10
# Replicates are at least this many times nearer to each other than any two samples are.
_NEARER = 3.0
_CROWDED = 0.5  # other rows that are the same as a row, or a step from it
_MAX_LINKED, _MAX_COLUMNS = 3000, 50


def _measured(numbers: Floats) -> bool:
    """Whether some column is so fine that different rows hardly ever share a value."""
    distinct = [len(np.unique(column[~np.isnan(column)])) for column in numbers.T]
    return len(numbers) >= _LEAST_SAMPLES and max(distinct, default=0) >= 0.7 * len(numbers)


def without_copies(data: Data) -> Data:
    """Each pair once, where chance can't account for its repeats. A join often makes them."""
    x, y = (_row_numbers(side.cells[: data.pairs]) for side in (data.x, data.y))
    _, first, inverse, counts = np.unique(
        np.c_[x, y], axis=0, return_index=True, return_inverse=True, return_counts=True
    )
    if len(first) == data.pairs or len(first) < MIN_PAIRS:
        return data
    # Copying a whole table changes no proportion in it.
    wanted = counts // (np.gcd.reduce(counts) if len(first) >= _LEAST_SAMPLES else 1)
    values = data.y.cells[first]
    at_an_end = ((values == np.fmin.reduce(values)) | (values == np.fmax.reduce(values))).any(1)
    # Such as the rows of zeros of a machine at rest.
    piled = at_an_end & (wanted > 3 * np.median(wanted))
    for side, key, other in ((data.x, x[first], y[first]), (data.y, y[first], x[first])):
        if _is_crowded(side.cells[first]):
            continue
        if _are_copies(key[~piled], other[~piled], wanted[~piled]):
            shared = piled | (np.bincount(key)[key] > 1)
            in_proportion = np.maximum(1, np.rint(wanted / np.median(wanted)).astype(int))
            wanted = np.where(shared, in_proportion, 1)
            break
    order = np.argsort(inverse, kind="stable")
    nth = np.arange(data.pairs) - (counts.cumsum() - counts).repeat(counts)
    kept = np.sort(order[nth < wanted.repeat(counts)])
    unpaired = (np.arange(data.pairs, len(side.cells)) for side in (data.x, data.y))
    return replace(data.take(kept, *unpaired), copies=data.pairs - len(kept))


def _row_numbers(cells: Floats) -> Integers:
    """[row]: the same for rows that are the same."""
    return np.unique(np.nan_to_num(cells, nan=np.inf), axis=0, return_inverse=True)[1]


def _is_crowded(rows: Floats) -> bool:
    """Whether these rows fill the grid that they were rounded to, so that chance repeats them."""
    rivals = float(len(rows))
    for column in rows.T:
        values, counts = np.unique(np.nan_to_num(column, nan=-1e300), return_counts=True)
        steps = np.diff(values)
        beside = (counts[1:] * counts[:-1])[steps < 1.5 * steps.min(initial=np.inf)].sum()
        rivals *= int(max(counts @ (counts - 1), beside)) / len(rows) ** 2
    return rivals > _CROWDED


def _are_copies(key: Integers, other: Integers, counts: Integers) -> bool:
    """Whether rows that share one side share the other too, far more often than chance has it.

    The arguments are [distinct row].
    """
    if len(key) < _LEAST_SAMPLES:
        return False
    agreeing = float(((np.bincount(other, counts) / counts.sum()) ** 2).sum())
    repeats, differing = (counts - 1).sum(), len(key) - len(np.unique(key))
    expected = min(repeats, len(key)) * (1 - agreeing)
    return bool(agreeing**repeats < 0.02 and differing <= 0.1 * expected)


def samples_of(data: Data) -> Integers:
    """[pair]: a number that replicates share."""
    numbers = numbers_of(data.x, data.pairs + 500)[:, :_MAX_COLUMNS]
    if not numbers.size:
        return np.arange(data.pairs)
    points, unpaired = np.split(standardised(numbers), [data.pairs])
    # Given times, folds are stretches of them, which a y that recurs later must not tie together.
    if data.times is None and (samples := _by_y(data.y.cells[: data.pairs], points)) is not None:
        return samples
    if (samples := _by_x(points, unpaired)) is not None:
        return _row_numbers(np.c_[samples, data.x.cells[: data.pairs, list(data.x.labels)]])
    return np.arange(data.pairs)


def _by_y(y: Floats, points: Floats) -> Integers | None:
    """Samples whose y was measured once, and whose x several times."""
    samples = _row_numbers(y)
    counts = np.bincount(samples)
    if len(counts) < _LEAST_SAMPLES or np.median(counts) < 2 or counts.max() > len(y) / 5:
        return None
    # Rounded values repeat by chance only once they fill their grid.
    steps = [np.diff(np.unique(column[column == column])) for column in y.T]
    if not any(np.median(each) > 2.5 * each.min() for each in steps if len(each)):
        return None
    means = np.array([np.bincount(samples, column) / counts for column in points.T]).T
    within = ((points - means[samples]) ** 2).sum() / (len(y) - len(counts))
    return samples if within < 0.25 * points.var(axis=0).sum() else None


def _by_x(points: Floats, unpaired: Floats) -> Integers | None:
    """Samples whose rows have the same x, or one far nearer than is usual."""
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
        return None
    nearest = cdist(unpaired, distinct[:_MAX_LINKED]).min(axis=1)
    new_rows_repeat_them = np.count_nonzero(nearest <= reach) > len(unpaired) / 2
    return None if new_rows_repeat_them else samples
