"""Runs one attempt at a job: feeds a training process, watches it, and records how it ends."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from fewpair.app.children import child
from fewpair.app.errors import StorageError, UnavailableError
from fewpair.app.jobs.messages import CHECKPOINTS, MODEL, PAGE, Order, Result, Update
from fewpair.app.jobs.task import fetch
from fewpair.app.settings import Settings
from fewpair.app.store.attempts import Attempt
from fewpair.app.store.jobs import Fault, checkpoint_folder
from fewpair.app.store.store import Store
from fewpair.model.errors import FewpairError

T = TypeVar("T")
_TICK = 0.25


class StoppedError(Exception):
    """The worker is shutting down."""


class DiedError(Exception):
    """The training process ended without a word."""


class Runner:
    def __init__(
        self, store: Store, settings: Settings, attempt: Attempt, stop: threading.Event
    ) -> None:
        self._store, self._settings, self._attempt, self._stop = store, settings, attempt, stop
        self._job = attempt.job
        self._checkpoints = checkpoint_folder(self._job.id)

    def run(self, parent: Path, device: str) -> None:
        try:
            with self._store.scratch(parent) as folder:
                order = self._patiently(lambda: self._order(folder, device))
                with child("fewpair.app.jobs.trainer", order.model_dump_json()) as process:
                    outcome = self._watch(process, folder)
                if isinstance(outcome, Result):
                    self._publish(outcome, folder)
                    return
        except FewpairError as error:
            outcome = Fault.of(error)
        fault = outcome
        self._patiently(lambda: self._attempt.fail(fault))

    def _order(self, folder: Path, device: str) -> Order:
        request = self._job.request
        if request.options.device == "auto":
            options = request.options.model_copy(update={"device": device})
            request = request.model_copy(update={"options": options})
        task = fetch(self._store, request, folder)
        (folder / CHECKPOINTS).mkdir(exist_ok=True)
        for key in self._store.files.keys(self._checkpoints):
            (folder / CHECKPOINTS / key.rpartition("/")[2]).write_bytes(self._store.files.get(key))
        return Order(task=task, checkpoint_seconds=self._settings.checkpoint_seconds)

    def _watch(self, process: subprocess.Popen[bytes], folder: Path) -> Result | Fault:
        assert process.stdout is not None
        os.set_blocking(process.stdout.fileno(), False)
        limit = self._job.request.time_limit or self._settings.max_job_seconds
        start = time.monotonic() - self._job.seconds
        unread, stage, progress = b"", "starting", self._job.progress
        while not self._stop.wait(_TICK):
            code = process.poll()
            *lines, unread = (unread + (process.stdout.read() or b"")).split(b"\n")
            saved = {}
            for update in map(Update.model_validate_json, lines):
                if ending := update.result or update.fault:
                    return ending
                stage, progress = update.stage, max(progress, update.progress)
                if update.checkpoint:
                    saved[update.checkpoint] = update.progress
            seconds = time.monotonic() - start
            # Training goes on through an outage, and without checkpoints.
            with suppress(UnavailableError, StorageError):
                self._attempt.report(stage=stage, progress=progress, seconds=seconds)
                for name, reached in saved.items():
                    content = (folder / CHECKPOINTS / name).read_bytes()
                    self._store.files.put(f"{self._checkpoints}/{name}", content)
                    self._attempt.checkpointed(reached)
            if code is not None:
                raise DiedError(_death(code))
            if seconds > limit:
                advice = "raise time_limit, or use the quick preset or fewer steps"
                message = f"it ran past its time limit of {limit:g} s: {advice}"
                return Fault(error=message, field="time_limit")
        raise StoppedError

    def _publish(self, result: Result, folder: Path) -> None:
        content, page = (folder / MODEL).read_bytes(), (folder / PAGE).read_bytes()
        self._patiently(
            lambda: self._attempt.succeed(content, result.description, page, result.device)
        )

    def _patiently(self, action: Callable[[], T]) -> T:
        """Wait out the database for as long as it takes, and the storage for a while."""
        tries = 4 * self._settings.takeover_seconds
        while True:
            try:
                return action()
            except UnavailableError as error:
                if tries <= 0:
                    raise
                with suppress(UnavailableError):
                    self._attempt.report(stage=f"waiting, as {error}")
                    tries -= 1
            if self._stop.wait(1):
                raise StoppedError


def _death(code: int) -> str:
    if code == -signal.SIGKILL:
        return "its process was killed, most often for lack of memory: use less data, or add memory"
    how = f"signal {-code}" if code < 0 else f"exit status {code}"
    return f"its process ended with {how}: see the worker's log"
