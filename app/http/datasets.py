"""Routes for datasets."""

import shutil
from pathlib import PureWindowsPath
from typing import Annotated

from fastapi import APIRouter, Depends, File, Query, Request, UploadFile
from pydantic import BaseModel, ConfigDict, Field

from fewpair.app.http.context import ExampleName, Identifier, Limit, Offset, Service
from fewpair.app.http.errors import documented
from fewpair.app.jobs.reader import marked_survey, survey
from fewpair.app.store.datasets import Dataset, Survey
from fewpair.model.errors import InputError
from fewpair.training.data.options import Name

router = APIRouter(prefix="/v1/datasets", tags=["datasets"], responses=documented())
Upload = File(
    description="CSV, TSV, JSON lines, a workbook, Parquet, .npy, or a zip of images.",
    json_schema_extra={"format": "binary"},
)
Sheet = Query(min_length=1, max_length=500, description="The sheet to read, of a workbook.")


class DatasetList(BaseModel):
    datasets: list[Dataset]


class SurveyRequest(BaseModel):
    model_config = ConfigDict(
        extra="forbid", json_schema_extra={"examples": [{"missing": ["-200"]}]}
    )

    missing: list[Name] = Field([], max_length=100, description="Cell values that mean empty.")


class MarkedSurvey(Survey):
    unmatched: list[str] = Field(description="Those of `missing` that no cell holds.")


async def _one_file(request: Request) -> None:
    files = (await request.form()).getlist("file")
    if len(files) != 1 or isinstance(files[0], str):
        raise InputError("send one file in the form, as in curl -F file=@train.csv", field="file")


@router.post("", status_code=201, responses=documented(413), dependencies=[Depends(_one_file)])
def upload_dataset(
    service: Service,
    file: Annotated[UploadFile, Upload],
    sheet: Annotated[str | None, Sheet] = None,
) -> Dataset:
    """The reply shows what was read."""
    # Only a label: some clients send a whole path, with either kind of slash.
    label = "".join(filter(str.isprintable, PureWindowsPath(file.filename or "").name))
    with service.store.scratch() as folder:
        path = folder / "data"
        with path.open("wb") as copy:
            shutil.copyfileobj(file.file, copy)
        file.file.close()
        return service.store.datasets.add(path, survey(path, label[:200] or "the file", sheet))


@router.get("")
def list_datasets(service: Service, limit: Limit = 100, offset: Offset = 0) -> DatasetList:
    """Newest first."""
    return DatasetList(datasets=service.store.datasets.newest(limit, offset))


@router.get("/{id}", responses=documented(404))
def get_dataset(service: Service, id: ExampleName) -> Dataset:
    return service.store.datasets.get(id)


@router.post("/{id}/survey", responses=documented(404, 413))
def survey_dataset(service: Service, id: ExampleName, request: SurveyRequest) -> MarkedSurvey:
    """Counts its cells as a job with these `missing` values would. The dataset stays as it is."""
    dataset = service.store.datasets.get(id)
    with service.store.scratch() as folder:
        service.store.datasets.download(id, folder / "data")
        found, idle = marked_survey(folder / "data", dataset.name, dataset.sheet, request.missing)
    return MarkedSurvey(**dict(found), unmatched=idle)


@router.delete("/{id}", status_code=204, responses=documented(404, 409))
def delete_dataset(service: Service, id: Identifier) -> None:
    """Refused while a job waits for it or uses it."""
    service.store.datasets.delete(id)
