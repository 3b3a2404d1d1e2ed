"""Which pairs are held out together, so that a held-out score is one that new rows can expect."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fewpair.model.arrays import Floats, Integers
from fewpair.model.errors import InputError
from fewpair.training.data.rows import Data
from fewpair.training.preprocess.order import order_matters

FOLDS = 5


@dataclass(frozen=True)
class Folds:
    blocks: Integers  # [pair]: up to 2 · FOLDS sets, which regressions leave out one at a time
    samples: Integers  # [pair]: shared by replicates
    time_ordered: bool  # whether each fold is a stretch of time

    @property
    def of_pair(self) -> Integers:
        """[pair]: the member that holds it out."""
        return self.blocks % FOLDS


def make_folds(
    data: Data, samples: Integers, levels: list[Floats], rng: np.random.Generator
) -> Folds:
    """`levels` are the y columns that were set by design: new rows will fall between them."""
    times = data.times
    timed = times is not None and len(np.unique(times)) >= FOLDS
    groups = _joined([samples, *([] if data.groups is None else [data.groups]), *levels[:1]])
    if groups.max() == 0:
        groups = samples if data.groups is None else data.groups
    sizes = np.bincount(groups := np.unique(groups, return_inverse=True)[1])
    if len(sizes) < 2:
        raise InputError("only one group has pairs, so none can be held out", field="group")
    if len(sizes) > FOLDS and (timed or order_matters(data, groups)):
        moments = np.bincount(groups, times if timed else np.arange(data.pairs)) / sizes
        return Folds(_stretches(moments, sizes)[groups], samples, True)
    shuffled = rng.permutation(len(sizes))
    totals, block_of = np.zeros(2 * FOLDS, int), np.empty(len(sizes), int)
    for group in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
        block_of[group] = totals.argmin()
        totals[block_of[group]] += sizes[group]
    return Folds(block_of[groups], samples, timed)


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
