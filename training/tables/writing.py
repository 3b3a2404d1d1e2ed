"""Writing results as a CSV that a spreadsheet opens safely."""

import re
import secrets
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import orjson

from fewpair.model.cells.text import spell
from fewpair.model.errors import InputError

_BATCH_CELLS = 100_000
_NEEDS_QUOTES = re.compile(r'[",\r\n]')
_FORMULA_STARTS = ("=", "+", "-", "@")
_SIGNED_NUMBER = re.compile(r"[-+](\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)


def refuse_overwrite(out: Path, inputs: Iterable[Path], option: str) -> None:
    if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        raise InputError(f"{out} is an input: choose another name for {option}")


def write_csv(path: Path, header: Sequence[str], chunks: Iterable[Sequence[np.ndarray]]) -> None:
    """Write chunks of columns, with NaN and None as empty cells.

    The file appears whole or not at all: on any failure, what was at `path` stays.
    """
    # Not tempfile, whose files only their owner may read.
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with partial.open("x", encoding="utf-8", newline="") as file:
            file.write(",".join(map(_field, header)) + "\r\n")
            step = max(50, _BATCH_CELLS // len(header))
            for columns in chunks:
                for start in range(0, max(map(len, columns)), step):
                    cells = [_cells(column[start : start + step]) for column in columns]
                    lines = map(",".join, zip(*cells, strict=True))
                    # Most readers would skip a blank line.
                    file.write("\r\n".join(line or '""' for line in lines) + "\r\n")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _cells(column: np.ndarray) -> list[str]:
    if column.dtype.kind not in "iuf":
        return [_field(cell if isinstance(cell, str) else spell(cell)) for cell in column]
    # orjson writes the shortest exact digits, ten times as fast as repr().
    plain = np.ascontiguousarray(column, np.float64 if column.dtype.kind == "f" else None)
    written = orjson.dumps(plain, option=orjson.OPT_SERIALIZE_NUMPY)
    cells = written[1:-1].replace(b"null", b"").decode().split(",")
    for row in np.flatnonzero(np.isinf(column)):
        cells[row] = str(column[row])
    return cells


def _field(text: str) -> str:
    text = _guarded(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _guarded(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    bare = text.strip()
    risky = text.startswith(("\t", "\r")) or (
        bare.startswith(_FORMULA_STARTS) and not _SIGNED_NUMBER.fullmatch(bare)
    )
    return "'" + text if risky else text
