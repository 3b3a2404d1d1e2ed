"""Parquet files, through a DuckDB that can reach nothing else."""

import glob
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from fewpair.model.errors import InputError, TooLargeError
from fewpair.training.tables.cells import objects
from fewpair.training.tables.source import Cells, Source, batch_rows, check_size

_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "temp_directory": "",
    "memory_limit": "2GB",
    "threads": 1,
}
_FLOATS = {"DOUBLE": np.float64, "FLOAT": np.float32}
_NATIVE = re.compile(r"DOUBLE|FLOAT|BOOLEAN|U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|DECIMAL[(\d,)]+")
_PANDAS_INDEX = re.compile(r"__index_level_\d+__")
_READ = "read_parquet(?, hive_partitioning = false)"


def parquet_source(path: Path, name: str) -> Source:
    pattern = [glob.escape(str(path.resolve()))]
    with _connection(name) as database:
        [(rows,)] = database.execute(
            "SELECT num_rows FROM parquet_file_metadata(?)", pattern
        ).fetchall()
        # DuckDB renames a repeated name, and one that differs only by case.
        schema = database.execute(
            "SELECT name, num_children FROM parquet_schema(?)", pattern
        ).fetchall()
        labels = _top_level(schema[1:])
        check_size(name, len(labels), rows)
        described = database.execute(f"DESCRIBE SELECT * FROM {_READ}", pattern).fetchall()
    types = [column[1] for column in described]
    kept = [at for at, label in enumerate(labels) if label and not _PANDAS_INDEX.fullmatch(label)]

    def batches(positions: Sequence[int]) -> Iterator[Sequence[Cells]]:
        chosen = [kept[position] for position in positions]
        select = ", ".join(_expression(f"#{at + 1}", types[at]) for at in chosen)
        with _connection(name) as database:
            result = database.execute(f"SELECT {select} FROM {_READ}", pattern)
            while batch := result.fetchmany(batch_rows(len(chosen))):
                columns = zip(chosen, zip(*batch, strict=True), strict=True)
                yield [_cells(values, types[at]) for at, values in columns]

    notes = ["left out the unnamed row index"] if len(kept) < len(labels) else []
    return Source([labels[at] for at in kept], batches, notes=notes)


@contextmanager
def _connection(name: str) -> Iterator[Any]:
    import duckdb

    try:
        with duckdb.connect(config=_SETTINGS) as database:
            database.execute("SET enable_progress_bar = false")
            yield database
    # DuckDB's own messages hold the path, which for an upload is not the user's to see.
    except duckdb.OutOfMemoryException as error:
        raise TooLargeError(
            f"{name} needs over 2 GB to unpack: write it with smaller row groups"
        ) from error
    except (duckdb.Error, UnicodeError) as error:
        raise InputError(
            f"{name} is a damaged or encrypted Parquet file: write it again"
        ) from error


def _top_level(schema: list[tuple[str, int | None]]) -> list[str]:
    """The names of the columns, from a schema tree listed depth first."""
    names = []
    nested = 0
    for label, children in schema:
        if nested:
            nested -= 1
        else:
            names.append(label.strip())
        nested += children or 0
    return names


def _expression(column: str, kind: str) -> str:
    if _NATIVE.fullmatch(kind):
        return column
    if kind == "TIMESTAMP WITH TIME ZONE":
        return f"make_timestamp(epoch_us({column}))::VARCHAR || '+00:00'"
    if kind.startswith("TIMESTAMP"):
        return f"replace({column}::VARCHAR, ' 00:00:00', '')"
    return f"{column}::VARCHAR"


def _cells(values: tuple[Any, ...], kind: str) -> Cells:
    if kind in _FLOATS:
        return np.array(values, dtype=_FLOATS[kind])
    if not _NATIVE.fullmatch(kind):
        return tuple(value or "" for value in values)
    if kind in ("INTEGER", "BIGINT") and None not in values:
        return np.array(values, dtype=np.int64)
    return objects(values)
