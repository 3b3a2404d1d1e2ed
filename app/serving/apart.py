"""Work on a whole dataset runs in a process of its own, and so holds up no other request."""

import asyncio
import os
import subprocess
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager
from typing import TypeVar

from fewpair.app.children import child
from fewpair.app.errors import BusyError, UnavailableError
from fewpair.app.settings import Settings
from fewpair.app.store.store import Store
from fewpair.app.tabular.orders import Head, Order, Upload
from fewpair.app.tabular.requests import EvaluateRequest, TableRequest

T = TypeVar("T")
Request = TableRequest | EvaluateRequest
MAX_RUNNING = 4
_PIECE_BYTES = 2**16


class Answer:
    """A running process's reply. What could block is done on one thread, and so in order."""

    def __init__(self) -> None:
        self.cleanup = ExitStack()
        self._thread = ThreadPoolExecutor(1, "apart")
        self._unread = b""

    async def start(self, spawn: Callable[[], subprocess.Popen[bytes]]) -> None:
        self._process = await self._on_thread(spawn)
        while b"\n" not in self._unread:
            if not (piece := await self._read()):
                raise _died()
            self._unread += piece
        line, _, self._unread = self._unread.partition(b"\n")
        head = Head.model_validate_json(line)
        if head.refusal:
            raise head.refusal.error()
        self.rows = head.rows

    async def pieces(self) -> AsyncIterator[bytes]:
        """The process waits while these are not taken. Raises if they were not all."""
        yield self._unread
        while piece := await self._read():
            yield piece
        if await self._on_thread(self._process.wait):
            raise _died()

    async def close(self) -> None:
        closed = self._on_thread(self.cleanup.close)
        self._thread.shutdown(wait=False)
        await asyncio.shield(closed)

    async def _read(self) -> bytes:
        """uvloop's pipe transport closes its descriptor twice, and so at times another thread's."""
        assert self._process.stdout is not None
        loop, ready = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(pipe := self._process.stdout.fileno(), ready.set)
        try:
            await ready.wait()
        finally:
            loop.remove_reader(pipe)
        return os.read(pipe, _PIECE_BYTES)

    def _on_thread(self, work: Callable[[], T]) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self._thread, work)


class Apart:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._places = threading.Semaphore(MAX_RUNNING)

    @asynccontextmanager
    async def answer(
        self, name: str, versions: list[int], request: Request
    ) -> AsyncIterator[Answer]:
        """Raises if the request is refused. The process ends with the block."""
        if not self._places.acquire(blocking=False):
            raise BusyError(f"{MAX_RUNNING} datasets are being answered: try again shortly")
        answer = Answer()
        answer.cleanup.callback(self._places.release)
        try:
            await answer.start(lambda: self._spawn(answer.cleanup, name, versions, request))
            yield answer
        finally:
            await answer.close()

    def _spawn(
        self, cleanup: ExitStack, name: str, versions: list[int], request: Request
    ) -> subprocess.Popen[bytes]:
        store = self._store
        datasets = map(store.datasets.get, request.dataset_ids)
        order = Order(
            request=request,
            versions=versions,
            datasets={each.id: Upload(name=each.name, sheet=each.sheet) for each in datasets},
            folder=cleanup.enter_context(store.scratch()),
            device=self._settings.device,
        )
        for dataset_id in order.datasets:
            store.datasets.download(dataset_id, order.dataset_file(dataset_id))
        for version in set(versions):
            order.model_file(version).write_bytes(store.models.file(name, version))
        return cleanup.enter_context(child("fewpair.app.tabular.process", order.model_dump_json()))


def _died() -> UnavailableError:
    return UnavailableError(
        "the process that answers was stopped, most often for lack of memory: try again, or use "
        "a smaller dataset"
    )
