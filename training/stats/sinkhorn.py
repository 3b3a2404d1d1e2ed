"""The entropic plan between two sets of rows, by Sinkhorn's scalings.

The same lines run on NumPy's arrays and on torch's, and so on a GPU.
"""

from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

Array = Any
# Smaller terms count for nothing, and float32 is slow on those that nearly underflow.
_LEAST_EXPONENT = -40.0


@dataclass(frozen=True)
class Plan:
    """π_ij = by_row_i · kernel_ij · by_column_j. Each row sums to 1, and the columns sum alike."""

    kernel: Array  # [row, column]
    by_row: Array
    by_column: Array
    potential: Array  # f / ε [column]: row i of π is the softmax of its scores plus this

    def barycentres(self, values: Array) -> Array:
        """Values [column, ...] → their mean [row, ...] under each row of the plan."""
        return self.by_row[:, None] * (self.kernel @ (self.by_column[:, None] * values))


def exponentials(scores: Array, library: ModuleType = np) -> Array:
    """In place, of scores whose greatest is 0."""
    return library.exp(library.clip(scores, _LEAST_EXPONENT, None, out=scores), out=scores)


def sinkhorn(scores: Array, steps: int, library: ModuleType = np) -> Plan:
    """`scores` [row, column] are −cost / ε. They become the kernel, which spares a copy."""
    scores -= library.amax(scores, axis=1, keepdims=True)
    peaks = library.amax(scores, axis=0)
    scores -= peaks
    kernel = exponentials(scores, library)
    by_column = library.exp(peaks.clip(_LEAST_EXPONENT, None))
    for _ in range(steps):
        by_column = (len(kernel) / len(peaks)) / (1 / (kernel @ by_column) @ kernel)
    return Plan(kernel, 1 / (kernel @ by_column), by_column, library.log(by_column) - peaks)
