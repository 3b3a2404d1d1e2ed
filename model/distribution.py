"""The one contract of every method: answers about y, given some rows of x."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.encoding import Given
from fewpair.model.timing import Rate


@dataclass(frozen=True)
class Summary:
    mean: Floats  # [row, y]
    std: Floats  # [row, y]
    quantiles: Floats  # [row, level, y]


@dataclass(frozen=True)
class Gaussians:
    """Those Gaussians of the mixture over the transformed y, u, that have one rotation.

    Under component c, (u − means[row, c]) · rotation is normal with variances[c].
    """

    weights: Floats  # [row, component]; a row's weights sum to 1 over all rotations
    means: Floats  # [row, component, y]
    variances: Floats  # [component, y]
    rotation: Floats  # [y, y]


class Distribution(Protocol):
    """Everything is in the user's units, unless it says not."""

    # What it can answer, and how long that takes.
    rates: dict[str, Rate]

    def listed(self, rows: int) -> int:
        """How many Gaussians `gaussians` lists for each of so many rows."""

    def sample(self, given: Given, n: int, rng: np.random.Generator) -> Floats:
        """[row, draw, y]"""

    def log_prob(self, given: Given, y: Floats) -> Floats:
        """[row]"""

    def summary(self, given: Given, levels: Sequence[float], pooled: int = 1) -> Summary:
        """One answer for each `pooled` rows in turn, of their equal mixture."""

    def gaussians(self, given: Given) -> list[Gaussians]:
        """The mixture itself, in the transformed space."""

    def probe(self, features: Floats) -> list[Floats]:
        """Run every part once, and give all that came out."""
