"""The commands' files: where they may write, and how a table is opened."""

import sys
import tempfile
import zipfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from fewpair.app.tabular.reading import open_for
from fewpair.model.errors import InputError
from fewpair.model.file.archive import MANIFEST, MAX_BYTES
from fewpair.model.model import Model
from fewpair.training.tables import Table, refuse_overwrite

TABLE_SUFFIXES = (
    ".csv",
    ".tsv",
    ".jsonl",
    ".gz",
    ".xlsx",
    ".xls",
    ".ods",
    ".parquet",
    ".npy",
    ".npz",
    ".h5ad",
    ".dta",
    ".sav",
    ".sas7bdat",
    ".xpt",
)
Several = list[str] | None
Missing = Annotated[
    list[str] | None, typer.Option(metavar="VALUE", help="A cell value that means empty.")
]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="The sheet of a workbook.")]


def require_writable(out: Path, inputs: Iterable[Path]) -> None:
    """Find out before the work, not after it."""
    if out.is_dir():
        raise InputError(f"can't write {out}: it is a folder")
    if out.exists() and not out.is_file():
        raise InputError(f"can't write {out}: name an ordinary file")
    refuse_overwrite(out, inputs, "--out")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out.parent).close()
    except OSError as error:
        raise InputError(f"can't write {out}: {error.strerror}") from error


def require_writable_csv(out: Path, inputs: Iterable[Path]) -> None:
    if out.suffix.lower() != ".csv":
        raise InputError("--out must be a .csv file")
    require_writable(out, inputs)


def require_replaceable_by_model(out: Path) -> None:
    """A slip in `--out` must not cost a file of another kind. A model of any format may go."""
    if not out.is_file() or not out.stat().st_size:
        return
    # A damaged or encrypted zip raises errors of many kinds.
    with suppress(Exception), zipfile.ZipFile(out) as file:
        if b'"y_columns"' in file.open(MANIFEST).read(MAX_BYTES):
            return
    raise InputError(f"{out} exists and is not a model: choose another name for --out")


def open_noting(
    model: Model,
    path: Path,
    missing: Sequence[str] | None,
    sheet: str | None,
    action: str = "predict",
) -> Table:
    table = open_for(model, path, missing or [], sheet, action=action)
    for note in table.notes:
        print(f"Note: {table.name}: {note}", file=sys.stderr)
    return table
