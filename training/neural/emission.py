"""Writes a torch network into an ONNX graph, together with its gradient in the input."""

from collections.abc import Callable

import torch
from torch import nn

from fewpair.model.file.graph import Graph, Operand
from fewpair.training.neural.networks import GlobalMean, Normalise, Pixels, Standardise

# Given the gradient of something in the output, writes its gradient in the input.
Backward = Callable[[Operand], str]


@torch.no_grad()
def emit(graph: Graph, network: nn.Sequential, value: str, width: int) -> tuple[str, Backward]:
    """`value` is [row, width]."""
    example = next(network.parameters()).new_zeros(1, width)
    steps = []
    for layer in network:
        before, example = list(example.shape[1:]), layer(example)
        value, step = _layer(graph, layer, value, before, list(example.shape[1:]))
        steps.append(step)

    def backward(gradient: Operand) -> str:
        for step in reversed(steps):
            gradient = step(gradient)
        return gradient

    return value, backward


def _layer(
    graph: Graph, layer: nn.Module, value: str, before: list[int], after: list[int]
) -> tuple[str, Backward]:
    match layer:
        case Pixels() | nn.Flatten():
            return graph("Reshape", value, [-1, *after]), lambda g: graph(
                "Reshape", g, [-1, *before]
            )
        case nn.Linear():
            result = graph.affine(value, layer.weight.T, layer.bias)
            return result, lambda g: graph("MatMul", g, layer.weight)
        case Standardise():
            result = graph("Mul", graph("Sub", value, layer.centre), layer.factor)
            return result, lambda g: graph("Mul", g, layer.factor)
        case nn.SiLU():
            return _silu(graph, value)
        case Normalise():
            return _normalise(graph, value)
        case GlobalMean():
            shares = torch.ones(before[1:]) / (before[1] * before[2])
            return (
                graph("ReduceMean", value, [2, 3], keepdims=0),
                lambda g: graph("Mul", graph("Reshape", g, [-1, *after, 1, 1]), shares),
            )
        case nn.Conv2d():
            return _convolution(graph, layer, value, before, after)
    raise TypeError(f"no ONNX form for {layer}")


def _silu(graph: Graph, value: str) -> tuple[str, Backward]:
    gate = graph("Sigmoid", value)
    result = graph("Mul", value, gate)

    def backward(gradient: Operand) -> str:
        slope = graph("Add", gate, graph("Mul", result, graph("Sub", 1.0, gate)))
        return graph("Mul", gradient, slope)

    return result, backward


def _normalise(graph: Graph, value: str) -> tuple[str, Backward]:
    square = graph("ReduceSum", graph("Mul", value, value), [1])
    length = graph("Sqrt", graph("Add", square, Normalise.FLOOR))
    unit = graph("Div", value, length)

    def backward(gradient: Operand) -> str:
        along = graph("ReduceSum", graph("Mul", gradient, unit), [1])
        return graph("Div", graph("Sub", gradient, graph("Mul", unit, along)), length)

    return unit, backward


def _convolution(
    graph: Graph, layer: nn.Conv2d, value: str, before: list[int], after: list[int]
) -> tuple[str, Backward]:
    padding = list(map(int, layer.padding))
    weight, geometry = graph.constant(layer.weight), {"strides": layer.stride, "pads": 2 * padding}
    # The rows and columns at the far edge that the stride did not reach.
    extra = [
        before[1 + axis] + 2 * padding[axis] - (after[1 + axis] - 1) * layer.stride[axis] - kernel
        for axis, kernel in enumerate(layer.kernel_size)
    ]
    return (
        graph("Conv", value, weight, layer.bias, **geometry),
        lambda g: graph("ConvTranspose", g, weight, output_padding=extra, **geometry),
    )
