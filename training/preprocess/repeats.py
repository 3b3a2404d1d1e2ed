"""Pairs that are not separate evidence: copies of one row, and replicates of one sample."""

from dataclasses import replace

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist

from fewpair.model.arrays import Floats, Integers
from fewpair.training.data.identity import identities
from fewpair.training.data.limits import MIN_PAIRS
from fewpair.training.data.rows import Data
from fewpair.training.preprocess.rough import UNLIKELY, numbers_of, standardised

# With fewer, the samples are more likely settings, such as doses, that new rows will repeat.
_MIN_SAMPLES = 10
# A ratio of counts, distances or variances that is taken for a difference in kind.
_CLEAR_RATIO = 3.0
# Copies may differ in their other side this often, as a share of what chance would give.
_MAX_DISAGREEMENT = 0.1
_DISTINCT_SHARE = 0.7  # of the values of a continuous column
# Limits on the cost of the search for replicates.
_MAX_LINKED, _MAX_UNPAIRED, _MAX_COLUMNS = 3000, 500, 50


def without_copies(data: Data) -> Data:
    """Each pair once, where its repeats are equal in every column of the user's table and chance
    can't account for them. A join often makes such copies."""
    x, y = (_row_numbers(side.cells[: data.pairs]) for side in (data.x, data.y))
    _, first, pattern, counts = np.unique(
        np.c_[x, y], axis=0, return_index=True, return_inverse=True, return_counts=True
    )
    if len(first) == data.pairs or len(first) < MIN_PAIRS:
        return data
    wanted = _real_counts(data.x.cells[first], data.y.cells[first], x[first], y[first], counts)
    if not len(suspects := np.flatnonzero((wanted < counts)[pattern])):
        return data
    identity = np.zeros(data.pairs, int)
    if data.selection:
        identity[suspects] = identities(data.selection, data.x.origins[suspects])
    # The first of each set of equal rows stays, and then others until there are as many as wanted.
    repeat = _ranks_within(_row_numbers(np.c_[pattern, identity]), np.arange(data.pairs))
    kept = np.flatnonzero((repeat == 0) | (_ranks_within(pattern, repeat) < wanted[pattern]))
    unpaired = (np.arange(data.pairs, len(side.cells)) for side in (data.x, data.y))
    return replace(data.take(kept, *unpaired), copies=data.pairs - len(kept))


def _ranks_within(groups: Integers, priority: Integers) -> Integers:
    """[row]: how many rows of its group come before it."""
    order = np.lexsort((priority, groups))
    return (np.arange(len(order)) - groups[order].searchsorted(groups[order]))[order.argsort()]


def _real_counts(
    x: Floats, y: Floats, x_keys: Integers, y_keys: Integers, counts: Integers
) -> Integers:
    """[distinct pair]: how many of its rows are separate evidence, going by x and y alone."""
    # Copying a whole table changes no proportion in it.
    counts = counts // (np.gcd.reduce(counts) if len(counts) >= _MIN_SAMPLES else 1)
    at_an_end = ((y == np.fmin.reduce(y)) | (y == np.fmax.reduce(y))).any(axis=1)
    # A point mass is real, such as the zeros of a machine at rest.
    mass = at_an_end & (counts > _CLEAR_RATIO * np.median(counts))
    for cells, key, other in ((x, x_keys, y_keys), (y, y_keys, x_keys)):
        if not _is_crowded(cells) and _are_copies(key[~mass], other[~mass], counts[~mass]):
            in_proportion = np.maximum(1, np.rint(counts / np.median(counts)).astype(int))
            return np.where(mass | (np.bincount(key)[key] > 1), in_proportion, 1)
    return counts


def _row_numbers(cells: Floats | Integers) -> Integers:
    """[row]: the same for rows that are the same."""
    return np.unique(np.nan_to_num(cells, nan=np.inf), axis=0, return_inverse=True)[1]


def _is_crowded(rows: Floats) -> bool:
    """Whether these rows fill the grid that they were rounded to, so that chance repeats them."""
    # The expected number of other rows that are the same as a row, or one step from it.
    neighbours = float(len(rows))
    for column in rows.T:
        values, counts = np.unique(column, return_counts=True)
        steps = np.diff(values)
        adjacent = np.rint(steps / np.fmin.reduce(steps, initial=np.inf)) == 1
        beside = (counts[1:] * counts[:-1])[adjacent].sum()
        neighbours *= int(max(counts @ (counts - 1), beside)) / len(rows) ** 2
    return neighbours > 0.5


def _are_copies(key: Integers, other: Integers, counts: Integers) -> bool:
    """Whether rows that share one side share the other too, far more often than chance has it.

    The arguments are [distinct row].
    """
    if len(key) < _MIN_SAMPLES:
        return False
    agreeing = float(((np.bincount(other, counts) / counts.sum()) ** 2).sum())
    repeats, differing = (counts - 1).sum(), len(key) - len(np.unique(key))
    expected = min(repeats, len(key)) * (1 - agreeing)
    return bool(agreeing**repeats < UNLIKELY and differing <= _MAX_DISAGREEMENT * expected)


def samples_of(data: Data) -> Integers:
    """[pair]: a number that replicates share."""
    numbers = numbers_of(data.x, data.pairs + _MAX_UNPAIRED)[:, :_MAX_COLUMNS]
    if not numbers.size:
        return np.arange(data.pairs)
    points, unpaired = np.split(standardised(numbers), [data.pairs])
    # With times, each fold is a period, and a y that recurs later must not tie two together.
    if data.times is None and (samples := _by_y(data.y.cells[: data.pairs], points)) is not None:
        return samples
    if (samples := _by_x(points, unpaired)) is not None:
        return _row_numbers(np.c_[samples, data.x.cells[: data.pairs, list(data.x.labels)]])
    return np.arange(data.pairs)


def _by_y(y: Floats, points: Floats) -> Integers | None:
    """Samples whose y was measured once, and whose x several times."""
    samples = _row_numbers(y)
    counts = np.bincount(samples)
    if len(counts) < _MIN_SAMPLES or np.median(counts) < 2 or counts.max() > len(y) / 5:
        return None
    # Rounded values repeat by chance only once they fill their grid.
    steps = [np.diff(np.unique(column[column == column])) for column in y.T]
    if not any(
        np.rint(np.median(each) / each.min()) >= _CLEAR_RATIO for each in steps if len(each)
    ):
        return None
    means = np.array([np.bincount(samples, column) / counts for column in points.T]).T
    within = ((points - means[samples]) ** 2).sum() / (len(y) - len(counts))
    return samples if _CLEAR_RATIO * within < points.var(axis=0).sum() else None


def _by_x(points: Floats, unpaired: Floats) -> Integers | None:
    """Samples whose rows have the same x, or one far nearer than is usual."""
    distinct, samples = np.unique(points, axis=0, return_inverse=True)
    radius = 0.0
    if _MIN_SAMPLES < len(distinct) <= _MAX_LINKED:
        tree = linkage(distinct, "single")
        links = tree[: 1 - _MIN_SAMPLES, 2]
        # A few samples lie close together by chance, so look past a tenth of the longer links.
        places = np.arange(len(links))
        jumps = np.flatnonzero(
            tree[places + (len(distinct) - 1 - places) // _MIN_SAMPLES, 2] > _CLEAR_RATIO * links
        )
        # So do a few rows.
        if len(jumps) and jumps[-1] >= len(distinct) / 4:
            radius = _CLEAR_RATIO * links[jumps[-1]]
            samples = fcluster(tree, links[jumps[-1]], "distance")[samples]
    if not _is_continuous(points[np.unique(samples, return_index=True)[1]]):
        return None
    nearest = cdist(unpaired, distinct[:_MAX_LINKED]).min(axis=1)
    new_rows_repeat_them = np.count_nonzero(nearest <= radius) > len(unpaired) / 2
    return None if new_rows_repeat_them else samples


def _is_continuous(numbers: Floats) -> bool:
    """Whether some column is so fine that different rows seldom share a value."""
    distinct = [len(np.unique(column)) for column in numbers.T]
    return len(numbers) >= _MIN_SAMPLES and max(distinct) >= _DISTINCT_SHARE * len(numbers)
