"""Keeps one worker running beside the server."""

import logging
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from fewpair.app.children import child
from fewpair.app.errors import UnavailableError
from fewpair.app.logs import log
from fewpair.app.settings import Settings
from fewpair.app.store.store import Store


@contextmanager
def supervised_worker(settings: Settings, store: Store) -> Iterator[None]:
    stop = threading.Event()
    thread = threading.Thread(target=_supervise, args=(settings, store, stop), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _supervise(settings: Settings, store: Store, stop: threading.Event) -> None:
    while not stop.is_set():
        with child("fewpair.app.jobs.worker", settings.model_dump_json(), answers=False) as process:
            while process.poll() is None and not stop.wait(0.1):
                pass
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(8)
        with suppress(UnavailableError):
            store.workers.bury(process.pid)
        if not stop.is_set():
            log("worker died", logging.ERROR, status=process.returncode)
            stop.wait(1)
