"""How far a row of x lies from the pairs, which alone say anything about y."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.file.archive import Entries, array_bytes


@dataclass(frozen=True)
class Reach:
    """The pairs as a few blurred clusters, in coordinates in which their total variance is 1."""

    centre: Floats  # [feature]
    scales: Floats  # [feature]; 0 for one that is not a number
    axes: Floats  # [feature, axis], orthonormal
    gains: Floats  # [axis]: how much a step along it counts, beside 1 for any other direction
    clusters: Floats  # [cluster, axis], times the gains

    @cached_property
    def _squares(self) -> Floats:
        return np.vecdot(self.clusters, self.clusters)[:, None]

    def distance(self, features: Floats) -> Floats:
        """[row]: to the nearest cluster."""
        scaled = (features - self.centre) * self.scales
        along = self.axes.T @ scaled.T
        own = np.vecdot(scaled, scaled) + (self.gains**2 - 1) @ (along * along)
        nearest = (self._squares - (2 * self.clusters * self.gains) @ along).min(axis=0)
        return np.sqrt(abs(own + nearest))

    def entries(self) -> dict[str, bytes]:
        return {f"reach/{f.name}.npy": array_bytes(getattr(self, f.name)) for f in fields(self)}

    @staticmethod
    def read(entries: Entries, features: int) -> "Reach":
        axes = entries.array("reach/axes.npy", (features, None))
        return Reach(
            entries.array("reach/centre.npy", (features,)),
            entries.array("reach/scales.npy", (features,)),
            axes,
            entries.array("reach/gains.npy", (axes.shape[1],)),
            entries.array("reach/clusters.npy", (None, axes.shape[1])),
        )
