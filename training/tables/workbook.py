"""Excel and OpenDocument workbooks."""

import re
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

import numpy as np

from fewpair.model.cells.numerals import value_of
from fewpair.model.cells.text import quoted, respell, some, spell
from fewpair.model.errors import InputError, TooLargeError, nearest
from fewpair.training.tables.arrays import columns_source
from fewpair.training.tables.sheet import Sheet
from fewpair.training.tables.source import Source

MAX_UNPACKED = 200_000_000
MAX_SHEET_CELLS = 10_000_000
_DAMAGE = (BadZipFile, zlib.error, EOFError, RuntimeError, ElementTree.ParseError)
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
# The address of a cell that isn't just formatting (<c r="B7" s="1"/>).
_ADDRESS = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]{1,9})(\d{1,12})["'](?![^<>]{0,200}/>)""")


def workbook_source(path: Path, name: str, wanted: str | None, archive: ZipFile | None) -> Source:
    """The sheet that is `wanted`, or else the only visible one that could be data."""
    import python_calamine as calamine

    try:
        if archive:
            _check_size(archive, name)
        with path.open("rb") as file:
            book = calamine.CalamineWorkbook.from_filelike(file)
        titles = [
            about.name
            for about in book.sheets_metadata
            if about.typ == calamine.SheetTypeEnum.WorkSheet
            and (wanted or about.visible == calamine.SheetVisibleEnum.Visible)
        ]
        [title] = respell([wanted], titles) if wanted else [_only(book, titles, name)]
        if title not in titles:
            message = f"{name} has no sheet {quoted(title)}; {nearest(title, titles)}"
            raise InputError(message, field="sheet")
        grid = _grid(book, archive, title)
    except (calamine.CalamineError, *_DAMAGE) as error:
        message = f"{name} is a damaged or locked workbook: save it again as .xlsx or CSV"
        raise InputError(message) from error
    sheet = Sheet(name, lambda: iter(grid))
    cells = np.array(list(sheet.rows()), object).reshape(-1, len(sheet.labels))
    kept = [at for at, label in enumerate(sheet.labels) if label]
    source = columns_source(name, [sheet.labels[at] for at in kept], list(cells.T[kept]))
    notes = [f"read the sheet {quoted(title)}"] if len(book.sheet_names) > 1 else []
    return replace(
        source,
        first_row=sheet.start + 1,
        sheet=title,
        notes=notes + sheet.notes,
        layout=sheet.layout,
    )


def _only(book: Any, titles: list[str], name: str) -> str:
    if len(titles) == 1:
        return titles[0]
    ranks = {each: _rank(book.get_sheet_by_name(each, load_merged_cells=False)) for each in titles}
    if not (best := max(ranks.values(), default=0)):
        raise InputError(f"{name} has no visible sheet with data: fill or unhide one")
    rivals = [title for title in titles if ranks[title] == best]
    if len(rivals) > 1:
        message = f"{name} has several sheets that could be data, {some(rivals)}: name the sheet"
        raise InputError(message, field="sheet")
    return rivals[0]


def _rank(sheet: Any) -> int:
    """0 for an empty sheet, 1 for one of words, such as a readme, and 2 for rows of numbers."""
    rows = [[spell(cell) for cell in row if cell != ""] for row in sheet.to_python(nrows=200)]
    numbered = sum(any(value_of(cell) is not None for cell in row) for row in rows)
    return 2 if numbered >= 3 else int(any(map(any, rows)))


def _grid(book: Any, archive: ZipFile | None, title: str) -> list[list[Any]]:
    from python_calamine import MergedCellsNotSupported

    try:
        sheet = book.get_sheet_by_name(title, load_merged_cells=True)
        merged = sheet.merged_cell_ranges or []
    except MergedCellsNotSupported:
        sheet = book.get_sheet_by_name(title, load_merged_cells=False)
        merged = _ods_ranges(archive.read("content.xml"), title) if archive else []
    grid: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in merged:
        rows = grid[top : bottom + 1]
        if not rows or left >= len(rows[0]):
            continue
        # A title or a note that is merged across the table is not a row of it.
        alone = right > left and sum(cell != "" for cell in rows[0]) == 1
        for row in [] if alone else rows:
            row[left : right + 1] = [rows[0][left]] * len(row[left : right + 1])
    return grid


def _ods_ranges(content: bytes, title: str) -> Iterator[tuple[tuple[int, int], tuple[int, int]]]:
    """The first and last cell of each merged range."""
    if b"-spanned" not in content:
        return

    def count(element: ElementTree.Element, what: str) -> int:
        return int(element.get(f"{_ODS}number-{what}", 1))

    tables = ElementTree.fromstring(content).iter(f"{_ODS}table")
    top = 0
    for row in next(t for t in tables if t.get(f"{_ODS}name") == title).iter(f"{_ODS}table-row"):
        left = 0
        for cell in row:
            height, width = count(cell, "rows-spanned"), count(cell, "columns-spanned")
            if height * width > 1:
                yield (top, left), (top + height - 1, left + width - 1)
            left += count(cell, "columns-repeated")
        top += count(row, "rows-repeated")


def _check_size(archive: ZipFile, name: str) -> None:
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED:
        raise TooLargeError(f"{name} unpacks to over {MAX_UNPACKED // 10**6} MB: save it as CSV")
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
