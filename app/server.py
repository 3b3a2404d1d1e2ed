"""Starts and stops everything that `fewpair serve` runs."""

import os
import shlex
import signal
import socket
from contextlib import ExitStack, suppress
from functools import partial
from tempfile import TemporaryDirectory

import uvicorn
from uvicorn.supervisors import Multiprocess

from fewpair.app import demo as swiss_roll_demo
from fewpair.app.http.metrics import SHARED_FOLDER
from fewpair.app.http.service import create_service, exit_soon
from fewpair.app.jobs.supervisor import supervised_worker
from fewpair.app.logs import start_logging
from fewpair.app.settings import Settings
from fewpair.app.store.privacy import keep_private
from fewpair.app.store.store import Store
from fewpair.model.errors import InputError
from fewpair.model.file.network import require_cuda

_GRACE_SECONDS = 6
_BACKLOG = 4096


def run(settings: Settings, *, demo: bool = False) -> None:
    start_logging()
    keep_private(settings.data_dir)
    # uvicorn raises the signal again once it has stopped; as an exception, it stops the rest too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if settings.device == "cuda":
        require_cuda()
    with ExitStack() as stack:
        listener = stack.enter_context(_bind(settings))
        store = Store(settings)
        stack.callback(store.database.close)
        store.prepare()
        if settings.train or demo:
            store.database.require_room_for_queue()
        lines = _greeting(settings, listener.getsockname()[1], demo=demo)
        if settings.needs_key and not settings.api_key:
            settings = settings.model_copy(update={"api_key": store.made_key()})
        if demo:
            swiss_roll_demo.ensure(settings, store)
        if settings.train:
            stack.enter_context(supervised_worker(settings, store))
        if settings.workers > 1:
            os.environ[SHARED_FOLDER] = stack.enter_context(TemporaryDirectory(prefix="fewpair-"))
        listener.listen(_BACKLOG)
        print(*lines, sep="\n", flush=True)
        with suppress(KeyboardInterrupt):
            _serve(settings, listener)
    exit_soon()


def _bind(settings: Settings) -> socket.socket:
    """Early, so that a port in use is found before any wait."""
    listener = socket.socket(socket.AF_INET6 if ":" in settings.host else socket.AF_INET)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((settings.host, settings.port))
    except OSError as error:
        listener.close()
        place = f"{settings.host} port {settings.port}"
        raise InputError(f"can't listen on {place}: {error.strerror}; see --port") from error
    return listener


def _greeting(settings: Settings, port: int, *, demo: bool) -> list[str]:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    lines = [f"fewpair is at {url} and its API at {url}/docs"]
    if settings.needs_key and not settings.api_key:
        place = f"--data-dir {shlex.quote(str(settings.data_dir))}"
        if settings.database_url:
            place = "--database-url URL --storage-url URL"
        lines.append(f"Requests need the key that this prints: fewpair key {place}")
    if demo:
        lines += ["Try:", "  " + swiss_roll_demo.curl_line(url, keyed=settings.needs_key)]
    return lines


class _Processes(Multiprocess):
    def init_processes(self) -> None:
        """They start deaf to Ctrl-C, which would hit them as they load. This one stops them."""
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            super().init_processes()
        finally:
            signal.signal(signal.SIGINT, handler)


def _serve(settings: Settings, listener: socket.socket) -> None:
    config = uvicorn.Config(
        partial(create_service, settings),
        factory=True,
        workers=settings.workers,
        backlog=_BACKLOG,
        ws="none",
        lifespan="on",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=_GRACE_SECONDS,
        timeout_worker_healthcheck=60,
    )
    if settings.workers > 1:
        _Processes(config, [listener]).run()
    else:
        uvicorn.Server(config).run([listener])
