"""Runs a fit's pure, seeded tasks on all cores. Their results don't depend on how many there are.

Each runs in a fork, which starts at once with everything imported, and needs no guard in the user's
script. Where forking is unsafe, they run one after another.
"""

import multiprocessing
import os
import pickle
import signal
import sys
import traceback
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any, Generic, TypeVar

from fewpair.model.errors import FewpairError
from fewpair.training.runtime.monitor import Monitor, Progress
from fewpair.training.runtime.stages import Stage

T = TypeVar("T")


class KilledError(FewpairError):
    """A task's process ended without a word."""


@dataclass(frozen=True)
class Task(Generic[T]):
    name: str  # also that of its checkpoint
    share: float  # of the work, roughly
    run: Callable[[Stage], T]


def cores() -> int:
    if sys.platform != "linux" or multiprocessing.current_process().daemon:
        return 1
    return len(os.sched_getaffinity(0))


def torch_workers() -> int:
    """For tasks that use torch. A process that has used an accelerator can't fork."""
    import torch

    return 1 if torch.accelerator.is_available() else cores()


def run_tasks(
    tasks: Sequence[Task[T]],
    stage: Stage,
    workers: int,
    meanwhile: Callable[[], object] = lambda: None,
) -> list[T]:
    """The results, in order. This process calls `meanwhile` while the first tasks run."""
    done, results = [0.0] * len(tasks), {}

    def handle(index: int, kind: str, content: Any) -> None:
        if kind == "error":
            raise content
        if kind == "save":
            stage.monitor.save(*content)
            return
        if kind == "result":
            results[index], content = content, 1.0
        done[index] = max(done[index], content * tasks[index].share)
        stage.report(sum(done) / sum(task.share for task in tasks))

    if workers == 1 or len(tasks) <= 1:
        for index, task in enumerate(tasks):
            _work(task, stage.monitor, lambda *message, at=index: handle(at, *message))
        meanwhile()
    else:
        _in_forks(tasks, stage.monitor, workers, meanwhile, handle)
    return [results[index] for index in range(len(tasks))]


class _Relay(Monitor):
    """A task's own monitor. It passes everything on to the process that has the real one."""

    def __init__(self, monitor: Monitor, send: Callable[[str, Any], None]) -> None:
        self.interval, self._monitor, self._send = monitor.interval, monitor, send

    def progress(self, progress: Progress) -> None:
        self._send("progress", progress.fraction)

    def save(self, name: str, content: bytes) -> None:
        self._send("save", (name, content))

    def load(self, name: str) -> bytes | None:
        return self._monitor.load(name)


def _work(task: Task[T], monitor: Monitor, send: Callable[[str, Any], None]) -> None:
    send("result", task.run(Stage(_Relay(monitor, send), task.name)))


def _in_forks(
    tasks: Sequence[Task[T]],
    monitor: Monitor,
    workers: int,
    meanwhile: Callable[[], object] | None,
    handle: Callable[[int, str, Any], None],
) -> None:
    context = multiprocessing.get_context("fork")
    waiting = sorted(range(len(tasks)), key=lambda index: tasks[index].share)
    running: dict[Any, tuple[int, Any]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < workers:
                index, (ours, theirs) = waiting.pop(), context.Pipe(duplex=False)
                arguments = tasks[index], monitor, theirs, [ours, *running]
                running[ours] = index, context.Process(target=_child, args=arguments, daemon=True)
                # A task takes no lock that another thread of this process could be holding.
                with theirs, warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                    running[ours][1].start()
            if meanwhile:
                meanwhile()
                meanwhile = None
            for pipe in wait(list(running)):
                assert isinstance(pipe, Connection)
                try:
                    kind, content = pickle.loads(pipe.recv_bytes())
                except (EOFError, OSError):
                    cause = "a process of the fit was killed, most often for lack of memory"
                    raise KilledError(f"{cause}: use less data, or add memory") from None
                handle(running[pipe][0], kind, content)
                if kind == "result":
                    _end(pipe, running.pop(pipe)[1])
    finally:
        for pipe, (_, process) in running.items():
            _end(pipe, process)


def _end(pipe: Connection, process: Any) -> None:
    pipe.close()
    if process.pid:
        process.kill()
        process.join()


def _child(task: Task[T], monitor: Monitor, pipe: Connection, others: list[Connection]) -> None:
    def send(kind: str, content: Any) -> None:
        pipe.send_bytes(pickle.dumps((kind, content)))

    # So that it ends at its next message once the parent is gone, and not before.
    for other in others:
        other.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        _work(task, monitor, send)
    except Exception as error:
        portable = _portable(error)
        portable.add_note(traceback.format_exc())
        send("error", portable)
    os._exit(0)


def _portable(error: Exception) -> Exception:
    """An error that can't be pickled would otherwise pass for a killed process."""
    try:
        return pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(f"{type(error).__name__}: {error}")
