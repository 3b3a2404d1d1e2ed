"""Which pairs are held out together, so that a held-out score is one that new rows can expect."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from fewpair.model.arrays import Floats, Integers
from fewpair.model.errors import InputError
from fewpair.training.data import Data
from fewpair.training.prepare.rough import numbers_of, rough_features, standardised
from fewpair.training.starts.ridge import left_out_errors

FOLDS = 5
_MAX_ROWS, _LEAST_ROWS = 2000, 25
# In standard errors of a correlation.
_SIGNIFICANT = 3.3
_SORTED = 0.88


@dataclass(frozen=True)
class Folds:
    blocks: Integers  # [pair]: up to 2 · FOLDS sets, which regressions leave out one at a time
    samples: Integers  # [pair]: shared by replicates
    in_a_row: bool  # whether each fold is a stretch of time

    @property
    def of_pair(self) -> Integers:
        """[pair]: the member that holds it out."""
        return self.blocks % FOLDS


def make_folds(
    data: Data, samples: Integers, levels: list[Floats], rng: np.random.Generator
) -> Folds:
    """`levels` are the y columns that were set by design: new rows will fall between them."""
    stamps = [] if data.times is None else [data.times]
    if stamps and len(np.unique(stamps[0])) < FOLDS:
        stamps = []
    groups = _joined([samples, *([] if data.groups is None else [data.groups]), *levels[:1]])
    if groups.max() == 0:
        groups = samples if data.groups is None else data.groups
    sizes = np.bincount(groups := np.unique(groups, return_inverse=True)[1])
    if len(sizes) < 2:
        raise InputError("only one group has pairs, so none can be held out", field="group")
    if len(sizes) > 2 * FOLDS and (stamps or _order_matters(data, groups)):
        times = stamps[0] if stamps else np.arange(data.pairs)
        return Folds(_stretches(np.bincount(groups, times) / sizes, sizes)[groups], samples, True)
    shuffled = rng.permutation(len(sizes))
    totals, block_of = np.zeros(2 * FOLDS, int), np.empty(len(sizes), int)
    for group in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
        block_of[group] = totals.argmin()
        totals[block_of[group]] += sizes[group]
    return Folds(block_of[groups], samples, bool(stamps))


def _joined(labellings: list[np.ndarray]) -> Integers:
    """[pair]: groups that keep together whatever any labelling does."""
    firsts = []
    for labels in labellings:
        _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
        firsts.append(first[inverse])
    pairs = len(firsts[0])
    links = np.tile(np.arange(pairs), len(firsts)), np.concatenate(firsts)
    graph = coo_array((np.ones(len(links[0])), links), shape=(pairs, pairs))
    return connected_components(graph, directed=False)[1]


def _stretches(times: Floats, sizes: Integers) -> Integers:
    """[group]: consecutive folds of about one size. Groups at one time stay together."""
    _, moment = np.unique(times, return_inverse=True)
    weights = np.bincount(moment, sizes)
    folds = (FOLDS * (weights.cumsum() - weights / 2) / weights.sum()).astype(int)
    if folds[0] == folds[-1]:
        return np.arange(len(times)) % FOLDS
    return np.unique(folds, return_inverse=True)[1][moment]


def _order_matters(data: Data, groups: Integers) -> bool:
    """Whether a pair's error is like the next one's, for a reason that x does not give."""
    rows = np.sort(np.unique(groups, return_index=True)[1])[:_MAX_ROWS]
    y = standardised(numbers_of(data.y, data.pairs)[rows])
    if len(rows) < _LEAST_ROWS or any(_is_sorted(column, 1) for column in y.T):
        return False
    for paired, unpaired in zip(*(part.T for part in _numbers_apart(data, rows)), strict=True):
        # A column that counts the time goes on where the pairs end.
        within = (unpaired >= np.nanmin(paired, initial=np.inf)) & (
            unpaired <= np.nanmax(paired, initial=-np.inf)
        )
        if _is_sorted(paired, 10) and within.sum() >= (~np.isnan(unpaired)).sum() / 2:
            return False
    features = rough_features(data.x, data.pairs)[rows]
    errors = standardised(left_out_errors(features, y))
    distances = cdist(features, features)
    apart = abs(np.arange(len(rows))[:, None] - np.arange(len(rows)))
    # Among equally near rows, such as those of one category, the farthest in the table.
    alike = np.where(apart > 2, distances - 1e-9 * apart, np.inf).argmin(axis=1)
    by_row = (errors[1:] * errors[:-1]).mean(axis=0)
    by_x = (errors * errors[alike]).mean(axis=0)
    needed = (_SIGNIFICANT + np.log(y.shape[1]) / 3) / np.sqrt(len(rows))
    return bool(((by_row > needed) & (by_row > by_x + needed / 3)).any())


def _numbers_apart(data: Data, rows: Integers) -> tuple[Floats, Floats]:
    numbers = numbers_of(data.x, len(data.x.cells))
    return numbers[rows], numbers[data.pairs :]


def _is_sorted(values: Floats, least_steps: int) -> bool:
    """Either way, and also within the groups of another sorting."""
    steps = np.diff(values[~np.isnan(values)])
    up, down = (steps > 0).sum(), (steps < 0).sum()
    return bool(up + down >= least_steps and max(up, down) >= _SORTED * (up + down))
