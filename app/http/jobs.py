"""Routes for training jobs."""

from typing import Annotated

from fastapi import APIRouter, Depends, Header, Response
from fastapi.sse import EventSourceResponse
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from fewpair.app.http.context import Identifier, Limit, Offset, Service
from fewpair.app.http.errors import documented
from fewpair.app.http.events import settled
from fewpair.app.jobs.submit import submit
from fewpair.app.store.jobs import Job, JobRequest, JobState

router = APIRouter(prefix="/v1/jobs", tags=["jobs"], responses=documented())
_DATA = {
    "type": "string",
    "contentMediaType": "application/json",
    "contentSchema": {"$ref": "#/components/schemas/Job"},
}
_EVENT = {"type": "object", "properties": {"data": _DATA}, "required": ["data"]}
_STREAM = {"content": {"text/event-stream": {"itemSchema": _EVENT}}}
Key = Header(
    alias="Idempotency-Key",
    pattern=r"^[ -~]{1,200}$",
    description="A request sent again with the same key gives the first one's job.",
)


class JobList(BaseModel):
    jobs: list[Job]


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
    return JobList(jobs=await settled(newest))


@router.get("/{id}", responses=documented(404))
async def get_job(service: Service, id: Identifier) -> Job:
    return (await settled([await run_in_threadpool(service.store.jobs.get, id)]))[0]


@router.get("/{id}/events", response_class=Response, responses={200: _STREAM, **documented(404)})
async def watch_job(service: Service, job: Annotated[Job, Depends(get_job)]) -> Response:
    """Server-sent events: the job now, and at each change until it ends."""
    unbuffered = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    return EventSourceResponse(service.events.of(job), headers=unbuffered)


@router.post("/{id}/cancel", responses=documented(404, 409))
def cancel_job(service: Service, id: Identifier) -> Job:
    """Once this has answered, the job makes no version."""
    return service.store.jobs.cancel(id)
