"""The networks behind a_m(x) and v_m(x), for the models of all folds at once."""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fewpair.model.file.graph import Graph


class StackedLinear(nn.Module):
    """One linear layer for each fold: [fold, row, inputs] → [fold, row, outputs]."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.weight = nn.Parameter(weight)
        self.bias = nn.Parameter(torch.zeros(len(weight), 1, weight.shape[2]))

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, inputs, self.weight)

    def emit(self, graph: Graph, inputs: str) -> str:
        return graph.affine(inputs, self.weight, self.bias)


class StackedNetwork(nn.Module):
    """A linear map plus an MLP, whose outputs start within about `scale` of zero."""

    def __init__(
        self,
        folds: int,
        sizes: Sequence[int],
        scale: float,
        generator: torch.Generator,
    ) -> None:
        """`sizes` is the width of the input, of any hidden layers, and of the output."""
        super().__init__()

        def layer(inputs: int, outputs: int, gain: float) -> StackedLinear:
            noise = torch.randn(folds, inputs, outputs, generator=generator)
            return StackedLinear(noise * gain / inputs**0.5)

        self.direct = layer(sizes[0], sizes[-1], scale)
        self.layers = nn.ModuleList(layer(*pair, 1.0) for pair in itertools.pairwise(sizes[:-1]))
        if self.layers:
            self.layers.append(layer(sizes[-2], sizes[-1], 0.0))

    def forward(self, inputs: Tensor) -> Tensor:
        hidden = inputs
        for index, layer in enumerate(self.layers):
            hidden = layer(nn.functional.silu(hidden) if index else hidden)
        return self.direct(inputs) + hidden if self.layers else self.direct(inputs)

    def squares(self) -> Tensor:
        """The sum of the squared weights that reach the output."""
        last = [self.direct, *self.layers[-1:]]
        return torch.stack([each.get_parameter("weight").square().sum() for each in last]).sum()

    def emit(self, graph: Graph, inputs: str) -> str:
        hidden = inputs
        for index, layer in enumerate(self.layers):
            assert isinstance(layer, StackedLinear)
            hidden = layer.emit(graph, graph.silu(hidden) if index else hidden)
        direct = self.direct.emit(graph, inputs)
        return graph("Add", direct, hidden) if self.layers else direct

    def first_hidden(self, inputs: Tensor) -> Tensor:
        """The first fold's last hidden layer [row, unit]."""
        for layer in self.layers[:-1]:
            assert isinstance(layer, StackedLinear)
            inputs = nn.functional.silu(inputs @ layer.weight[0] + layer.bias[0])
        return inputs

    def emit_first_hidden(self, graph: Graph, inputs: str) -> str:
        for layer in self.layers[:-1]:
            assert isinstance(layer, StackedLinear)
            inputs = graph.silu(graph.affine(inputs, layer.weight[0], layer.bias[0]))
        return inputs
