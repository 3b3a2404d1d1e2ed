"""Far more load than a server can take, while versions are swapped: its replies and its memory."""

import argparse
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psutil

from benchmarks.serving.load import ROW, SAMPLE, fewpair_serving, wrk
from benchmarks.trials import print_table

# Each is a body and its connections. A refused client asks again at once.
_LOADS = [(ROW, 512), (ROW[:-1] + ', "n": 200000}', 256)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a Swiss-roll model")
    parser.add_argument("--minutes", type=int, default=10)
    arguments = parser.parse_args()
    content, seconds = arguments.model.read_bytes(), 60 * arguments.minutes
    with (
        fewpair_serving(arguments.model) as (url, pid),
        httpx.Client(base_url=url, timeout=120) as http,
        ThreadPoolExecutor() as pool,
    ):
        loads = [pool.submit(wrk, url + SAMPLE, body, count, seconds) for body, count in _LOADS]
        start, swaps = time.monotonic(), 0
        memory: list[list[int]] = [[] for _ in range(arguments.minutes)]
        while (elapsed := time.monotonic() - start) < seconds:
            memory[int(elapsed // 60)].append(psutil.Process(pid).memory_info().rss >> 20)
            if version := http.post("/v1/models/m/versions", content=content).json().get("version"):
                http.delete(f"/v1/models/m/versions/{version - 1}").raise_for_status()
                swaps += 1
        for load in loads:
            load.result()
        counted = re.findall(
            r'requests_total{route="(\w+)",status="(\d+)"} (\S+)', http.get("/metrics").text
        )
    print_table(["Route", "Status", "Replies"], [[a, b, f"{float(c):,.0f}"] for a, b, c in counted])
    print(f"{swaps} swaps. The most resident memory in each minute, in MiB:", *map(max, memory))


if __name__ == "__main__":
    main()
