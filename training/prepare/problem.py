"""From cells to the arrays that are fitted: features of x, transformed y, and folds."""

from dataclasses import dataclass, replace

import numpy as np

from fewpair.model.arrays import Flags, Floats, Integers
from fewpair.model.cells import Spelling
from fewpair.model.columns import Layout
from fewpair.model.columns.shares import Shares
from fewpair.model.encoding import Encoder
from fewpair.model.errors import InputError
from fewpair.training.data import MAX_MAGNITUDE, Data, Side
from fewpair.training.prepare.encoder import fit_encoder
from fewpair.training.prepare.folds import Folds, make_folds
from fewpair.training.prepare.ranges import (
    Shaped,
    is_designed,
    plain_y,
    shape_y,
    spread_ties,
    tie_means,
)
from fewpair.training.prepare.repeats import samples_of
from fewpair.training.prepare.rough import numbers_of, rough_features, standardised
from fewpair.training.prepare.shares import find_shares
from fewpair.training.prepare.straightness import choose_transforms
from fewpair.training.prepare.x_columns import describe_x
from fewpair.training.starts.ridge import left_out_errors

# More unpaired rows than a fit's minibatches could make use of.
POOL_ROWS = 100_000
_POOL_NUMBERS = 20_000_000
_ENCODED_AT_ONCE = 8192


@dataclass(frozen=True)
class Problem:
    """Each side's pairs come first. Its unpaired rows follow in random order, so that any run of
    them is a fair sample."""

    y: Layout
    encoder: Encoder
    features: Floats  # [row, feature], float32
    transformed: Floats  # [row, y]: u, with ties spread out
    observed: Floats  # [row, y]: the same rows as they were read
    pairs: int
    expected: Floats  # [pair, y]: u, with each tie at its mean
    held_out: Folds
    remoteness: Floats  # [pair]: from the other folds
    outside: float | None  # the share of the unpaired x that is unlike the pairs

    @property
    def x(self) -> Layout:
        return self.encoder.layout

    @property
    def folds(self) -> Integers:
        """[pair]: the member that holds it out."""
        return self.held_out.of_pair

    @property
    def members(self) -> int:
        return int(self.folds.max()) + 1

    @property
    def indicators(self) -> Flags:
        """[pair, feature]: whether the feature is that of one of the pair's categories."""
        first, categories = self.x.numbers.width, self.x.categories
        has = np.zeros((self.pairs, self.x.width), bool)
        block = slice(first, first + categories.width)
        has[:, block] = self.features[: self.pairs, block] + categories.shares > 0.99
        return has

    def without_needless_spread(self, held_out: Floats) -> "Problem":
        """A y that is predicted far more finely than its steps was not rounded to them."""
        paired = self.transformed[: self.pairs]
        errors, spreads = (np.median(abs(u - self.expected), axis=0) for u in (held_out, paired))
        smooth = [not (each.whole or each.levels) for each in self.y.numbers.columns]
        exact = np.where((errors < 0.6 * spreads) & smooth, self.expected, paired)
        return replace(self, transformed=np.r_[exact, self.transformed[self.pairs :]])


def prepare(data: Data, rng: np.random.Generator, *, plain: bool = False) -> Problem:
    """With `plain`, columns are only standardised."""
    pairs = data.pairs
    data = replace(data, x=_pool(data.x, pairs, rng), y=_pool(data.y, pairs, rng))
    observed = data.y.cells
    shaped, shares, designed, bend_x = _shape(data, plain)
    transformed = np.column_stack([spread_ties(each, rng.random(len(observed))) for each in shaped])
    folds = make_folds(data, samples_of(data), [observed[:pairs, at] for at in designed], rng)
    x_columns, cells = describe_x(data.x, transformed[:pairs], bend=bend_x)
    encoder, remoteness = fit_encoder(Layout(x_columns), cells, folds, rng)
    starts = range(0, len(cells), _ENCODED_AT_ONCE)
    encoded = [encoder(cells[start : start + _ENCODED_AT_ONCE]) for start in starts]
    features = np.concatenate([each.given.features for each in encoded])
    unfamiliar = np.concatenate([each.unfamiliar for each in encoded])[pairs:]
    y_columns = [
        each.column.model_copy(
            update={
                "spelling": data.y.spellings.get(at, Spelling()),
                "sentinels": data.y.sentinels.get(at, []),
            }
        )
        for at, each in enumerate(shaped)
    ]
    expected = np.column_stack([tie_means(each, pairs) for each in shaped])
    outside = float(unfamiliar.mean()) if len(unfamiliar) else None
    y = Layout(y_columns, shares)
    return Problem(
        y, encoder, features, transformed, observed, pairs, expected, folds, remoteness, outside
    )


def _pool(side: Side, pairs: int, rng: np.random.Generator) -> Side:
    """Every pair, and at most POOL_ROWS unpaired rows taken at random."""
    unpaired = len(side.cells) - pairs
    count = min(unpaired, POOL_ROWS, _POOL_NUMBERS // len(side.names))
    pooled = side.take(np.r_[np.arange(pairs), pairs + rng.choice(unpaired, count, replace=False)])
    spans = np.fmax.reduce(pooled.cells) - np.fmin.reduce(pooled.cells)
    for name, span in zip(side.names, spans, strict=True):
        # Its variance would underflow.
        if 0 < span < 1 / MAX_MAGNITUDE:
            raise InputError(
                f"column {name!r} varies by only {span:.3g}, and the limit is "
                f"{1 / MAX_MAGNITUDE:g}: give it in a smaller unit, or as a logarithm",
                column=name,
            )
    return pooled


def _shape(data: Data, plain: bool) -> tuple[list[Shaped], list[Shares], list[int], bool]:
    """The y columns, those that are shares, those set by design, and whether x may be bent."""
    y, pairs, names = data.y.cells, data.pairs, data.y.names
    bounds = {at: data.bounds.get(at, (None, None)) for at in range(len(names))}
    if plain:
        return [plain_y(names[at], y[:, at], bounds[at]) for at in bounds], [], [], False
    shares = find_shares(y)
    for each in shares:
        bounds |= {at: (0.0, each.total) for at in each.columns if at not in data.bounds}
    paired = standardised(y[:pairs])
    errors = left_out_errors(rough_features(data.x, pairs), paired) * y[:pairs].std(axis=0)
    by_numbers = paired - left_out_errors(standardised(numbers_of(data.x, pairs)), paired)
    designed = [at for at in bounds if is_designed(y[:pairs, at], by_numbers[:, at])]
    transforms, bend_x = choose_transforms(data, straight=designed)
    shaped = [
        plain_y(names[at], y[:, at], bounds[at])
        if at in designed
        else shape_y(names[at], y[:, at], transforms[at], errors[:, at], bounds[at])
        for at in bounds
    ]
    return shaped, shares, designed, bend_x
