"""The door of the queue: a request that can't work is refused here."""

from fewpair.app.jobs.inheritance import completed
from fewpair.app.jobs.reader import SMALL_BYTES, rehearse
from fewpair.app.jobs.task import asked, fetch
from fewpair.app.settings import Settings
from fewpair.app.store.datasets import Dataset
from fewpair.app.store.jobs import Job, JobRequest
from fewpair.app.store.store import Store
from fewpair.model.errors import InputError
from fewpair.training.tables import Table, outline


def _outline(dataset: Dataset) -> Table:
    names = [column.name for column in dataset.columns]
    return outline(
        dataset.name, names, dataset.rows, named=dataset.named, image_shape=dataset.image_shape
    )


def submit(store: Store, settings: Settings, request: JobRequest, key: str | None = None) -> Job:
    request = completed(store, request)
    if earlier := store.jobs.repeat_of(request, key):
        return earlier
    if (request.time_limit or 0) > settings.max_job_seconds:
        message = f"time_limit is above this service's limit of {settings.max_job_seconds:g} s"
        raise InputError(message, field="time_limit")
    if request.options.device == "cuda" and "cuda" not in store.workers.alive().values():
        raise InputError("CUDA was asked for, but no worker has a GPU; use cpu", field="device")
    datasets = {dataset_id: store.datasets.get(dataset_id) for dataset_id in request.dataset_ids}
    # What was found at the upload says nothing of another sheet.
    sheet = request.options.sheet
    if not sheet or all(dataset.sheet in (None, sheet) for dataset in datasets.values()):
        asked(request).check(lambda dataset_id, _: _outline(datasets[dataset_id]))
    # Every cell too, where that takes only seconds.
    if sum(dataset.size for dataset in datasets.values()) <= SMALL_BYTES:
        with store.scratch() as folder:
            rehearse(fetch(store, request, folder))
    return store.jobs.add(request, key)
