"""A Swiss-roll dataset and model, for the README's first request and the API's examples."""

import time

from fewpair.app.errors import NotFoundError
from fewpair.app.jobs.reader import survey
from fewpair.app.jobs.supervisor import supervised_worker
from fewpair.app.settings import Settings
from fewpair.app.store.jobs import JobRequest
from fewpair.app.store.store import Store
from fewpair.model.errors import FewpairError
from fewpair.training import swiss_roll
from fewpair.training.runtime.progress import progress_bar
from fewpair.training.tables import write_csv

NAME = "swiss_roll"


def ensure(settings: Settings, store: Store) -> None:
    """Make what is missing, through an ordinary job, and wait for it."""
    try:
        store.datasets.get(NAME)
    except NotFoundError:
        with store.scratch() as folder:
            table, path = swiss_roll.table(), folder / f"{NAME}.csv"
            write_csv(path, [list(table.items())])
            store.datasets.add(path, survey(path, path.name), NAME)
    if store.models.catalogue(NAME):
        return
    request = JobRequest(model=NAME, datasets=[NAME], x=["x_*"], y=["y_*"])
    earlier = [job for job in store.jobs.unfinished() if job.model == NAME]
    job = earlier[0] if earlier else store.jobs.add(request)
    print(f"Training the {NAME} model", flush=True)
    with supervised_worker(settings, store), progress_bar("starting") as show:
        while job.finished_at is None:
            time.sleep(0.2)
            job = store.jobs.get(job.id)
            show(job.stage or job.state, job.progress)
    if job.state != "succeeded":
        raise FewpairError(f"the demo's job {job.state}: {job.failure and job.failure.error}")


def curl_line(url: str, *, keyed: bool) -> str:
    key = ' -H "Authorization: Bearer $KEY"' if keyed else ""
    body = """-H 'Content-Type: application/json' -d '{"x": [[0.5, -1.0]], "n": 3}'"""
    return f"curl {url}/v1/models/{NAME}/sample{key} {body}"
