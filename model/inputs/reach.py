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
    def _tables(self) -> list[Floats]:
        """In the features' float32, with rows to come along the last axis."""
        pulls, squares = 2 * self.clusters * self.gains, np.vecdot(self.clusters, self.clusters)
        tables = self.centre[:, None], self.scales[:, None], self.axes.T, self.gains**2 - 1, pulls
        return [np.ascontiguousarray(each, np.float32) for each in (*tables, squares[:, None])]

    def distance(self, features: Floats) -> Floats:
        """[row]: to the nearest cluster."""
        centre, scales, axes, excess, pulls, squares = self._tables
        scaled = np.subtract(features.T, centre, order="C", dtype=np.float32)
        scaled *= scales
        along = axes @ scaled
        own = np.einsum("fr,fr->r", scaled, scaled) + excess @ (along * along)
        return np.sqrt(abs(own + (squares - pulls @ along).min(axis=0)))

    def centres(self) -> Floats:
        """[cluster, feature]"""
        scaled = (self.clusters / self.gains) @ self.axes.T
        return self.centre + scaled / np.where(self.scales == 0, np.inf, self.scales)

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
