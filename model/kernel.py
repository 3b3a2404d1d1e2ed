"""How alike two rows of x are, as far as y goes."""

import numpy as np
from pydantic import Field, NonNegativeFloat

from fewpair.model.arrays import Floats
from fewpair.model.record import Record


def matern(precisions: Floats, rows: Floats, others: Floats) -> tuple[Floats, Floats]:
    """The Matérn-5/2 kernel [row, other], and −6 times its derivative by the squared distance."""
    squares = (rows * (-2 * precisions)) @ others.T
    squares += (rows**2 @ precisions)[:, None]
    squares += others**2 @ precisions
    distance = np.sqrt(np.maximum(squares, 0, out=squares))
    decay = np.exp(-distance)
    distance += 1
    distance *= decay
    squares *= decay
    squares /= 3
    squares += distance
    return squares, distance


class Kernel(Record):
    """One Gaussian process for all of y: 1 + Matérn + a line, with noise."""

    precisions: list[NonNegativeFloat] = Field(description="5 / length², for each feature.")
    slope: float = Field(0.1, ge=0, le=1e6)
    noise: float = Field(0.1, ge=1e-6, le=1e6)

    @staticmethod
    def plain(features: int) -> "Kernel":
        return Kernel(precisions=[2.5 / features] * features)

    def __call__(self, rows: Floats, others: Floats) -> Floats:
        """[row, other], without the noise."""
        precisions = np.array(self.precisions)
        line = (rows * (self.slope * precisions)) @ others.T
        return 1 + matern(precisions, rows, others)[0] + line

    def noisy(self, rows: Floats) -> Floats:
        return self(rows, rows) + self.noise * np.eye(len(rows))
