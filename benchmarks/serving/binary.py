"""One draw for each of 100,000 rows through the binary route, beside the same in process."""

import argparse
import statistics
import time
from collections.abc import Callable
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import orjson
from threadpoolctl import threadpool_limits

import fewpair
from benchmarks.serving.load import fewpair_serving

ROWS = 100_000


def seconds(call: Callable[[], np.ndarray]) -> float:
    start = time.perf_counter()
    assert len(call()) == ROWS
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a Swiss-roll model")
    path = parser.parse_args().model
    model, x = fewpair.load(path), np.random.default_rng(0).normal(size=(ROWS, 2))
    tensor = {"name": "x", "shape": x.shape, "datatype": "FP64"}
    tensor["parameters"] = {"binary_data_size": x.nbytes}
    outputs = [{"name": "samples", "parameters": {"binary_data": True}}]
    head = orjson.dumps({"inputs": [tensor], "outputs": outputs})
    length = "Inference-Header-Content-Length"
    with fewpair_serving(path) as (url, _), threadpool_limits(1):
        http = HTTPConnection(url.removeprefix("http://"))

        def remote() -> np.ndarray:
            http.request("POST", "/v2/models/m/infer", head + x.tobytes(), {length: str(len(head))})
            reply = http.getresponse()
            return np.frombuffer(reply.read(), offset=int(reply.headers[length])).reshape(-1, 1, 2)

        rounds = [
            (seconds(lambda: model.conditional(x).sample()), seconds(remote)) for _ in range(31)
        ]
    local, served = (ROWS / statistics.median(times) for times in zip(*rounds, strict=True))
    print(f"Rows a second: {local:,.0f} in process, {served:,.0f} served ({served / local:.2f})")


if __name__ == "__main__":
    main()
