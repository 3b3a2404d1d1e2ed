"""A child's own forks end with it, even those too busy to notice that they are alone."""

import os
from contextlib import suppress

import psutil
import pytest

from fewpair.app.children import child
from tests.app.live import is_gone, wait_for

FORKING = """
import os, time
from fewpair.app.children import receive

receive()
if not os.fork():
    print(os.getpid(), flush=True)
time.sleep(120)
"""


@pytest.mark.parametrize("ending", ["dismissed", "killed", "orphaned"])
def test_no_fork_outlives_a_child(tmp_path, monkeypatch, ending):
    (tmp_path / "forking.py").write_text(FORKING)
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}{os.pathsep}{os.environ.get('PYTHONPATH', '')}")
    with child("forking", "") as process:
        fork = psutil.Process(int(process.stdout.readline()))
        if ending == "killed":
            process.kill()
            process.wait()
        if ending == "orphaned":
            process.stdin.close()
            wait_for(lambda: is_gone(fork), 20)
    try:
        assert wait_for(lambda: is_gone(fork), 20)
    finally:
        with suppress(psutil.NoSuchProcess):
            fork.kill()
