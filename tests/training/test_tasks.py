"""Tasks give the same results in forks as in turn, and a fault in one ends them all."""

import multiprocessing
import os
import signal
import struct
import sys
import threading
from multiprocessing.connection import Connection

import pytest

from fewpair.model.errors import FewpairError, InputError
from fewpair.training.regression import mean
from fewpair.training.runtime import tasks as runner
from fewpair.training.runtime.monitor import Monitor
from fewpair.training.runtime.stages import Stage
from fewpair.training.runtime.tasks import Task, run_tasks
from tests.training.examples import columns, fitted, linear

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="tasks fork only on Linux")


def beside_a_long_task(run):
    """Only being stopped ends the other task in time, and none may be left running."""
    before = set(multiprocessing.active_children())

    def outlast(stage):
        threading.Event().wait(60)
        raise AssertionError("the fault went unnoticed")

    try:
        run_tasks([Task("long", 1, outlast), Task("faulty", 1, run)], Stage(Monitor(), "all"), 2)
    finally:
        assert set(multiprocessing.active_children()) <= before


@pytest.mark.parametrize("workers", [1, 2])
def test_results_come_in_order_whatever_runs_first(workers):
    tasks = [Task(str(at), at + 1, lambda _, at=at: (at, os.getpid())) for at in range(5)]
    order, processes = zip(*run_tasks(tasks, Stage(Monitor(), "all"), workers), strict=True)
    assert order == (0, 1, 2, 3, 4)
    assert (os.getpid() in processes) == (workers == 1)


def test_a_fit_gives_the_same_file_with_one_worker_and_with_two(monkeypatch):
    files = []
    for workers in (1, 2):
        for module in (mean, runner):
            monkeypatch.setattr(module, "cores", lambda workers=workers: workers)
        result = fitted(columns(*linear(80), pairs=20), preset="default", steps=10)
        files.append(result.model.archive.pack())
    assert files[0] == files[1]


def test_a_failing_task_raises_its_own_error():
    def refuse(stage):
        raise InputError("no such thing", field="group")

    with pytest.raises(InputError, match="no such thing") as raised:
        beside_a_long_task(refuse)
    assert raised.value.field == "group"
    assert "in refuse" in raised.value.__notes__[0]


class TwoPartError(Exception):
    """It pickles, but can't be unpickled."""

    def __init__(self, first, second):
        super().__init__(f"{first} {second}")


@pytest.mark.parametrize("error", [ValueError("odd one", lambda: 0), TwoPartError("odd", "one")])
def test_an_error_that_cannot_leave_its_process_is_still_named(error):
    def fail(stage):
        raise error

    with pytest.raises(RuntimeError, match=f"{type(error).__name__}.*odd one"):
        beside_a_long_task(fail)


@pytest.mark.parametrize("while_sending", [False, True])
def test_a_killed_task_is_reported_in_one_line(while_sending):
    def half_send(pipe, content):
        os.write(pipe.fileno(), struct.pack("!i", len(content)) + content[:5])

    def die(stage):
        if while_sending:
            Connection.send_bytes = half_send  # in this fork alone
            stage.report(0.5)
        os.kill(os.getpid(), signal.SIGKILL)

    with pytest.raises(FewpairError, match=r"^a process of the fit was killed.*add memory$"):
        beside_a_long_task(die)
