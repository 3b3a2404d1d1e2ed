"""CSV, TSV and columns set apart by spaces, as spreadsheets and scripts save them."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

from fewpair.model.cells.numerals import value_of
from fewpair.model.cells.text import EMPTY_MARKERS
from fewpair.model.errors import InputError, TooLargeError
from fewpair.training.tables.body import is_value
from fewpair.training.tables.duck import connection, copy_to, literal
from fewpair.training.tables.header import is_word
from fewpair.training.tables.parquet import parquet_source
from fewpair.training.tables.sheet import Sheet, head_of
from fewpair.training.tables.source import Source
from fewpair.training.tables.wide import WIDE, wide_source

MAX_LINE = 2_000_000
_BLOCK = 1 << 22
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
# In order of preference: a comma may also be a decimal mark, and the others can't.
_DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_SEP_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*\s*', re.IGNORECASE)
_QUOTED = re.compile(r'"[^"]*"')
_PARTING_COMMA = re.compile(r"\D,|,\D")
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
    delimiter = declared[1] if declared else _delimiter(sample)
    if _is_prose(sample, delimiter):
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
        separators = (_DELIMITERS | {" ": "spaces"}).get(delimiter, repr(delimiter))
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


def _is_prose(sample: list[str], delimiter: str) -> bool:
    """Whether it is mostly different sentences, in no columns and with no numbers beside them."""
    lines = [line.strip() for line in sample if line.strip()]
    sentences = {
        line for line in lines if line.count(" ") > 3 and sum(map(str.isalpha, line.split())) > 3
    }
    if 2 * sum(map(len, sentences)) <= sum(map(len, lines)):
        return False
    cells = ([cell.strip('" ') for cell in line.split(delimiter)] for line in lines)
    with_values = sum(any(map(is_value, own)) for own in cells) if delimiter != " " else 0
    return with_values < 2 and _agreement(lines, delimiter) < 0.8 * len(lines)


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
    lines = map(_unpadded, lines) if delimiter == " " else lines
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


def _unpadded(line: str) -> str:
    """numpy.savetxt puts a # before the names."""
    return line.strip().removeprefix("# ")


def _delimiter(sample: list[str]) -> str:
    """The delimiter that cuts the most rows to one width."""
    lines = [line for line in sample if line.strip()]
    # One column of decimal commas is saved without quotes, and has no delimiter at all.
    if lines and "," not in lines[0] and not any(d in line for d in "\t;|" for line in lines):
        cells = [line.strip() for line in lines[1:]]
        if all(cell in EMPTY_MARKERS or value_of(cell) is not None for cell in cells):
            return ";" if any("," in cell for cell in cells) else ","
    scores = {delimiter: _agreement(lines, delimiter) for delimiter in _DELIMITERS}
    best = max(scores, key=scores.__getitem__)
    # Spaces are also found within cells. Decimal commas aside, they are the last resort.
    unquoted = (_QUOTED.sub("", line) for line in lines)
    weak = not scores[best] or (best == "," and not any(map(_PARTING_COMMA.search, unquoted)))
    if weak and _is_spaced(lines):
        return " "
    return best if scores[best] else ","


def _is_spaced(lines: list[str]) -> bool:
    """Whether spaces cut most rows to one width, with names on top and a number below."""
    stripped = list(map(_unpadded, lines))
    if _agreement(stripped, " ") <= len(lines) / 2:
        return False
    rows = list(csv.reader(stripped, delimiter=" ", skipinitialspace=True))
    [(width, _)] = Counter(map(len, rows)).most_common(1)
    # R gives its row names no name.
    header = next(row for row in rows if len(row) == width or len(row) == width - 1 > 1)
    last = next(row for row in reversed(rows) if len(row) == width)
    return all(map(is_word, header)) and not all(map(is_word, last))


def _agreement(lines: list[str], delimiter: str) -> int:
    if not any(delimiter in line for line in lines):
        return 0
    try:
        widths = [len(row) for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True)]
    except csv.Error:
        return 0
    split = Counter(width for width in widths if width > 1)
    if not split:
        return 0
    # A semicolon in the odd cell of a one-column file doesn't make it a delimiter.
    rest = widths[next(at for at, width in enumerate(widths) if width > 1) :]
    if widths[0] == 1 and split.total() <= max(1, len(rest) / 2):
        return 0
    return max(split.values())
