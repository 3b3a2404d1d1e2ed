"""JSON lines, or one JSON array: an object is a row, and its keys are the columns."""

from dataclasses import replace
from pathlib import Path

from fewpair.model.errors import InputError
from fewpair.training.tables.duck import connection, copy_to, literal
from fewpair.training.tables.parquet import parquet_source
from fewpair.training.tables.source import Source, check_size

_OBJECTS = "read_json_objects($path, format = 'auto', hive_partitioning = false)"
_KEYS = f"""SELECT keys, bool_or('DOUBLE' IN types), bool_and(['ARRAY', 'OBJECT'] @> types) FROM (
    SELECT json_keys(json) AS keys, json_type(json, '$.*') AS types, row_number() OVER () AS row
    FROM {_OBJECTS}) GROUP BY keys ORDER BY min(row)"""
_FIX = "give one JSON object on each line, in UTF-8, as pandas' orient='records' does"


def records_source(path: Path, name: str, copy: Path) -> Source:
    file = {"path": literal(path)}
    with connection(name, f"is not valid JSON lines: {_FIX}") as database:
        found = database.execute(_KEYS, file).fetchall()
        listings, fractions, nested = zip(*found, strict=True)
        keys = list(dict.fromkeys(key for listing in listings for key in listing or () if key))
        if not keys or all(nested):
            raise InputError(f"{name} has no rows of named values: {_FIX}")
        check_size(name, len(keys))
        # As text, since DuckDB would guess the order of a date's day and month.
        pointers = ["/" + key.replace("~", "~0").replace("/", "~1") for key in keys]
        cells = f"SELECT json_extract_string(json, $pointers) AS cells FROM {_OBJECTS}"
        select = ", ".join(f"cells[{at + 1}] AS c{at}" for at in range(len(keys)))
        query = f"SELECT {select} FROM ({cells})"
        copy_to(database, query, file | {"pointers": pointers}, copy)
    source = parquet_source(copy, name, [key.strip() for key in keys])
    return replace(source, has_nulls=False, shows_point=source.shows_point or any(fractions))
