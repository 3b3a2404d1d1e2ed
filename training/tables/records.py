"""JSON lines, or one JSON array: an object is a row, and its keys are the columns."""

from pathlib import Path

from fewpair.model.errors import InputError
from fewpair.training.tables.duck import connection, copy_to, literal
from fewpair.training.tables.parquet import parquet_source
from fewpair.training.tables.source import Source, check_size

_OBJECTS = "read_json_objects($path, format = 'auto', hive_partitioning = false)"
_KEYS = f"""SELECT keys FROM (SELECT json_keys(json) AS keys, row_number() OVER () AS row
    FROM {_OBJECTS}) GROUP BY keys ORDER BY min(row)"""
_FIX = "give one JSON object on each line, in UTF-8"


def records_source(path: Path, name: str, folder: Path) -> Source:
    file = {"path": literal(path)}
    with connection(name, f"is not valid JSON lines: {_FIX}") as database:
        listings = database.execute(_KEYS, file).fetchall()
        keys = list(dict.fromkeys(key for (listing,) in listings for key in listing or () if key))
        if not keys:
            raise InputError(f"{name} has no named values: {_FIX}")
        check_size(name, len(keys))
        # As text, since DuckDB would guess the order of a date's day and month.
        pointers = ["/" + key.replace("~", "~0").replace("/", "~1") for key in keys]
        cells = f"SELECT json_extract_string(json, $pointers) AS cells FROM {_OBJECTS}"
        select = ", ".join(f"cells[{at + 1}] AS c{at}" for at in range(len(keys)))
        query = f"SELECT {select} FROM ({cells})"
        copy_to(database, query, file | {"pointers": pointers}, folder / "cells")
    return parquet_source(folder / "cells", name, [key.strip() for key in keys])
