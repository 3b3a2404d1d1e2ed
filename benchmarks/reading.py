"""Time to open a table and read every column, beside DuckDB's own. Prints Markdown.

python -m benchmarks.reading [--rows 2000000]
"""

import argparse
import tempfile
import time
from pathlib import Path

import duckdb

from fewpair.training.tables import open_table

COLUMNS = 30


def write(folder: Path, rows: int) -> None:
    """Half the cells are empty, and the others have 6 digits."""
    cell = "CASE WHEN random() < 0.5 THEN round(1 + 9 * random(), 5) END"
    select = ", ".join(f"{cell} AS c{at}" for at in range(COLUMNS))
    with duckdb.connect(config={"threads": 1}) as database:
        database.execute("SELECT setseed(0)")
        database.execute(f"CREATE TABLE cells AS SELECT {select} FROM range(?)", [rows])
        for suffix in ("csv", "parquet"):
            database.execute("COPY cells TO ?", [str(folder / f"table.{suffix}")])


def ours(path: Path) -> float:
    started = time.perf_counter()
    table = open_table(path)
    chunks = list(table.chunks(table.names))
    assert sum(len(chunk[0]) for chunk in chunks) == table.rows
    return time.perf_counter() - started


def theirs(path: Path, function: str) -> float:
    started = time.perf_counter()
    with duckdb.connect(config={"threads": 1}) as database:
        database.execute("SET enable_progress_bar = false")
        database.execute(f"FROM {function}", [str(path)]).fetchnumpy()
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--repeats", type=int, default=2, help="The least time is shown.")
    arguments = parser.parse_args()
    formats = {"CSV": "read_csv(?, sample_size = -1)", "Parquet": "read_parquet(?)"}
    print("| File | fewpair | DuckDB | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), arguments.rows)
        for name, function in formats.items():
            path = Path(folder) / f"table.{name.lower()}"
            runs = [(ours(path), theirs(path, function)) for _ in range(arguments.repeats)]
            mine, duck = map(min, zip(*runs, strict=True))
            file = f"{name}, {arguments.rows:,} × {COLUMNS} ({path.stat().st_size / 1e6:.0f} MB)"
            print(f"| {file} | {mine:.2f} s | {duck:.2f} s | {mine / duck:.2f} |")


if __name__ == "__main__":
    main()
