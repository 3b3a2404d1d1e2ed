"""The latency of single-row draws during a whole default job, and that job's time: on a quiet
machine, and beside busy processes."""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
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


@contextmanager
def busy_processes(count: int) -> Iterator[None]:
    spin = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(10**6))"
    with ExitStack() as stack:
        for _ in range(count):
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", spin])).kill)
        yield


def job(http: httpx.Client, request: dict, *, asking: bool) -> tuple[float, list[float]]:
    """The job's seconds, and the latencies of the requests that were made meanwhile."""
    path = f"/v1/jobs/{http.post('/v1/jobs', json=request).raise_for_status().json()['id']}"

    def done() -> bool:
        return bool(http.get(path).json()["finished_at"])

    seen = latencies(str(http.base_url), done) if asking else []
    while not done():
        time.sleep(0.5)
    ended = http.get(path).json()
    assert ended["state"] == "succeeded", ended["failure"]
    return ended["seconds"], seen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a Swiss-roll model")
    parser.add_argument("table", type=Path, help="a table with columns x_* and y_*, to train on")
    parser.add_argument("--busy", type=int, default=2, help="how many busy processes")
    parser.add_argument("--seconds", type=float, default=20, help="of requests with no job")
    parser.add_argument("--preset", default="default")
    arguments = parser.parse_args()
    with (
        fewpair_serving(arguments.model) as (url, _),
        httpx.Client(base_url=url, timeout=60) as http,
    ):

        def no_job() -> tuple[None, list[float]]:
            end = time.monotonic() + arguments.seconds
            return None, latencies(url, lambda: time.monotonic() > end)

        dataset = http.post("/v1/datasets", files={"file": arguments.table.read_bytes()}).json()
        request = {"model": "new", "datasets": [dataset["id"]], "x": ["x_*"], "y": ["y_*"]}
        request["options"] = {"preset": arguments.preset}
        runs = {"Idle": no_job(), "Training": job(http, request, asking=True)}
        alone, _ = job(http, request, asking=False)
        with busy_processes(arguments.busy):
            runs["Busy"] = no_job()
            runs["Busy, training"] = job(http, request, asking=True)
    idle, rows = np.percentile(runs["Idle"][1], 99), []
    for name, (seconds, seen) in runs.items():
        p50, p99 = np.percentile(seen, [50, 99])
        took = [f"{seconds:.1f}", f"{seconds / alone:.2f}"] if seconds else ["", ""]
        rows.append(
            [name, f"{len(seen):,}", f"{p50:.2f}", f"{p99:.2f}", f"{p99 / idle:.2f}", *took]
        )
    print_table(["", "Requests", "p50, ms", "p99, ms", "p99 / idle", "Job, s", "Job / alone"], rows)
    print(f"The job alone, with no requests, took {alone:.1f} s")


if __name__ == "__main__":
    main()
