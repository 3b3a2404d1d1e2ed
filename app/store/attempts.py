"""A worker's hold on a job. A later attempt, or the job's end, makes every write fail."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa

from fewpair.app.store.descriptions import Description
from fewpair.app.store.jobs import Fault, Job, read_job
from fewpair.app.store.schema import jobs, workers
from fewpair.app.store.store import Store

MAX_DEATHS = 5


class SupersededError(Exception):
    """The job has ended, or another attempt has it."""


class Attempt:
    def __init__(self, store: Store, job: Job) -> None:
        self._store, self.job = store, job
        self._row = jobs.c.id == job.id

    def report(self, **values: Any) -> None:
        with self._holding() as connection:
            connection.execute(jobs.update().where(self._row).values(**values))

    def checkpointed(self, progress: float) -> None:
        """A job that gets further between its deaths is not one that keeps dying."""
        with self._holding() as connection:
            further = jobs.update().where(self._row, jobs.c.checkpointed < progress)
            connection.execute(further.values(checkpointed=progress, deaths=0))

    def release(self) -> None:
        self.report(state="queued")

    def fail(self, fault: Fault) -> None:
        with self._holding() as connection:
            self._store.jobs.finish(connection, self.job.id, "failed", error=fault.model_dump())

    def succeed(self, content: bytes, description: Description, page: bytes, device: str) -> None:
        """The version and the job's success are one transaction."""

        def finish(connection: sa.Connection, version: int, held_back: str | None) -> None:
            self._check(connection)
            ending = {"version": version, "held_back": held_back, "progress": 1.0, "device": device}
            self._store.jobs.finish(connection, self.job.id, "succeeded", **ending)

        self._store.models.publish(
            self.job.model,
            content,
            description,
            promote=self.job.request.promote,
            report_page=page,
            job=self.job.id,
            also=finish,
        )

    @contextmanager
    def _holding(self) -> Iterator[sa.Connection]:
        with self._store.database.writing() as connection:
            self._check(connection)
            yield connection

    def _check(self, connection: sa.Connection) -> None:
        held = connection.execute(sa.select(jobs.c.state, jobs.c.attempts).where(self._row)).one()
        if tuple(held) != ("running", self.job.attempts):
            raise SupersededError


def claim(store: Store, job_id: str, worker_id: str, death: str) -> Attempt | None:
    """Start the next attempt, if one is due. `death` is how the last ended, if it never said."""
    with store.database.writing() as connection:
        row = connection.execute(jobs.select().where(jobs.c.id == job_id)).first()
        if row is None or row.finished_at is not None:
            return None
        holder = workers.select().where(
            workers.c.id == row.worker, workers.c.alive_until >= store.database.now
        )
        if row.state == "running" and row.worker != worker_id and connection.scalar(holder):
            return None
        deaths = row.deaths + (row.state == "running")
        if deaths >= MAX_DEATHS:
            fault = Fault(error=f"training died {deaths} times without getting further: {death}")
            store.jobs.finish(connection, job_id, "failed", error=fault.model_dump())
            return None
        start = jobs.update().values(
            state="running",
            attempts=row.attempts + 1,
            deaths=deaths,
            worker=worker_id,
            started_at=row.started_at or store.database.now,
        )
        connection.execute(start.where(jobs.c.id == job_id))
        return Attempt(store, read_job(connection, job_id))
