"""Jobs as server-sent events. However many watch, one query a turn reads all their jobs, and each
change is written once."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress

from fastapi.sse import KEEPALIVE_COMMENT, format_sse_event
from starlette.concurrency import run_in_threadpool

from fewpair.app.errors import UnavailableError
from fewpair.app.serving.registry import LEASE_SECONDS
from fewpair.app.store.jobs import Job, Jobs

_POLL_SECONDS = 0.3
# Proxies close a connection that is silent for long.
_SILENT_SECONDS = 15


async def settled(jobs: list[Job]) -> list[Job]:
    """Tell of a success only once every replica serves its version."""
    # With room for a difference between the database's clock and this machine's.
    recent = time.time() - 5
    if any(
        job.version and job.finished_at and job.finished_at.timestamp() > recent for job in jobs
    ):
        await asyncio.sleep(LEASE_SECONDS)
    return jobs


def _event(job: Job) -> bytes:
    return format_sse_event(data_str=job.model_dump_json())


class _Feed:
    """Only the latest state is kept, so a slow reader skips some and holds no memory."""

    def __init__(self, job: Job) -> None:
        self.job, self.event, self.watchers = job, _event(job), 0
        self.news, self.told = asyncio.Event(), time.monotonic()

    def update(self, job: Job) -> None:
        if job != self.job:
            self.job, self.event = job, _event(job)
            self.wake()

    def wake(self) -> None:
        self.news.set()
        self.news, self.told = asyncio.Event(), time.monotonic()


class JobEvents:
    def __init__(self, jobs: Jobs, closing: asyncio.Event) -> None:
        self._jobs, self._closing = jobs, closing
        self._feeds: dict[str, _Feed] = {}
        self._polling: asyncio.Task[None] | None = None

    async def of(self, job: Job) -> AsyncIterator[bytes]:
        """The job now, and at each change until it ends or the service does."""
        if job.finished_at:
            yield _event(job)
            return
        feed = self._feeds[job.id] = self._feeds.get(job.id) or _Feed(job)
        if self._polling is None or self._polling.done():
            self._polling = asyncio.create_task(self._poll())
        polling, sent = self._polling, None
        feed.watchers += 1
        try:
            while True:
                news, latest = feed.news, feed.job
                yield KEEPALIVE_COMMENT if latest is sent else feed.event
                sent = latest
                if latest.finished_at or polling.done():
                    return
                await news.wait()
        finally:
            feed.watchers -= 1
            if not feed.watchers:
                del self._feeds[job.id]

    async def _poll(self) -> None:
        try:
            while self._feeds and not self._closing.is_set():
                await asyncio.sleep(_POLL_SECONDS)
                # A feed that starts during the query may be newer than its result.
                feeds = dict(self._feeds)
                with suppress(UnavailableError):
                    for job in await settled(await run_in_threadpool(self._jobs.among, [*feeds])):
                        feeds[job.id].update(job)
                for feed in feeds.values():
                    if time.monotonic() - feed.told > _SILENT_SECONDS:
                        feed.wake()
        finally:
            for feed in self._feeds.values():
                feed.wake()
