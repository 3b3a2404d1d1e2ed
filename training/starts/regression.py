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
    regression = fit(features, u)
    held_out = np.empty_like(u)
    for block in np.unique(problem.blocks):
        held = problem.blocks == block
        held_out[held] = fit(features[~held], u[~held]).predict(features[held])
    return Start(regression, held_out)


def principal_axes(rows: Floats) -> Floats:
    """[axis, column], the widest first."""
    return np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)[2]
