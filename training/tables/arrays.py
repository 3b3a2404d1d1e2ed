"""NumPy arrays, in .npy files or in memory, and other data that is already in memory."""

import math
import tokenize
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fewpair.model.errors import InputError
from fewpair.training.tables.cells import objects, spell
from fewpair.training.tables.source import (
    MAX_COLUMNS,
    Cells,
    Source,
    batch_rows,
    check_size,
    quoted,
)

MAX_PIXELS = 3 * 256 * 256
BLOCK_CELLS = 4_000_000


def npy_source(path: Path, name: str) -> Source:
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, EOFError, OverflowError, SyntaxError, tokenize.TokenError) as error:
        raise InputError(
            f"{name} is damaged, or holds Python objects: save it with "
            "numpy.save(file, array.astype(float))"
        ) from error
    if array.dtype.kind not in "biuf":
        raise InputError(
            f"{name} holds {quoted(str(array.dtype))} values, not real numbers: save it with "
            "numpy.save(file, array.astype(float)), or as CSV"
        )
    return _array_source(np.asarray(array), name)


def memory_source(data: Any, name: str) -> Source:
    if hasattr(data, "to_frame"):
        data = _array(data, name) if data.name is None else data.to_frame()
    if hasattr(data, "items"):
        return _columns_source(list(data.items()), name)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return _columns_source([(label, data[label]) for label in data.dtype.names], name)
    if isinstance(data, list | tuple) and data and all(isinstance(row, dict) for row in data):
        labels = dict.fromkeys(label for row in data for label in row)
        return _columns_source([(key, [row.get(key) for row in data]) for key in labels], name)
    return _array_source(_array(data, name), name)


def _array(data: Any, name: str) -> np.ndarray:
    if hasattr(data, "isna"):
        if isinstance(data.dtype, np.dtype) and data.dtype.kind in "iuf":
            return np.asarray(data)
        return np.where(data.isna(), np.array(None), np.asarray(data.astype(object)))
    if isinstance(data, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(data), np.array(None), data.data)
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise InputError(
            f"{name} has rows of different lengths: give every row the same cells, with None "
            "for an empty one"
        ) from error
    # Beside text, NumPy would turn numbers into strings, and beside numbers True into 1.
    return (
        np.array(data, dtype=object) if isinstance(data, list | tuple) and array.ndim < 3 else array
    )


def _cells(values: np.ndarray) -> Cells:
    return values if values.dtype.kind in "iufO" else objects(values)


def _columns_source(items: list[tuple[Any, Any]], name: str) -> Source:
    check_size(name, len(items))
    names = [spell(label) for label, _ in items]
    columns = [_array(values, name) for _, values in items]
    for label, column in zip(names, columns, strict=True):
        if column.ndim != 1:
            raise InputError(
                f"{name}, column {quoted(label)} is not a flat sequence: give one value a row",
                column=label,
            )
        if len(column) != len(columns[0]):
            raise InputError(
                f"{name}, column {quoted(label)} has {len(column)} rows, but {quoted(names[0])} "
                f"has {len(columns[0])}: fill the gaps with None",
                column=label,
            )

    def batches(positions: Sequence[int]) -> Iterator[Sequence[Cells]]:
        step = max(batch_rows(len(positions)), 1000)
        for start in range(0, len(columns[0]), step):
            yield [_cells(columns[position][start : start + step]) for position in positions]

    return Source(names, batches, first_row=0)


def _array_source(array: np.ndarray, name: str) -> Source:
    if not 1 <= array.ndim <= 4 or 0 in array.shape[1:]:
        raise InputError(
            f"{name} has shape {array.shape}: give a table [row, column], or images "
            "[row, channel, height, width]"
        )
    width = math.prod(array.shape[1:])
    images = array.ndim > 2
    check_size(name, width, len(array), MAX_PIXELS if images else MAX_COLUMNS)
    if array.ndim == 4 and array.shape[3] in (1, 3, 4) and array.shape[1] > 4:
        raise InputError(
            f"{name} has shape {array.shape}, with the channels last: images are "
            "[row, channel, height, width], so use array.transpose(0, 3, 1, 2)"
        )
    scaled = images and array.dtype == np.uint8

    def blocks() -> Iterator[np.ndarray]:
        step = BLOCK_CELLS // width
        for start in range(0, len(array), step):
            block = array[start : start + step].reshape(-1, width)
            if block.dtype == bool:
                block = block.astype(np.uint8)
            yield block / 255 if scaled else block

    channels = array.shape[1] if array.ndim == 4 else 1
    return replace(
        block_source(width, blocks),
        image_shape=(channels, array.shape[-2], array.shape[-1]) if images else None,
        notes=["divided the uint8 pixels by 255"] if scaled else [],
        blocks=blocks if images and array.dtype.kind in "biuf" else None,
    )


def block_source(width: int, blocks: Callable[[], Iterator[np.ndarray]]) -> Source:
    """Columns named by position, from arrays [row, column]."""

    def batches(positions: Sequence[int]) -> Iterator[Sequence[Cells]]:
        for block in blocks():
            yield list(map(_cells, block.T[list(positions)]))

    return Source(list(map(str, range(width))), batches, first_row=0, named=False, blocks=blocks)
