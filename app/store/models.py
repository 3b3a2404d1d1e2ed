"""Models and their immutable, numbered versions."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel, Field

from fewpair.app.errors import ConflictError, MissingFileError, NotFoundError, StorageError
from fewpair.app.store.database import Database
from fewpair.app.store.descriptions import Description
from fewpair.app.store.files import Files
from fewpair.app.store.promotion import objection
from fewpair.app.store.schema import models, service, versions

MAX_VERSION = 2**31 - 1
PROMOTE = (
    "Whether to make it the default version, unless one is pinned. If not given: a first version "
    "is, and a later one if it has the default's columns and does not lose a confirmed gain."
)
HELD_BACK = "Why it was not promoted, when `promote` was not given."


class VersionSummary(BaseModel):
    version: int
    size: int = Field(description="Of the model file, in bytes.")
    job: str | None = Field(description="The job that trained it; null if it was uploaded.")
    promoted: bool = Field(description="The newest promoted one is the default, but for a pin.")
    held_back: str | None = Field(description=HELD_BACK)
    created_at: datetime


class Version(Description, VersionSummary):
    name: str


class ModelSummary(BaseModel):
    name: str
    default_version: int | None = Field(description="Null if no version was promoted or pinned.")
    pinned: bool = Field(description="Whether new versions leave the default alone.")
    versions: list[VersionSummary]


@dataclass(frozen=True)
class Entry:
    """All that a replica needs to find a model's files."""

    summary: ModelSummary
    files: dict[int, str]


class Models:
    def __init__(self, database: Database, files: Files) -> None:
        self._database, self._files = database, files

    def revision(self) -> int:
        """Changes whenever `catalogue` does."""
        with self._database.reading() as connection:
            return connection.execute(sa.select(service.c.revision)).scalar_one()

    def catalogue(self, name: str | None = None) -> dict[str, Entry]:
        listed = [column for column in versions.c if column is not versions.c.description]
        query = sa.select(models.c.pinned_version, *listed).join(versions)
        if name is not None:
            query = query.where(models.c.name == name)
        with self._database.reading() as connection:
            rows = connection.execute(query.order_by(models.c.name, versions.c.version)).all()
        entries: dict[str, Entry] = {}
        for row in rows:
            if row.model not in entries:
                pinned = row.pinned_version
                summary = ModelSummary(
                    name=row.model, default_version=pinned, pinned=bool(pinned), versions=[]
                )
                entries[row.model] = Entry(summary, {})
            entry = entries[row.model]
            entry.files[row.version] = row.file
            entry.summary.versions.append(VersionSummary.model_validate(row._mapping))
            if row.promoted and not entry.summary.pinned:
                entry.summary.default_version = row.version
        return entries

    def summary(self, name: str) -> ModelSummary:
        if entry := self.catalogue(name).get(name):
            return entry.summary
        raise no_model(name)

    def version(self, name: str, version: int) -> Version:
        with self._database.reading() as connection:
            return _version(_row(connection, name, version))

    def file(self, name: str, version: int) -> bytes:
        with self._database.reading() as connection:
            row = _row(connection, name, version)
        content = self._stored(name, version, row.file)
        if len(content) != row.size:
            advice = "restore it from a backup"
            raise StorageError(f"the stored file of version {version} is damaged: {advice}")
        return content

    def report_page(self, name: str, version: int) -> bytes:
        with self._database.reading() as connection:
            key = _row(connection, name, version).report_file
        if key is None:
            raise NotFoundError("only a version that a job trained has a report page")
        return self._stored(name, version, key)

    def _stored(self, name: str, version: int, key: str) -> bytes:
        try:
            return self._files.get(key)
        except MissingFileError:
            # Not found, rather than lost, if the version was deleted a moment ago.
            self.version(name, version)
            raise

    def publish(
        self,
        name: str,
        content: bytes,
        description: Description,
        *,
        promote: bool | None,
        report_page: bytes | None = None,
        job: str | None = None,
        also: Callable[[sa.Connection, int, str | None], None] = lambda *_: None,
    ) -> Version:
        """Add the next version. `also` runs in the same transaction, and may raise to undo it.

        It gets the version's number, and why that was held back from promotion.
        """
        with self._files.new_folder("models") as folder:
            file, report_file = f"{folder}/model.fewpair", f"{folder}/report.html"
            self._files.put(file, content)
            if report_page is not None:
                self._files.put(report_file, report_page)
            with self._database.writing(models_change=True) as connection:
                version = _next_version(connection, name)
                held_back = None
                if promote is None:
                    held_back = objection(description, _default(connection, name))
                also(connection, version, held_back)
                self._files.keep(connection, folder)
                connection.execute(
                    versions.insert().values(
                        model=name,
                        version=version,
                        promoted=promote is not False and not held_back,
                        held_back=held_back,
                        file=file,
                        report_file=None if report_page is None else report_file,
                        size=len(content),
                        job=job,
                        description=description.model_dump(mode="json"),
                        created_at=self._database.now,
                    )
                )
                return _version(_row(connection, name, version))

    def pin(self, name: str, version: int | None) -> ModelSummary:
        """Fix the default version or, with None, let it follow the newest promoted one."""
        with self._database.writing(models_change=True) as connection:
            if version is not None:
                _row(connection, name, version)
            connection.execute(
                models.update().where(models.c.name == name).values(pinned_version=version)
            )
        return self.summary(name)

    def delete(self, name: str, version: int | None = None) -> None:
        """Delete one version or, with None, all."""
        model, chosen = models.c.name == name, versions.c.model == name
        with self._database.writing(models_change=True) as connection:
            if version is None:
                connection.execute(models.update().where(model).values(pinned_version=None))
            else:
                _row(connection, name, version)
                if connection.scalar(sa.select(models.c.pinned_version).where(model)) == version:
                    raise ConflictError("this version is pinned: pin another, or unpin it")
                chosen &= versions.c.version == version
            keys = connection.scalars(sa.select(versions.c.file).where(chosen)).all()
            if not keys:
                raise no_model(name)
            connection.execute(versions.delete().where(chosen))
            for key in keys:
                self._files.discard(connection, key.rpartition("/")[0])
        self._files.sweep()


def no_model(name: str) -> NotFoundError:
    return NotFoundError(f"there is no model {name[:80]!r}", field="name")


def no_version(name: str, version: int) -> NotFoundError:
    return NotFoundError(f"there is no version {version} of model {name!r}", field="version")


def _next_version(connection: sa.Connection, name: str) -> int:
    bump = models.update().where(models.c.name == name).returning(models.c.last_version)
    version = connection.scalar(bump.values(last_version=models.c.last_version + 1))
    if version is None:
        connection.execute(models.insert().values(name=name, last_version=1))
    return version or 1


def _default(connection: sa.Connection, name: str) -> Version | None:
    pinned = connection.scalar(sa.select(models.c.pinned_version).where(models.c.name == name))
    newest = sa.select(sa.func.max(versions.c.version)).where(versions.c.model == name)
    number = pinned or connection.scalar(newest.where(versions.c.promoted))
    return _version(_row(connection, name, number)) if number else None


def _row(connection: sa.Connection, name: str, version: int) -> sa.Row[Any]:
    query = versions.select().where(versions.c.model == name, versions.c.version == version)
    if row := connection.execute(query).first():
        return row
    raise no_version(name, version)


def _version(row: sa.Row[Any]) -> Version:
    return Version.model_validate({**row._mapping, **row.description, "name": row.model})
