"""The ways in: a file, whose format is told from its content, data in memory, or an outline."""

import gzip
import math
import re
import shutil
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from fewpair.model.cells import Missing, Spelling
from fewpair.model.errors import InputError, TooLargeError
from fewpair.training.tables.arrays import memory_source, npy_source
from fewpair.training.tables.delimited import delimited_source, not_a_table
from fewpair.training.tables.images import folder_source, zip_source
from fewpair.training.tables.parquet import parquet_parts, parquet_source, parts_source
from fewpair.training.tables.records import records_source
from fewpair.training.tables.source import Source
from fewpair.training.tables.statistical import format_of, statistical_source
from fewpair.training.tables.table import Table
from fewpair.training.tables.workbook import workbook_source

MAX_GUNZIPPED = 4_000_000_000
_GZIP = b"\x1f\x8b"
_DOCUMENT = re.compile(r"\.(json|md|markdown|rst|tex|rtf|pdf|html?|xml|svg|ya?ml|toml|py)$", re.I)
_DAMAGE = (OSError, zipfile.BadZipFile, NotImplementedError, UnicodeError)


def open_table(
    path: Path,
    *,
    name: str | None = None,
    missing: Sequence[str] = (),
    not_missing: Collection[str] = (),
    sheet: str | None = None,
    expected: Mapping[str, Spelling] | None = None,
    scratch: Path | None = None,
) -> Table:
    """Open a file of any format in docs/tables.md, or a folder of images.

    Messages call it `name`, never `path`. `sheet` applies only to a workbook. A text file is
    copied to a folder in `scratch`, or else TMPDIR, for as long as the table is in use.
    """
    name = path.name if name is None else name
    with ExitStack() as cleanup:
        try:
            source = _source(path, name, sheet, scratch, cleanup, expected or {}, not_missing)
            table = Table(name, source, Missing(missing).but(not_missing), expected)
        except _DAMAGE as error:
            if reason := getattr(error, "strerror", None):
                raise InputError(f"{name} can't be read ({reason}): check the file") from error
            raise InputError(f"{name} is a damaged file: save or compress it again") from error
        if not table.rows:
            raise InputError(f"{name} has no rows, only names: put the data under them")
        # Every table that is derived from this one reads through that function.
        weakref.finalize(source.read, cleanup.pop_all().close)
    return table


def table_from(
    data: object, *, name: str, missing: Sequence[str] = (), not_missing: Collection[str] = ()
) -> Table:
    """Open a frame, a series, a mapping of name to column, an array or a list of rows."""
    return Table(name, memory_source(data, name), Missing(missing).but(not_missing))


def outline(
    name: str, names: list[str], rows: int, *, named: bool, image_shape: Sequence[int] | None
) -> Table:
    """A table's columns and size without its cells, which is enough to select from."""
    shape = None
    if image_shape:
        channels, height, width = image_shape
        names, shape = list(map(str, range(math.prod(image_shape)))), (channels, height, width)
    return Table(name, Source(names, rows, None, named=named, image_shape=shape))


def _source(
    path: Path,
    name: str,
    sheet: str | None,
    scratch: Path | None,
    cleanup: ExitStack,
    numbers: Collection[str],
    labels: Collection[str],
) -> Source:
    def new_file() -> Path:
        folder = Path(tempfile.mkdtemp(prefix="fewpair-", dir=scratch))
        cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        return folder / "cells"

    if path.is_dir():
        parts = parquet_parts(path)
        return parts_source(parts, name, new_file()) if parts else folder_source(path, name)
    if path.is_fifo() or path.is_char_device():
        raise InputError(f"{name} is a stream, and a table is read twice: save it to a file")
    if _start(path).startswith(_GZIP):
        path = _gunzipped(path, name, new_file())
    start = _start(path)
    if start.startswith(b"\x93NUMPY"):
        return npy_source(path, name)
    if start.startswith(b"PK\x03\x04"):
        archive = cleanup.enter_context(zipfile.ZipFile(path))
        if all(each.endswith(".npy") for each in archive.namelist()):
            from fewpair.training.tables.matrices import npz_source

            return npz_source(path, name, archive)
        if {"xl/workbook.xml", "content.xml"}.isdisjoint(archive.namelist()):
            return zip_source(archive, name)
        with archive:
            return workbook_source(path, name, sheet, archive)
    if start.startswith(b"\x89HDF"):
        # Only here, as with .npz, since SciPy's sparse matrices take a while to import.
        from fewpair.training.tables.matrices import h5ad_source

        return h5ad_source(path, name)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        return workbook_source(path, name, sheet, None)
    # A CSV's first column may well be called PAR1.
    if re.match(rb"PAR1[\x00-\x08\x0e-\x1f]", start):
        return parquet_source(path, name)
    if start.startswith((b"\x89PNG", b"\xff\xd8\xff")):
        fix = "to use images, name their folder, or a .zip of it"
        raise InputError(f"{name} is not a table, but a single image: {fix}")
    if start.startswith(b"%%MatrixMarket"):
        fix = "convert its folder with scanpy.read_10x_mtx(folder).write_h5ad(new_file)"
        raise InputError(f"{name} is a Matrix Market file, which has no names: {fix}")
    if kind := format_of(start):
        return statistical_source(path, name, kind, numbers, labels)
    if re.match(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"', start):
        return records_source(path, name, new_file())
    if not _DOCUMENT.search(name):
        return delimited_source(path, name, new_file())
    # Any text reads as a CSV of one column or with a fault, and advice on its rows would mislead.
    with suppress(InputError):
        source = delimited_source(path, name, new_file())
        if source.rows and len(source.names) > 1:
            return source
    raise not_a_table(name)


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(256)


def _gunzipped(path: Path, name: str, target: Path) -> Path:
    try:
        with gzip.open(path) as packed, target.open("wb") as file:
            while block := packed.read(1 << 20):
                file.write(block)
                if file.tell() > MAX_GUNZIPPED:
                    limit = MAX_GUNZIPPED // 10**9
                    raise TooLargeError(f"{name} unpacks to over {limit} GB: use fewer rows")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{name} is a damaged gzip file: compress it again") from error
    return target
