"""Servers on loopback, and load on them from wrk."""

import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import httpx

ROW = '{"x": [[0.5, -1.0]]}'
SAMPLE = "/v1/models/m/sample"
JSON = {"Content-Type": "application/json"}


class Load(NamedTuple):
    per_second: float
    p99_ms: float
    refused: int


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def running(
    command: Sequence[object], probe: str, body: str | None, environment: Mapping[str, str] = {}
) -> Iterator[int]:
    """Yields the process's id once `probe` answers."""
    with tempfile.TemporaryDirectory() as folder, (Path(folder) / "log").open("w+") as log:
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env={**os.environ, **environment},
            stdout=log,
            stderr=log,
            # Not a session: Linux may share the CPU by session, whatever the priorities in it.
            process_group=0,
        )
        try:
            deadline = time.monotonic() + 180
            while not _answers(probe, body):
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise RuntimeError(f"{command[0]} did not start:\n{log.read()[-3000:]}")
                time.sleep(0.3)
            yield process.pid
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(10)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _answers(url: str, body: str | None) -> bool:
    with suppress(httpx.TransportError):
        return httpx.request("POST" if body else "GET", url, content=body, headers=JSON).is_success
    return False


@contextmanager
def fewpair_serving(model: Path, *flags: str) -> Iterator[tuple[str, int]]:
    """A default `fewpair serve` with the model as `m`: its URL and its process's id."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [Path(sys.executable).with_name("fewpair"), "serve", "--port", port, *flags]
    with running(command, f"{url}/health/ready", None) as pid:
        httpx.post(
            f"{url}/v1/models/m/versions?promote=true", content=model.read_bytes()
        ).raise_for_status()
        httpx.get(f"{url}/v2/models/m/ready").raise_for_status()
        yield url, pid


def wrk(url: str, body: str, connections: int, seconds: int) -> Load:
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        script.write(f"wrk.method = 'POST'\nwrk.body = '{body}'\n")
        script.write("wrk.headers['Content-Type'] = 'application/json'\n")
        script.flush()
        flags = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=60s", "--latency"]
        printed = subprocess.check_output(["wrk", *flags, "-s", script.name, url], text=True)
    [rate] = re.findall(r"Requests/sec:\s+(\S+)", printed)
    [(p99, unit)] = re.findall(r" 99%\s+([\d.]+)(\w+)", printed)
    refused = sum(map(int, re.findall(r"Non-2xx or 3xx responses: (\d+)", printed)))
    return Load(float(rate), float(p99) * {"us": 1e-3, "ms": 1, "s": 1e3, "m": 6e4}[unit], refused)
