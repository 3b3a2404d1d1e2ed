"""What a joint draw costs beside a plain one, and `estimate`'s memory. Prints Markdown."""

import argparse
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import pandas as pd
import psutil
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

import fewpair
from benchmarks.models import MIXED, REAL, model_file, pairs_of, seconds
from benchmarks.trials import cpu_seconds, print_table
from fewpair.model.model import Model

ROWS, DRAWS, LARGE = 2000, (1, 20, 200), (100_000, 1_000_000)


def _draw(model: Model, table: pd.DataFrame, n: int, joint: bool) -> None:
    model.conditional(table).sample(n, 0, joint)


def ratios(model: Model, table: pd.DataFrame) -> list[float]:
    times = (
        [seconds(partial(_draw, model, table, n, joint)) for joint in (True, False)] for n in DRAWS
    )
    return [joint / plain for joint, plain in times]


def _cost(*arguments: object) -> tuple[float, float]:
    """CPU seconds and peak megabytes of one command."""
    # Watched from outside, since a child's own record of its peak starts at its parent's.
    command = [sys.executable, "-m", "fewpair", *map(str, arguments)]
    start, peak = cpu_seconds(), 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as child:
        while child.poll() is None:
            peak = max(peak, child.memory_info().rss)
            time.sleep(0.02)
    if child.returncode:
        raise SystemExit(f"{arguments[0]} failed")
    return cpu_seconds() - start, peak / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("results", type=Path)
    given, lines = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        model, path = (
            model_file(given.data, given.results, "power_plant"),
            Path(folder) / "rows.csv",
        )
        [y] = fewpair.load(model).y_columns
        for rows in LARGE:
            pairs_of(given.data, "power_plant", rows).drop(columns=y).to_csv(path, index=False)
            for asked in (["--mean", y], ["--quantile", f"{y}:0.5"]):
                cpu, peak = _cost("estimate", model, path, *asked)
                lines.append([f"{asked[0]}, {rows:,} rows", f"{cpu:.0f}", f"{peak:.0f}"])
    print_table(["`estimate`", "CPU seconds", "Peak MB"], lines)

    models = {e: fewpair.load(model_file(given.data, given.results, e)) for e in (*REAL, *MIXED)}
    with threadpool_limits(1):
        found = {
            name: ratios(each, pairs_of(given.data, name, ROWS)) for name, each in models.items()
        }
    found["Geometric mean"] = gmean(list(found.values())).tolist()
    lines = [[name, *(f"{each:.1f}" for each in own)] for name, own in found.items()]
    print_table(["Joint over plain", *(f"{n} a row" for n in DRAWS)], lines)


if __name__ == "__main__":
    main()
