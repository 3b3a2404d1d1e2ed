"""The process that trains. It knows only local files, and reports to its worker on stdout."""

import hashlib
import logging
import os
import re
import time
from contextlib import suppress
from typing import Any, BinaryIO

from fewpair.app.children import die, receive
from fewpair.app.errors import DiskFullError, is_disk_full
from fewpair.app.jobs.messages import CHECKPOINTS, MODEL, PAGE, Order, Result, Update
from fewpair.app.logs import describe as describe_error
from fewpair.app.logs import log, start_logging
from fewpair.app.store.descriptions import describe
from fewpair.app.store.jobs import Fault
from fewpair.model.errors import FewpairError
from fewpair.model.file.archive import replacing
from fewpair.training.runtime.monitor import Monitor, Progress
from fewpair.training.runtime.tasks import KilledError

_UPDATE_SECONDS = 0.2


class _Reporter(Monitor):
    def __init__(self, order: Order, pipe: BinaryIO) -> None:
        self.interval = order.checkpoint_seconds
        self._folder, self._pipe = order.task.folder / CHECKPOINTS, pipe
        self._latest, self._sent = Progress("reading", 0.0), 0.0

    def send(self, **news: Any) -> None:
        update = Update(stage=self._latest.stage, progress=self._latest.fraction, **news)
        self._pipe.write(update.model_dump_json().encode() + b"\n")
        self._pipe.flush()
        self._sent = time.monotonic()

    def progress(self, progress: Progress) -> None:
        earlier, self._latest = self._latest, progress
        if progress.stage != earlier.stage or time.monotonic() - self._sent > _UPDATE_SECONDS:
            self.send()

    def save(self, name: str, content: bytes) -> None:
        # A checkpoint that can't be written only costs time, and only after a crash.
        with suppress(OSError):
            with replacing(self._folder / _file_name(name)) as file:
                file.write(content)
            self.send(checkpoint=_file_name(name))

    def load(self, name: str) -> bytes | None:
        path = self._folder / _file_name(name)
        return path.read_bytes() if path.exists() else None


def _file_name(checkpoint: str) -> str:
    return hashlib.sha256(checkpoint.encode()).hexdigest()[:32]


def _train(order: Order, reporter: _Reporter) -> Result:
    from fewpair.training.fit import fit
    from fewpair.training.report.page import render

    fitted = fit(order.task.read(), order.task.request.options, reporter)
    reporter.progress(Progress("writing the report", 1.0))
    (order.task.folder / MODEL).write_bytes(fitted.model.archive.pack())
    (order.task.folder / PAGE).write_text(render(fitted), "utf-8")
    return Result(description=describe(fitted.model), device=fitted.device)


def _fault(error: Exception) -> Fault:
    if isinstance(error, FewpairError):
        return Fault.of(error)
    if is_disk_full(error):
        return Fault.of(DiskFullError())
    if isinstance(error, MemoryError) or re.search("out of memory|t allocate", str(error)):
        return Fault(error="training ran out of memory: use fewer rows or columns, or add memory")
    log("training failed", logging.ERROR, **describe_error(error))
    cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0][:300]}"
    return Fault(error=f"a fault in fewpair stopped training ({cause}): please report it")


def main() -> None:
    order = Order.model_validate_json(receive())
    start_logging()
    # What a library prints must not get among the messages.
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    reporter = _Reporter(order, pipe)
    reporter.send()
    try:
        reporter.send(result=_train(order, reporter))
    except KilledError:
        # So that the worker starts again from the checkpoints, whichever process was hit.
        die()
    except Exception as error:
        reporter.send(fault=_fault(error))


if __name__ == "__main__":
    main()
