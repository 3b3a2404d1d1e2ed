"""Replaces a wide block of x by a few principal components of all its rows, paired or not."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtri
from scipy.stats import rankdata

from fewpair.model.arrays import Floats
from fewpair.model.cells import Spelling
from fewpair.model.cells.matrices import dense
from fewpair.model.columns import AnyColumn, NumberColumn
from fewpair.model.columns.block import (
    BlockColumn,
    Matrix,
    Reduction,
    ReductionSpec,
    empty_shares,
    fractional_rows,
)
from fewpair.training.data.limits import MANY, MAX_UNREDUCED, line_fits
from fewpair.training.data.rows import Data, Side
from fewpair.training.data.selection import WIDE
from fewpair.training.preprocess.rough import numbers_of, rough_features, shared_scale, standardised
from fewpair.training.stats.column_outliers import find_outliers
from fewpair.training.stats.effects import FALSE_ALARM
from fewpair.training.stats.pca import leading_axes, principal_axes
from fewpair.training.stats.ridge import left_out_errors

_MIN_AXES, _MAX_AXES, _MAX_SINGLE_COLUMNS = 8, 32, 8
_ROWS_PER_AXIS = 25  # of the first pass, which weights the columns
# Limits on cost: rows and pairs to compare the forms on, and cells to fit the axes to.
_TRIAL_ROWS, _MAX_PAIRS, _MAX_CELLS = 2000, 1000, 15_000_000
# Up to so many columns are left unreduced, if that cuts the error to this share.
_MAX_RAW, _RAW_ERROR = 1000, 0.9
_FIRST_DEVIATION = 2.0  # of the first component, beside standardised columns
_MIN_WEIGHT = 0.01  # of a column of pure noise
# A new row may have this many times the largest share of missing values in a pair, plus this share.
_MISSING_FACTOR, _MISSING_MARGIN = 1.5, 0.02


class _Form(NamedTuple):
    logged: bool  # as counts, scaled to one total
    scaled: bool  # each column to unit variance


_RAW, _STANDARDISED, _LOGGED = _Form(False, False), _Form(False, True), _Form(True, False)


@dataclass(frozen=True)
class Reduced:
    reduction: Reduction
    block: list[BlockColumn]
    names: list[str]  # of all x's columns, in the user's order
    units: Floats  # [block column]: those in which the columns are compared
    has_line: bool  # whether y has columns enough to want more of the block than its components

    def described(self, columns: list[AnyColumn]) -> tuple[list[AnyColumn], ReductionSpec]:
        """From the columns that were fitted, which end with the components."""
        rest = len(self.names) - len(self.block)
        by_name = {each.name: each for each in [*columns[:rest], *self.block]}
        components = [each for each in columns[rest:] if isinstance(each, NumberColumn)]
        fitted = self.reduction
        spec = ReductionSpec(
            components=components, total=fitted.total, gaps=fitted.gaps, whole=fitted.whole
        )
        return [by_name[name] for name in self.names], spec


def reduce_x(data: Data, rng: np.random.Generator) -> tuple[Data, Reduced | None]:
    side, every = data.x, data.x.all_names or data.x.names
    if side.block is None:
        inside = sorted(set(range(len(side.names))) - {*side.labels, *side.times})
        varies = np.fmax.reduce(side.cells) > np.fmin.reduce(side.cells)
        if len(inside) <= WIDE or not varies[inside].any():
            return data, None
        side = _with_block(side, inside)
    block, columns, notes = _cleaned(side, data.x)
    counts = _are_counts(block)
    pairs, targets = min(data.pairs, _MAX_PAIRS), _targets(data)
    # A y that measures the same things may be x plus a correction, which needs x as it is.
    outputs = len(data.y.names) - len(data.y.labels)
    alike = block.shape[1] == outputs
    has_line = outputs > MANY and line_fits(block.shape[1], outputs)
    others = rough_features(side, pairs)
    order = np.r_[np.arange(pairs), rng.permutation(np.arange(pairs, block.shape[0]))]
    candidates = _forms(block, alike)
    trial = block[order[: max(pairs, min(_TRIAL_ROWS, _affordable(block) // len(candidates)))]]

    def losses(features: Floats) -> Floats:
        """[pair]"""
        features = features / np.sqrt(features.var(axis=0).max() + 1e-300) * _FIRST_DEVIATION
        return (left_out_errors(np.c_[features, others], targets) ** 2).mean(axis=1)

    most = int(np.clip(pairs // 2, _MIN_AXES, _MAX_AXES))
    forms = {form: _fitted(trial, *form, most, rng) for form in candidates}
    tried = {form: losses(each(trial[:pairs])) for form, each in forms.items()}
    form = min(tried, key=lambda form: tried[form].mean())
    # Counts are log-normalised, as is usual, unless the pairs show that another form is better.
    if counts and _LOGGED in tried and not _clearly_less(tried[form], tried[_LOGGED]):
        form = _LOGGED
    if trial.shape[0] < block.shape[0]:
        forms[form] = _fitted(block[np.sort(order[: _affordable(block)])], *form, most, rng)
    reduction = _with_single_columns(forms[form], trial[:pairs], others, targets)
    if data.x.block is None and block.shape[1] <= _MAX_RAW and not (alike or has_line):
        best = min(each.mean() for each in (*tried.values(), losses(reduction(trial[:pairs]))))
        if losses(standardised(block[:pairs])).mean() < _RAW_ERROR * best:
            return data, None
    missing = _MISSING_FACTOR * float(empty_shares(block[: data.pairs]).max()) + _MISSING_MARGIN
    # Some cell must be filled.
    reduction = replace(reduction, gaps=min(missing, 1 - 1 / block.shape[1]), whole=counts)
    components = reduction(block)
    shared = forms[form].axes.shape[1]
    first = len(side.names)
    scale = np.nanstd(components[:, 0]) / _FIRST_DEVIATION
    reduced = replace(
        side,
        names=[*side.names, *(f"component {at + 1}" for at in range(components.shape[1]))],
        cells=np.c_[side.cells, components],
        block=block if alike or has_line else None,
        # The components share one scale, so that a ridge shrinks the faint ones more.
        scales={first + at: scale if at < shared else 0.0 for at in range(components.shape[1])},
    )
    kind = "counts, scaled to one total and logged" if reduction.total else "numbers"
    notes.append(f"x has a block of {block.shape[1]:,} {kind}, seen through {shared} components")
    units = np.ones(block.shape[1])
    if form.scaled and has_line:
        units = dense(reduction.prepared(trial)[0]).std(axis=0)
        units[units == 0] = 1.0
    found = Reduced(reduction, columns, every, units, has_line)
    return replace(data, x=reduced, notes=data.notes + notes), found


def _with_block(side: Side, inside: list[int]) -> Side:
    rest = sorted(set(range(len(side.names))) - set(inside))
    place = {at: index for index, at in enumerate(rest)}
    return replace(
        side,
        names=[side.names[at] for at in rest],
        cells=side.cells[:, rest],
        labels={place[at]: each for at, each in side.labels.items()},
        times={place[at]: each for at, each in side.times.items()},
        spellings={},
        block=side.cells[:, inside],
        all_names=side.names,
    )


def _clearly_less(losses: Floats, others: Floats) -> bool:
    """Whether the mean is lower by over one standard error of the paired differences."""
    gains = others - losses
    return bool(gains.mean() > gains.std() / np.sqrt(len(gains)))


def _cleaned(side: Side, given: Side) -> tuple[Matrix, list[BlockColumn], list[str]]:
    """Without its outliers, unless it is counts, where a few large ones among zeros are usual."""
    block, outside = side.block, set(side.names)
    spellings = {given.names[at]: each for at, each in given.spellings.items()}
    names, found = [name for name in side.all_names if name not in outside], 0
    searched = not (sparse.issparse(block) or len(names) > MAX_UNREDUCED["x"] or _are_counts(block))
    columns = []
    for at, name in enumerate(names):
        sentinels = []
        if searched:
            outlying, codes = find_outliers(block[:, at])
            sentinels, found = np.unique(block[codes, at]).tolist(), found + outlying.sum()
            block[outlying, at] = np.nan
        spelling = spellings.get(name, Spelling())
        columns.append(BlockColumn(name=name, spelling=spelling, sentinels=sentinels))
    return block, columns, [f"{found:,} outliers in x's block were read as empty"] * bool(found)


def _has_negatives(block: Matrix) -> bool:
    cells = block.data if sparse.issparse(block) else block
    return bool(np.fmin.reduce(cells, axis=None, initial=0) < 0)


def _are_counts(block: Matrix) -> bool:
    step = _affordable(block)
    parts = (block[start : start + step] for start in range(0, block.shape[0], step))
    return not any(_has_negatives(part) or fractional_rows(part).any() for part in parts)


def _affordable(block: Matrix) -> int:
    """How many rows the axes may be fitted to."""
    return max(_MAX_PAIRS, _MAX_CELLS * block.shape[0] // max(block.size, 1))


def _forms(block: Matrix, alike: bool) -> list[_Form]:
    if not sparse.issparse(block) and shared_scale(block):
        return [_RAW]
    return [_RAW, _STANDARDISED] + [_LOGGED] * (not alike and not _has_negatives(block))


def _targets(data: Data) -> Floats:
    """The pairs' y, by ranks, so that no choice hangs on a few large values."""
    pairs = min(data.pairs, _MAX_PAIRS)
    y, numbers = rough_features(data.y, pairs), numbers_of(data.y, 0).shape[1]
    y[:, :numbers] = standardised(ndtri(rankdata(y[:, :numbers], axis=0) / (pairs + 1)))
    if y.shape[1] <= pairs:
        return y
    # The same errors, from fewer columns.
    return y @ principal_axes(y).T


def _fitted(
    rows: Matrix, logged: bool, scaled: bool, most: int, rng: np.random.Generator
) -> Reduction:
    count, width = rows.shape
    # An empty cell is 0 at first, and then its column's mean.
    plain = Reduction(np.zeros(width), np.zeros((width, 0)))
    if logged:
        sums = plain.prepared(rows)[0].sum(axis=1)
        plain = replace(plain, total=float(f"{max(np.median(sums), 1.0):.2g}"))
    if sparse.issparse(rows):
        empty = np.bincount(rows.indices[np.isnan(rows.data)], minlength=width)
    else:
        empty = np.isnan(rows).sum(axis=0)
    filled = np.maximum(count - empty, 1)
    plain = replace(plain, centre=plain.prepared(rows)[0].sum(axis=0) / filled)
    cells, centre, units = plain.prepared(rows)[0], plain.centre, np.ones(width)
    if not sparse.issparse(cells):
        cells, centre = cells - centre, 0 * centre
    variances = abs((cells * cells).sum(axis=0) / count - centre**2)
    if scaled:
        units = np.where(variances > 0, 1 / np.sqrt(variances + 1e-300), 0.0)
    # Few enough axes that they can't fit a column of noise.
    sure = min(int(np.clip(count // _ROWS_PER_AXIS, _MIN_AXES, _MAX_AXES)), max(1, count // 3))
    rough = leading_axes(cells @ sparse.diags_array(units), sure, rng, centre * units) * units
    units = units * _column_weights(cells, variances, cells @ rough.T - centre @ rough.T)
    cells = cells @ sparse.diags_array(units)
    axes = leading_axes(cells, min(most, max(1, count // 2)), rng, centre * units).T
    reduction = replace(plain, axes=axes * units[:, None])
    spreads = np.nanstd(reduction(rows[:_TRIAL_ROWS])[:, : axes.shape[1]], axis=0)
    return replace(reduction, axes=reduction.axes[:, spreads >= 1e-6 * spreads[0]])


def _column_weights(cells: Matrix, variances: Floats, components: Floats) -> Floats:
    """[column]: near 1 if the components explain far more of it than chance would, else near 0.

    Unweighted, thousands of columns of noise would overfit the axes to these rows.
    """
    rows, count = components.shape
    explained = ((cells.T @ np.linalg.qr(components).Q) ** 2).sum(axis=1) + 1e-300
    by_chance = np.maximum(rows * variances - explained, 0) * count / max(rows - count, 1)
    return (1 - np.minimum(by_chance, explained) / explained) ** 2 + _MIN_WEIGHT


def _with_single_columns(
    reduction: Reduction, paired: Matrix, others: Floats, y: Floats
) -> Reduction:
    """Forward selection of the columns that correlate with the residuals far beyond chance."""
    cells, components = reduction.prepared(paired)[0], reduction(paired)
    count, width = cells.shape
    features = np.c_[components / (components[:, 0].std() + 1e-300) * _FIRST_DEVIATION, others]
    mean, squares = cells.sum(axis=0) / count, cells * cells
    spread = np.sqrt(np.maximum(squares.sum(axis=0) / count - mean**2, 0))
    needed = -ndtri(FALSE_ALARM / (2 * width * y.shape[1]))
    picked: list[int] = []
    for _ in range(_MAX_SINGLE_COLUMNS):
        errors = standardised(left_out_errors(features, y))
        # A robust (sandwich) standard error, so that a column with one large cell proves nothing.
        products = squares.T @ errors**2 - 2 * mean[:, None] * (cells.T @ errors**2)
        variances = np.maximum(products + count * mean[:, None] ** 2, count * spread[:, None] ** 2)
        scores = (abs(cells.T @ errors) / np.sqrt(variances + 1e-300)).max(axis=1)
        scores[(spread < 1e-9 * abs(mean)) | (spread == 0)] = 0.0
        scores[picked] = 0.0
        if scores.max() < needed:
            break
        picked.append(int(scores.argmax()))
        features = np.c_[features, standardised(dense(cells[:, picked[-1:]]))]
    singles = (np.arange(width)[:, None] == picked).astype(float)
    return replace(reduction, axes=np.c_[reduction.axes, singles])
