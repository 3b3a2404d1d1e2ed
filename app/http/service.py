"""One serving process's application, from its start to its end."""

import asyncio
import gc
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from types import FrameType

from fastapi import FastAPI
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp
from threadpoolctl import threadpool_limits

from fewpair.app.http.api import create_api
from fewpair.app.http.context import Context
from fewpair.app.http.gate import Gate
from fewpair.app.http.tables import ROWS_HEADER, VERSION_HEADER
from fewpair.app.logs import start_logging
from fewpair.app.scheduling import cut_in
from fewpair.app.settings import Settings


def create_service(settings: Settings) -> ASGIApp:
    start_logging()
    _tune_process()
    _stop_with_parent()
    context = Context(settings)
    # Starlette spools uploads there, and the system's own folder may be small, or in memory.
    tempfile.tempdir = str(context.store.scratch_folder)

    @asynccontextmanager
    async def lifespan(api: FastAPI) -> AsyncIterator[None]:
        _tell_of_signals(context.closing)
        watching = asyncio.create_task(context.registry.watch())
        # What is loaded by now lives as long as the process, so no collection need visit it.
        gc.freeze()
        yield
        watching.cancel()
        if multiprocessing.parent_process():
            exit_soon()

    gate = Gate(context, create_api(lifespan))
    if not settings.allowed_origins:
        return gate
    return CORSMiddleware(
        gate,
        allow_origins=settings.allowed_origins,
        allow_methods=["*"],
        allow_headers=["*"],
        expose_headers=["Retry-After", "X-Request-ID", VERSION_HEADER, ROWS_HEADER],
    )


def exit_soon() -> None:
    """Python would wait for threads that still work on answers which nobody will get."""
    timer = threading.Timer(1, os._exit, [0])
    timer.daemon = True
    timer.start()


def _tune_process() -> None:
    # Requests run side by side, so BLAS threads would only take their cores.
    threadpool_limits(1)
    # The longest that the event loop waits for a busy thread.
    sys.setswitchinterval(0.0005)
    cut_in()


def _stop_with_parent() -> None:
    """uvicorn's extra processes would keep the port after their parent was killed."""
    if parent := multiprocessing.parent_process():

        def wait() -> None:
            parent.join()
            os.kill(os.getpid(), signal.SIGTERM)

        threading.Thread(target=wait, daemon=True).start()


def _tell_of_signals(closing: asyncio.Event) -> None:
    """uvicorn waits for open replies before it shuts down, so streams must learn to end."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def tell(number: int, frame: FrameType | None) -> None:
        closing.set()
        if callable(handler := handlers[signal.Signals(number)]):
            handler(number, frame)

    for number in handlers:
        signal.signal(number, tell)
