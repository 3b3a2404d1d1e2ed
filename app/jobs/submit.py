"""The door of the queue: a request that can't work is refused here."""

import math

from fewpair.app.jobs.reader import SMALL_BYTES, rehearse
from fewpair.app.jobs.task import fetch, select
from fewpair.app.settings import Settings
from fewpair.app.store.datasets import Dataset
from fewpair.app.store.jobs import Job, JobRequest
from fewpair.app.store.store import Store
from fewpair.model.errors import InputError
from fewpair.training.tables import ColumnInfo, Table


class _Outline(Table):
    """A dataset's columns and size without its cells, which is enough to select from."""

    def __init__(self, dataset: Dataset) -> None:
        self.name, self.rows, self.named = dataset.name, dataset.rows, dataset.named
        self.row_names = self.image_shape = None
        self.columns = [
            ColumnInfo(c.name, c.type, c.numbers, c.texts, c.empty) for c in dataset.columns
        ]
        if dataset.image_shape:
            channels, height, width = dataset.image_shape
            self.image_shape = channels, height, width
            pixels = range(math.prod(self.image_shape))
            self.columns = [ColumnInfo(str(at), "number", self.rows, 0, 0) for at in pixels]


def submit(store: Store, settings: Settings, request: JobRequest, key: str | None = None) -> Job:
    if earlier := store.jobs.repeat_of(request, key):
        return earlier
    if (request.time_limit or 0) > settings.max_job_seconds:
        message = f"time_limit is above this service's limit of {settings.max_job_seconds:g} s"
        raise InputError(message, field="time_limit")
    if request.options.device == "cuda" and "cuda" not in store.workers.alive().values():
        raise InputError("CUDA was asked for, but no worker has a GPU; use cpu", field="device")
    datasets = [store.datasets.get(dataset_id) for dataset_id in request.dataset_ids]
    select(request, {dataset.id: _Outline(dataset) for dataset in datasets})
    # Every cell too, where that takes only seconds.
    if sum(dataset.size for dataset in datasets) <= SMALL_BYTES:
        with store.scratch() as folder:
            rehearse(fetch(store, request, folder))
    return store.jobs.add(request, key)
