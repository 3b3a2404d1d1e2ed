"""A job's request together with local copies of its datasets, as a child process gets it."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel

from fewpair.app.store.jobs import JobRequest
from fewpair.app.store.store import Store
from fewpair.training import limits
from fewpair.training.data import Data, read_data
from fewpair.training.selection import Selection, from_sides, from_tables
from fewpair.training.tables import Table, open_table


class Task(BaseModel):
    request: JobRequest
    names: dict[str, str]  # the file name that each dataset was uploaded with
    folder: Path  # holds each dataset under its place in `names`

    def read(self) -> Data:
        options = self.request.options
        tables = {
            dataset_id: open_table(self.folder / str(index), name=name, missing=options.missing)
            for index, (dataset_id, name) in enumerate(self.names.items())
        }
        return read_data(select(self.request, tables), options)


def fetch(store: Store, request: JobRequest, folder: Path) -> Task:
    names = {}
    for index, dataset_id in enumerate(request.dataset_ids):
        names[dataset_id] = store.datasets.get(dataset_id).name
        (folder / str(index)).unlink(missing_ok=True)
        store.datasets.download(dataset_id, folder / str(index))
    return Task(request=request, names=names, folder=folder)


def select(request: JobRequest, tables: Mapping[str, Table]) -> Selection:
    x, y, group = request.x, request.y, request.options.group
    if request.paired_x and request.paired_y:
        paired = tables[request.paired_x], tables[request.paired_y]
        unpaired_x, unpaired_y = (tables.get(each or "") for each in request.sides[2:])
        selection = from_sides(*paired, unpaired_x, unpaired_y, x, y, group)
    else:
        selection = from_tables([tables[each] for each in request.datasets], x, y, group)
    limits.check(selection, request.options)
    return selection
