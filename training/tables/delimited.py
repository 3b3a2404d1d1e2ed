"""CSV and TSV files, as spreadsheets and scripts save them."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path

import charset_normalizer

from fewpair.model.cells import EMPTY_MARKERS
from fewpair.model.errors import InputError, TooLargeError
from fewpair.training.tables.cells import number
from fewpair.training.tables.sheet import sheet_source
from fewpair.training.tables.source import Source

MAX_LINE = 2_000_000
_SAMPLE = 1 << 18
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# In order of preference: a comma may also be a decimal mark, and the others can't.
_DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_SEP_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*\s*', re.IGNORECASE)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")


def delimited_source(path: Path, name: str) -> Source:
    encoding = _encoding(path, name)
    sample = _sample(_lines(path, name, encoding))
    if any(map(_CONTROL.search, sample)):
        raise _not_a_table(name)
    declared = _SEP_LINE.fullmatch(sample[0]) if sample else None
    delimiter = declared[1] if declared else _delimiter(sample)

    def grid() -> Iterator[list[str]]:
        lines = islice(_lines(path, name, encoding), 1 if declared else 0, None)
        done = 0
        try:
            for line in lines:
                if '"' in line:
                    # Strict, or a quote left open would swallow the rows after it.
                    rest = chain([line], lines)
                    yield next(
                        csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
                    )
                else:
                    # Twice as fast as the csv module.
                    yield line.rstrip("\r\n").split(delimiter)
                done += 1
        except csv.Error as error:
            raise InputError(
                f"{name}, row {done + 1} has a stray quote or an overlong cell: close the quote "
                'at the end of its cell, and write a quote inside a cell as ""'
            ) from error

    notes = [] if encoding == "utf_8" else [f"read the text as {encoding.replace('_', '-')}"]
    if delimiter != "," and any(delimiter in line for line in sample):
        notes.append(f"cells are separated by {_DELIMITERS.get(delimiter, repr(delimiter))}")
    return sheet_source(name, grid, notes, typed=False, point_may_group=delimiter == ";")


def _encoding(path: Path, name: str) -> str:
    with path.open("rb") as file:
        # Only bytes past ASCII say anything, and a large file's first may come late.
        blocks = iter(partial(file.read, _SAMPLE), b"")
        sample = next((block for block in blocks if not block.isascii()), b"")
        sample += file.read(_SAMPLE)
        # Don't end in the middle of a character.
        while not sample[-1:].isascii() and len(sample) < 2 * _SAMPLE + 4096:
            if not (more := file.read(2)):
                break
            sample += more
    match = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=1.0).best()
    if match is None:
        raise _not_a_table(name)
    return match.encoding


def _lines(path: Path, name: str, encoding: str) -> Iterator[str]:
    with path.open(encoding=encoding, newline="") as file:
        try:
            first = file.readline(MAX_LINE + 1).removeprefix("\ufeff")
            for line in chain([first], iter(partial(file.readline, MAX_LINE + 1), "")):
                if len(line) >= MAX_LINE:
                    raise TooLargeError(
                        f"{name} has a line of over {MAX_LINE:,} characters: put each row on a "
                        "line of its own, and keep only the columns that the model needs"
                    )
                yield line
        except UnicodeError as error:
            raise InputError(f"{name} mixes text encodings: save it as CSV UTF-8") from error


def _sample(lines: Iterator[str]) -> list[str]:
    sample: list[str] = []
    length = 0
    for line in islice(lines, 200):
        sample.append(line)
        length += len(line)
        if length > MAX_LINE:
            break
    return sample


def _delimiter(sample: list[str]) -> str:
    """The delimiter that cuts the most rows to one width."""
    lines = [line for line in sample if line.strip()]
    # One column of decimal commas is saved without quotes, and has no delimiter at all.
    if lines and "," not in lines[0] and not any(d in line for d in "\t;|" for line in lines):
        cells = [line.strip() for line in lines[1:]]
        if all(cell in EMPTY_MARKERS or number(cell, ",") is not None for cell in cells):
            return ";" if any("," in cell for cell in cells) else ","
    scores = {delimiter: _agreement(lines, delimiter) for delimiter in _DELIMITERS}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] else ","


def _agreement(lines: list[str], delimiter: str) -> int:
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


def _not_a_table(name: str) -> InputError:
    return InputError(
        f"{name} is not a table that can be read: save it as CSV UTF-8, .xlsx, Parquet or .npy"
    )
