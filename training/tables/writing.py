"""Writing results as a CSV that a spreadsheet opens safely."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import orjson

from fewpair.model.answers.tabular import Columns, require_distinct
from fewpair.model.cells.numerals import value_of
from fewpair.model.cells.text import spell
from fewpair.model.errors import InputError
from fewpair.model.file.archive import replacing

BATCH_CELLS = 100_000
_NEEDS_QUOTES = re.compile(r'["\r\n]')
# After a sign: digits, a word, more signs or a phrase, as in -1.200,5, -ve, +/- and -1 to 1.
_HARMLESS = re.compile(r"[\d.,]*|[^\W\d_]+\.?|[-+/ ]+|(?=.* )[\w .,%°-]+")
# What lets a formula call a function, a program or another sheet.
_CALLS = re.compile(r"[(|!]")


def refuse_overwrite(out: Path, inputs: Iterable[Path], option: str) -> None:
    if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        raise InputError(f"{out} is an input: choose another name for {option}")


def write_csv(path: Path, chunks: Iterable[Columns]) -> None:
    write_pieces(path, csv_pieces(chunks))


def write_pieces(path: Path, pieces: Iterable[bytes]) -> None:
    """Write the file whole or not at all."""
    with replacing(path) as file:
        file.writelines(pieces)


def csv_pieces(chunks: Iterable[Columns]) -> Iterator[bytes]:
    """Chunks of named columns as CSV, with NaN and None as empty cells."""
    for index, chunk in enumerate(chunks):
        names, columns = zip(*chunk, strict=True)
        if not index:
            require_distinct(names)
            yield line_writer(",")(names).encode() + b"\r\n"
        step = max(50, BATCH_CELLS // len(names))
        for start in range(0, max(map(len, columns)), step):
            cells = [texts(column[start : start + step]) for column in columns]
            for at in (at for at, column in enumerate(columns) if column.dtype.kind not in "iuf"):
                cells[at] = [_field(each, ",") for each in cells[at]]
            lines = map(",".join, zip(*cells, strict=True))
            # Most readers would skip a blank line.
            yield "\r\n".join(each or '""' for each in lines).encode() + b"\r\n"


def as_text(cells: Iterable[object]) -> list[str]:
    """Text stays as it is, spaces and all."""
    return [cell if isinstance(cell, str) else spell(cell) for cell in cells]


def texts(column: np.ndarray, mark: str = ".") -> list[str]:
    if column.dtype.kind not in "iuf":
        return as_text(column)
    # orjson writes the shortest exact digits, ten times as fast as repr().
    plain = np.ascontiguousarray(column, np.float64 if column.dtype.kind == "f" else None)
    written = orjson.dumps(plain, option=orjson.OPT_SERIALIZE_NUMPY)
    cells = written[1:-1].replace(b"null", b"").decode().split(",")
    for row in np.flatnonzero(np.isinf(column)):
        cells[row] = str(column[row])
    return cells if mark == "." else [cell.replace(".", mark) for cell in cells]


def line_writer(delimiter: str) -> Callable[[Sequence[str]], str]:
    """From a row's cells to its line, with no ending."""
    own = re.escape(delimiter)
    # Most lines have none of these marks, and no signed cell but a plain number.
    marks = '"\r\n\t=@'.replace(delimiter, "")
    needs_care = re.compile(rf"[{marks}]|[-+](?<![^\s{own}].)(?![\d.,]*\d(?:{own}|$))")

    def line(cells: Sequence[str]) -> str:
        joined = delimiter.join(cells)
        is_plain = delimiter != " " and joined.count(delimiter) < len(cells)
        if is_plain and not needs_care.search(joined):
            return joined
        return delimiter.join(_field(each, delimiter) for each in cells)

    return line


def _field(text: str, delimiter: str) -> str:
    # An apostrophe keeps a spreadsheet from running it.
    text = "'" + text if could_run(text) else text
    if delimiter in text or _NEEDS_QUOTES.search(text) or (not text and delimiter == " "):
        return '"' + text.replace('"', '""') + '"'
    return text


def could_run(text: str) -> bool:
    bare = text.strip()
    if text.startswith(("\t", "\r")) or bare.startswith(("=", "@")):
        return True
    if not bare.startswith(("+", "-")) or _HARMLESS.fullmatch(bare, 1):
        return False
    return value_of(bare) is None or bool(_CALLS.search(bare))
