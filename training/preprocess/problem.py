"""What is fitted: features of x, transformed y, and folds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewpair.model.arrays import Flags, Floats
from fewpair.model.columns import Layout, Outcomes
from fewpair.model.inputs.encoding import Encoder
from fewpair.model.mixture.low_rank import LowRank
from fewpair.training.data.options import Options
from fewpair.training.data.rows import Data, Side
from fewpair.training.preprocess.folds import Folds
from fewpair.training.preprocess.outlier_cell import Outliers
from fewpair.training.preprocess.wide_x import Reduced
from fewpair.training.stats.ridge import Affine

# The least variance of a transformed y. The served network works in float32, and a narrower answer
# would be off by more than its own width.
LEAST_VARIANCE = 1e-8
_SAMPLED_X = 4000
_LEAST_TRANSPORTED = 30  # unpaired rows, on each side


@dataclass(frozen=True)
class LineFit:
    """The line from all of x to all of y."""

    whole: Affine  # from all the pairs
    out_of_fold: Floats  # [pair, y]
    pairs_alone: Floats  # the same, without the unpaired rows


@dataclass(frozen=True)
class WideY:
    """The user's y, where a few components of it are fitted in its place."""

    y: Outcomes
    observed: Floats  # [row, column]
    low_rank: LowRank
    base: Floats  # [pair, y]: what is added to the components. It is x, or the line out of fold
    missed: Floats  # [pair]: the squared length of what that and the other folds' axes miss
    pairs_alone: "WideY | None" = None  # with the line of the pairs alone


@dataclass(frozen=True)
class Problem:
    """Each side's pairs come first. Its unpaired rows follow in random order, so that any run of
    them is a fair sample."""

    data: Data
    options: Options
    pooled_x: Side  # the rows that have features, as the encoder takes them
    encoder: Encoder
    features: Floats  # [row, feature], float32
    unusual: Flags  # [row of x]: flagged for its cells alone, such as a label that no pair has
    y: Outcomes
    observed: Floats  # [row, column]: y as it was read
    transformed: Floats  # [row, y]: u, with tied values spread over their intervals
    expected: Floats  # [pair, y]: u with no noise added, and NaN where it is missing
    folds: Folds
    outliers: Outliers
    reduced_x: Reduced | None = None
    followed: Floats | None = None  # [pair, y]: x's block, if y is that plus a correction
    wide_y: WideY | None = None
    line: LineFit | None = None  # from the features to `transformed`

    @property
    def pairs(self) -> int:
        return self.data.pairs

    @property
    def x(self) -> Layout:
        return self.encoder.layout

    @property
    def codes(self) -> Floats:
        """[row, label column]"""
        return self.observed[:, self.y.labels_at]

    @property
    def users_y(self) -> "Problem | WideY":
        """Whichever has `y` and `observed` as the user gave them."""
        return self.wide_y or self

    @property
    def can_transport(self) -> bool:
        unpaired = min(len(self.features), len(self.transformed)) - self.pairs
        default = self.options.preset == "default"
        return default and unpaired >= _LEAST_TRANSPORTED and not self.y.has_spare

    @property
    def line_on_block(self) -> Reduced | None:
        """x's reduction, if the line reads the block and not the features."""
        reduced = self.reduced_x
        return reduced if reduced and reduced.has_line and self.followed is None else None

    @property
    def from_line(self) -> Flags:
        """[feature]: whether it is a prediction of the line's."""
        if self.line and self.line_on_block:
            return self.line.whole.weights.sum(axis=1) > 0
        return np.zeros(self.x.width, bool)

    @cached_property
    def sampled_x(self) -> Floats:
        """The pairs' features, and those of enough unpaired rows, in float64."""
        return self.features[: self.pairs + _SAMPLED_X].astype(float)

    @cached_property
    def without_line(self) -> Floats:
        """`sampled_x` as the regressors see it, so that each owes nothing to the line."""
        return self.sampled_x * ~self.from_line

    @cached_property
    def targets(self) -> Floats:
        """[pair, y + label]: `expected` and the labels' indicators, without a spare coordinate."""
        labels = indicators_of(self.codes[: self.pairs], self.y.sizes)
        return np.c_[self.expected[:, self.y.has_spare :], labels]

    def rng(self, purpose: str) -> np.random.Generator:
        """Each purpose has a stream of its own, so that the order of the work doesn't matter."""
        return np.random.default_rng([self.options.seed, *purpose.encode()])


def indicators_of(codes: Floats, sizes: tuple[int, ...]) -> Floats:
    """[..., label column] → [..., label], with NaN for an empty cell."""
    wide = codes.repeat(sizes, axis=-1)
    every = [code for size in sizes for code in range(size)]
    return np.where(np.isnan(wide), np.nan, wide == every)


def indicated(points: Floats, y: Outcomes) -> Floats:
    """[..., point] → [..., y + label]"""
    labels = indicators_of(points[..., y.width :], y.sizes)
    return np.concatenate([points[..., : y.width], labels], axis=-1)
