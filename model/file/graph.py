"""Writes ONNX graphs node by node.

The networks are a few matrix products, so this takes milliseconds where tracing takes seconds,
and the operators in a file don't change with the version of torch.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnx

from fewpair.model.file.network import serialise

# A value's name in the graph, or a constant.
Operand = Any
LEAST_EXPONENT = -40.0


class Graph:
    """A node or constant that is added twice is kept, and run, once."""

    def __init__(self) -> None:
        self._nodes: dict[bytes, onnx.NodeProto] = {}
        self._constants: dict[bytes, onnx.TensorProto] = {}
        self._inputs: list[onnx.ValueInfoProto] = []
        self._kind: type = np.float32

    @contextmanager
    def precision(self, kind: type) -> Iterator[None]:
        """Constants are of this type meanwhile."""
        before, self._kind = self._kind, kind
        try:
            yield
        finally:
            self._kind = before

    def input(self, name: str, shape: Sequence[int | str]) -> str:
        self._inputs.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))
        return name

    def __call__(self, operator: str, *operands: Operand, **attributes: Any) -> str:
        """Add a node, and give the name of its result."""
        names = [each if isinstance(each, str) else self.constant(each) for each in operands]
        return self._add(onnx.helper.make_node(operator, names, [], **attributes))

    def _add(self, node: onnx.NodeProto) -> str:
        kept = self._nodes.setdefault(node.SerializeToString(), node)
        if kept is node:
            node.output.append(f"v{len(self._nodes)}")
        return kept.output[0]

    def constant(self, value: Operand) -> str:
        array = np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)
        array = array.astype(np.int64 if array.dtype.kind == "i" else self._kind)
        return self._keep(onnx.numpy_helper.from_array(array))

    def _keep(self, tensor: onnx.TensorProto) -> str:
        kept = self._constants.setdefault(tensor.SerializeToString(), tensor)
        if kept is tensor:
            tensor.name = f"c{len(self._constants)}"
        return kept.name

    def cast(self, value: str, kind: type) -> str:
        return self("Cast", value, to=onnx.helper.np_dtype_to_tensor_dtype(np.dtype(kind)))

    def affine(self, value: str, weight: Operand, bias: Operand) -> str:
        return self("Add", self("MatMul", value, weight), bias)

    def clip(self, value: str, low: Operand, high: Operand) -> str:
        return self("Min", self("Max", value, low), high)

    def squares(self, value: str) -> str:
        """[row, column] → [row]: the sum of squares."""
        return self("ReduceSum", self("Mul", value, value), [1], keepdims=0)

    def rbfs(self, value: str, centres: Operand, precisions: Operand) -> str:
        """exp(−Σ precision · (value − centre)²) [row, RBF], for arrays [RBF, column]."""
        powers = self("Concat", self("Mul", value, value), value, axis=1)
        pulls = precisions * centres
        table = np.c_[-precisions, 2 * pulls].T, -np.vecdot(pulls, centres)
        # The floor keeps later products out of denormal numbers, which are many times slower.
        return self("Exp", self("Clip", self.affine(powers, *table), LEAST_EXPONENT))

    def sinh(self, value: str) -> str:
        return self("Mul", self("Sub", self("Exp", value), self("Exp", self("Neg", value))), 0.5)

    def asinh(self, value: str) -> str:
        """By size and sign, since the usual formula cancels for negative values."""
        cosh = self("Sqrt", self("Add", self("Mul", value, value), 1.0))
        return self("Mul", self("Log", self("Add", self("Abs", value), cosh)), self("Sign", value))

    def silu(self, value: str) -> str:
        return self("Mul", value, self("Sigmoid", value))

    def include(self, content: bytes, inputs: Mapping[str, str]) -> dict[str, str]:
        """Add another graph, fed with `inputs`. Gives each of its values' names in this one."""
        graph, names = onnx.load_model_from_string(content, format="protobuf").graph, dict(inputs)
        for tensor in graph.initializer:
            name = tensor.name
            tensor.ClearField("name")
            names[name] = self._keep(tensor)
        for node in graph.node:
            [result], node.input[:] = node.output, [names[name] for name in node.input]
            node.ClearField("name")
            node.ClearField("output")
            names[result] = self._add(node)
        return names

    def finish(self, outputs: Mapping[str, str]) -> bytes:
        """`outputs` maps each public name to its value. What none needs is left out."""
        used, nodes = set(outputs.values()), []
        for node in reversed(self._nodes.values()):
            if node.output[0] in used:
                nodes.append(node)
                used.update(node.input)
        named = [onnx.helper.make_node("Identity", [own], [name]) for name, own in outputs.items()]
        graph = onnx.helper.make_graph(
            [*reversed(nodes), *named],
            "fewpair",
            self._inputs,
            list(map(onnx.helper.make_empty_tensor_value_info, outputs)),
            [each for each in self._constants.values() if each.name in used],
        )
        return serialise(graph)
