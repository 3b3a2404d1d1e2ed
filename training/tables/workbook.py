"""Excel workbooks."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from fewpair.model.errors import InputError, TooLargeError
from fewpair.training.tables.cells import spell
from fewpair.training.tables.sheet import sheet_source
from fewpair.training.tables.source import Source, quoted

MAX_UNPACKED = 200_000_000
MAX_SHEET_CELLS = 10_000_000
# The address of a cell that isn't just formatting (<c r="B7" s="1"/>).
_ADDRESS = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]{1,9})(\d{1,12})["'](?![^<>]{0,200}/>)""")


def workbook_source(path: Path, name: str) -> Source:
    """The first visible sheet with data."""
    import python_calamine as calamine

    try:
        _check_size(path, name)
        with path.open("rb") as file:
            book = calamine.CalamineWorkbook.from_filelike(file)
        for about in book.sheets_metadata:
            if (
                about.visible != calamine.SheetVisibleEnum.Visible
                or about.typ != calamine.SheetTypeEnum.WorkSheet
            ):
                continue
            sheet = book.get_sheet_by_name(about.name, load_merged_cells=False)
            rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
            if any(any(map(spell, row)) for row in rows):
                break
        else:
            raise InputError(f"{name} has no visible sheet with data: fill or unhide one")
    except (
        calamine.CalamineError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        RuntimeError,
    ) as error:
        raise InputError(f"{name} is a damaged workbook: save it again as .xlsx or CSV") from error

    def grid() -> Iterator[list[Any]]:
        return iter(rows)

    notes = [f"read the sheet {quoted(about.name)}"] if len(book.sheet_names) > 1 else []
    return sheet_source(name, grid, notes, typed=True)


def _check_size(path: Path, name: str) -> None:
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(
                f"{name} is a zip archive, but not an .xlsx workbook: unpack it, or save the "
                "table as .xlsx, CSV or .npy"
            )
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED:
            raise TooLargeError(
                f"{name} unpacks to over {MAX_UNPACKED // 10**6} MB: save the sheet as CSV"
            )
        longest = uses = 0
        for member in archive.infolist():
            with archive.open(member) as part:
                extent, shared = _measure(part)
            # A sheet is held as a full rectangle, so two far-apart cells can fill the memory.
            if extent > MAX_SHEET_CELLS:
                raise TooLargeError(
                    f"{name} has a sheet that spans over {MAX_SHEET_CELLS:,} cells: clear "
                    "any stray cells far from the table, or save the sheet as CSV"
                )
            uses = max(uses, shared)
            if member.filename.lower().endswith("sharedstrings.xml"):
                longest = max(longest, *map(len, archive.read(member).split(b"si>")))
        # A text is stored once, but copied into every cell that uses it.
        if longest * uses > 10 * MAX_UNPACKED:
            raise TooLargeError(f"{name} may hold too much text to unpack: save the sheet as CSV")


def _measure(part: IO[bytes]) -> tuple[int, int]:
    """Rows times columns from A1 to the furthest cell, and how many cells use a shared text."""
    height = width = shared = 0
    tail = b""
    while block := part.read(1 << 20):
        whole, bracket, rest = (tail + block).rpartition(b"<")
        tail = (bracket + rest)[-1000:]
        shared += whole.count(b'"s"') + whole.count(b"'s'")
        if found := _ADDRESS.findall(whole):
            letters, digits = zip(*found, strict=True)
            height = max(height, *map(int, set(digits)))
            width = max(width, *map(_column_number, set(letters)))
    return height * width, shared


def _column_number(letters: bytes) -> int:
    return sum((code - 64) * 26**power for power, code in enumerate(letters.upper()[::-1]))
