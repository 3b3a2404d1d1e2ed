"""A worker takes jobs from DBOS's queue, one at a time, until it is told to stop."""

import ctypes.util
import itertools
import logging
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer
from filelock import FileLock, Timeout

from fewpair.app.children import receive
from fewpair.app.errors import UnavailableError
from fewpair.app.jobs.dispatch import ANY_QUEUE, CUDA_QUEUE, Dispatcher
from fewpair.app.jobs.runner import DiedError, Runner, StoppedError
from fewpair.app.logs import describe, log, start_logging
from fewpair.app.scheduling import give_way
from fewpair.app.settings import Settings
from fewpair.app.store.attempts import SupersededError, claim
from fewpair.app.store.privacy import keep_private
from fewpair.app.store.store import Store
from fewpair.model.errors import FewpairError
from fewpair.model.file.archive import replacing
from fewpair.model.file.network import Device

_POLL_SECONDS = 0.25
_SWEEP_SECONDS = 30


class Worker:
    def __init__(self, settings: Settings, stop: threading.Event) -> None:
        self._settings, self._stop = settings, stop
        self._device = training_device(settings.device)
        self._store = Store(settings)
        self._store.prepare()
        self._store.database.require_room_for_queue()
        self._id, self._folder, self._seat = _take_seat(settings.data_dir.resolve() / "workers")
        self._running: set[str] = set()
        self._busy = threading.Lock()
        self._connected = time.monotonic()

    def run(self) -> NoReturn:
        threads = [
            threading.Thread(target=work, daemon=True) for work in (self._beat, self._dispatch)
        ]
        for thread in threads:
            thread.start()
        while all(thread.is_alive() for thread in threads) and not self._stop.wait(_POLL_SECONDS):
            pass
        asked = self._stop.is_set()
        self._stop.set()
        self._busy.acquire(timeout=5)
        threads[0].join(2)
        with suppress(UnavailableError):
            self._store.workers.bury(os.getpid())
        log("worker stopped", worker=self._id)
        # DBOS must see an interrupted workflow as still pending, so it is not let finish.
        os._exit(0 if asked else 1)

    def _beat(self) -> None:
        seconds = self._settings.takeover_seconds
        while not self._stop.is_set():
            try:
                self._store.workers.beat(self._id, os.getpid(), self._device, seconds)
            except UnavailableError as error:
                self._connected = time.monotonic()
                log("heartbeat failed", logging.WARNING, reason=str(error))
            self._stop.wait(seconds / 5)

    def _dispatch(self) -> None:
        @DBOS.step(name="run")
        def step(job_id: str) -> None:
            self._work(job_id)

        @DBOS.workflow(name="train", max_recovery_attempts=10)
        def workflow(job_id: str) -> None:
            step(job_id)

        patience = self._settings.takeover_seconds
        self._launch()
        log("worker started", worker=self._id, device=self._device)
        dispatcher = Dispatcher(self._store, self._id, workflow, patience)
        for turn in itertools.count():
            # After an outage, the others get time to show that they live.
            take_over = time.monotonic() - self._connected > patience / 2
            try:
                dispatcher.step(self._running, take_over=take_over)
                if turn % (_SWEEP_SECONDS / _POLL_SECONDS) == 0:
                    self._store.files.sweep()
            except Exception as error:  # DBOS passes on whatever its database raises
                self._connected = time.monotonic()
                log("dispatch failed", logging.WARNING, **describe(error))
                time.sleep(1)
            time.sleep(_POLL_SECONDS)

    def _launch(self) -> None:
        local = f"sqlite:///{self._settings.data_dir.resolve() / 'queue.sqlite'}"
        shared = self._settings.database_url
        config: DBOSConfig = {
            "name": "fewpair",
            "system_database_url": f"postgresql://{shared.partition('://')[2]}"
            if shared
            else local,
            # By default this is a hash of the code, and an upgrade would strand waiting jobs.
            "application_version": "1",
            "executor_id": self._id,
            "serializer": DBOSPortableJSONSerializer(),
            "use_listen_notify": False,
            "sys_db_pool_size": 4,
            "log_level": "ERROR",
        }
        # With a handler already there, DBOS adds none of its own, and its lines are JSON too.
        logging.getLogger("dbos").addHandler(logging.NullHandler())
        DBOS(config=config)
        DBOS.listen_queues([ANY_QUEUE, CUDA_QUEUE] if self._device == "cuda" else [ANY_QUEUE])
        with FileLock(self._settings.data_dir / "migration.lock"):
            DBOS.launch()
        for queue in (ANY_QUEUE, CUDA_QUEUE):
            DBOS.register_queue(queue, worker_concurrency=1, polling_interval_sec=_POLL_SECONDS)

    def _work(self, job_id: str) -> None:
        self._running.add(job_id)
        try:
            with self._busy:
                self._attempt_until_done(job_id)
        finally:
            self._running.discard(job_id)
        if self._stop.is_set():
            threading.Event().wait()

    def _attempt_until_done(self, job_id: str) -> None:
        death = "its worker was killed, or lost the database: see the worker's log"
        while not self._stop.is_set():
            try:
                attempt = claim(self._store, job_id, self._id, death)
                if attempt is None:
                    return
                log("job started", job=job_id, attempt=attempt.job.attempts)
                try:
                    Runner(self._store, self._settings, attempt, self._stop).run(
                        self._folder, self._device
                    )
                except StoppedError:
                    attempt.release()
                log("job left", job=job_id, state=self._store.jobs.get(job_id).state)
                return
            except SupersededError:
                return
            except DiedError as error:
                death = str(error)
                log("training died", logging.WARNING, job=job_id, reason=death)
            except UnavailableError:
                self._stop.wait(1)
            except Exception as error:
                death = f"its worker met {type(error).__name__}: see the worker's log"
                log("attempt failed", logging.ERROR, job=job_id, **describe(error))
                self._stop.wait(1)


def training_device(asked: Device) -> str:
    """Asks torch in another process, since a worker lives long and torch is large."""
    if asked == "cpu":
        return "cpu"
    fault = "torch finds no GPU"
    if ctypes.util.find_library("cuda"):
        command = [sys.executable, "-P", "-m", "fewpair.training.runtime.device"]
        probe = subprocess.run(command, capture_output=True, text=True)
        if probe.returncode == 0:
            return "cuda"
        fault = probe.stderr.strip().rpartition("\n")[2] or "torch crashes on this GPU"
        log("the GPU is not used", logging.WARNING, reason=fault)
    if asked == "cuda":
        raise FewpairError(f"CUDA was asked for, but {fault}; use --device cpu")
    return "cpu"


def _take_seat(folder: Path) -> tuple[str, Path, FileLock]:
    """An id that outlives a restart, so that DBOS resumes its job at once; and a clean folder."""
    for number in itertools.count():
        seat = folder / str(number)
        seat.mkdir(parents=True, exist_ok=True)
        lock = FileLock(seat / "lock", mode=0o600, thread_local=False)
        with suppress(Timeout):
            lock.acquire(blocking=False)
            break
    if not (seat / "id").exists():
        with replacing(seat / "id") as file:
            file.write(secrets.token_hex(4).encode())
    shutil.rmtree(seat / "work", ignore_errors=True)
    (seat / "work").mkdir(exist_ok=True)
    return f"{socket.gethostname()}-{(seat / 'id').read_text()}", seat / "work", lock


def work(settings: Settings, stop: threading.Event) -> NoReturn:
    give_way()
    start_logging()
    keep_private(settings.data_dir)
    for number in (signal.SIGTERM, signal.SIGINT):
        # From a thread, since the handler may interrupt a wait that holds the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    Worker(settings, stop).run()


if __name__ == "__main__":
    orphaned = threading.Event()
    beside_server = Settings.model_validate_json(receive(orphaned.set))
    try:
        work(beside_server, orphaned)
    except FewpairError as refusal:
        log("worker can't start", logging.ERROR, reason=str(refusal))
        sys.exit(1)
