"""Training jobs as their users see them. The row is the truth; the queue only hands out work."""

import secrets
from datetime import datetime
from typing import Any, Literal, Self

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field, model_validator

from fewpair.app.errors import ConflictError, NotFoundError, QueueFullError
from fewpair.app.store.database import Database
from fewpair.app.store.datasets import Id, dataset_row
from fewpair.app.store.files import Files
from fewpair.app.store.models import HELD_BACK, MAX_VERSION, PROMOTE
from fewpair.app.store.schema import jobs
from fewpair.model.errors import FewpairError
from fewpair.training.data.options import Name, Options

JobState = Literal["queued", "running", "succeeded", "failed", "cancelled"]
# Time for an attempt that has lost its job to notice, and stop writing checkpoints.
_CHECKPOINT_GRACE = 60


class JobRequest(BaseModel):
    """Either `datasets` with `x` and `y`, or `paired_x` and `paired_y`, or `from_version`."""

    model_config = ConfigDict(
        extra="forbid",
        allow_inf_nan=False,
        json_schema_extra={
            "examples": [
                {"model": "my_model", "datasets": ["swiss_roll"], "x": ["x_*"], "y": ["y_*"]}
            ]
        },
    )

    model: Id = Field(description="The model that gets the new version.")
    datasets: list[Id] = Field([], max_length=100, description="Stacked by column name.")
    x: list[Name] = Field([], max_length=100_000, description="Column names or globs.")
    y: list[Name] = Field([], max_length=100_000)
    paired_x: Id | None = Field(None, description="A dataset whose rows match `paired_y`'s.")
    paired_y: Id | None = None
    unpaired_x: Id | None = None
    unpaired_y: Id | None = None
    options: Options = Field(default_factory=Options)
    promote: bool | None = Field(None, description=PROMOTE)
    time_limit: float | None = Field(None, gt=0, description="Seconds of running, at most.")
    from_version: int | None = Field(
        None,
        ge=1,
        le=MAX_VERSION,
        strict=True,
        description="Start from the request that trained this version of the model. `datasets` "
        "are added to its own, and any other field or option that is given replaces its own.",
    )

    @property
    def sides(self) -> list[str | None]:
        return [self.paired_x, self.paired_y, self.unpaired_x, self.unpaired_y]

    @property
    def dataset_ids(self) -> list[str]:
        return list(dict.fromkeys(filter(None, [*self.datasets, *self.sides])))

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        whole = (self.paired_x and self.paired_y) or self.from_version
        if any(self.sides) if self.datasets else not whole:
            raise ValueError("give either datasets, or paired_x and paired_y")
        if len(set(self.datasets)) < len(self.datasets):
            raise ValueError("a dataset is named twice")
        return self


class Fault(BaseModel):
    """What went wrong, and where."""

    error: str = Field(description="One line that says what to do.")
    field: str | None = None
    row: int | None = Field(None, description="Counted from 0.")
    column: str | None = None

    @classmethod
    def of(cls, error: FewpairError) -> Self:
        return cls(error=str(error), field=error.field, row=error.row, column=error.column)


class Job(BaseModel):
    id: str
    state: JobState
    model: str
    version: int | None = Field(description="The version that it made, once it has succeeded.")
    promoted: bool | None = Field(description="Whether that version was promoted.")
    held_back: str | None = Field(description=HELD_BACK)
    progress: float = Field(description="From 0 to 1.")
    stage: str | None
    failure: Fault | None = Field(description="Why it failed.")
    attempts: int = Field(description="How many times a process has started on it.")
    seconds: float = Field(description="How long it has run, over all attempts.")
    worker: str | None = Field(description="The worker of its latest attempt.")
    device: str | None = Field(description="Where it was trained, once it has succeeded.")
    request: JobRequest
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class Jobs:
    def __init__(self, database: Database, files: Files, max_queued: int) -> None:
        self._database, self._files, self._max_queued = database, files, max_queued

    def repeat_of(self, request: JobRequest, key: str | None) -> Job | None:
        """The job that this idempotency key already made. Raises if no new job would fit."""
        with self._database.reading() as connection:
            return self._admit(connection, request, key)

    def add(self, request: JobRequest, key: str | None = None) -> Job:
        with self._database.writing() as connection:
            if earlier := self._admit(connection, request, key):
                return earlier
            for dataset_id in request.dataset_ids:
                dataset_row(connection, dataset_id)
            job_id = secrets.token_hex(8)
            connection.execute(
                jobs.insert().values(
                    id=job_id,
                    idempotency_key=key,
                    request=request.model_dump(mode="json"),
                    state="queued",
                    created_at=self._database.now,
                )
            )
            return read_job(connection, job_id)

    def get(self, job_id: str) -> Job:
        with self._database.reading() as connection:
            return read_job(connection, job_id)

    def among(self, ids: list[str]) -> list[Job]:
        with self._database.reading() as connection:
            return [
                _job(row) for row in connection.execute(jobs.select().where(jobs.c.id.in_(ids)))
            ]

    def newest(self, limit: int, offset: int, state: JobState | None = None) -> list[Job]:
        query = jobs.select().order_by(jobs.c.created_at.desc(), jobs.c.id)
        if state:
            query = query.where(jobs.c.state == state)
        with self._database.reading() as connection:
            return [_job(row) for row in connection.execute(query.limit(limit).offset(offset))]

    def unfinished(self) -> list[Job]:
        query = jobs.select().where(jobs.c.state.in_(["queued", "running"]))
        with self._database.reading() as connection:
            return [_job(row) for row in connection.execute(query.order_by(jobs.c.created_at))]

    def counts(self) -> dict[str, int]:
        query = sa.select(jobs.c.state, sa.func.count()).group_by(jobs.c.state)
        with self._database.reading() as connection:
            return {row[0]: row[1] for row in connection.execute(query)}

    def cancel(self, job_id: str) -> Job:
        with self._database.writing() as connection:
            job = read_job(connection, job_id)
            if job.state in ("succeeded", "failed"):
                raise ConflictError(f"the job has already {job.state}")
            if job.state != "cancelled":
                self.finish(connection, job_id, "cancelled")
            return read_job(connection, job_id)

    def finish(self, connection: sa.Connection, job_id: str, state: JobState, **more: Any) -> None:
        ending = jobs.update().values(
            state=state, stage=None, finished_at=self._database.now, **more
        )
        connection.execute(ending.where(jobs.c.id == job_id))
        self._files.discard(connection, checkpoint_folder(job_id), _CHECKPOINT_GRACE)

    def _admit(self, connection: sa.Connection, request: JobRequest, key: str | None) -> Job | None:
        same_key = jobs.select().where(jobs.c.idempotency_key == key)
        if key is not None and (row := connection.execute(same_key).first()):
            job = _job(row)
            if job.request.model_dump() != request.model_dump():
                message = "this Idempotency-Key was used for a different request"
                raise ConflictError(message, field="Idempotency-Key")
            return job
        queued = sa.select(sa.func.count()).where(jobs.c.state == "queued")
        if connection.execute(queued).scalar_one() >= self._max_queued:
            raise QueueFullError(f"{self._max_queued} jobs are waiting, which is the limit")
        return None


def checkpoint_folder(job_id: str) -> str:
    return f"checkpoints/{job_id}"


def read_job(connection: sa.Connection, job_id: str) -> Job:
    if row := connection.execute(jobs.select().where(jobs.c.id == job_id)).first():
        return _job(row)
    raise NotFoundError(f"there is no job {job_id!r}", field="id")


def _job(row: sa.Row[Any]) -> Job:
    promoted = row.request["promote"] is not False and not row.held_back if row.version else None
    derived = {"model": row.request["model"], "failure": row.error, "promoted": promoted}
    return Job.model_validate({**row._mapping, **derived})
