"""A DuckDB that can reach nothing else. Users' text goes to it only as parameters."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from fewpair.model.errors import InputError, TooLargeError

_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "temp_directory": "",
    "memory_limit": "2GB",
    "threads": 1,
    "enable_external_file_cache": False,
}


@cache
def _database() -> Any:
    """Starting one takes longer than reading a small table."""
    import duckdb

    return duckdb.connect(config=_SETTINGS)


@contextmanager
def connection(name: str, damage: str) -> Iterator[Any]:
    """DuckDB's own messages hold the path, which for an upload is not the user's to see."""
    import duckdb

    try:
        with _database().cursor() as database:
            database.execute("SET enable_progress_bar = false")
            yield database
    except duckdb.OutOfMemoryException as error:
        message = f"{name} needs over 2 GB to unpack: use fewer columns, or smaller row groups"
        raise TooLargeError(message) from error
    except (duckdb.Error, UnicodeError) as error:
        # A damaged file can leave it unusable.
        _database.cache_clear()
        raise InputError(f"{name} {damage}") from error


def literal(path: Path) -> str:
    """DuckDB reads every path as a pattern."""
    return glob.escape(str(path.resolve()))


def copy_to(database: Any, query: str, parameters: dict[str, Any], target: Path) -> int:
    """Keep a query's rows as Parquet, from which any columns and rows are quick to read."""
    options = "FORMAT parquet, COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 0"
    statement = f"COPY ({query}) TO $target ({options}, ROW_GROUP_SIZE 32768)"
    [(rows,)] = database.execute(statement, parameters | {"target": str(target)}).fetchall()
    return rows
