"""Keeps DBOS's queue in step with the jobs table. Every worker does this, and all of it is safe
to do twice."""

import time
from collections.abc import Callable, Collection

from dbos import DBOS, SetWorkflowID, WorkflowStatus

from fewpair.app.logs import log
from fewpair.app.store.jobs import Job
from fewpair.app.store.store import Store

ANY_QUEUE, CUDA_QUEUE = "any", "cuda"


class Dispatcher:
    def __init__(
        self, store: Store, worker_id: str, workflow: Callable[[str], None], patience: float
    ) -> None:
        self._store, self._id, self._workflow = store, worker_id, workflow
        self._patience = patience
        self._unstarted: dict[str, float] = {}

    def step(self, running: Collection[str], *, take_over: bool) -> None:
        """`running` are this worker's jobs. With `take_over`, silent workers count as dead."""
        unfinished = self._store.jobs.unfinished()
        if not unfinished:
            return
        others = self._store.workers.alive().keys() - {self._id}
        loose = [
            job
            for job in unfinished
            if job.id not in running and not (job.state == "running" and job.worker in others)
        ]
        ids = [job.id for job in loose]
        found = ids and DBOS.list_workflows(workflow_ids=ids, load_input=False, load_output=False)
        statuses = {each.workflow_id: each for each in found if isinstance(each, WorkflowStatus)}
        earlier, self._unstarted = self._unstarted, {}
        for job in loose:
            status = statuses.get(job.id)
            if status is None:
                self._enqueue(job)
            elif status.status == "PENDING" and status.executor_id == self._id:
                # Taken from the queue but never started, as when the database went just then.
                since = self._unstarted[job.id] = earlier.get(job.id, time.monotonic())
                if time.monotonic() - since > self._patience:
                    self._resume(job)
            elif status.status == "PENDING":
                if status.executor_id not in others and (take_over or job.state == "queued"):
                    self._resume(job)
            elif status.status != "ENQUEUED":
                # It ended without ending the job, which another worker then held.
                DBOS.delete_workflow(job.id)

    def _enqueue(self, job: Job) -> None:
        with SetWorkflowID(job.id):
            DBOS.enqueue_workflow(_queue(job), self._workflow, job.id)

    def _resume(self, job: Job) -> None:
        log("job handed out again", job=job.id)
        DBOS.resume_workflow(job.id, queue_name=_queue(job))
        self._unstarted.pop(job.id, None)


def _queue(job: Job) -> str:
    return CUDA_QUEUE if job.request.options.device == "cuda" else ANY_QUEUE
