"""From a file's bytes, which are untrusted, to an archive in the present format."""

import zipfile
import zlib
from typing import BinaryIO

import orjson
from pydantic import ValidationError

from fewpair.model.errors import ModelFileError
from fewpair.model.file.archive import MANIFEST, MAX_BYTES, Archive, Entries
from fewpair.model.file.manifest import FORMAT, Manifest
from fewpair.model.loading.format_1 import from_format_1
from fewpair.model.loading.format_2 import from_format_2

_MAX_MANIFEST_BYTES = 32 * 2**20
_MAX_ENTRIES = 12_000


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
    if MANIFEST not in entries:
        raise ModelFileError(f"it has no {MANIFEST}")
    return _archive(entries.pop(MANIFEST), Entries(entries))


def _archive(content: bytes, entries: Entries) -> Archive:
    if len(content) > _MAX_MANIFEST_BYTES:
        raise ModelFileError("its manifest is too large")
    try:
        fields = orjson.loads(content)
    except orjson.JSONDecodeError as error:
        raise ModelFileError("its manifest is not JSON") from error
    version = fields.get("format") if isinstance(fields, dict) else None
    if not isinstance(version, int):
        raise ModelFileError("its manifest has no format version")
    if version == 1:
        fields, entries = from_format_1(fields, entries)
    if version in (1, 2):
        fields, entries = from_format_2(fields, entries)
    elif version != FORMAT:
        raise ModelFileError(f"it has format {version}, and this fewpair reads up to {FORMAT}")
    try:
        return Archive(entries.entries, Manifest.model_validate(fields))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))[:80]
        raise ModelFileError(f"its manifest is wrong at {place!r}: {first['msg']}") from error
