"""CSV, TSV and columns set apart by spaces, as spreadsheets and scripts save them."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

from fewpair.model.errors import InputError, TooLargeError
from fewpair.training.tables.duck import connection, copy_to, literal
from fewpair.training.tables.parquet import parquet_source
from fewpair.training.tables.separators import DELIMITERS, find_delimiter, is_prose, unpadded
from fewpair.training.tables.sheet import Sheet, head_of
from fewpair.training.tables.source import Source
from fewpair.training.tables.wide import WIDE, wide_source

MAX_LINE = 2_000_000
_BLOCK = 1 << 22
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
_SEP_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*\s*', re.IGNORECASE)
_PADDED = re.compile(rb'(^|[,;|\t\n]) +"')
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")
_READ = f"""FROM read_csv($path, auto_detect = false, header = false, columns = $columns,
    delim = $delimiter, skip = $skip, quote = '"', escape = '"', compression = 'none',
    hive_partitioning = false, max_line_size = {4 * MAX_LINE}, buffer_size = {8 * MAX_LINE})"""


def not_a_table(name: str) -> InputError:
    fix = "save it as CSV UTF-8, .xlsx or Parquet"
    return InputError(f"{name} is not a table that can be read: {fix}")


def delimited_source(path: Path, name: str, copy: Path) -> Source:
    encoding, padded, line_count, last_line = _scan(path)
    sample = head_of(_lines(path, name, encoding), MAX_LINE) if encoding else []
    if encoding is None or any(map(_CONTROL.search, sample)):
        raise not_a_table(name)
    declared = _SEP_LINE.fullmatch(sample[0]) if sample else None
    delimiter = declared[1] if declared else find_delimiter(sample)
    if is_prose(sample, delimiter):
        raise not_a_table(name)

    padded = padded or any(_PADDED.search(line.encode()) for line in sample if ' "' in line)

    def grid() -> Iterator[list[str]]:
        lines = islice(_lines(path, name, encoding), bool(declared), None)
        return _rows(lines, name, delimiter, padded=padded)

    # R quotes its names, unless tabs or spaces part them. Elsewhere a cell too many is a fault.
    is_quoted = bool(sample) and sample[0].startswith('"') and sample[-1].startswith('"')
    sheet = Sheet(name, grid, row_names=is_quoted or delimiter in "\t ")
    if not encoding.startswith("utf-8"):
        sheet.notes.append(f"read the text as {encoding}")
    if delimiter != "," and any(delimiter in line for line in sample):
        separators = (DELIMITERS | {" ": "spaces"}).get(delimiter, repr(delimiter))
        sheet.notes.append(f"cells are separated by {separators}")

    def copied(file: Path, delimiter: str, skip: int) -> int:
        columns = {f"c{at}": "VARCHAR" for at in range(len(sheet.labels))}
        given = {"path": literal(file), "columns": columns, "delimiter": delimiter, "skip": skip}
        with connection(name, "can't be read: is there room for temporary files?") as database:
            return copy_to(database, _READ, given, copy)

    if len(sheet.labels) > WIDE:
        source = wide_source(name, sheet.labels, sheet.rows(), copy)
    else:
        # DuckDB skips blank lines and can't place a fault, so it is trusted with the file itself
        # only if that gives a row for each line. Any other is checked, and handed over rewritten.
        skip, trusted = sheet.start + bool(declared), False
        last = [cell.strip().strip('"') for cell in last_line.split(delimiter)]
        if line_count and delimiter != " " and sheet.is_regular and sheet.ends_in_data(last):
            with suppress(InputError):
                trusted = copied(path, delimiter, skip) == line_count - skip
        if not trusted:
            with (tidy := copy.with_name("tidy")).open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows(chain([range(len(sheet.labels))], sheet.rows()))
            copied(tidy, ",", 1)
            tidy.unlink()
        source = parquet_source(copy, name, sheet.labels)
    # A spreadsheet needs the mark to know that the text is now UTF-8.
    opening = "\ufeff" * (encoding != "utf-8") + (declared[0] if declared else "")
    newline = "\r\n" if sample[0].endswith("\r\n") else "\n"
    return replace(
        source,
        first_row=sheet.start + 1,
        point_may_group=delimiter == ";",
        has_nulls=False,
        notes=sheet.notes,
        layout=replace(sheet.layout, delimiter=delimiter, newline=newline, opening=opening),
    )


def _scan(path: Path) -> tuple[str | None, bool, int, str]:
    """The encoding, whether spaces stand before quotes, the number of lines, and the last line.

    The number is 0 if DuckDB would misread them.
    """
    encoding: str | None = "utf-8"
    data, lines, padded, block = b"", 0, False, b""
    with path.open("rb") as file:
        for block in iter(lambda: file.read(_BLOCK) + file.readline(_BLOCK), b""):
            # Only bytes past ASCII say anything, and the whole file need not fit in memory.
            data = data or (b"" if block.isascii() else block)
            lines += block.count(b"\n")
            padded = padded or (b'"' in block and b' "' in block and bool(_PADDED.search(block)))
    if data:
        import chardet

        found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data))
        encoding = found["encoding"] and found["encoding"].lower()
    if padded or encoding not in ("utf-8", "utf-8-sig"):
        return encoding, padded, 0, ""
    last = block.removesuffix(b"\n").rpartition(b"\n")[2]
    return encoding, padded, lines + (not block.endswith(b"\n")), last.decode(errors="replace")


def _lines(path: Path, name: str, encoding: str) -> Iterator[str]:
    with path.open(encoding=encoding, newline="") as file:
        try:
            for line in iter(partial(file.readline, MAX_LINE + 1), ""):
                if len(line) >= MAX_LINE:
                    raise TooLargeError(
                        f"{name} has a line of over {MAX_LINE:,} characters: put each row on a "
                        "line of its own, and keep only the columns that the model needs"
                    )
                yield line.removeprefix("\ufeff")
        except UnicodeError as error:
            raise InputError(f"{name} mixes text encodings: save it as CSV UTF-8") from error


def _rows(lines: Iterator[str], name: str, delimiter: str, *, padded: bool) -> Iterator[list[str]]:
    """If it is `padded`, spaces may stand before a cell's opening quote."""
    lines = map(unpadded, lines) if delimiter == " " else lines
    done = 0
    try:
        # Strict, or a quote left open would swallow the rows after it.
        for row in csv.reader(
            lines, delimiter=delimiter, skipinitialspace=padded or delimiter == " ", strict=True
        ):
            yield row
            done += 1
    except csv.Error as error:
        raise InputError(
            f"{name}, row {done + 1} has a stray quote or an overlong cell: close the quote "
            'at the end of its cell, and write a quote inside a cell as ""'
        ) from error
