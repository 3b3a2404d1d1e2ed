"""The one contract of every method: answers about y, given some rows of x."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fewpair.model.arrays import Floats, Integers
from fewpair.model.distribution.timing import Rate
from fewpair.model.inputs.encoding import Given


@dataclass(frozen=True)
class Summary:
    mean: Floats  # [row, y]
    std: Floats  # [row, y]
    quantiles: Floats  # [row, level, y]

    @staticmethod
    def empty(rows: int, levels: int, columns: int) -> "Summary":
        """One to fill in."""
        mean, std = np.empty((2, rows, columns))
        return Summary(mean, std, np.empty((rows, levels, columns)))

    def put(self, rows: Integers | slice, part: "Summary") -> None:
        self.mean[rows], self.std[rows], self.quantiles[rows] = part.mean, part.std, part.quantiles

    def take_columns(self, other: "Summary", columns: list[int]) -> None:
        for own, theirs in zip(vars(self).values(), vars(other).values(), strict=True):
            own[..., columns] = theirs[..., columns]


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
    mean_rate: Rate

    def listed(self, rows: int) -> int:
        """How many Gaussians `gaussians` lists for each of so many rows."""

    def sample(self, given: Given, n: int, rng: np.random.Generator) -> Floats:
        """[row, draw, y]"""

    def log_prob(self, given: Given, y: Floats) -> Floats:
        """[row], of the cells that are filled."""

    def probabilities(self, given: Given, pooled: int = 1) -> Floats:
        """[row, label], with the labels of all y's categories side by side."""

    def summary(self, given: Given, levels: Sequence[float], pooled: int = 1) -> Summary:
        """One answer for each `pooled` rows in turn, of their equal mixture."""

    def mean(self, given: Given, pooled: int = 1) -> Floats:
        """That of `summary`, where it can be had for less."""

    def cdf(self, given: Given, y: Floats, pooled: int = 1) -> Floats:
        """Each column's P(Y ≤ y) [answer, y], pooled as in `summary`. No cell of `y` is empty."""

    def gaussians(self, given: Given) -> list[Gaussians]:
        """The mixture itself, in the transformed space."""

    def probe(self, features: Floats) -> list[Floats]:
        """Run every part once, and give all that came out."""
