"""A job's request together with local copies of its datasets, as a child process gets it."""

from pathlib import Path

from pydantic import BaseModel

from fewpair.app.store.jobs import JobRequest
from fewpair.app.store.store import Store
from fewpair.training.data.request import Request
from fewpair.training.data.rows import Data
from fewpair.training.tables import Table, open_table


class Task(BaseModel):
    request: JobRequest
    names: dict[str, str]  # the file name that each dataset was uploaded with
    sheets: dict[str, str | None] = {}  # the sheet that each was uploaded with
    folder: Path  # holds each dataset under its place in `names`

    def read(self) -> Data:
        return asked(self.request).read(self._open)

    def _open(self, dataset_id: str, role: str) -> Table:
        options = self.request.options
        return open_table(
            self.folder / str(list(self.names).index(dataset_id)),
            name=self.names[dataset_id],
            missing=options.missing,
            not_missing=options.not_missing,
            sheet=options.sheet or self.sheets.get(dataset_id),
            # The folder is removed even if this process is killed.
            scratch=self.folder,
        )


def asked(request: JobRequest) -> Request[str]:
    return Request(request.options, request.datasets, request.x, request.y, *request.sides)


def fetch(store: Store, request: JobRequest, folder: Path) -> Task:
    names, sheets = {}, {}
    for index, dataset_id in enumerate(request.dataset_ids):
        dataset = store.datasets.get(dataset_id)
        names[dataset_id], sheets[dataset_id] = dataset.name, dataset.sheet
        (folder / str(index)).unlink(missing_ok=True)
        store.datasets.download(dataset_id, folder / str(index))
    return Task(request=request, names=names, sheets=sheets, folder=folder)
