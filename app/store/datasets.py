"""Uploaded tables and arrays."""

import secrets
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel, Field

from fewpair.app.errors import ConflictError, NotFoundError
from fewpair.app.store.database import Database
from fewpair.app.store.files import Files
from fewpair.app.store.schema import datasets, jobs

ID_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"
Id = Annotated[str, Field(pattern=ID_PATTERN)]


class DatasetColumn(BaseModel):
    name: str
    type: Literal["number", "text", "empty"]
    numbers: int = Field(description="How many of its cells are numbers.")
    texts: int
    empty: int


class Survey(BaseModel):
    """What was read."""

    name: str = Field(description="The uploaded file's name.")
    rows: int
    columns: list[DatasetColumn] = Field(description="Not listed for images.")
    named: bool = Field(description="False for an array, whose columns are only numbered.")
    image_shape: list[int] | None = Field(description="Channels, height and width.")
    sheet: str | None = Field(None, description="The sheet that was read, of a workbook.")
    notes: list[str] = Field(description="What was decided in reading it.")


class Dataset(Survey):
    id: str
    size: int = Field(description="In bytes.")
    created_at: datetime


class Datasets:
    def __init__(self, database: Database, files: Files) -> None:
        self._database, self._files = database, files

    def add(self, path: Path, survey: Survey, dataset_id: str | None = None) -> Dataset:
        dataset_id = dataset_id or secrets.token_hex(8)
        with self._files.new_folder("datasets") as folder:
            self._files.put(f"{folder}/data", path)
            with self._database.writing() as connection:
                self._files.keep(connection, folder)
                connection.execute(
                    datasets.insert().values(
                        id=dataset_id,
                        file=f"{folder}/data",
                        size=path.stat().st_size,
                        survey=survey.model_dump(mode="json"),
                        created_at=self._database.now,
                    )
                )
                return _dataset(dataset_row(connection, dataset_id))

    def get(self, dataset_id: str) -> Dataset:
        with self._database.reading() as connection:
            return _dataset(dataset_row(connection, dataset_id))

    def newest(self, limit: int, offset: int) -> list[Dataset]:
        query = datasets.select().order_by(datasets.c.created_at.desc(), datasets.c.id)
        with self._database.reading() as connection:
            return [_dataset(row) for row in connection.execute(query.limit(limit).offset(offset))]

    def download(self, dataset_id: str, path: Path) -> None:
        with self._database.reading() as connection:
            key = dataset_row(connection, dataset_id).file
        self._files.download(key, path)

    def delete(self, dataset_id: str) -> None:
        with self._database.writing() as connection:
            row = dataset_row(connection, dataset_id)
            for job in connection.execute(jobs.select().where(jobs.c.finished_at.is_(None))):
                sides = ("paired_x", "paired_y", "unpaired_x", "unpaired_y")
                if dataset_id in [*job.request["datasets"], *map(job.request.get, sides)]:
                    raise ConflictError(f"job {job.id} uses this dataset: cancel it, or wait")
            connection.execute(datasets.delete().where(datasets.c.id == dataset_id))
            self._files.discard(connection, row.file.rpartition("/")[0])
        self._files.sweep()


def dataset_row(connection: sa.Connection, dataset_id: str) -> sa.Row[Any]:
    row = connection.execute(datasets.select().where(datasets.c.id == dataset_id)).first()
    if row is None:
        raise NotFoundError(f"there is no dataset {dataset_id!r}")
    return row


def _dataset(row: sa.Row[Any]) -> Dataset:
    return Dataset(**row.survey, id=row.id, size=row.size, created_at=row.created_at)
