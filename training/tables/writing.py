"""Writing results as a CSV that a spreadsheet opens safely."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import orjson

from fewpair.model.answers.tabular import Columns, require_distinct
from fewpair.model.cells.text import spell
from fewpair.model.errors import InputError
from fewpair.model.file.archive import replacing

_BATCH_CELLS = 100_000
_NEEDS_QUOTES = re.compile(r'[",\r\n]')
_FORMULA_STARTS = ("=", "+", "-", "@")
# A signed number, or a sign alone, which is a common label.
_HARMLESS = re.compile(r"[-+]([.,]?\d[\d.,]*([eE][-+]?\d+)? ?%?)?", re.ASCII)


def refuse_overwrite(out: Path, inputs: Iterable[Path], option: str) -> None:
    if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        raise InputError(f"{out} is an input: choose another name for {option}")


def write_csv(path: Path, chunks: Iterable[Columns]) -> None:
    """Write the file whole or not at all."""
    with replacing(path) as file:
        file.writelines(csv_pieces(chunks))


def csv_pieces(chunks: Iterable[Columns]) -> Iterator[bytes]:
    """Chunks of named columns as CSV, with NaN and None as empty cells."""
    for index, chunk in enumerate(chunks):
        names, columns = zip(*chunk, strict=True)
        if not index:
            require_distinct(names)
            yield ",".join(map(_field, names)).encode() + b"\r\n"
        step = max(50, _BATCH_CELLS // len(names))
        for start in range(0, max(map(len, columns)), step):
            cells = [_cells(column[start : start + step]) for column in columns]
            lines = map(",".join, zip(*cells, strict=True))
            # Most readers would skip a blank line.
            yield "\r\n".join(line or '""' for line in lines).encode() + b"\r\n"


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
    bare = text.strip()
    is_formula = bare.startswith(_FORMULA_STARTS) and not _HARMLESS.fullmatch(bare)
    if is_formula or text.startswith(("\t", "\r")):
        # An apostrophe keeps a spreadsheet from running it.
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
