"""What every regression gives, and how its held-out predictions are made."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fewpair.model.arrays import Flags, Floats, Integers
from fewpair.training.runtime.stages import UNWATCHED, Stage

Predictor = Callable[[Floats], Floats]  # [row, feature] → [row, y]
# Takes x, y, and the block that is left out of them, if any.
Fitter = Callable[[Floats, Floats, int | None], Predictor]
_WHITENING, _FAINTEST = 0.35, 0.03


@dataclass(frozen=True)
class Examples:
    """The first rows of `asked` are the pairs."""

    asked: Floats  # [row, feature]
    u: Floats  # [pair, y]
    blocks: Integers  # [pair]
    samples: Integers  # [pair]
    lone: Flags  # [pair]: it has a category that no other block has

    # If u has gaps, for each block and then for none: u filled in by the other blocks alone.
    filled: dict[int | None, Floats] | None = None

    def averaged(
        self, block: int | None = None, *, gaps: bool = False
    ) -> tuple[Floats, Floats, Integers]:
        """x, y and block of each sample. A flexible regression would learn replicates by heart."""
        _, first, sample = np.unique(self.samples, True, True)
        u = self.u if gaps or not self.filled else self.filled[block]
        rows = np.c_[self.asked[: len(u)], u]
        sums, counts = np.zeros((2, len(first), rows.shape[1]))
        np.add.at(sums, sample, np.nan_to_num(rows))
        np.add.at(counts, sample, rows == rows)
        x, y = np.split(sums / np.where(counts, counts, np.nan), [self.asked.shape[1]], axis=1)
        return x, y, self.blocks[first]

    @property
    def whole(self) -> Floats:
        """u, with any gaps filled in."""
        return self.filled[None] if self.filled else self.u


@dataclass(frozen=True)
class Start:
    held_out: Floats  # [pair, y]: each from a fit that saw neither the pair nor its block
    predicted: Floats  # [asked row, y]
    precisions: Floats | None = None  # of a process: 5 / length² [output, feature]


def cross_fit(
    fit: Fitter,
    examples: Examples,
    stage: Stage = UNWATCHED,
    *,
    refit: bool = True,
    gaps: bool = False,
) -> Start:
    """Members train on the held-out predictions, so they learn the errors that new rows get.

    Without `refit`, the prediction is the mean of the blocks' fits. With `gaps`, `fit` takes NaN.
    """
    x, y, blocks = examples.averaged(gaps=gaps)
    held_out, predictors = np.empty_like(examples.u), []
    each_block = np.unique(blocks).tolist()
    for block in each_block:
        held = np.flatnonzero(examples.blocks == block)
        own = examples.averaged(block, gaps=gaps)[1] if examples.filled else y
        predictors.append(fit(x[blocks != block], own[blocks != block], block))
        held_out[held] = predictors[-1](examples.asked[held])
        stage.report(len(predictors) / (len(each_block) + 1))
    predictors = [fit(x, y, None)] if refit else predictors
    predicted = np.mean([each(examples.asked) for each in predictors], axis=0)
    # New rows of a lone category will find it known, so its pairs borrow others' errors.
    lone, others = np.flatnonzero(examples.lone), np.flatnonzero(~examples.lone)
    if len(lone) and len(others) > len(lone):
        held_out[lone] = predicted[lone] + np.resize(
            (held_out - examples.whole)[others], held_out[lone].shape
        )
    return Start(held_out, predicted)


def principal_axes(rows: Floats) -> Floats:
    """[axis, column], the widest first."""
    return np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)[2]


def whitener(features: Floats) -> Floats:
    """Most of the way to white, with each new column as near to its old one as can be."""
    variances, axes = np.linalg.eigh(np.cov(features.T))
    gains = (variances + _FAINTEST) ** -_WHITENING
    return axes * gains @ axes.T / np.sqrt(np.mean(variances * gains**2) + 1e-12)
