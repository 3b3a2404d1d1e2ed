"""From cells to a problem."""

from dataclasses import replace

import numpy as np

from fewpair.model.columns import Layout
from fewpair.model.errors import InputError
from fewpair.training.data.options import Options
from fewpair.training.data.rows import MAX_MAGNITUDE, Data, Side
from fewpair.training.preprocess.detection import within_limits
from fewpair.training.preprocess.encoder import encode_all, fit_encoder
from fewpair.training.preprocess.folds import make_folds
from fewpair.training.preprocess.outlier_cell import Outliers
from fewpair.training.preprocess.outliers import without_outliers
from fewpair.training.preprocess.problem import Problem, indicators_of
from fewpair.training.preprocess.ranges import spread_ties, tie_means
from fewpair.training.preprocess.repeats import samples_of, without_copies
from fewpair.training.preprocess.wide_x import reduce_x
from fewpair.training.preprocess.wide_y import block_that_y_follows
from fewpair.training.preprocess.x_columns import describe_x
from fewpair.training.preprocess.y_columns import describe_y

# More unpaired rows than a fit's minibatches could make use of.
POOL_ROWS = 100_000
_POOL_NUMBERS = 20_000_000


def preprocess(data: Data, options: Options) -> Problem:
    """Without copies and outliers, and with a wide x seen through its components."""
    rng = np.random.default_rng(options.seed)
    data, reduced = reduce_x(data, rng)
    data, outliers = without_outliers(without_copies(data))
    block = block_that_y_follows(data, reduced)
    problem = encoded(data, options, rng, plain_y=block is not None)
    return replace(problem, outliers=outliers, reduced_x=reduced, followed=block)


def encoded(
    data: Data,
    options: Options,
    rng: np.random.Generator,
    *,
    plain: bool = False,
    plain_y: bool = False,
) -> Problem:
    """The data as it is. With `plain`, columns are only standardised; with `plain_y`, y's."""
    data, pairs = within_limits(data, rng), data.pairs
    pooled = replace(data, x=_pool(data.x, pairs, rng), y=_pool(data.y, pairs, rng))
    observed, described = pooled.y.cells, describe_y(pooled, plain=plain or plain_y)
    y, shaped = described.outcomes, described.shaped
    transformed = np.column_stack([spread_ties(each, rng.random(len(observed))) for each in shaped])
    numbers = y.numbers_of(observed[:pairs])
    # A rounded reading is its own best guess. A count, a level or a bound hides a latent value.
    is_latent = np.transpose([np.isinf(each.upper - each.lower)[:pairs] for each in shaped])
    is_latent |= np.array([bool(each.whole or each.levels) for each in y.numbers.columns])
    latent = np.column_stack([tie_means(each, pairs) for each in shaped])
    missing = np.isnan(numbers)
    expected = np.where(is_latent & ~missing, latent, y.numbers.encode(numbers))
    designed = [observed[:pairs, at] for at in described.designed]
    designed = [each for each in designed if np.isfinite(each).all()]
    folds = make_folds(pooled, samples_of(pooled), designed, rng)
    labels = indicators_of(observed[:pairs, y.labels_at], y.sizes)
    paired = np.c_[np.where(missing, np.nan, transformed[:pairs])[:, y.has_spare :], labels]
    x_columns, cells = describe_x(
        pooled.x, paired, bend=described.bend_x, plain=plain, zone=data.clock.zone
    )
    encoder = fit_encoder(Layout(x_columns), cells, pairs, rng)
    features, unusual = encode_all(encoder, cells)
    return Problem(
        data=data,
        options=options,
        encoder=encoder,
        pooled_x=replace(pooled.x, cells=cells),
        features=features,
        unusual=unusual,
        y=y,
        observed=observed,
        transformed=transformed,
        expected=expected,
        folds=folds,
        outliers=Outliers(),
    )


def _pool(side: Side, pairs: int, rng: np.random.Generator) -> Side:
    """Every pair, and at most POOL_ROWS unpaired rows taken at random."""
    unpaired = len(side.cells) - pairs
    width = len(side.names if side.block is None else side.all_names)
    count = min(unpaired, POOL_ROWS, _POOL_NUMBERS // width)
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
