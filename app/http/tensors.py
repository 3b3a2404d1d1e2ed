"""The Open Inference Protocol's request, and its tensors as JSON or as bytes."""

import math
import struct
from collections.abc import Callable
from itertools import accumulate
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    FailFast,
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationInfo,
    field_validator,
)
from pydantic_core import from_json

from fewpair.app.http.tensor_frames import table_of
from fewpair.app.serving.batching import Asked
from fewpair.app.tabular.requests import MAX_SEED
from fewpair.model.cells.text import respell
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

    @field_validator(
        "parameters", "outputs", "n", "binary_data_output", mode="wrap", check_fields=False
    )
    @classmethod
    def _null_is_absent(cls, value: Any, check: Callable[[Any], Any], info: ValidationInfo) -> Any:
        return cls.model_fields[str(info.field_name)].default if value is None else check(value)


class _TensorParameters(_Part):
    content_type: str | None = None
    binary_data_size: NonNegativeInt | None = None
    binary_data: bool | None = None


class Input(_Part):
    name: str = Field(max_length=1000)
    shape: Annotated[list[PositiveInt], FailFast()] = Field(min_length=1, max_length=4)
    datatype: str
    parameters: _TensorParameters = _TensorParameters()
    data: list[Any] | None = None


class Output(_Part):
    name: Literal["samples", "mean", "unfamiliar", "unseen"]
    parameters: _TensorParameters = _TensorParameters()


class _Parameters(_Part):
    content_type: str | None = None  # MLServer's codecs: "np" for an array, and "pd" for a frame
    n: int = Field(1, ge=1, le=10**9)
    seed: int | None = Field(None, ge=0, le=MAX_SEED)
    binary_data_output: bool = False


class InferRequest(_Part):
    id: str | None = Field(None, max_length=1000)
    parameters: _Parameters = _Parameters()
    inputs: Annotated[list[Input], FailFast()] = Field(min_length=1)
    outputs: Annotated[list[Output], FailFast()] = Field([], max_length=4)


def asked_of(request: InferRequest, raw: memoryview, model: Model) -> Asked:
    """The tensors' bytes follow each other, in their order."""
    inputs = request.inputs
    sizes = [each.parameters.binary_data_size or 0 for each in inputs]
    if len(raw) != sum(sizes) or any(
        n and each.data for n, each in zip(sizes, inputs, strict=True)
    ):
        raise InputError("x: binary_data_size is not the size of the bytes sent", field="x")
    found = {
        each.name: _Tensor(each, raw[end - size : end])
        for each, size, end in zip(inputs, sizes, accumulate(sizes), strict=True)
    }
    if len(found) < len(inputs):
        raise InputError("two inputs have the same name", field="inputs")
    # In `known`, NaN is a cell that is not known.
    known = None if "known" in model.x_columns else found.pop("known", None)
    if not found:
        raise InputError(
            "the inputs must be x, or a tensor for each of its columns", field="inputs"
        )
    if len(found) == 1 and request.parameters.content_type != "pd":
        x, columns = _rows(*found.values(), model=model), None
    else:
        x, columns = _by_name(found, model)
    _refuse_nan(x, columns or model.x_columns)
    return Asked(x, columns, None if known is None else known.rows())


class _Tensor(NamedTuple):
    head: Input
    raw: memoryview

    def rows(self) -> np.ndarray:
        return _cells(self.head, self.raw).reshape(self.head.shape[0], -1)


def _by_name(found: dict[str, _Tensor], model: Model) -> tuple[np.ndarray, list[str]]:
    """Columns that the model doesn't take are left alone, as in any frame."""
    named = list(zip(respell(list(found), model.x_columns), found.values(), strict=True))
    taken = set(model.x_columns)
    used = [(name, tensor) for name, tensor in named if name in taken]
    if not used:
        message = "the inputs must be x, or x and known, or a tensor named for each column of x"
        raise InputError(message, field="inputs")
    names = [name for name, _ in used]
    return table_of(names, [tensor.rows() for _, tensor in used]), names


def _cells(tensor: Input, raw: memoryview) -> np.ndarray:
    name, count = tensor.name, math.prod(tensor.shape)
    if tensor.datatype != "BYTES" and tensor.datatype not in _NUMBERS:
        message = f"{name}: datatype must be BYTES or one of {', '.join(_NUMBERS)}"
        raise InputError(message, field=name)
    cells = _texts(tensor, raw, count) if tensor.datatype == "BYTES" else _numbers(tensor, raw)
    if cells.size != count:
        raise InputError(f"{name} has {cells.size} cells, but its shape has {count}", field=name)
    return cells


def _rows(tensor: _Tensor, *, model: Model) -> np.ndarray:
    """x as [row, cell]."""
    shape = tensor.head.shape
    if len(shape) > 2 and tuple([1, *shape[1:]][-3:]) != model.x_shape:
        wanted = [-1, *(model.x_shape or [len(model.x_columns)])]
        raise InputError(f"x has shape {shape}, but the model takes {wanted}", field="x")
    rows = tensor.rows()
    return rows.astype(float) / 255 if model.x_shape and tensor.head.datatype == "UINT8" else rows


def _refuse_nan(rows: np.ndarray, columns: list[str]) -> None:
    if rows.shape[1] == len(columns) and (nan := rows != rows).any():
        row, at = np.argwhere(nan)[0].tolist()
        advice = "send an empty cell as null, or as empty BYTES"
        message = f"x row {row}, column {columns[at]!r} is NaN: {advice}"
        raise InputError(message, field="x", row=row, column=columns[at])


def require_size(inputs: list[Input], limit: int) -> None:
    """`known` is counted apart from x."""
    for field in ("x", "known"):
        own = [each for each in inputs if (each.name == "known") == (field == "known")]
        if sum(math.prod(each.shape) for each in own) > limit:
            message = f"{field} has more than {limit:,} cells: split the request"
            raise TooLargeError(message, field=field)


def _numbers(tensor: Input, raw: memoryview) -> np.ndarray:
    try:
        if len(raw):
            return np.frombuffer(raw, _NUMBERS[tensor.datatype])
        numbers = np.array(tensor.data or [], float)
        if np.isnan(numbers).any():
            # Null is an empty cell, and must stay apart from NaN.
            return np.array(tensor.data, object)
        return numbers.astype(bool) if tensor.datatype == "BOOL" else numbers
    except (ValueError, TypeError, OverflowError):
        message = f"{tensor.name}: its data is not an array of {tensor.datatype}"
        raise InputError(message, field=tensor.name) from None


def _texts(tensor: Input, raw: memoryview, count: int) -> np.ndarray:
    cells = _strings(raw, count, tensor.name) if len(raw) else tensor.data or []
    try:
        # MLServer writes each cell as JSON where a column is not all text.
        as_json = tensor.parameters.content_type == "pd_json"
        return np.array(list(map(from_json, cells)) if as_json else cells, object)
    except (ValueError, TypeError):
        raise InputError(
            f"{tensor.name}: its data is not an array of BYTES", field=tensor.name
        ) from None


def as_bytes(array: np.ndarray) -> bytes:
    if array.dtype != object:
        return array.tobytes()
    return b"".join(struct.pack("<I", len(cell)) + cell for cell in map(str.encode, array.flat))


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
