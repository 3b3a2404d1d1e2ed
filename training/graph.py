"""Writes ONNX graphs node by node.

The networks are a few matrix products, so this takes milliseconds where tracing takes seconds,
and the operators in a file don't change with the version of torch.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx

from fewpair.model.file.network import serialise

# A value's name in the graph, or a constant.
Operand = Any


class Graph:
    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []

    def input(self, name: str, shape: Sequence[int | str], *, integer: bool = False) -> str:
        kind = onnx.TensorProto.INT64 if integer else onnx.TensorProto.FLOAT
        self._inputs.append(onnx.helper.make_tensor_value_info(name, kind, shape))
        return name

    def __call__(self, operator: str, *operands: Operand, **attributes: Any) -> str:
        """Add a node, and give the name of its result."""
        names = [each if isinstance(each, str) else self.constant(each) for each in operands]
        result = f"v{len(self._nodes)}"
        self._nodes.append(onnx.helper.make_node(operator, names, [result], **attributes))
        return result

    def constant(self, value: Operand) -> str:
        array = np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)
        array = array.astype(np.int64 if array.dtype.kind == "i" else np.float32)
        self._constants.append(onnx.numpy_helper.from_array(array, f"c{len(self._constants)}"))
        return self._constants[-1].name

    def affine(self, value: str, weight: Operand, bias: Operand) -> str:
        return self("Add", self("MatMul", value, weight), bias)

    def silu(self, value: str) -> str:
        return self("Mul", value, self("Sigmoid", value))

    def finish(self, outputs: Mapping[str, str]) -> bytes:
        """`outputs` maps each public name to the value that takes it."""
        public = {value: name for name, value in outputs.items()}
        for node in self._nodes:
            node.input[:] = [public.get(name, name) for name in node.input]
            node.output[:] = [public.get(name, name) for name in node.output]
        results = [
            onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)
            for name in outputs
        ]
        graph = onnx.helper.make_graph(
            self._nodes, "fewpair", self._inputs, results, self._constants
        )
        return serialise(graph)
