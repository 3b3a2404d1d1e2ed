"""Single-row draws a second at 32 connections, beside an empty route and three model servers."""

import argparse
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.serving.load import ROW, SAMPLE, Load, fewpair_serving, free_port, running, wrk
from benchmarks.trials import print_table

HOSTS = Path(__file__).with_name("hosts").resolve()
CONNECTIONS = 32
_FOR_THE_MODEL = ["numpy", "onnx", "onnxruntime", "orjson", "pydantic", "scipy"]
_PEERS = {
    "MLServer": ["mlserver", "uvloop<0.22"],
    "LitServe": ["litserve", "uvicorn[standard]"],
    "BentoML": ["bentoml", "uvicorn[standard]"],
}
_BATCHING = [(1, 0), (16, 1), (32, 1), (32, 5)]  # rows, and milliseconds of waiting
_TENSOR = '{"inputs": [{"name": "x", "shape": [1, 2], "datatype": "FP64", "data": [0.5, -1.0]}]}'


def measure(url: str, body: str, seconds: int) -> Load:
    wrk(url, body, CONNECTIONS, 2)
    return wrk(url, body, CONNECTIONS, seconds)


def empty_route(seconds: int, body: str) -> Load:
    port = free_port()
    flags = ["--loop", "uvloop", "--http", "httptools", "--no-access-log", "--port", port]
    command = [sys.executable, "-m", "uvicorn", "--app-dir", HOSTS, "empty_route:app", *flags]
    with running(command, url := f"http://127.0.0.1:{port}/sample", body):
        return measure(url, body, seconds)


def ours(model: Path, seconds: int, body: str) -> Load:
    with fewpair_serving(model) as (url, _):
        return measure(url + SAMPLE, body, seconds)


def install(name: str, folder: Path) -> Path:
    venv = folder.resolve() / name
    if not (venv / "done").exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        packages = [*_PEERS[name], *_FOR_THE_MODEL]
        subprocess.run([venv / "bin/pip", "install", "--quiet", *packages], check=True)
        (venv / "done").touch()
    return venv / "bin"


def peer(name: str, tools: Path, model: Path, seconds: int) -> Iterator[tuple[str, Load]]:
    for batch, wait in _BATCHING[: 3 if name == "BentoML" else None]:
        port = free_port()
        bento = ["serve", "on_bentoml:Sampler", "--working-dir", HOSTS, "--host", "127.0.0.1"]
        command, path, body = {
            "MLServer": (["python", HOSTS / "on_mlserver.py"], "/v2/models/m/infer", _TENSOR),
            "LitServe": (["python", HOSTS / "on_litserve.py"], "/predict", ROW),
            "BentoML": (["bentoml", *bento, "--port", port], "/sample", ROW),
        }[name]
        environment = {
            "MODEL": str(model.resolve()),
            "PORT": str(port),
            "BATCH": str(batch),
            "WAIT_MS": str(wait),
            "PYTHONPATH": str(HOSTS.parents[2]),
            "OMP_NUM_THREADS": "1",
            "BENTOML_DO_NOT_TRACK": "true",
        }
        url = f"http://127.0.0.1:{port}{path}"
        with running([tools / str(command[0]), *command[1:]], url, body, environment):
            setting = f"batches of {batch}" + (f", {wait} ms" if name != "BentoML" else "")
            yield f"{name}, {setting if batch > 1 else 'no batching'}", measure(url, body, seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a Swiss-roll model, unless --body is given")
    parser.add_argument("--body", default=ROW, help="a request for one row; not for the peers")
    parser.add_argument("--peers", type=Path, help="a folder for the peers' own environments")
    parser.add_argument("--seconds", type=int, default=5)
    arguments = parser.parse_args()
    model, seconds, body = arguments.model, arguments.seconds, arguments.body
    tools = {name: install(name, arguments.peers) for name in _PEERS if arguments.peers}
    # In turn, so that a change in the machine's speed falls on both.
    rounds = [(ours(model, seconds, body), empty_route(seconds, body)) for _ in range(3)]
    fewpair, empty = (statistics.median_low(loads) for loads in zip(*rounds, strict=True))
    rows = [("fewpair", fewpair._replace(refused=sum(load.refused for load, _ in rounds)))]
    rows += [("fewpair, with a seed", ours(model, seconds, body[:-1] + ', "seed": 1}'))]
    rows += [("Empty FastAPI route", empty)]
    rows += [each for name in tools for each in peer(name, tools[name], model, seconds)]
    print_table(
        ["Server", "Requests a second", "p99, ms", "Not 200", "fewpair's ratio"],
        [
            [name, f"{rate:,.0f}", f"{p99:.1f}", str(refused), f"{fewpair.per_second / rate:.2f}"]
            for name, (rate, p99, refused) in rows
        ],
    )


if __name__ == "__main__":
    main()
