"""Ctrl-C, at any moment of the start."""

import os
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import psutil
import pytest

from tests.app.live import clean_environment, is_gone, wait_for

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
# The installed script, with Ctrl-C at the first import of a module, which calls it a failure.
SCRIPT = """
import os, pkgutil, signal, sys

class Interrupting:
    def find_spec(self, name, *_):
        if name == os.environ.get("INTERRUPTED"):
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt as error:
                raise RuntimeError("initialization failed") from error

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Interrupting())
pkgutil.resolve_name(sys.argv.pop(1))()
"""


def serving(folder, *flags, **environment):
    command = [sys.executable, "-c", SCRIPT, PROJECT["scripts"]["fewpair"], "serve", *flags]
    return subprocess.Popen(
        [*command, "--port", "0", "--no-train", "--data-dir", folder],
        env=clean_environment() | environment,
        stderr=subprocess.PIPE,
        process_group=0,
    )


@pytest.mark.parametrize("module", ["numpy", "typer", "uvicorn"])
def test_while_a_library_loads(tmp_path, module):
    with serving(tmp_path, INTERRUPTED=module) as process:
        assert (process.communicate(timeout=120)[1], process.returncode) == (b"", 130)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the processes' maps")
def test_while_more_processes_start(tmp_path):
    with serving(tmp_path, "--workers", "2") as process:
        children = psutil.Process(process.pid).children

        def loading():
            spawned = [each for each in children() if "spawn_main" in str(each.cmdline())]
            return sum("numpy" in str(each.memory_maps()) for each in spawned) == 2 and spawned

        try:
            spawned = wait_for(loading)
        finally:
            os.killpg(process.pid, signal.SIGINT)
        assert b"Traceback" not in process.communicate(timeout=120)[1]
        assert process.returncode == 0 and all(map(is_gone, spawned))
