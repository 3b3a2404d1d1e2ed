"""Time to open a table and read every column, beside an earlier checkout's. Prints Markdown.

python -m benchmarks.reading_since CHECKOUT
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.trials import print_table

_TIMED = """
import sys, time
from pathlib import Path
from fewpair.training.tables import open_table

times = []
while len(times) < 3 or sum(times) < 1:
    started = time.perf_counter()
    table = open_table(Path(sys.argv[1]))
    text = [name for name in table.names if table.finding(name).texts]
    list(table.chunks(table.names, text=text))
    times.append(time.perf_counter() - started)
print(min(times))
"""


def log(rows: int, columns: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(20, 5, (rows, columns)).round(4)).add_prefix("c")
    times = pd.date_range("2024-01-01", periods=rows, freq="min")
    return table.assign(time=times, site=rng.choice(["north", "south"], rows))


def write(folder: Path) -> dict[str, Path]:
    long, german = log(100_000, 10), {"sep": ";", "decimal": ","}
    texts = {
        "CSV, 200 rows": log(200, 10).to_csv(index=False),
        "CSV, 5,000 rows": log(5000, 10).to_csv(index=False),
        "CSV, 100,000 rows": long.to_csv(index=False),
        "The same, with a byte order mark and a title": "\ufeffA log\n\n"
        + long.to_csv(index=False),
        "The same, with a footer": long.to_csv(index=False) + "\nSource: our lab\n",
        "The same, with decimal commas": long.to_csv(index=False, **german),
        "CSV, 300 rows of 2,000 columns": log(300, 2000).to_csv(index=False),
    }
    files = {name: folder / f"{at}.csv" for at, name in enumerate(texts)}
    for name, text in texts.items():
        files[name].write_text(text, "utf-8")
    long.to_parquet(files.setdefault("Parquet, 100,000 rows", folder / "long.parquet"))
    log(5000, 10).to_excel(files.setdefault("Excel, 5,000 rows", folder / "book.xlsx"), index=False)
    return files


def seconds(checkout: Path, file: Path) -> float:
    command, variables = [sys.executable, "-c", _TIMED, file], {"PYTHONPATH": str(checkout)}
    return float(subprocess.check_output(command, cwd=checkout, env=os.environ | variables))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    checkouts, rows = (Path(__file__).parents[1], parser.parse_args().checkout.resolve()), []
    with tempfile.TemporaryDirectory() as folder:
        for name, file in write(Path(folder)).items():
            ours, theirs = np.min([[seconds(each, file) for each in checkouts] for _ in "ab"], 0)
            rows.append([name, f"{ours:.3g} s", f"{theirs:.3g} s", f"{ours / theirs:.2f}"])
    print_table(["File", "Now", "Then", "Ratio"], rows)


if __name__ == "__main__":
    main()
