"""Which pairs are held out together, so that a held-out score is one that new rows can expect."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fewpair.model.arrays import Flags, Floats, Integers
from fewpair.model.errors import InputError
from fewpair.training.data.rows import Data
from fewpair.training.preprocess.order import order_matters
from fewpair.training.preprocess.rough import standardised

FOLDS = 5
_HALVED_UP_TO = 300  # pairs. With more, a fifth fewer make little difference


@dataclass(frozen=True)
class Folds:
    # [pair]: up to two blocks to a fold. Regressors are cheap, and leave out one at a time.
    blocks: Integers
    samples: Integers  # [pair]: numbered from 0, and shared by replicates
    time_order: Integers | None  # the pairs from first to last, if they are a time series
    clusters: Integers | None = None  # [pair]: `samples`, joined by the user's groups

    @cached_property
    def of_pair(self) -> Integers:
        """[pair]: the fold that holds it out."""
        return self.blocks % FOLDS

    @property
    def count(self) -> int:
        return int(self.of_pair.max()) + 1

    @property
    def time_ordered(self) -> bool:
        return self.time_order is not None

    @property
    def sample_blocks(self) -> Integers:
        return self.blocks[np.unique(self.samples, return_index=True)[1]]

    @property
    def training(self) -> Flags:
        """[fit, pair]: the pairs that each fold's fit sees, and last all of them."""
        return self.of_pair != np.arange(self.count + 1)[:, None]

    def sample_means(self, values: Floats) -> Floats:
        """[pair, column] → [sample, column], over the cells that are filled."""
        sums, counts = np.zeros((2, self.samples.max() + 1, values.shape[1]))
        np.add.at(sums, self.samples, np.nan_to_num(values))
        np.add.at(counts, self.samples, ~np.isnan(values))
        return sums / np.where(counts, counts, np.nan)

    def effective_share(self, errors: Floats) -> float:
        """The effective sample size over the number of pairs, judged from errors [pair, column].

        Replicates, the pairs of a group and neighbours in time count for less, the more alike
        their errors are.
        """
        share, clusters = 1.0, self.samples if self.clusters is None else self.clusters
        if clusters.max() + 1 < len(clusters):
            # Kish's design effect.
            sums = np.zeros((clusters.max() + 1, errors.shape[1]))
            np.add.at(sums, clusters, standard := standardised(errors))
            share = min(1.0, (np.square(standard).sum() + 1e-9) / (np.square(sums).sum() + 1e-9))
        if self.time_order is not None:
            ordered = standardised(errors[self.time_order])
            lag_one = max((ordered[1:] * ordered[:-1]).mean(), 0.0)
            share = min(share, (1 - lag_one) / (1 + lag_one))
        return float(max(share, self.count / len(self.samples)))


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
    samples = np.unique(samples, return_inverse=True)[1]
    clusters = None if data.groups is None else _joined([samples, data.groups])
    clock = times if timed and times is not None else np.arange(data.pairs)
    time_order = np.argsort(clock, kind="stable")
    if len(sizes) > FOLDS and (timed or order_matters(data, groups)):
        moments = np.bincount(groups, clock) / sizes
        return Folds(_periods(moments, sizes)[groups], samples, time_order, clusters)
    shuffled = rng.permutation(len(sizes))
    blocks = FOLDS if data.pairs > _HALVED_UP_TO else 2 * FOLDS
    totals, block_of = np.zeros(blocks, int), np.empty(len(sizes), int)
    for group in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
        block_of[group] = totals.argmin()
        totals[block_of[group]] += sizes[group]
    return Folds(block_of[groups], samples, time_order if timed else None, clusters)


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


def _periods(times: Floats, sizes: Integers) -> Integers:
    """[group]: consecutive folds of about one size. Groups at one time stay together."""
    _, moment = np.unique(times, return_inverse=True)
    weights = np.bincount(moment, sizes)
    folds = (FOLDS * (weights.cumsum() - weights / 2) / weights.sum()).astype(int)
    if folds[0] == folds[-1]:
        return np.arange(len(times)) % FOLDS
    return np.unique(folds, return_inverse=True)[1][moment]
