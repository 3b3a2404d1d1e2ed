"""From cells to the arrays that are fitted: features of x, transformed y, and folds."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from fewpair.model.arrays import Floats, Integers
from fewpair.model.cells import UNSEEN
from fewpair.model.columns import CategoryColumn, IgnoredColumn, Layout, NumberColumn
from fewpair.model.columns.base import Column
from fewpair.model.encoding import FEATURE_LIMIT, Encoder
from fewpair.model.errors import InputError, TooLargeError
from fewpair.training.data import MAX_MAGNITUDE, Data, Side
from fewpair.training.limits import MIN_PAIRS
from fewpair.training.prepare.shapes import (
    Shaped,
    fit_transform,
    plain_y,
    shape_y,
    truncated_normal,
    wild_cells,
)
from fewpair.training.report.contents import WildCell

FOLDS = 5
MAX_FEATURES = 10_000
# More unpaired rows than a fit's minibatches could make use of.
POOL_ROWS = 100_000
_POOL_NUMBERS = 20_000_000
_MAX_CATEGORIES, _MAX_INDICATORS = 1000, 60
_MAX_FACTORS = 32
_FILLINGS = 16


@dataclass(frozen=True)
class Problem:
    """In `features` and `transformed` the pairs come first, then that side's unpaired rows."""

    y: Layout
    encoder: Encoder
    features: Floats  # [row, feature], float32
    transformed: Floats  # [row, y]: u, with ties spread out
    observed: Floats  # [row, y]: the same rows as they were read
    pairs: int
    blocks: Integers  # [pair]: up to 2 · FOLDS sets that keep each group whole

    @property
    def x(self) -> Layout:
        return self.encoder.layout

    @property
    def folds(self) -> Integers:
        """[pair]: the member that holds it out."""
        return self.blocks % FOLDS

    @property
    def members(self) -> int:
        return int(self.folds.max()) + 1


def set_aside_wild(data: Data) -> tuple[Data, list[WildCell]]:
    """Empty every wild cell. A pair with a wild y keeps its x, as an unpaired row."""
    found, sides = [], []
    for side in (data.x, data.y):
        wild = np.zeros(side.cells.shape, bool)
        for index, name in enumerate(side.names):
            if index not in side.labels:
                wild[:, index] = wild_cells(side.cells[:, index])
                rows = np.flatnonzero(wild[:, index]).tolist()
                found += [WildCell(place=side.place(row), column=name) for row in rows]
        sides.append(
            replace(side, cells=np.where(wild, np.nan, side.cells)) if wild.any() else side
        )
    x, y = sides
    whole = np.isnan(y.cells).sum(axis=1) == 0
    kept = whole[: data.pairs]
    if kept.sum() < MIN_PAIRS:
        message = f"too few pairs are left without wild values, such as at {found[-1].place}"
        raise InputError(message, field="y")
    if not whole.all():
        rest = np.arange(data.pairs, len(x.cells))
        x = x.take(np.r_[np.flatnonzero(kept), np.flatnonzero(~kept), rest])
        y = y.take(np.flatnonzero(whole))
    groups = None if data.groups is None else data.groups[kept]
    return replace(data, x=x, y=y, pairs=int(kept.sum()), groups=groups), found


def prepare(data: Data, rng: np.random.Generator, *, plain: bool = False) -> Problem:
    """With `plain`, columns are only standardised."""
    x_cells, observed = (_pool(side, data.pairs, rng) for side in (data.x, data.y))
    _check_spans(data.x.names, x_cells)
    _check_spans(data.y.names, observed)
    x_columns = [
        _x_column(name, x_cells[:, index], data.x.labels.get(index), data.pairs, plain)
        for index, name in enumerate(data.x.names)
    ]
    x_columns = _spelled(x_columns, data.x)
    encoder = _encoder(x_columns, x_cells, data.pairs)
    features = np.concatenate(
        [
            encoder(x_cells[start : start + 8192]).given.features
            for start in range(0, len(x_cells), 8192)
        ]
    )
    shaped = list(map(plain_y if plain else shape_y, data.y.names, observed.T))
    u = _spread_ties(shaped, rng)
    blocks = _blocks(data, rng)
    y = Layout(_spelled([each.column for each in shaped], data.y))
    return Problem(y, encoder, features, u, observed, data.pairs, blocks)


def _spelled(columns: list[Column], side: Side) -> list[Column]:
    return [
        column.model_copy(update={"spelling": side.spellings[at]})
        if column.numeric and at in side.spellings
        else column
        for at, column in enumerate(columns)
    ]


def _pool(side: Side, pairs: int, rng: np.random.Generator) -> Floats:
    """A copy of every pair, and of at most POOL_ROWS unpaired rows taken at random."""
    unpaired = len(side.cells) - pairs
    limit = min(POOL_ROWS, _POOL_NUMBERS // len(side.names))
    if unpaired <= limit:
        return side.cells.copy()
    return side.cells[np.r_[np.arange(pairs), pairs + rng.choice(unpaired, limit, replace=False)]]


def _check_spans(names: list[str], cells: Floats) -> None:
    """Refuse a column whose variance would underflow."""
    for name, span in zip(names, np.fmax.reduce(cells) - np.fmin.reduce(cells), strict=True):
        if 0 < span < 1 / MAX_MAGNITUDE:
            raise InputError(
                f"column {name!r} varies by only {span:.3g}, and the limit is "
                f"{1 / MAX_MAGNITUDE:g}: give it in a smaller unit, or as a logarithm",
                column=name,
            )


def _x_column(
    name: str, values: Floats, labels: list[str] | None, pairs: int, plain: bool
) -> Column:
    """Describe a column. A category's codes in `values` are renumbered, commonest first.

    Only a pair can show what a category or an empty cell means for y.
    """
    empty = np.isnan(values)
    if empty[:pairs].all():
        return IgnoredColumn(name=name)
    if labels is None:
        known = values[~empty]
        if known.min() == known.max() and not empty[:pairs].any():
            return IgnoredColumn(name=name)
        return NumberColumn(
            name=name,
            transform=fit_transform(known, bend=not plain),
            span=(known.min(), known.max()),
            had_empty=bool(empty[:pairs].any()),
        )
    codes = np.where(empty, len(labels), values).astype(int)
    counts = np.bincount(codes)
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    # Text that hardly ever repeats is an identifier or a remark, and must stay out of the file.
    if len(order) < 2 or len(order) > max(_MAX_INDICATORS // 3, (~empty).sum() / 2):
        return IgnoredColumn(name=name)
    order = order[np.isin(order, codes[:pairs])]
    ranks = np.where(np.arange(len(counts)) < len(labels), UNSEEN, np.nan)
    ranks[order] = np.arange(len(order))
    values[:] = ranks[codes]
    frequent = counts[order] >= max(2, 0.003 * len(values))
    return CategoryColumn(
        name=name,
        categories=[[*labels, None][code] for code in order[:_MAX_CATEGORIES]],
        shares=(counts[order[frequent][:_MAX_INDICATORS]] / len(values)).tolist(),
    )


def _encoder(columns: list[Column], cells: Floats, pairs: int) -> Encoder:
    """Fit probabilistic PCA to the features."""
    layout = Layout(columns)
    if not layout.width:
        raise InputError("every x column is constant, empty or an identifier", field="x")
    if layout.width > MAX_FEATURES:
        message = f"x makes {layout.width:,} features, and the limit is {MAX_FEATURES:,}"
        raise TooLargeError(message, field="x")
    rows = max(1000, 2_000_000 // layout.width)
    some = cells[:: max(1, len(cells) // rows)]
    features = np.nan_to_num(layout.encode(some)).clip(-FEATURE_LIMIT, FEATURE_LIMIT)
    _, singular, axes = np.linalg.svd(features / np.sqrt(len(features)), full_matrices=False)
    variances = singular**2
    kept = min(_MAX_FACTORS, len(features) // 4, layout.width - 1)
    # The floor keeps a direction that the rows happen not to span from looking impossible.
    noise = variances[kept:].sum() / (layout.width - kept) + 0.01 + 1 / len(features)
    factors = axes[:kept].T * np.sqrt(np.maximum(1 - noise / (variances[:kept] + 0.01), 0))
    unsized = Encoder(layout, factors, 1.0)
    radius = unsized.distance(unsized(some).given.features.astype(float)).max()
    # With few rows, new ones often lie beyond the farthest.
    radius = float(radius) * (1 + 5 / len(features)) + 1e-6
    # The variance that the pairs' own gaps cause is in the fitted spread already.
    known = 1 - np.isnan(layout.encode(cells[: pairs : max(1, pairs // rows)])).mean(axis=0)
    return Encoder(layout, factors, radius, np.sqrt(noise * known) * _scatter(layout.width))


def _scatter(features: int) -> Floats:
    """A Latin hypercube [filling, feature] of normal scores."""
    scores = ndtri((np.arange(_FILLINGS) + 0.5) / _FILLINGS)
    table = np.tile(scores[:, None] / scores.std(), features)
    return np.random.default_rng(0).permuted(table, axis=0)


def _spread_ties(shaped: list[Shaped], rng: np.random.Generator) -> Floats:
    """A point of the transformed space for every y cell, within the interval it stands for."""
    return np.column_stack(
        [
            truncated_normal(
                each.mean, each.deviation, each.lower, each.upper, rng.random(len(each.lower))
            )
            for each in shaped
        ]
    )


def _blocks(data: Data, rng: np.random.Generator) -> Integers:
    """Deal the groups out, largest first. Copies of one pair are a group, or they would leak."""
    groups = data.groups
    if groups is None:
        rows = np.nan_to_num(np.c_[data.x.cells[: data.pairs], data.y.cells[: data.pairs]])
        _, first, inverse = np.unique(rows, axis=0, return_index=True, return_inverse=True)
        many = len(first) >= max(MIN_PAIRS, data.pairs / 5)
        groups = first[inverse] if many else np.arange(data.pairs)
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        raise InputError("only one group has pairs, so none can be held out", field="group")
    shuffled = rng.permutation(len(sizes))
    totals, block_of = np.zeros(2 * FOLDS, int), np.empty(len(sizes), int)
    for group in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
        block_of[group] = totals.argmin()
        totals[block_of[group]] += sizes[group]
    return block_of[groups]
