"""The Open Inference Protocol's request, and its tensors as JSON or as bytes."""

import math
import struct
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, FailFast, Field, NonNegativeInt, PositiveInt

from fewpair.app.serving.batching import Asked
from fewpair.app.tabular.requests import MAX_SEED
from fewpair.model.errors import InputError, TooLargeError
from fewpair.model.model import Model

_NUMBERS = {"BOOL": "?", "FP16": "<f2", "FP32": "<f4", "FP64": "<f8"} | {
    f"{prefix}INT{8 * size}": f"<{letter}{size}"
    for prefix, letter in (("", "i"), ("U", "u"))
    for size in (1, 2, 4, 8)
}


class _Part(BaseModel):
    # Clients add parameters of their own, such as a priority.
    model_config = ConfigDict(extra="ignore", strict=True)


class _TensorParameters(_Part):
    binary_data_size: NonNegativeInt | None = None
    binary_data: bool | None = None


class Input(_Part):
    name: Literal["x", "known"]
    shape: Annotated[list[PositiveInt], FailFast()] = Field(min_length=2, max_length=4)
    datatype: str
    parameters: _TensorParameters = _TensorParameters()
    data: list[Any] | None = None


class Output(_Part):
    name: Literal["samples", "unfamiliar", "unseen"]
    parameters: _TensorParameters = _TensorParameters()


class _Parameters(_Part):
    n: int = Field(1, ge=1, le=10**9)
    seed: int | None = Field(None, ge=0, le=MAX_SEED)
    binary_data_output: bool = False


class InferRequest(_Part):
    id: str | None = Field(None, max_length=1000)
    parameters: _Parameters = _Parameters()
    inputs: Annotated[list[Input], FailFast()] = Field(min_length=1, max_length=2)
    outputs: Annotated[list[Output], FailFast()] = Field([], max_length=3)


def asked_of(inputs: list[Input], raw: memoryview, model: Model) -> Asked:
    """The tensors' bytes follow each other, in their order."""
    if sorted(each.name for each in inputs) not in (["x"], ["known", "x"]):
        raise InputError("the inputs must be x, or x and known", field="inputs")
    sizes = [each.parameters.binary_data_size or 0 for each in inputs]
    if len(raw) != sum(sizes) or any(
        n and each.data for n, each in zip(sizes, inputs, strict=True)
    ):
        raise InputError("x: binary_data_size is not the size of the bytes sent", field="x")
    parts = zip(inputs, (raw[: sizes[0]], raw[sizes[0] :]), strict=False)
    found = {each.name: (each, _cells(each, own)) for each, own in parts}
    # In `known`, NaN is a cell that is not known.
    known = found["known"][1].reshape(found["known"][0].shape[0], -1) if "known" in found else None
    return Asked(_rows(*found["x"], model), None, known)


def _cells(tensor: Input, raw: memoryview) -> np.ndarray:
    name, count = tensor.name, math.prod(tensor.shape)
    if tensor.datatype != "BYTES" and tensor.datatype not in _NUMBERS:
        message = f"{name}: datatype must be BYTES or one of {', '.join(_NUMBERS)}"
        raise InputError(message, field=name)
    if tensor.datatype == "BYTES":
        cells = np.array(_strings(raw, count, name) if len(raw) else tensor.data or [], object)
    else:
        cells = _numbers(tensor, raw)
    if cells.size != count:
        raise InputError(f"{name} has {cells.size} cells, but its shape has {count}", field=name)
    return cells


def _rows(tensor: Input, cells: np.ndarray, model: Model) -> np.ndarray:
    """x as [row, cell]."""
    if len(tensor.shape) > 2 and tuple([1, *tensor.shape[1:]][-3:]) != model.x_shape:
        wanted = [-1, *(model.x_shape or [len(model.x_columns)])]
        raise InputError(f"x has shape {tensor.shape}, but the model takes {wanted}", field="x")
    rows = cells.reshape(tensor.shape[0], -1)
    if rows.shape[1] == len(model.x_columns) and (nan := rows != rows).any():
        row, at = np.argwhere(nan)[0].tolist()
        column = model.x_columns[at]
        message = f"x row {row}, column {column!r} is NaN: send empty cells as empty BYTES"
        raise InputError(message, field="x", row=row, column=column)
    return rows / 255 if model.x_shape and tensor.datatype == "UINT8" else rows


def require_size(tensor: Input, limit: int) -> int:
    if (count := math.prod(tensor.shape)) > limit:
        message = f"{tensor.name} has more than {limit:,} cells: split the request"
        raise TooLargeError(message, field=tensor.name)
    return count


def _numbers(tensor: Input, raw: memoryview) -> np.ndarray:
    try:
        if len(raw):
            return np.frombuffer(raw, _NUMBERS[tensor.datatype])
        return np.array(tensor.data or [], bool if tensor.datatype == "BOOL" else float)
    except (ValueError, TypeError, OverflowError):
        message = f"{tensor.name}: its data is not an array of {tensor.datatype}"
        raise InputError(message, field=tensor.name) from None


def _strings(raw: memoryview, count: int, name: str) -> list[str]:
    """Each is four bytes of length, then UTF-8."""
    cells, end = [], 0
    try:
        for _ in range(count):
            start, end = end + 4, end + 4 + struct.unpack_from("<I", raw, end)[0]
            cells.append(str(raw[start:end], "utf-8"))
    except (struct.error, UnicodeDecodeError):
        end = -1
    if end != len(raw):
        raise InputError(f"{name}: its bytes are not {count} UTF-8 strings", field=name)
    return cells
