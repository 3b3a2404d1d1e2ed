"""The model file as a container: a zip of a manifest, .npy arrays and ONNX graphs."""

import io
import os
import secrets
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from fewpair.model.arrays import MAX_MAGNITUDE, Floats
from fewpair.model.errors import ModelFileError
from fewpair.model.file.manifest import Manifest

MAX_BYTES = 256 * 2**20  # packed or unpacked
MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Entries:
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


@dataclass(frozen=True)
class Archive(Entries):
    manifest: Manifest

    def pack(self) -> bytes:
        """The same model gives the same bytes: entries carry no time."""
        buffer = io.BytesIO()
        manifest = self.manifest.model_dump_json().encode()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, content in {MANIFEST: manifest, **self.entries}.items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)
        return buffer.getvalue()


def array_bytes(array: Floats) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, np.ascontiguousarray(array, "<f8"), allow_pickle=False)
    return buffer.getvalue()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path`, and its permissions, once it is whole and on disk."""
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        old = path.stat() if path.exists() else None
        # Private until it has the old permissions: whoever opens it sooner could read on.
        mode = 0o600 if old else 0o666
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if old:
                _inherit(file.fileno(), old)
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


def _inherit(descriptor: int, old: os.stat_result) -> None:
    mode = old.st_mode & 0o777
    # Only root may give a file away, and some disks have neither owners nor permissions.
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
        with suppress(OSError):
            os.fchown(descriptor, owner, group)
    if os.fstat(descriptor).st_gid != old.st_gid:
        mode &= ~0o070  # they were meant for another group
    with suppress(OSError):
        os.fchmod(descriptor, mode)
