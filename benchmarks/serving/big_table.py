"""A large dataset through `POST /table`: its rate beside the command's, its memory at two sizes,
and the latency of single-row draws meanwhile. Needs curl."""

import argparse
import filecmp
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import numpy as np
import psutil

from benchmarks.serving.load import fewpair_serving
from benchmarks.serving.while_training import latencies
from benchmarks.trials import print_table
from fewpair.model.model import load
from fewpair.training.tables import write_csv

_COLUMNS = ["Action", "Rows", "Command, rows/s", "Route, rows/s", "Ratio"]
_COLUMNS += ["Server, MB", "Its process, MB", "p99, ms", "p99 / idle"]


def write_table(path: Path, model: Path, rows: int) -> None:
    """Rows of x, with half the cells of the first y column filled."""
    loaded, rng = load(model), np.random.default_rng(0)
    x = rng.normal(size=(rows, len(loaded.x_columns)))
    y = np.where(rng.random(rows) < 0.5, rng.normal(size=rows), np.nan)
    write_csv(path, [[*zip(loaded.x_columns, x.T, strict=True), (loaded.y_columns[0], y)]])


def seconds_of(command: Sequence[object]) -> float:
    start = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def peak_megabytes(server: psutil.Process, command: Sequence[object]) -> np.ndarray:
    """Of the server, and of the process that answers, while the command runs."""
    peaks = np.zeros(2)
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(seconds_of, command)
        while not running.done():
            with suppress(psutil.Error):
                own = sum(each.memory_info().rss for each in server.children())
                peaks = np.maximum(peaks, [server.memory_info().rss, own])
            time.sleep(0.05)
        running.result()
    return peaks / 1e6


def measure(model: Path, folder: Path, rows: int, idle_seconds: float) -> list[list[str]]:
    table, written, fetched = (folder / f"{name}.csv" for name in ("table", "command", "route"))
    write_table(table, model, rows)
    found = []
    with fewpair_serving(model, "--no-train") as (url, pid), table.open("rb") as file:
        upload = httpx.post(f"{url}/v1/datasets", files={"file": file}, timeout=900)
        dataset, end = upload.raise_for_status().json()["id"], time.monotonic() + idle_seconds
        idle = np.percentile(latencies(url, lambda: time.monotonic() > end), 99)
        for action in ("predict", "impute"):
            program = Path(sys.executable).with_name("fewpair")
            command = seconds_of([program, action, model, table, "--out", written])
            curl = ["curl", "-fsS", f"{url}/v1/models/m/table", "-o", str(fetched)]
            curl += ["--json", json.dumps({"dataset": dataset, "action": action})]
            with ThreadPoolExecutor(1) as thread:
                route = thread.submit(seconds_of, curl)
                busy = np.percentile(latencies(url, route.done), 99)
            assert filecmp.cmp(written, fetched, shallow=False)
            # A second time, since watching the memory takes CPU.
            memory = peak_megabytes(psutil.Process(pid), curl)
            rates = [f"{rows / each:,.0f}" for each in (command, route.result())]
            figures = [*rates, f"{command / route.result():.2f}", *(f"{mb:.0f}" for mb in memory)]
            found.append([action, f"{rows:,}", *figures, f"{busy:.2f}", f"{busy / idle:.2f}"])
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a Swiss-roll model")
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 4_000_000])
    parser.add_argument("--idle-seconds", type=float, default=20)
    arguments = parser.parse_args()
    lines = []
    for rows in arguments.rows:
        with tempfile.TemporaryDirectory() as folder:
            lines += measure(arguments.model, Path(folder), rows, arguments.idle_seconds)
    print_table(_COLUMNS, lines)


if __name__ == "__main__":
    main()
