"""Parquet files: the user's own, and the copies that are kept of text formats."""

import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fewpair.model.cells.text import EMPTY_MARKERS, unmasked
from fewpair.training.tables.duck import connection, copy_to, literal
from fewpair.training.tables.parquet_types import WritersTypes, is_zoned
from fewpair.training.tables.source import Block, Source, check_size, layout_of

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


def parquet_parts(folder: Path) -> list[Path]:
    """The files of a dataset that was written in parts. Names that start with . or _ are not."""
    found = (each for each in folder.rglob("*.parquet") if each.is_file())
    own = [p for p in found if all(part[0] not in "._" for part in p.relative_to(folder).parts)]
    # part.2 comes before part.10.
    return sorted(own, key=lambda each: re.sub(r"\d+", lambda n: n[0].zfill(20), str(each)))


def parts_source(parts: list[Path], name: str, copy: Path) -> Source:
    """A folder such as site=A gives its files that column."""
    query = "FROM read_parquet($paths, union_by_name = true, hive_partitioning = true)"
    with connection(name, "has Parquet parts that are damaged or don't fit together") as database:
        copy_to(database, query, {"paths": list(map(literal, parts))}, copy)
    return parquet_source(copy, name, described=parts[0])


def parquet_source(
    path: Path, name: str, names: Sequence[str] | None = None, described: Path | None = None
) -> Source:
    """`names` are those of our copy of a text file. Columns with no name are left out.

    The metadata of its writer is in the file `described`, which is by default this one.
    """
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
        types = ["VARCHAR"] * len(names) if names else [c[1] for c in ask(f"DESCRIBE FROM {table}")]
        query, writers = "SELECT key, value FROM parquet_kv_metadata($path)", described or path
        metadata = (
            dict(database.execute(query, {"path": literal(writers)}).fetchall())
            if not names
            else {}
        )
        kept = [at for at, each in enumerate(labels) if each and not _PANDAS_INDEX.fullmatch(each)]
        spellings = {}
        if rows >= _MIN_ROWS and (texts := [at for at in kept if types[at] == "VARCHAR"]):
            query = f"SELECT {', '.join(_SPELLING.format(f'c{at}') for at in texts)} FROM {table}"
            found = database.execute(query, file | {"markers": sorted(EMPTY_MARKERS)}).fetchone()
            spellings = dict(zip(texts, found, strict=True))
    written = WritersTypes(metadata, labels, rows)
    bare = {at for at, spelling in spellings.items() if spelling in (_POINT, _WHOLE)}
    # An unnamed index comes last, where only the layout reads it.
    order = kept + ([] if names else sorted(set(range(len(labels))) - set(kept)))
    columns = [_column(at, types[at], written, bare=at in bare) for at in order]
    headers = [labels[at] for at in kept]
    if written.range_index:
        # pandas stores only its start and its step.
        label, start, step = written.range_index
        count = f"({start} + {step} * file_row_number)"
        headers.insert(0, label)
        columns.insert(0, _Column(f"{count}::DOUBLE", f"{count}::VARCHAR"))

    def read(positions: Sequence[int], text: Collection[int], rows: slice) -> Block:
        chosen = (columns[at].select(as_text=at in text) for at in positions)
        select = ", ".join(f"{each} AS v{at}" for at, each in enumerate(chosen))
        query = f"SELECT {select} FROM {table} WHERE file_row_number BETWEEN $first AND $last"
        with connection(name, _DAMAGE) as database:
            span = {"first": rows.start, "last": rows.stop - 1}
            found = database.execute(query, file | span).fetchnumpy().values()
        return [columns[at].convert(cells) for at, cells in zip(positions, found, strict=True)]

    named, unnamed = range(len(headers)), range(len(headers), len(columns))
    return Source(
        headers,
        rows,
        read,
        numeric={at for at in named if columns[at].number},
        shows_point=_POINT in spellings.values(),
        has_nulls=True,
        layout=layout_of([""] * len(unnamed) + headers, [*unnamed, *named], rows, read),
        notes=["left out the unnamed row index"] if unnamed else [],
    )


def _top_level(schema: list[tuple[str, int | None]]) -> list[str]:
    """The names of the columns, from a schema tree listed depth first."""
    names, nested = [], 0
    for label, children in schema[1:]:
        if not nested:
            names.append(label.strip())
        nested = max(nested - 1, 0) + (children or 0)
    return names


class _Column(NamedTuple):
    """The SQL for a column as numbers, if it has them, and as text; and what to do with that."""

    number: str | None
    text: str
    convert: Callable[[np.ndarray], np.ndarray] = unmasked

    def select(self, *, as_text: bool) -> str:
        return self.text if as_text else self.number or self.text


def _column(at: int, kind: str, written: WritersTypes, *, bare: bool) -> _Column:
    """`bare` is for text that holds only plain numbers. Floats stay floats, also as text."""
    own = f"c{at}"
    if convert := written.converter(at, kind):
        time = "TIMESTAMPTZ" if is_zoned(kind) else "TIMESTAMP"
        return _Column(
            None, f"epoch_us({own}::{time})" if kind.startswith("TIMESTAMP") else own, convert
        )
    if kind in ("DOUBLE", "FLOAT"):
        return _Column(own, own)
    if kind == "INTERVAL" or at in written.ticks:
        seconds = f"epoch({own})" if kind == "INTERVAL" else f"{own} / {written.ticks[at]}"
        return _Column(seconds, seconds)
    is_numeric = bare or _EXACT.fullmatch(kind)
    return _Column(f"try_cast({own} AS DOUBLE)" if is_numeric else None, f"{own}::VARCHAR")
