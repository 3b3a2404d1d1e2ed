"""NumPy arrays, in .npy files or in memory, and other data that is already in memory."""

import math
import tokenize
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fewpair.model.cells.text import quoted, spell, unmasked
from fewpair.model.errors import InputError
from fewpair.training.tables.source import MAX_COLUMNS, Source, check_size

MAX_PIXELS = 3 * 256 * 256


def npy_source(path: Path, name: str) -> Source:
    fix = "save it with numpy.save(file, array.astype(float)), or as CSV"
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, EOFError, OverflowError, SyntaxError, tokenize.TokenError) as error:
        raise InputError(f"{name} is damaged, or holds Python objects: {fix}") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} holds {quoted(str(array.dtype))} values, not real numbers: {fix}")
    return _array_source(np.asarray(array), name)


def memory_source(data: Any, name: str) -> Source:
    # Only here, so that reading a file doesn't import narwhals.
    from fewpair.model.cells.frames import as_column, as_frame
    from fewpair.model.cells.matrices import as_matrix_frame
    from fewpair.training.tables.matrices import matrix_source

    if (matrices := as_matrix_frame(data, name)) is not None:
        return matrix_source(matrices, name)
    if (frame := as_frame(data, name)) is not None:
        columns = list(map(frame.cells, range(len(frame.names))))
        return replace(columns_source(name, frame.names, columns), has_nulls=True)
    if series := as_column(data):
        label, cells = series
        source = columns_source(name, [label], [cells]) if label else _array_source(cells, name)
        return replace(source, has_nulls=True)
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {label: data[label] for label in data.dtype.names}
    elif isinstance(data, list | tuple) and data and all(isinstance(row, dict) for row in data):
        labels = dict.fromkeys(label for row in data for label in row)
        data = {label: [row.get(label) for row in data] for label in labels}
    if isinstance(data, Mapping):
        columns = [c[1] if (c := as_column(each)) else _array(each, name) for each in data.values()]
        return columns_source(name, list(map(spell, data)), columns)
    return _array_source(_array(data, name), name)


def _array(data: Any, name: str) -> np.ndarray:
    if isinstance(data, np.ndarray):
        return np.asarray(unmasked(data))
    try:
        array = np.asarray(data)
    except ValueError as error:
        message = f"{name} has rows of different lengths: fill the gaps with None"
        raise InputError(message) from error
    # Beside text, NumPy would turn numbers into strings, and beside numbers True into 1.
    return np.array(data, object) if isinstance(data, list | tuple) and array.ndim < 3 else array


def columns_source(name: str, names: list[str], columns: Sequence[np.ndarray]) -> Source:
    check_size(name, len(names))
    for label, column in zip(names, columns, strict=True):
        if column.ndim != 1:
            message = f"{name}, column {quoted(label)} is not a flat sequence: give one value a row"
            raise InputError(message, column=label)
        if len(column) != len(columns[0]):
            raise InputError(
                f"{name}, column {quoted(label)} has {len(column)} rows, but {quoted(names[0])} "
                f"has {len(columns[0])}: fill the gaps with None",
                column=label,
            )
    return Source(
        names,
        len(columns[0]) if columns else 0,
        lambda positions, _, rows: [columns[at][rows] for at in positions],
        numeric={at for at, column in enumerate(columns) if column.dtype.kind in "iuf"},
        first_row=0,
    )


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

    def block(rows: slice) -> np.ndarray:
        cells = array[rows].reshape(-1, width)
        return cells / 255 if scaled else cells.astype(np.uint8) if cells.dtype == bool else cells

    channels = array.shape[1] if array.ndim == 4 else 1
    return replace(
        block_source(width, len(array), block),
        numeric=range(width) if array.dtype.kind in "biuf" else (),
        image_shape=(channels, array.shape[-2], array.shape[-1]) if images else None,
        notes=["divided the uint8 pixels by 255"] if scaled else [],
    )


def block_source(width: int, length: int, block: Callable[[slice], np.ndarray]) -> Source:
    """Columns of numbers named by position, from arrays [row, column]."""
    return Source(
        list(map(str, range(width))),
        length,
        lambda positions, _, rows: block(rows).T[list(positions)],
        numeric=range(width),
        first_row=0,
        named=False,
    )
