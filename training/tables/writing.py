"""Writing results as a CSV that a spreadsheet opens safely."""

import csv
import re
import secrets
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from fewpair.model.errors import InputError
from fewpair.training.tables.cells import spell
from fewpair.training.tables.source import batch_rows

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
            writer = csv.writer(file)
            writer.writerow(map(_guarded, header))
            step = batch_rows(len(header))
            for columns in chunks:
                for start in range(0, max(map(len, columns)), step):
                    cells = [_cells(column[start : start + step]) for column in columns]
                    writer.writerows(zip(*cells, strict=True))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _cells(column: np.ndarray) -> list[object]:
    if column.dtype.kind in "iuf":
        return np.where(np.isnan(column), np.array(None), column).tolist()
    return [_guarded(cell if isinstance(cell, str) else spell(cell)) for cell in column]


def _guarded(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    bare = text.strip()
    risky = text.startswith(("\t", "\r")) or (
        bare.startswith(_FORMULA_STARTS) and not _SIGNED_NUMBER.fullmatch(bare)
    )
    return "'" + text if risky else text
