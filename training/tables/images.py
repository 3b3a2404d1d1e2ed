"""Folders of PNG and JPEG files, and zip files of such folders. An image is a row."""

import io
import math
import struct
import zipfile
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image, ImageOps, JpegImagePlugin, PngImagePlugin

from fewpair.model.cells.text import quoted
from fewpair.model.errors import InputError, TooLargeError
from fewpair.model.file.archive import replacing
from fewpair.training.tables.arrays import MAX_PIXELS, block_source
from fewpair.training.tables.source import Source, check_size

MAX_FILES = 200_000
MAX_FILE_BYTES = 16_000_000
MAX_UNPACKED = 2_000_000_000
SUFFIXES = (".png", ".jpg", ".jpeg")
_GREY = ("1", "L", "LA", "I", "I;16")
_DAMAGE = (SyntaxError, ValueError, OSError, EOFError, RuntimeError, struct.error, zlib.error)

# From a file's name to its content.
Read = Callable[[str], bytes]


def folder_source(path: Path, name: str) -> Source:
    sizes = {each.name: each.stat().st_size for each in path.iterdir() if each.is_file()}
    return _source(name, sizes, lambda file: (path / file).read_bytes())


def zip_source(archive: zipfile.ZipFile, name: str) -> Source:
    listed = [each for each in archive.infolist() if _is_image(each.filename)]
    # A document has pictures in it too.
    if not listed or {"[Content_Types].xml", "mimetype"}.intersection(archive.namelist()):
        fix = "unpack it, or save its table as CSV or .xlsx"
        raise InputError(f"{name} is not a table, but a document or some other zip archive: {fix}")
    folders = sorted({str(PurePosixPath(each.filename).parent) for each in listed})
    if len(folders) > 1:
        raise InputError(
            f"{name} has images in several folders, such as {quoted(folders[0])} and "
            f"{quoted(folders[1])}: zip each folder by itself"
        )
    if any(each.compress_type > zipfile.ZIP_DEFLATED for each in listed):
        raise InputError(f"{name} is compressed by another method than deflate: zip it again")
    if sum(each.file_size for each in listed) > MAX_UNPACKED:
        raise TooLargeError(f"{name} unpacks to over {MAX_UNPACKED // 10**9} GB: use fewer images")
    members = {PurePosixPath(each.filename).name: each for each in listed}

    def read(file: str) -> bytes:
        # Reading just the declared size bounds the memory that a false size can take.
        with archive.open(members[file]) as content:
            return content.read(members[file].file_size)

    return _source(name, {file: each.file_size for file, each in members.items()}, read)


def stem(file: str) -> str:
    """A file's name without its image suffix: what pairs it with another."""
    return file.rpartition(".")[0] if file.lower().endswith(SUFFIXES) else file


def write_images(folder: Path, names: Sequence[str], pixels: np.ndarray) -> None:
    """Write pixels [row, channel, height, width] in [0, 1] as NAME.png, each whole or not at all.

    A name's own .png or .jpg is dropped. The folder is made if it is missing.
    """
    if pixels.shape[1] > 4:
        raise InputError(f"a PNG can't hold {pixels.shape[1]} channels: write a table instead")
    folder.mkdir(parents=True, exist_ok=True)
    for name, image in zip(names, pixels, strict=True):
        with replacing(folder / Path(stem(name).replace("\\", "/") + ".png").name) as file:
            file.write(png(image))


def png(pixels: np.ndarray) -> bytes:
    """[channel, height, width] in [0, 1] as a PNG file."""
    levels = np.rint(pixels.clip(0, 1) * 255).astype(np.uint8).transpose(1, 2, 0)
    buffer = io.BytesIO()
    Image.fromarray(levels[..., 0] if len(pixels) == 1 else levels).save(buffer, "PNG")
    return buffer.getvalue()


def _is_image(file: str) -> bool:
    # Dot files are hidden, and macOS adds one beside every file that it zips.
    return file.lower().endswith(SUFFIXES) and not PurePosixPath(file).name.startswith(".")


def _listing(name: str, sizes: dict[str, int]) -> list[str]:
    files = sorted(filter(_is_image, sizes), key=stem)
    if not files:
        raise InputError(
            f"{name} has no PNG, JPEG or Parquet files: name the folder that holds them"
        )
    if len(files) > MAX_FILES:
        raise TooLargeError(f"{name} has {len(files):,} images, and the limit is {MAX_FILES:,}")
    for before, file in zip([None, *files], files, strict=False):
        if before and stem(before) == stem(file):
            raise InputError(f"{name} has both {quoted(before)} and {quoted(file)}: keep one")
        if sizes[file] > MAX_FILE_BYTES:
            limit = MAX_FILE_BYTES // 10**6
            raise TooLargeError(f"{name}, {quoted(file)} is over {limit} MB: make it smaller")
    return files


def _source(name: str, sizes: dict[str, int], read: Read) -> Source:
    files = _listing(name, sizes)
    width, height = _image(name, files[0], read).size
    check_size(name, width * height, len(files), MAX_PIXELS)

    def checked(file: str) -> Image.Image:
        image = _image(name, file, read)
        if image.size != (width, height):
            raise InputError(
                f"{name}, {quoted(file)} is {image.width} × {image.height} pixels, but "
                f"{quoted(files[0])} is {width} × {height}: resize them all to one size"
            )
        return image

    # All of them now, so that a damaged image is refused when the folder is uploaded.
    kinds = {(image.mode, image.has_transparency_data) for image in map(checked, files)}
    shape = (1 if all(mode in _GREY for mode, _ in kinds) else 3, height, width)
    check_size(name, math.prod(shape), len(files), MAX_PIXELS)

    def block(rows: slice) -> np.ndarray:
        return np.array([_pixels(checked(file))[: shape[0]].ravel() for file in files[rows]])

    others = sum(not _is_image(file) and not file.startswith(".") for file in sizes)
    notes = [f"left out {others} files that are not PNG or JPEG"] if others else []
    if any(transparent for _, transparent in kinds):
        notes.append("laid any transparent pixels over white")
    source = block_source(math.prod(shape), len(files), block)
    return replace(source, image_shape=shape, row_names=files, notes=notes)


def _image(name: str, file: str, read: Read) -> Image.Image:
    """The way up that a viewer shows it. Its size is checked before it is unpacked."""
    try:
        content = read(file)
        is_png = content.startswith(b"\x89PNG")
        kind = PngImagePlugin.PngImageFile if is_png else JpegImagePlugin.JpegImageFile
        image = kind(io.BytesIO(content))
        if image.width * image.height * (1 if image.mode in _GREY else 3) <= MAX_PIXELS:
            return ImageOps.exif_transpose(image)
    except (zipfile.BadZipFile, *_DAMAGE) as error:
        message = f"{name}, {quoted(file)} is damaged, or not a PNG or JPEG: replace or remove it"
        raise InputError(message) from error
    raise TooLargeError(
        f"{name}, {quoted(file)} is {image.width} × {image.height} pixels, and the limit "
        f"is {MAX_PIXELS:,} values (256 × 256 in colour): make the images smaller"
    )


def _pixels(image: Image.Image) -> np.ndarray:
    """[3, height, width] in [0, 1]."""
    if image.mode.startswith("I"):
        return np.stack([np.asarray(image) / 65535] * 3)
    pixels = np.asarray(image.convert("RGBA")).transpose(2, 0, 1) / 255
    return pixels[:3] * pixels[3] + (1 - pixels[3])
