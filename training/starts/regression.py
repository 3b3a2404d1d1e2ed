"""What every start is, and how its out-of-fold predictions are made."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.file.graph import Graph
from fewpair.training.prepare.problem import Problem


class Regression(Protocol):
    def predict(self, features: Floats) -> Floats:
        """[row, feature] → [row, y]"""

    def emit(self, graph: Graph, features: str) -> str:
        """The same as `predict`, in ONNX."""


@dataclass(frozen=True)
class Start:
    regression: Regression  # fitted to all pairs; this is what is exported
    held_out: Floats  # [pair, y]: each from a fit that saw neither the pair nor its group


def cross_fit(fit: Callable[[Floats, Floats], Regression], problem: Problem) -> Start:
    """Members train on the held-out predictions, so they learn the errors that new rows get."""
    features = problem.features[: problem.pairs].astype(float)
    u = problem.transformed[: problem.pairs]
    blocks, samples = problem.held_out.blocks, problem.held_out.samples
    # Replicates count once, or a flexible regression would learn each sample by heart.
    _, first, sample, counts = np.unique(samples, True, True, True)
    means = np.zeros((len(first), features.shape[1] + u.shape[1]))
    np.add.at(means, sample, np.c_[features, u] / counts[sample, None])
    x, y = np.split(means, [features.shape[1]], axis=1)
    regression, held_out = fit(x, y), np.empty_like(u)
    for block in np.unique(blocks):
        own, held = blocks[first] != block, blocks == block
        held_out[held] = fit(x[own], y[own]).predict(features[held])
    return Start(regression, held_out)


def principal_axes(rows: Floats) -> Floats:
    """[axis, column], the widest first."""
    return np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)[2]
