"""From cells to the arrays that are fitted: features of x, transformed y, and folds."""

from dataclasses import dataclass, replace

import numpy as np

from fewpair.model.arrays import Flags, Floats, Integers
from fewpair.model.columns import Layout, Outcomes
from fewpair.model.errors import InputError
from fewpair.model.inputs.encoding import Encoder
from fewpair.training.data.rows import MAX_MAGNITUDE, Data, Side
from fewpair.training.preprocess.encoder import fit_encoder
from fewpair.training.preprocess.folds import Folds, make_folds
from fewpair.training.preprocess.ranges import (
    spread_ties,
    tie_means,
)
from fewpair.training.preprocess.repeats import samples_of
from fewpair.training.preprocess.x_columns import describe_x
from fewpair.training.preprocess.y_columns import describe_y

# More unpaired rows than a fit's minibatches could make use of.
POOL_ROWS = 100_000
_POOL_NUMBERS = 20_000_000
_ENCODED_AT_ONCE = 8192


@dataclass(frozen=True)
class Problem:
    """Each side's pairs come first. Its unpaired rows follow in random order, so that any run of
    them is a fair sample."""

    y: Outcomes
    encoder: Encoder
    features: Floats  # [row, feature], float32
    transformed: Floats  # [row, y]: u, with ties spread out
    codes: Floats  # [row, label column]
    observed: Floats  # [row, column]: the same rows as they were read
    pairs: int
    expected: Floats  # [pair, y]: u, with each tie at its mean, and NaN until its gaps are drawn
    held_out: Folds
    remoteness: Floats  # [pair]: from the other folds
    outside: float | None  # the share of the unpaired x that is unlike the pairs
    one_scale: bool = False  # whether a row's stretch is the same for all of y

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

    @property
    def points(self) -> Floats:
        """[row, point]: as the served mixture has them."""
        return np.c_[self.transformed, self.codes]

    @property
    def indicated(self) -> Floats:
        """[row, y + label]: as torch has them."""
        return indicated(self.points, self.y)

    def squared_errors(self, held_out: Floats) -> Floats:
        """[y]: the mean over the pairs' filled cells, and never 0."""
        counts = np.maximum((~np.isnan(self.expected)).sum(axis=0), 1)
        return np.nansum((held_out - self.expected) ** 2, axis=0) / counts + 1e-20


def indicators_of(codes: Floats, sizes: tuple[int, ...]) -> Floats:
    """[..., label column] → [..., label], with NaN for an empty cell."""
    own = codes.repeat(sizes, axis=-1)
    return np.where(np.isnan(own), np.nan, own == [code for size in sizes for code in range(size)])


def indicated(points: Floats, y: Outcomes) -> Floats:
    """[..., point] → [..., y + label]"""
    labels = indicators_of(points[..., y.width :], y.sizes)
    return np.concatenate([points[..., : y.width], labels], axis=-1)


def prepare(
    data: Data, rng: np.random.Generator, *, plain: bool = False, plain_y: bool = False
) -> Problem:
    """With `plain`, columns are only standardised, and with `plain_y` those of y."""
    pairs = data.pairs
    data = replace(data, x=_pool(data.x, pairs, rng), y=_pool(data.y, pairs, rng))
    observed, described = data.y.cells, describe_y(data, plain=plain or plain_y)
    y, shaped = described.outcomes, described.shaped
    transformed = np.column_stack([spread_ties(each, rng.random(len(observed))) for each in shaped])
    expected = np.column_stack([tie_means(each, pairs) for each in shaped])
    empty, codes = np.isnan(y.numbers_of(observed[:pairs])), observed[:, y.labels_at]
    expected[empty] = np.nan
    designed = [observed[:pairs, at] for at in described.designed]
    folds = make_folds(data, samples_of(data), [e for e in designed if np.isfinite(e).all()], rng)
    paired = np.c_[
        np.where(empty, np.nan, transformed[:pairs]), indicators_of(codes[:pairs], y.sizes)
    ]
    x_columns, cells = describe_x(data.x, paired[:, y.has_spare :], bend=described.bend_x)
    encoder, remoteness = fit_encoder(Layout(x_columns), cells, folds, rng)
    starts = range(0, len(cells), _ENCODED_AT_ONCE)
    encoded = [encoder(cells[start : start + _ENCODED_AT_ONCE]) for start in starts]
    features = np.concatenate([each.given.features for each in encoded])
    unfamiliar = np.concatenate([each.unfamiliar for each in encoded])[pairs:]
    outside = float(unfamiliar.mean()) if len(unfamiliar) else None
    return Problem(
        y,
        encoder,
        features,
        transformed,
        codes,
        observed,
        pairs,
        expected,
        folds,
        remoteness,
        outside,
    )


def _pool(side: Side, pairs: int, rng: np.random.Generator) -> Side:
    """Every pair, and at most POOL_ROWS unpaired rows taken at random."""
    unpaired = len(side.cells) - pairs
    count = min(unpaired, POOL_ROWS, _POOL_NUMBERS // len(side.names))
    pooled = replace(side, block=None).take(
        np.r_[np.arange(pairs), pairs + rng.choice(unpaired, count, replace=False)]
    )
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
