"""Parquet files: the user's own, and the copies that are kept of text formats."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from fewpair.model.cells.text import EMPTY_MARKERS, unmasked
from fewpair.training.tables.duck import connection, literal
from fewpair.training.tables.durations import ticks_per_second
from fewpair.training.tables.source import Block, Source, check_size

_DAMAGE = "is a damaged or encrypted Parquet file: write it again"
_EXACT = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|DECIMAL[(\d,)]+")
_PANDAS_INDEX = re.compile(r"__index_level_\d+__")
# Of a column of text, the least over its cells. 1.234 may be a thousand, so it needs the survey.
_OTHER, _POINT, _DOUBT, _WHOLE = range(4)
_SPELLING = f"""min(CASE WHEN {{0}} IS NULL THEN {_WHOLE}
    WHEN isfinite(try_cast({{0}} AS DOUBLE))
        AND NOT contains({{0}}, '_') AND NOT prefix({{0}}, '+-') THEN CASE
        WHEN NOT contains({{0}}, '.') THEN {_WHOLE}
        WHEN {{0}} LIKE '%.___' OR suffix({{0}}, ' ') THEN {_DOUBT} ELSE {_POINT} END
    WHEN list_contains($markers, {{0}}) THEN {_WHOLE} ELSE {_OTHER} END)"""
# Past this, DuckDB takes longer to plan that query than the survey takes to read the cells.
_MIN_ROWS = 2000


def parquet_source(path: Path, name: str, names: Sequence[str] | None = None) -> Source:
    """`names` replace the file's own. Columns with no name are left out."""
    file = {"path": literal(path)}
    with connection(name, _DAMAGE) as database:

        def ask(query: str) -> list[Any]:
            return database.execute(query, file).fetchall()

        [(rows,)] = ask("SELECT num_rows FROM parquet_file_metadata($path)")
        # DuckDB renames a repeated name, and one that differs only by case.
        labels = names or _top_level(ask("SELECT name, num_children FROM parquet_schema($path)"))
        check_size(name, len(labels), rows)
        aliases = ", ".join(f"c{at}" for at in range(len(labels)))
        table = f"read_parquet($path, hive_partitioning = false) AS cells({aliases})"
        types = [column[1] for column in ask(f"DESCRIBE FROM {table}")]
        schemas = ask("SELECT value FROM parquet_kv_metadata($path) WHERE key = 'ARROW:schema'")
        kept = [at for at, each in enumerate(labels) if each and not _PANDAS_INDEX.fullmatch(each)]
        spellings = {}
        if rows >= _MIN_ROWS and (texts := [at for at in kept if types[at] == "VARCHAR"]):
            query = f"SELECT {', '.join(_SPELLING.format(f'c{at}') for at in texts)} FROM {table}"
            found = database.execute(query, file | {"markers": sorted(EMPTY_MARKERS)}).fetchone()
            spellings = dict(zip(texts, found, strict=True))
    ticks = ticks_per_second(schemas[0][0]) if schemas else {}
    bare = {at for at, spelling in spellings.items() if spelling in (_POINT, _WHOLE)}
    as_number = [_number(f"c{at}", types[at], ticks.get(at), at in bare) for at in kept]
    as_text = [_text(f"c{at}", types[at], ticks.get(at)) for at in kept]

    def read(positions: Sequence[int], text: Collection[int], rows: slice) -> Block:
        chosen = [as_text[at] if at in text else as_number[at] or as_text[at] for at in positions]
        select = ", ".join(f"{each} AS v{at}" for at, each in enumerate(chosen))
        query = f"SELECT {select} FROM {table} WHERE file_row_number BETWEEN $first AND $last"
        with connection(name, _DAMAGE) as database:
            span = {"first": rows.start, "last": rows.stop - 1}
            return list(map(unmasked, database.execute(query, file | span).fetchnumpy().values()))

    indexed = names is None and len(kept) < len(labels)
    return Source(
        [labels[at] for at in kept],
        rows,
        read,
        numeric={at for at, expression in enumerate(as_number) if expression},
        shows_point=_POINT in spellings.values(),
        notes=["left out the unnamed row index"] if indexed else [],
    )


def _top_level(schema: list[tuple[str, int | None]]) -> list[str]:
    """The names of the columns, from a schema tree listed depth first."""
    names, nested = [], 0
    for label, children in schema[1:]:
        if not nested:
            names.append(label.strip())
        nested = max(nested - 1, 0) + (children or 0)
    return names


def _number(column: str, kind: str, ticks: int | None, bare: bool) -> str | None:
    if kind in ("DOUBLE", "FLOAT"):
        return column
    if kind == "INTERVAL":
        return f"epoch({column})"
    if ticks:
        return f"{column} / {ticks}"
    return f"try_cast({column} AS DOUBLE)" if bare or _EXACT.fullmatch(kind) else None


def _text(column: str, kind: str, ticks: int | None) -> str:
    """Floats stay floats, and times are written as `spell` writes them."""
    if kind.startswith("TIMESTAMP"):
        zoned = "ZONE" in kind or "TZ" in kind
        moment = f"make_timestamp(epoch_us({column}::{'TIMESTAMPTZ' if zoned else 'TIMESTAMP'}))"
        stamp = f"replace(strftime({moment}, '%Y-%m-%d %H:%M:%S.%f'), '.000000', '')"
        return f"{stamp} || '+00:00'" if zoned else f"replace({stamp}, ' 00:00:00', '')"
    exact = _EXACT.fullmatch(kind) and not ticks
    return (None if exact else _number(column, kind, ticks, bare=False)) or f"{column}::VARCHAR"
