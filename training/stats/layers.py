"""A trained tanh network, as plain arrays."""

from dataclasses import dataclass

import numpy as np

from fewpair.model.arrays import Flags, Floats
from fewpair.model.file.graph import Graph


@dataclass(frozen=True)
class Layers:
    weights: list[Floats]
    biases: list[Floats]

    def predict(self, x: Floats) -> Floats:
        for at, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            x = (np.tanh(x) if at else x) @ weight + bias
        return x

    def times(self, matrix: Floats) -> "Layers":
        """The network whose output is this one's times `matrix`."""
        weights, biases = ([*each[:-1], each[-1] @ matrix] for each in (self.weights, self.biases))
        return Layers(weights, biases)

    def seeing(self, seen: Flags) -> "Layers":
        """The network that takes its other inputs as 0."""
        return Layers([self.weights[0] * seen[:, None], *self.weights[1:]], self.biases)

    def emit(self, graph: Graph, x: str) -> str:
        for at, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            x = graph.affine(graph("Tanh", x) if at else x, weight, bias)
        return x
