"""Bounds the memory and the waiting work of a process. What doesn't fit is refused at once."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Protocol, TypeVar

from starlette.requests import ClientDisconnect

from fewpair.app.errors import BusyError
from fewpair.app.settings import Settings

T = TypeVar("T")
# Work this short costs less on the event loop than on a thread, up to a total for each turn.
INLINE_SECONDS = 0.002
_TURN_SECONDS = 0.05
_MAX_WAITING = 512
_BRIEF_SECONDS = 0.1
# More threads for one model would only queue for Python's lock, or for a container's share of CPU.
_MAX_WIDTH = 4


class Client(Protocol):
    def reserve(self, size: int) -> None: ...

    async def is_gone(self) -> bool: ...


@dataclass
class _Lane:
    turns: asyncio.Semaphore
    requests: int = 0
    seconds: float = 0.0


class Admission:
    def __init__(self, settings: Settings) -> None:
        self._budget, self._reserved = settings.backlog_mb * 2**20, 0
        self._backlog = settings.backlog_seconds
        self._width = min(max(2, (os.cpu_count() or 1) // settings.workers), _MAX_WIDTH)
        self._lanes: dict[tuple[str, bool], _Lane] = {}
        self._threads = ThreadPoolExecutor(8 * self._width, "answer")
        self._turn = 0.0

    def fits_inline(self, seconds: float) -> bool:
        if seconds > INLINE_SECONDS or self._turn > _TURN_SECONDS:
            return False
        if not self._turn:
            asyncio.get_running_loop().call_soon(setattr, self, "_turn", 0.0)
        self._turn += seconds
        return True

    def reserve(self, size: int, held: int) -> None:
        """Take `size` more bytes for a request that holds `held`. One that is alone always fits."""
        if self._reserved + size > self._budget and self._reserved > held:
            raise BusyError("the service's memory is taken by other requests: try again shortly")
        self._reserved += size

    def release(self, size: int) -> None:
        self._reserved -= size

    async def run(
        self, model: str, seconds: float, work: Callable[[], T], client: Client | None = None
    ) -> T:
        """Work on a thread. Each model has lines of its own, for brief work and for long."""
        line = model, seconds < _BRIEF_SECONDS
        lane = self._lanes.get(line) or _Lane(asyncio.Semaphore(self._width))
        behind = lane.requests >= self._width and lane.seconds > self._backlog * self._width
        if behind or lane.requests >= _MAX_WAITING:
            raise BusyError("too much work is waiting: try again shortly")
        self._lanes[line] = lane
        lane.requests, lane.seconds = lane.requests + 1, lane.seconds + seconds
        try:
            waits = lane.turns.locked()
            async with lane.turns:
                if waits and client and await client.is_gone():
                    raise ClientDisconnect
                return await asyncio.get_running_loop().run_in_executor(self._threads, work)
        finally:
            lane.requests, lane.seconds = lane.requests - 1, lane.seconds - seconds
            if not lane.requests:
                del self._lanes[line]
