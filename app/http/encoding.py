"""JSON from arrays, in pieces short enough that the event loop gets its turn between them."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import orjson

from fewpair.model.errors import InputError

_PIECE_NUMBERS = 20_000


class WithNulls(np.ndarray):
    """A view of an array whose NaN is meant, and is written as null."""


def require_finite(array: np.ndarray) -> None:
    """orjson would write null, where a number was promised."""
    if not np.isfinite(array).all():
        row = int(np.argwhere(~np.isfinite(array))[0, 0])
        raise InputError(f"row {row} is so extreme that its answer is not a finite number", row=row)


def encode(fields: Mapping[str, Any]) -> list[bytes]:
    size = 0
    for value in fields.values():
        if type(value) is np.ndarray:
            require_finite(value)
        if isinstance(value, np.ndarray):
            size += value.size
    return [_dump(fields)] if size <= _PIECE_NUMBERS else list(_pieces(fields))


def _dump(value: Any) -> bytes:
    return orjson.dumps(value, np.ascontiguousarray, orjson.OPT_SERIALIZE_NUMPY)


def _pieces(value: Any) -> Iterator[bytes]:
    if isinstance(value, Mapping):
        for index, (key, item) in enumerate(value.items()):
            yield (b"," if index else b"{") + _dump(key) + b":"
            yield from _pieces(item)
        yield b"}" if value else b"{}"
    elif isinstance(value, np.ndarray) and value.size > _PIECE_NUMBERS:
        step = _PIECE_NUMBERS // value[0].size
        for start in range(0, len(value), step or 1):
            yield b"," if start else b"["
            yield from [_dump(value[start : start + step])[1:-1]] if step else _pieces(value[start])
        yield b"]"
    else:
        yield _dump(value)
