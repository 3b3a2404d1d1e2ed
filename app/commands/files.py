"""The commands' files: where they may write, and a table as a model's rows."""

import sys
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from fewpair.model.cells import Spelling
from fewpair.model.cells.text import quoted
from fewpair.model.errors import InputError
from fewpair.model.file.archive import MANIFEST, MAX_BYTES
from fewpair.model.model import Model
from fewpair.training.selection import require_columns
from fewpair.training.tables import Table, open_table, refuse_overwrite

TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".gz", ".xlsx", ".xls", ".ods", ".parquet", ".npy")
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


def require_replaceable_by_model(out: Path) -> None:
    """A slip in `--out` must not cost a file of another kind. A model of any format may go."""
    if not out.is_file() or not out.stat().st_size:
        return
    # A damaged or encrypted zip raises errors of many kinds.
    with suppress(Exception), zipfile.ZipFile(out) as file:
        if b'"y_columns"' in file.open(MANIFEST).read(MAX_BYTES):
            return
    raise InputError(f"{out} exists and is not a model: choose another name for --out")


def open_for(model: Model, path: Path, missing: Sequence[str] | None, sheet: str | None) -> Table:
    """What meant empty in training means empty here too, and numbers keep their unit."""
    columns = [*model.manifest.x_columns, *model.manifest.y_columns]
    spellings: dict[str, Spelling] = {
        column.name: column.spelling for column in columns if hasattr(column, "spelling")
    }
    markers = [*map(str, model.manifest.missing), *(missing or [])]
    table = open_table(path, missing=markers, sheet=sheet, expected=spellings)
    table = table.respelled(list(dict.fromkeys(column.name for column in columns)))
    for name in filter(spellings.__contains__, table.names):
        found, trained = table.finding(name).spelling.unit, spellings[name].unit
        if found and trained and found != trained:
            raise InputError(
                f"{table.name} has column {quoted(name)} in {quoted(found)}, but the model was "
                f"trained on {quoted(trained)}: convert it",
                column=name,
            )
    for note in table.notes:
        print(f"Note: {table.name}: {note}", file=sys.stderr)
    return table


def side_names(table: Table, names: list[str], shape: tuple[int, int, int] | None) -> list[str]:
    """The table's names for a side's columns. An array's go by position."""
    if shape and table.image_shape and shape != table.image_shape:
        raise InputError(f"{table.name} has images of {table.image_shape}, and the model {shape}")
    if table.named:
        require_columns(table, names)
        return names
    if len(table.names) == len(names):
        return names if set(names) == set(table.names) else table.names
    if shape or not set(names) <= set(table.names):
        message = f"{table.name} has {len(table.names)} columns, and the model has {len(names)}"
        raise InputError(message)
    return names


def x_chunks(model: Model, table: Table, size: int) -> Iterator[np.ndarray]:
    """[row, cell], for `model.conditional`."""
    names = side_names(table, model.x_columns, model.x_shape)
    columns = zip(names, model.manifest.x_columns, strict=True)
    text = {name for name, column in columns if column.kind != "number"}
    return (np.stack(cells, axis=1) for cells in table.chunks(names, text=text, size=size))
