"""Routes for training jobs."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Depends, Header
from fastapi.sse import EventSourceResponse
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from fewpair.app.errors import UnavailableError
from fewpair.app.http.context import Identifier, Limit, Offset, Service
from fewpair.app.http.errors import documented
from fewpair.app.jobs.submit import submit
from fewpair.app.serving.registry import LEASE_SECONDS
from fewpair.app.store.jobs import Job, JobRequest, JobState

router = APIRouter(prefix="/v1/jobs", tags=["jobs"], responses=documented())
_EVENT_SECONDS = 0.3
Key = Header(
    alias="Idempotency-Key",
    pattern=r"^[ -~]{1,200}$",
    description="A request sent again with the same key gives the first one's job.",
)


class JobList(BaseModel):
    jobs: list[Job]


async def _settled(jobs: list[Job]) -> list[Job]:
    """Tell of a success only once every replica serves its version."""
    # With room for a difference between the database's clock and this machine's.
    recent = time.time() - 5
    if any(
        job.version and job.finished_at and job.finished_at.timestamp() > recent for job in jobs
    ):
        await asyncio.sleep(LEASE_SECONDS)
    return jobs


@router.post("", status_code=202, responses=documented(404, 409, 413, 429))
def create_job(
    service: Service, request: JobRequest, key: Annotated[str | None, Key] = None
) -> Job:
    """Trains a new version of a model. A request that can't work is refused, not queued."""
    return submit(service.store, service.settings, request, key)


@router.get("")
async def list_jobs(
    service: Service, state: JobState | None = None, limit: Limit = 100, offset: Offset = 0
) -> JobList:
    """Newest first."""
    newest = await run_in_threadpool(service.store.jobs.newest, limit, offset, state)
    return JobList(jobs=await _settled(newest))


@router.get("/{id}", responses=documented(404))
async def get_job(service: Service, id: Identifier) -> Job:
    return (await _settled([await run_in_threadpool(service.store.jobs.get, id)]))[0]


@router.get("/{id}/events", response_class=EventSourceResponse, responses=documented(404))
async def watch_job(service: Service, job: Annotated[Job, Depends(get_job)]) -> AsyncIterator[Job]:
    """Server-sent events: the job now, and at each change until it ends."""
    yield job
    while job.finished_at is None and not service.closing.is_set():
        await asyncio.sleep(_EVENT_SECONDS)
        with suppress(UnavailableError):
            earlier, job = job, await get_job(service, job.id)
            if job != earlier:
                yield job


@router.post("/{id}/cancel", responses=documented(404, 409))
def cancel_job(service: Service, id: Identifier) -> Job:
    """Once this has answered, the job makes no version."""
    return service.store.jobs.cancel(id)
