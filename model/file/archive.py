"""The model file as a container: a zip of a manifest, .npy arrays and ONNX graphs."""

import io
import os
import secrets
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
import orjson
from pydantic import ValidationError

from fewpair.model.arrays import MAX_MAGNITUDE, Floats
from fewpair.model.errors import ModelFileError
from fewpair.model.file.manifest import FORMAT, Manifest

MAX_BYTES = 256 * 2**20  # packed or unpacked
_MAX_MANIFEST_BYTES = 32 * 2**20
_MAX_ENTRIES = 512
_MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Archive:
    manifest: Manifest
    entries: Mapping[str, bytes]

    def entry(self, name: str) -> bytes:
        if name not in self.entries:
            raise ModelFileError(f"it has no {name}")
        return self.entries[name]

    def array(self, name: str, shape: tuple[int | None, ...]) -> Floats:
        """A finite float64 array of this shape, where None is any size."""
        content = self.entry(name)
        try:
            array = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
        except Exception as error:  # a bad header raises anything from Python's parser
            raise ModelFileError(f"its {name} is not a plain .npy array") from error
        fits = array.ndim == len(shape) and all(
            wanted in (None, size) for wanted, size in zip(shape, array.shape, strict=True)
        )
        if array.dtype != np.float64 or not fits:
            raise ModelFileError(f"its {name} does not fit the manifest")
        if not np.isfinite(array).all():
            raise ModelFileError(f"its {name} is not finite")
        if abs(array).max(initial=0.0) > MAX_MAGNITUDE:
            raise ModelFileError(f"its {name} has numbers that are too large")
        return array

    def pack(self) -> bytes:
        """The same model gives the same bytes: entries carry no time."""
        buffer = io.BytesIO()
        manifest = self.manifest.model_dump_json().encode()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, content in {_MANIFEST: manifest, **self.entries}.items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)
        return buffer.getvalue()


def array_bytes(array: Floats) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, np.ascontiguousarray(array, "<f8"), allow_pickle=False)
    return buffer.getvalue()


def unpack(source: BinaryIO) -> Archive:
    try:
        with zipfile.ZipFile(source) as archive:
            listed = archive.infolist()
            if len(listed) > _MAX_ENTRIES:
                raise ModelFileError(f"it has more than {_MAX_ENTRIES} entries")
            if sum(each.file_size for each in listed) > MAX_BYTES:
                raise ModelFileError(f"it unpacks to more than {MAX_BYTES >> 20} MiB")
            if any(each.compress_type > zipfile.ZIP_DEFLATED for each in listed):
                raise ModelFileError("it is compressed by another method than deflate")
            # Reading just the declared size bounds the memory that a false size can take.
            entries = {each.filename: archive.open(each).read(each.file_size) for each in listed}
    except ModelFileError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
        raise ModelFileError("it is cut short, damaged or not a zip file") from error
    if _MANIFEST not in entries:
        raise ModelFileError(f"it has no {_MANIFEST}")
    return Archive(_manifest(entries.pop(_MANIFEST)), entries)


def _manifest(content: bytes) -> Manifest:
    if len(content) > _MAX_MANIFEST_BYTES:
        raise ModelFileError("its manifest is too large")
    try:
        fields = orjson.loads(content)
    except orjson.JSONDecodeError as error:
        raise ModelFileError("its manifest is not JSON") from error
    version = fields.get("format") if isinstance(fields, dict) else None
    if not isinstance(version, int):
        raise ModelFileError("its manifest has no format version")
    if version != FORMAT:
        raise ModelFileError(f"it has format {version}, and this fewpair reads format {FORMAT}")
    try:
        return Manifest.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))[:80]
        raise ModelFileError(f"its manifest is wrong at {place!r}: {first['msg']}") from error


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is whole and on disk."""
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.filename == str(partial):
            error.filename, error.filename2 = str(path), None
        raise
    finally:
        partial.unlink(missing_ok=True)
