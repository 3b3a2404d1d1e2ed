"""Whether the pairs were recorded in time order, or were only sorted."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import ndtri

from fewpair.model.arrays import Floats, Integers
from fewpair.training.data.rows import Data
from fewpair.training.preprocess.rough import numbers_of, rough_features, standardised
from fewpair.training.stats.effects import FALSE_ALARM
from fewpair.training.stats.ridge import left_out_errors

_MAX_ROWS, _LEAST_ROWS = 2000, 25
_MOSTLY = 0.88  # of a column's steps go one way, if it is sorted or swept
_KNOTS = 8


def order_matters(data: Data, groups: Integers) -> bool:
    """Whether residuals are autocorrelated, beyond what sorting or a similar x explains."""
    rows = np.sort(np.unique(groups, return_index=True)[1])[:_MAX_ROWS]
    y = standardised(rough_features(data.y, data.pairs)[rows])
    numbers = numbers_of(data.y, data.pairs)[rows].T
    if len(rows) < _LEAST_ROWS or any(_mostly_one_way(each[each == each]) for each in numbers):
        return False
    runs = _sorted_runs(data, rows)
    if runs[-1] >= len(rows) / 2 or not y.size:
        return False
    features = rough_features(data.x, data.pairs)[rows]
    errors = left_out_errors(np.hstack([features, *_curves(data, rows)]), y)
    means = np.array([np.bincount(runs, column) for column in errors.T]) / np.bincount(runs)
    errors = standardised(errors - means.T[runs])
    by_row = (errors[1:] * errors[:-1]).mean(axis=0)
    standard_error = 1 / np.sqrt(len(rows))
    needed = -ndtri(FALSE_ALARM / (2 * y.shape[1])) * standard_error
    if by_row.max() <= needed:
        return False
    by_x = (errors * errors[_most_alike(features)]).mean(axis=0)
    return bool(((by_row > needed) & (by_row > by_x + standard_error)).any())


def _most_alike(features: Floats) -> Integers:
    """[row]: the row with the nearest x that is not its neighbour in the table."""
    apart = abs(np.arange(len(features))[:, None] - np.arange(len(features)))
    # Among equally near rows, such as those of one category, the farthest in the table.
    return np.where(apart > 2, cdist(features, features) - 1e-9 * apart, np.inf).argmin(axis=1)


def _sorted_runs(data: Data, rows: Integers) -> Integers:
    """[row]: its run of rows that agree in all the columns that the table is sorted by."""
    runs = np.zeros(len(rows), int)
    # An empty cell of y takes the value above it, so that it breaks no run.
    y = data.y.cells[rows]
    above = np.maximum.accumulate(np.where(y == y, np.arange(len(y))[:, None], (y == y).argmax(0)))
    columns = np.c_[data.x.cells[rows], np.take_along_axis(y, above, 0)].T
    labels = {*data.x.labels, *(len(data.x.names) + at for at in data.y.labels)}
    for _ in columns:
        keys = (at for at, each in enumerate(columns) if _is_key(each, runs, at in labels))
        key = next(keys, None)
        if key is None or _counts_time(data, key):
            break
        runs = _split(runs, columns[key])
    return runs


def _split(runs: Integers, values: Floats) -> Integers:
    filled = np.nan_to_num(values, nan=np.inf)
    return np.r_[0, np.cumsum((np.diff(runs) > 0) | (filled[1:] != filled[:-1]))]


def _is_key(values: Floats, runs: Integers, labels: bool) -> bool:
    """Whether each run is sorted by these values. Labels need only be together."""
    if labels:
        distinct = np.unique(np.c_[runs, np.nan_to_num(values, nan=-1)], axis=0)
        return bool(runs[-1] + 1 < len(distinct) == _split(runs, values)[-1] + 1)
    steps = np.diff(values)[np.diff(runs) == 0]
    return bool((steps > 0).any() != (steps < 0).any())


def _counts_time(data: Data, column: int) -> bool:
    """Whether it is an x column whose unpaired rows lie beyond the pairs, as a counter's do."""
    if column >= len(data.x.names) or column in {*data.x.labels, *data.x.times}:
        return False
    paired, unpaired = np.split(data.x.cells[:, column], [data.pairs])
    beyond = (unpaired < np.nanmin(paired)) | (unpaired > np.nanmax(paired))
    return bool(beyond.sum() > np.count_nonzero(~np.isnan(unpaired)) / 2)


def _curves(data: Data, rows: Integers) -> list[Floats]:
    """Hinges of each column that climbs again and again, such as the hour or a sweep.

    Neighbours are alike in it, so a curve that a line misses would pass for drift.
    """
    numbers = standardised(numbers_of(data.x, data.pairs)[rows])
    levels = np.linspace(0, 1, _KNOTS + 2)[1:-1]
    climbing = [each for each in numbers.T if _mostly_one_way(each)]
    sweeps = [each for each in climbing if np.ptp(np.sign(np.diff(each))) == 2]
    return [(each[:, None] - np.quantile(each, levels)).clip(min=0) for each in sweeps]


def _mostly_one_way(values: Floats) -> bool:
    steps = np.diff(values)
    up, down = (steps > 0).sum(), (steps < 0).sum()
    return bool(up + down and max(up, down) >= _MOSTLY * (up + down))
