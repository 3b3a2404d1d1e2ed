"""The latency of single-row draws during a whole default training job, beside its idle value."""

import argparse
import time
from collections.abc import Callable
from http.client import HTTPConnection
from pathlib import Path

import httpx
import numpy as np

from benchmarks.serving.load import ROW, SAMPLE, fewpair_serving
from benchmarks.trials import print_table

_PAUSE = 0.002  # between requests, so that training has the CPU and must give it up


def latencies(url: str, done: Callable[[], bool]) -> list[float]:
    http, seen = HTTPConnection(url.removeprefix("http://")), []
    while len(seen) % 200 or not done():
        time.sleep(_PAUSE)
        start = time.perf_counter()
        http.request("POST", SAMPLE, ROW.encode())
        reply = http.getresponse()
        reply.read()
        seen.append(1000 * (time.perf_counter() - start))
        assert reply.status == 200
    return seen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a Swiss-roll model")
    parser.add_argument("table", type=Path, help="a table with columns x_* and y_*, to train on")
    arguments = parser.parse_args()
    with (
        fewpair_serving(arguments.model) as (url, _),
        httpx.Client(base_url=url, timeout=60) as http,
    ):
        dataset = http.post("/v1/datasets", files={"file": arguments.table.read_bytes()}).json()
        end = time.monotonic() + 20
        idle = latencies(url, lambda: time.monotonic() > end)
        request = {"model": "new", "datasets": [dataset["id"]], "x": ["x_*"], "y": ["y_*"]}
        job = f"/v1/jobs/{http.post('/v1/jobs', json=request).json()['id']}"
        busy = latencies(url, lambda: bool(http.get(job).json()["finished_at"]))
        assert http.get(job).json()["state"] == "succeeded"
    figures = np.array([np.percentile(each, [50, 99]) for each in (idle, busy)])
    rows = zip(["Idle", "Training", "Ratio"], [*figures, figures[1] / figures[0]], strict=True)
    print_table(
        ["", "p50, ms", "p99, ms"], [[name, f"{a:.2f}", f"{b:.2f}"] for name, (a, b) in rows]
    )
    print(f"{len(idle):,} requests idle, {len(busy):,} during the job")


if __name__ == "__main__":
    main()
