"""The two ways in: a file, whose format is told from its content, or data in memory."""

import re
from collections.abc import Sequence
from pathlib import Path

from fewpair.model.errors import InputError
from fewpair.training.tables.arrays import memory_source, npy_source
from fewpair.training.tables.delimited import delimited_source
from fewpair.training.tables.images import folder_source, holds_images, zip_source
from fewpair.training.tables.parquet import parquet_source
from fewpair.training.tables.source import Source
from fewpair.training.tables.table import Table
from fewpair.training.tables.workbook import workbook_source

_REFUSED = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected workbook: save it as plain .xlsx or CSV",
    b"\x1f\x8b": "compressed with gzip: unpack it first",
    b"\x89PNG": "a single image: name its folder, or a .zip of the folder",
    b"\xff\xd8\xff": "a single image: name its folder, or a .zip of the folder",
}


def open_table(path: Path, *, name: str | None = None, missing: Sequence[str] = ()) -> Table:
    """Survey a CSV, TSV, .xlsx, Parquet or .npy file, or a folder or .zip of images.

    Messages call it `name`, never `path`.
    """
    name = path.name if name is None else name
    try:
        return Table(name, _source(path, name), missing)
    except OSError as error:
        reason = error.strerror or "it is damaged"
        raise InputError(f"{name} can't be read ({reason}): check the file") from error


def table_from(data: object, *, name: str, missing: Sequence[str] = ()) -> Table:
    """Survey a DataFrame, a Series, a mapping of name to column, an array or a list of rows."""
    return Table(name, memory_source(data, name), missing)


def _source(path: Path, name: str) -> Source:
    if path.is_dir():
        return folder_source(path, name)
    if path.is_fifo() or path.is_char_device():
        raise InputError(f"{name} is a stream, and a table is read twice: save it to a file")
    with path.open("rb") as file:
        start = file.read(8)
    if start.startswith(b"\x93NUMPY"):
        return npy_source(path, name)
    if start.startswith(b"PK\x03\x04"):
        return (zip_source if holds_images(path) else workbook_source)(path, name)
    # A CSV's first column may well be called PAR1.
    if re.match(rb"PAR1[\x00-\x08\x0e-\x1f]", start):
        return parquet_source(path, name)
    for signature, problem in _REFUSED.items():
        if start.startswith(signature):
            raise InputError(f"{name} is {problem}")
    return delimited_source(path, name)
