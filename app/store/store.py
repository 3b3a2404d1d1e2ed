"""Everything that is kept, opened from the settings."""

import secrets
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa

from fewpair.app.errors import DiskFullError, is_disk_full
from fewpair.app.settings import Settings
from fewpair.app.store.database import Database
from fewpair.app.store.datasets import Datasets
from fewpair.app.store.files import Files
from fewpair.app.store.jobs import Jobs
from fewpair.app.store.models import Models
from fewpair.app.store.schema import service
from fewpair.app.store.workers import Workers
from fewpair.model.errors import InputError

_SCRATCH_SECONDS = 24 * 3600


class Store:
    def __init__(self, settings: Settings) -> None:
        self.scratch_folder = settings.data_dir.resolve() / "scratch"
        try:
            settings.data_dir.mkdir(0o700, parents=True, exist_ok=True)
            self.scratch_folder.mkdir(0o700, exist_ok=True)
        except OSError as error:
            message = f"can't use {settings.data_dir} as the data folder: {error.strerror}"
            raise InputError(message) from error
        self.database = Database(settings)
        self.files = Files(settings, self.database)
        self.datasets = Datasets(self.database, self.files)
        self.models = Models(self.database, self.files)
        self.jobs = Jobs(self.database, self.files, settings.max_queued_jobs)
        self.workers = Workers(self.database)

    def prepare(self) -> None:
        """Once at a process's start: migrate, and clear away what a crash left."""
        self.database.migrate()
        self.files.check()
        self.files.sweep()
        for folder in self.scratch_folder.iterdir():
            with suppress(OSError):
                if folder.stat().st_mtime < time.time() - _SCRATCH_SECONDS:
                    shutil.rmtree(folder)

    @contextmanager
    def scratch(self, parent: Path | None = None) -> Iterator[Path]:
        """A local folder for the length of the block."""
        try:
            with tempfile.TemporaryDirectory(dir=parent or self.scratch_folder) as folder:
                yield Path(folder)
        except OSError as error:
            if is_disk_full(error):
                raise DiskFullError from error
            raise

    def made_key(self, *, renew: bool = False) -> str:
        """The API key for when none is given. It is in the database, so replicas share it."""
        with self.database.writing() as connection:
            key = connection.scalar(sa.select(service.c.api_key))
            if renew or key is None:
                key = "fp_" + secrets.token_urlsafe(32)
                connection.execute(service.update().values(api_key=key))
            return key
