"""The served mean: linear plus RBFs, so that far out it carries on as a line."""

from dataclasses import dataclass, field

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.file.graph import Graph
from fewpair.training.regression.raw_scale import RawScale
from fewpair.training.stats.layers import Layers
from fewpair.training.stats.rbfs import Rbfs


@dataclass(frozen=True)
class ServedMean:
    raw: tuple[RawScale, RawScale] | None  # of x and y, if it works in the user's own scales
    rbfs: Rbfs
    precise: bool = False  # whether its weights nearly cancel, and so need float64
    weights: Floats = field(default_factory=lambda: np.zeros(0))  # [1 + feature + RBF, y]
    layers: Layers | None = None  # added to the rest

    def inputs(self, features: Floats) -> Floats:
        return self.raw[0].raw(features) if self.raw else features

    def outputs(self, u: Floats) -> Floats:
        return self.raw[1].raw(u) if self.raw else u

    def terms(self, features: Floats) -> Floats:
        x = self.inputs(features)
        return np.c_[np.ones(len(x)), x, self.rbfs(x)]

    def __call__(self, features: Floats) -> Floats:
        outputs = self.terms(features) @ self.weights
        u = self.raw[1].transformed(outputs) if self.raw else outputs
        return u + self.layers.predict(features) if self.layers else u

    def emit(self, graph: Graph, features: str) -> tuple[str, str | None]:
        """The prediction, and the RBFs if they are in float32."""
        with graph.precision(np.float64 if self.precise else np.float32):
            x = graph.cast(features, np.float64) if self.precise else features
            x = self.raw[0].emit_raw(graph, x) if self.raw else x
            rbfs = self.rbfs.emit(graph, x) if len(self.rbfs) else None
            linear, curved = np.split(self.weights[1:], [len(self.weights) - 1 - len(self.rbfs)])
            u = graph.affine(x, linear, self.weights[0])
            u = graph.affine(rbfs, curved, u) if rbfs else u
            u = self.raw[1].emit_transformed(graph, u) if self.raw else u
        u, rbfs = (graph.cast(u, np.float32), None) if self.precise else (u, rbfs)
        return graph("Add", u, self.layers.emit(graph, features)) if self.layers else u, rbfs
