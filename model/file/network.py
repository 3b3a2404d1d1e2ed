"""An ONNX graph from a model file: checked as untrusted input, then run on onnxruntime."""

import math
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

# Read when onnxruntime is imported; without it the Linux wheels send telemetry.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime

from fewpair.model.errors import InputError, ModelFileError

Device = Literal["auto", "cpu", "cuda"]
Shapes = Mapping[str, tuple[int | None, ...]]  # None stands for the number of rows

OPSET = 18
OPERATORS = frozenset(
    {"Add", "Concat", "Exp", "Gather", "GatherElements", "Greater", "MatMul", "Mul", "Neg"}
    | {"ReduceMean", "Relu", "Reshape", "Sigmoid", "Sqrt", "Sub", "Transpose", "Where"}
    | {"Conv", "ConvTranspose", "Div", "Log", "ReduceSum"}
    | {"Abs", "Cast", "Clip", "Identity", "LogSoftmax", "Max", "Min", "Sign", "Slice"}
    | {"ReduceLogSumExp", "ReduceMax", "Tanh"}
)
_CONVOLUTIONS = ("Conv", "ConvTranspose")
_GEOMETRY = frozenset({"strides", "pads", "output_padding"})
_MAX_NODES = 20_000
_TYPES = (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE, onnx.TensorProto.INT64)
_MAX_ROWS = 512
_CHUNK_NUMBERS = 2**22
_MAX_NUMBERS = 2**28
_MAX_SECONDS = 5.0
# Rough seconds of one core: for a node, for a number that it reads or writes, for a multiply-add.
_NODE, _NUMBER, _PRODUCT = 1e-6, 3e-10, 5e-11
_CUDA = "CUDAExecutionProvider"


class _Work(NamedTuple):
    numbers: int
    seconds: float


class Network:
    """`inputs` and `outputs` are the largest shapes it is run with, and must give."""

    def __init__(self, content: bytes, inputs: Shapes, outputs: Shapes, device: Device) -> None:
        try:
            graph = onnx.load_model_from_string(content, format="protobuf")
            _check_contents(graph)
            one = _work(graph, inputs, outputs, rows=1)
            per_row = max(1, _work(graph, inputs, outputs, rows=2).numbers - one.numbers)
            self.max_rows = min(max(_CHUNK_NUMBERS // per_row, 1), _MAX_ROWS)
            full = _work(graph, inputs, outputs, self.max_rows)
            if full.numbers > _MAX_NUMBERS:
                raise ModelFileError("its network needs too much memory")
            if full.seconds > _MAX_SECONDS:
                raise ModelFileError("its network needs too much time")
            # For a call, and for each row: above the true work even if that grows as rows².
            self.seconds = one.seconds, full.seconds / self.max_rows
            self._session = _session(content, device)
        except InputError:
            raise
        except Exception as error:  # protobuf, onnx and onnxruntime share no base class
            raise ModelFileError("its network is not a valid ONNX graph") from error
        self._outputs = list(outputs)
        self.device = "cuda" if _CUDA in self._session.get_providers() else "cpu"
        if device == "cuda" and self.device != "cuda":
            raise InputError("onnxruntime could not start CUDA; use --device cpu", field="device")

    def __call__(self, feeds: Mapping[str, np.ndarray], outputs: Sequence[str] = ()) -> list[Any]:
        return self._session.run(outputs or self._outputs, feeds)

    def by_rows(self, feeds: Mapping[str, np.ndarray], outputs: Sequence[str] = ()) -> list[Any]:
        """For any number of rows, where those are the first axis of every input and output."""
        rows = len(next(iter(feeds.values())))
        if rows <= self.max_rows:
            return self(feeds, outputs)
        parts = [
            self(
                {name: value[start : start + self.max_rows] for name, value in feeds.items()},
                outputs,
            )
            for start in range(0, rows, self.max_rows)
        ]
        return list(map(np.concatenate, zip(*parts, strict=True)))


def require_cuda() -> None:
    """Raise unless onnxruntime really runs a graph on a GPU: it falls back with only a log line."""
    value = onnx.helper.make_tensor_value_info
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("Neg", ["x"], ["y"])],
        "probe",
        [value("x", onnx.TensorProto.FLOAT, ["row"])],
        [value("y", onnx.TensorProto.FLOAT, ["row"])],
    )
    Network(serialise(graph), {"x": (None,)}, {"y": (None,)}, "cuda")


def serialise(graph: onnx.GraphProto) -> bytes:
    opsets = [onnx.helper.make_opsetid("", OPSET)]
    return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()


def _session(content: bytes, device: Device) -> Any:
    options = onnxruntime.SessionOptions()
    # Requests run side by side, and a pool's spinning threads would only take their cores.
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    options.enable_mem_pattern = False
    options.log_severity_level = 4
    providers: list[Any] = ["CPUExecutionProvider"]
    if device == "cuda":
        if _CUDA not in onnxruntime.get_available_providers():
            raise InputError(
                "CUDA was asked for, but this onnxruntime has no CUDA support; "
                "use --device cpu, or replace onnxruntime by onnxruntime-gpu",
                field="device",
            )
        onnxruntime.preload_dlls()
        providers.insert(0, (_CUDA, {"use_tf32": 0}))
    session = onnxruntime.InferenceSession(content, options, providers=providers)
    session.disable_fallback()
    return session


def _check_contents(model: onnx.ModelProto) -> None:
    graph = model.graph
    if model.functions or graph.sparse_initializer or len(graph.node) > _MAX_NODES:
        raise ModelFileError("its network has parts that fewpair never exports")
    plain = {onnx.AttributeProto.INT, onnx.AttributeProto.INTS}
    for node in graph.node:
        simple = all(attribute.type in plain for attribute in node.attribute)
        if node.op_type in _CONVOLUTIONS:
            simple &= all(attribute.name in _GEOMETRY for attribute in node.attribute)
        if node.op_type == "Cast":
            simple &= all(attribute.i in _TYPES for attribute in node.attribute)
        if node.domain or node.op_type not in OPERATORS or not simple:
            raise ModelFileError(f"its network uses the operator {node.op_type[:40]!r}")
    for tensor in graph.initializer:
        if tensor.external_data or tensor.data_location != onnx.TensorProto.DEFAULT:
            raise ModelFileError("its network refers to external data")
        if tensor.data_type not in _TYPES:
            raise ModelFileError("its network has weights that are not floats or int64")
        if not np.isfinite(onnx.numpy_helper.to_array(tensor)).all():
            raise ModelFileError("its network has weights that are not finite")


def _work(model: onnx.ModelProto, inputs: Shapes, outputs: Shapes, rows: int) -> _Work:
    """What a run computes, by shape inference that trusts no declared shape."""
    graph = model.graph
    del graph.value_info[:]
    if {each.name for each in graph.input} != set(inputs):
        raise ModelFileError("its network does not have the documented inputs")
    for value in [*graph.input, *graph.output]:
        value.type.tensor_type.ClearField("shape")
    for value in graph.output:
        value.ClearField("type")
    for value in graph.input:
        for size in inputs[value.name]:
            value.type.tensor_type.shape.dim.add().dim_value = rows if size is None else size
    inferred = onnx.shape_inference.infer_shapes(model, strict_mode=True).graph
    shapes = {
        value.name: tuple(dim.dim_value for dim in value.type.tensor_type.shape.dim)
        for value in [*inferred.input, *inferred.value_info, *inferred.output]
        if value.type.tensor_type.HasField("shape")
    } | {tensor.name: tuple(tensor.dims) for tensor in graph.initializer}
    for name, shape in outputs.items():
        if shapes.get(name) != tuple(rows if size is None else size for size in shape):
            raise ModelFileError(f"its network's output {name!r} does not fit the manifest")
    sizes = [math.prod(shapes.get(name, (0,))) for node in graph.node for name in node.output]
    if min(sizes) <= 0:
        raise ModelFileError("its network has values of unknown size")
    numbers = sum(sizes) + sum(_patches(node, shapes) for node in graph.node)
    return _Work(numbers, sum(_seconds(node, shapes) for node in graph.node))


def _patches(node: onnx.NodeProto, shapes: Mapping[str, tuple[int, ...]]) -> int:
    """The size of the matrix of patches that a convolution unfolds; 0 for any other node."""
    if node.op_type not in _CONVOLUTIONS:
        return 0
    rows, _, *places = shapes[node.output[0] if node.op_type == "Conv" else node.input[0]]
    return rows * math.prod(places) * math.prod(shapes[node.input[1]][1:])


def _seconds(node: onnx.NodeProto, shapes: Mapping[str, tuple[int, ...]]) -> float:
    operands = [shapes[name] for name in node.input]
    written = math.prod(shapes[node.output[0]])
    read = written if node.op_type == "Gather" else sum(map(math.prod, operands))
    products = written * operands[0][-1] if node.op_type == "MatMul" else 0
    if patches := _patches(node, shapes):
        read, products = read + patches, patches * operands[1][0]
    return _NODE + _NUMBER * (read + written) + _PRODUCT * products
