"""What every regression gives, and how its held-out predictions are made."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fewpair.model.arrays import Flags, Floats, Integers

Predictor = Callable[[Floats], Floats]  # [row, feature] → [row, y]
# Takes x, y, and the block that is left out of them, if any.
Fitter = Callable[[Floats, Floats, int | None], Predictor]


@dataclass(frozen=True)
class Examples:
    """The first rows of `asked` are the pairs."""

    asked: Floats  # [row, feature]
    u: Floats  # [pair, y]
    blocks: Integers  # [pair]
    samples: Integers  # [pair]
    lone: Flags  # [pair]: it has a category that no other block has

    def averaged(self) -> tuple[Floats, Floats, Integers]:
        """x, y and block of each sample. A flexible regression would learn replicates by heart."""
        _, first, sample, counts = np.unique(self.samples, True, True, True)
        rows = np.c_[self.asked[: len(self.u)], self.u]
        means = np.zeros((len(first), rows.shape[1]))
        np.add.at(means, sample, rows / counts[sample, None])
        x, y = np.split(means, [self.asked.shape[1]], axis=1)
        return x, y, self.blocks[first]


@dataclass(frozen=True)
class Start:
    held_out: Floats  # [pair, y]: each from a fit that saw neither the pair nor its block
    predicted: Floats  # [asked row, y]
    precisions: Floats | None = None  # of a process: 5 / length² [output, feature]


def cross_fit(fit: Fitter, examples: Examples, *, refit: bool = True) -> Start:
    """Members train on the held-out predictions, so they learn the errors that new rows get.

    Without `refit`, the prediction is the mean of the blocks' fits.
    """
    x, y, blocks = examples.averaged()
    held_out, predictors = np.empty_like(examples.u), []
    for block in np.unique(blocks).tolist():
        held = np.flatnonzero(examples.blocks == block)
        predictors.append(fit(x[blocks != block], y[blocks != block], block))
        held_out[held] = predictors[-1](examples.asked[held])
    predictors = [fit(x, y, None)] if refit else predictors
    predicted = np.mean([each(examples.asked) for each in predictors], axis=0)
    # New rows of a lone category will find it known, so its pairs borrow others' errors.
    lone, others = np.flatnonzero(examples.lone), np.flatnonzero(~examples.lone)
    if len(lone) and len(others) > len(lone):
        held_out[lone] = predicted[lone] + np.resize(
            (held_out - examples.u)[others], held_out[lone].shape
        )
    return Start(held_out, predicted)


def principal_axes(rows: Floats) -> Floats:
    """[axis, column], the widest first."""
    return np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)[2]
