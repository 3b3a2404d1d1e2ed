"""Puts a few components in place of a wide block of x. All rows teach them, paired or not."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.special import ndtri
from scipy.stats import rankdata

from fewpair.model.arrays import Floats
from fewpair.model.cells import Spelling
from fewpair.model.cells.matrices import dense
from fewpair.model.columns import AnyColumn, NumberColumn
from fewpair.model.columns.block import BlockColumn, Matrix, Reduction, ReductionSpec, empty_shares
from fewpair.training.data.limits import WIDE
from fewpair.training.data.rows import Data, Side
from fewpair.training.preprocess.far import far_cells
from fewpair.training.preprocess.rough import numbers_of, rough_features, standardised
from fewpair.training.stats.pca import leading_axes
from fewpair.training.stats.ridge import left_out_errors

_AXES, _FEWEST_AXES, _PICKED = 32, 8, 8
_ROWS_PER_SURE_AXIS = 25
_TRIAL_ROWS, _MAX_PAIRS = 2000, 1000
_MAX_FILLED = 15_000_000  # cells that the axes are learned from
# Up to so many columns may be left as they are, if the pairs are clearly better served so.
_MAX_RAW, _CLEARLY = 1000, 0.9
_COUNTS_PRIOR = 4.0  # in pairs
_MAX_SEARCHED = 5000
_CHANCE = 0.002  # that a column is picked for nothing
_FIRST_DEVIATION, _LEAST_WORTH = 2.0, 0.01


@dataclass(frozen=True)
class Reduced:
    reduction: Reduction
    block: list[BlockColumn]
    names: list[str]  # of all x's columns, in the user's order

    def described(self, columns: list[AnyColumn]) -> tuple[list[AnyColumn], ReductionSpec]:
        """From the columns that were fitted, which end with the components."""
        rest = len(self.names) - len(self.block)
        by_name = {each.name: each for each in [*columns[:rest], *self.block]}
        components = [each for each in columns[rest:] if isinstance(each, NumberColumn)]
        own = self.reduction
        spec = ReductionSpec(components=components, total=own.total, gaps=own.gaps)
        return [by_name[name] for name in self.names], spec


def reduce_x(data: Data, rng: np.random.Generator) -> tuple[Data, Reduced | None]:
    side, every = data.x, data.x.all_names or data.x.names
    if side.block is None:
        own = sorted(set(range(len(side.names))) - {*side.labels, *side.times})
        if len(own) <= WIDE:
            return data, None
        side = _with_block(side, own)
    block, columns, notes = _cleaned(side, data.x)
    pairs, targets = min(data.pairs, _MAX_PAIRS), _targets(data)
    # A y that measures the same things may be x plus a correction, which needs x as it is.
    alike = block.shape[1] == len(data.y.names) - len(data.y.labels)
    others = rough_features(side, pairs)
    order = np.r_[np.arange(pairs), rng.permutation(np.arange(pairs, block.shape[0]))]
    trial = block[order[: max(pairs, min(_TRIAL_ROWS, _affordable(block) // 3))]]

    def error(features: Floats) -> float:
        features = features / np.sqrt(features.var(axis=0).max() + 1e-300) * _FIRST_DEVIATION
        return float((left_out_errors(np.c_[features, others], targets) ** 2).mean())

    most = int(np.clip(pairs // 2, _FEWEST_AXES, _AXES))
    forms = {form: _fitted(trial, *form, most, rng) for form in _forms(trial, alike)}
    errors = {form: error(each(trial[:pairs])) for form, each in forms.items()}
    # Whole numbers are most likely counts, and a few pairs must speak clearly to overrule that.
    favour = 1 + _COUNTS_PRIOR / pairs if _are_counts(trial) else 1.0
    form = min(errors, key=lambda form: errors[form] / favour ** form[0])
    if trial.shape[0] < block.shape[0]:
        forms[form] = _fitted(block[np.sort(order[: _affordable(block)])], *form, most, rng)
    reduction = _with_picked(forms[form], trial[:pairs], others, targets)
    if data.x.block is None and block.shape[1] <= _MAX_RAW and not alike:
        raw = error(standardised(block[:pairs]))
        if raw < _CLEARLY * min(errors[form], error(reduction(trial[:pairs]))):
            return data, None
    gaps = float(empty_shares(block[: data.pairs]).max())
    reduction = replace(reduction, gaps=min(1.5 * gaps + 0.02, 0.99))
    components = reduction(block)
    shared = forms[form].axes.shape[1]
    first = len(side.names)
    scale = np.nanstd(components[:, 0]) / _FIRST_DEVIATION
    reduced = replace(
        side,
        names=[*side.names, *(f"component {at + 1}" for at in range(components.shape[1]))],
        cells=np.c_[side.cells, components],
        block=block if alike else None,
        # Left in their own scales, the faint ones count for less.
        scales={first + at: scale if at < shared else 0.0 for at in range(components.shape[1])},
    )
    kind = "counts, scaled to one total and logged" if reduction.total else "numbers"
    notes.append(f"x has a block of {block.shape[1]:,} {kind}, seen through {shared} components")
    return replace(data, x=reduced, notes=data.notes + notes), Reduced(reduction, columns, every)


def _with_block(side: Side, own: list[int]) -> Side:
    rest = sorted(set(range(len(side.names))) - set(own))
    place = {at: index for index, at in enumerate(rest)}
    return replace(
        side,
        names=[side.names[at] for at in rest],
        cells=side.cells[:, rest],
        labels={place[at]: each for at, each in side.labels.items()},
        times={place[at]: each for at, each in side.times.items()},
        spellings={},
        block=side.cells[:, own],
        all_names=side.names,
    )


def _cleaned(side: Side, whole: Side) -> tuple[Matrix, list[BlockColumn], list[str]]:
    """Without its wild cells. In counts, a few large ones among zeros are the rule."""
    block, outside = side.block, set(side.names)
    spellings = {whole.names[at]: each for at, each in whole.spellings.items()}
    names, wild = [name for name in side.all_names if name not in outside], 0
    searched = not sparse.issparse(block) and len(names) <= _MAX_SEARCHED and not _are_counts(block)
    columns = []
    for at, name in enumerate(names):
        sentinels = []
        if searched:
            far, codes = far_cells(block[:, at])
            sentinels, wild = np.unique(block[codes, at])[:64].tolist(), wild + far.sum()
            block[far, at] = np.nan
        spelling = spellings.get(name, Spelling())
        columns.append(BlockColumn(name=name, spelling=spelling, sentinels=sentinels))
    return block, columns, [f"{wild:,} outliers in x's block were read as empty"] * bool(wild)


def _filled_cells(block: Matrix) -> Floats:
    cells = block.data if sparse.issparse(block) else block
    return cells[cells == cells]


def _are_counts(block: Matrix) -> bool:
    cells = _filled_cells(block[:200])
    return bool((cells >= 0).all() and (cells == np.rint(cells)).all())


def _affordable(block: Matrix) -> int:
    """Rows."""
    return max(_MAX_PAIRS, _MAX_FILLED * block.shape[0] // max(block.size, 1))


def _forms(trial: Matrix, alike: bool) -> list[tuple[bool, bool]]:
    """Whether it is logged as counts, and whether each column is standardised."""
    forms = [(False, False), (False, True)]
    return forms + [(True, False)] * (not alike and bool((_filled_cells(trial) >= 0).all()))


def _targets(data: Data) -> Floats:
    """The pairs' y, by ranks, so that no choice hangs on a few large values."""
    pairs = min(data.pairs, _MAX_PAIRS)
    y, numbers = rough_features(data.y, pairs), numbers_of(data.y, 0).shape[1]
    y[:, :numbers] = standardised(ndtri(rankdata(y[:, :numbers], axis=0) / (pairs + 1)))
    if y.shape[1] <= pairs:
        return y
    # The same errors, from fewer columns.
    left, singular, _ = np.linalg.svd(y, full_matrices=False)
    return left * singular


def _fitted(
    rows: Matrix, logged: bool, scaled: bool, most: int, rng: np.random.Generator
) -> Reduction:
    count, width = rows.shape
    total = None
    if logged:
        sums = rows.sum(axis=1) if sparse.issparse(rows) else np.nansum(rows, axis=1)
        total = float(f"{max(np.median(sums), 1.0):.2g}")
    # An empty cell is 0 at first, and then its column's mean.
    plain = Reduction(np.zeros(width), np.zeros((width, 0)), total)
    filled = count if sparse.issparse(rows) else np.maximum((rows == rows).sum(axis=0), 1)
    plain = replace(plain, centre=plain.prepared(rows)[0].sum(axis=0) / filled)
    cells, centre, units = plain.prepared(rows)[0], plain.centre, np.ones(width)
    if not sparse.issparse(cells):
        cells, centre = cells - centre, 0 * centre
    variances = abs((cells * cells).sum(axis=0) / count - centre**2)
    if scaled:
        units = np.where(variances > 0, 1 / np.sqrt(variances + 1e-300), 0.0)
    sure = min(int(np.clip(count // _ROWS_PER_SURE_AXIS, _FEWEST_AXES, _AXES)), max(1, count // 3))
    rough = leading_axes(cells @ sparse.diags_array(units), sure, rng, centre * units) * units
    units = units * _worth(cells, variances, cells @ rough.T - centre @ rough.T)
    cells = cells @ sparse.diags_array(units)
    axes = leading_axes(cells, min(most, max(1, count // 2)), rng, centre * units).T
    reduction = replace(plain, axes=axes * units[:, None])
    spreads = np.nanstd(reduction(rows[:_TRIAL_ROWS])[:, : axes.shape[1]], axis=0)
    return replace(reduction, axes=reduction.axes[:, spreads >= 1e-6 * spreads[0]])


def _worth(cells: Matrix, variances: Floats, components: Floats) -> Floats:
    """[column]: near 1 if the components explain far more of it than chance would, else near 0.

    Thousands of columns of noise would fit the axes to these rows, and new rows would fall short.
    """
    rows, count = components.shape
    explained = ((cells.T @ np.linalg.qr(components).Q) ** 2).sum(axis=1) + 1e-300
    by_chance = np.maximum(rows * variances - explained, 0) * count / max(rows - count, 1)
    return (1 - np.minimum(by_chance, explained) / explained) ** 2 + _LEAST_WORTH


def _with_picked(reduction: Reduction, paired: Matrix, others: Floats, y: Floats) -> Reduction:
    """Single columns that say, far beyond chance, what the components miss."""
    cells, components = reduction.prepared(paired)[0], reduction(paired)
    count, width = cells.shape
    features = np.c_[components / (components[:, 0].std() + 1e-300) * _FIRST_DEVIATION, others]
    mean, squares = cells.sum(axis=0) / count, cells * cells
    spread = np.sqrt(np.maximum(squares.sum(axis=0) / count - mean**2, 0))
    needed = -ndtri(_CHANCE / (2 * width * y.shape[1]))
    picked: list[int] = []
    for _ in range(_PICKED):
        errors = standardised(left_out_errors(features, y))
        # Over its own standard error, so that a column with one large cell proves nothing.
        products = squares.T @ errors**2 - 2 * mean[:, None] * (cells.T @ errors**2)
        doubts = np.maximum(products + count * mean[:, None] ** 2, count * spread[:, None] ** 2)
        scores = (abs(cells.T @ errors) / np.sqrt(doubts + 1e-300)).max(axis=1)
        scores[(spread < 1e-9 * abs(mean)) | (spread == 0)] = 0.0
        scores[picked] = 0.0
        if scores.max() < needed:
            break
        picked.append(int(scores.argmax()))
        features = np.c_[features, standardised(dense(cells[:, picked[-1:]]))]
    singles = (np.arange(width)[:, None] == picked).astype(float)
    return replace(reduction, axes=np.c_[reduction.axes, singles])
