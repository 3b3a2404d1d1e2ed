"""The Open Inference Protocol's request, and its tensors as JSON or as bytes."""

import math
import struct
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, FailFast, Field, NonNegativeInt, PositiveInt

from fewpair.app.http.schemas import MAX_SEED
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
    name: Literal["x"]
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
    inputs: Annotated[list[Input], FailFast()] = Field(min_length=1, max_length=1)
    outputs: Annotated[list[Output], FailFast()] = Field([], max_length=3)


def rows_of(tensor: Input, raw: memoryview, model: Model) -> np.ndarray:
    """The tensor as [row, cell]."""
    if tensor.datatype != "BYTES" and tensor.datatype not in _NUMBERS:
        raise InputError(f"x: datatype must be BYTES or one of {', '.join(_NUMBERS)}", field="x")
    if len(raw) != (tensor.parameters.binary_data_size or 0) or (len(raw) and tensor.data):
        raise InputError("x: binary_data_size is not the size of the bytes sent", field="x")
    count = math.prod(tensor.shape)
    if tensor.datatype == "BYTES":
        cells = np.array(_strings(raw, count) if len(raw) else tensor.data or [], object)
    else:
        cells = _numbers(tensor, raw)
    if cells.size != count:
        raise InputError(f"x has {cells.size} cells, but its shape has {count}", field="x")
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
        raise TooLargeError(f"x has more than {limit:,} cells: split the request", field="x")
    return count


def _numbers(tensor: Input, raw: memoryview) -> np.ndarray:
    try:
        if len(raw):
            return np.frombuffer(raw, _NUMBERS[tensor.datatype])
        return np.array(tensor.data or [], bool if tensor.datatype == "BOOL" else float)
    except (ValueError, TypeError, OverflowError):
        raise InputError(f"x: its data is not an array of {tensor.datatype}", field="x") from None


def _strings(raw: memoryview, count: int) -> list[str]:
    """Each is four bytes of length, then UTF-8."""
    cells, end = [], 0
    try:
        for _ in range(count):
            start, end = end + 4, end + 4 + struct.unpack_from("<I", raw, end)[0]
            cells.append(str(raw[start:end], "utf-8"))
    except (struct.error, UnicodeDecodeError):
        end = -1
    if end != len(raw):
        raise InputError(f"x: its bytes are not {count} UTF-8 strings", field="x")
    return cells
