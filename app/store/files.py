"""Files in a folder or in S3. Each record owns one randomly named folder of them.

A folder is listed as a discard before it is written, and the transaction that records it takes
it off the list. So a crash leaves neither a record without its files nor files for ever.
"""

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path

import sqlalchemy as sa
from obstore.exceptions import BaseError, PermissionDeniedError, UnauthenticatedError
from obstore.store import LocalStore, ObjectStore, from_url

from fewpair.app.errors import (
    DiskFullError,
    MissingFileError,
    StorageError,
    UnavailableError,
    is_disk_full,
)
from fewpair.app.settings import Settings
from fewpair.app.store.database import Database
from fewpair.app.store.schema import discards
from fewpair.model.errors import InputError

_WRITING_SECONDS = 24 * 3600
_DENIALS = PermissionDeniedError, UnauthenticatedError, PermissionError
# For a listing, a bulk delete or a folder, obstore gives the cause only as text.
_DENIED = re.compile("403 Forbidden|AccessDenied|Permission denied|Read-only file system")


class Files:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._database = database
        self._store = _open(settings)
        local = self._store.prefix if isinstance(self._store, LocalStore) else None
        self._root = None if local is None else Path(local)

    def check(self) -> None:
        """Fail at the start, with the cause, if the storage can't be used."""
        try:
            self._store.list_with_delimiter("checkpoints")
        except (BaseError, OSError) as error:
            reason = str(error).strip().splitlines()[0]
            raise UnavailableError(f"can't open the storage: {reason}") from error

    @contextmanager
    def new_folder(self, kind: str) -> Iterator[str]:
        """A folder to write to. It is deleted unless a transaction in the block `keep`s it."""
        folder = f"{kind}/{secrets.token_hex(16)}"
        with self._database.writing() as connection:
            self.discard(connection, folder, _WRITING_SECONDS)
        try:
            yield folder
        except BaseException:
            with suppress(UnavailableError, StorageError):
                # A commit whose reply was lost may have kept it all the same.
                with self._database.reading() as connection:
                    listed = connection.scalar(discards.select().where(discards.c.folder == folder))
                if listed:
                    self._delete(folder)
            raise

    def keep(self, connection: sa.Connection, folder: str) -> None:
        connection.execute(discards.delete().where(discards.c.folder == folder))

    def discard(self, connection: sa.Connection, folder: str, delay: float = 0) -> None:
        self.keep(connection, folder)
        due = self._database.now + delay
        connection.execute(discards.insert().values(folder=folder, due_at=due))

    def sweep(self) -> None:
        """Delete the folders that are due. Those that can't be deleted now wait for next time."""
        with suppress(UnavailableError, StorageError):
            with self._database.reading() as connection:
                due = sa.select(discards.c.folder).where(discards.c.due_at <= self._database.now)
                folders = connection.scalars(due).all()
            for folder in folders:
                self._delete(folder)

    def put(self, key: str, content: bytes | Path) -> None:
        with _reaching():
            self._store.put(key, content)
            if self._root:
                _flush(self._root, key)

    def get(self, key: str) -> bytes:
        with _reaching():
            return bytes(self._store.get(key).bytes())

    def download(self, key: str, path: Path) -> None:
        with _reaching():
            if self._root:
                (self._root / key).stat()
                path.symlink_to(self._root / key)
                return
            with path.open("wb") as file:
                file.writelines(self._store.get(key).stream())

    def keys(self, folder: str) -> list[str]:
        with _reaching():
            return [entry["path"] for entry in self._store.list(folder).collect()]

    def _delete(self, folder: str) -> None:
        if self._root:
            # Also takes the half-written files of a killed process, which obstore does not list.
            shutil.rmtree(self._root / folder, ignore_errors=True)
        elif keys := self.keys(folder):
            with _reaching():
                self._store.delete(keys)
        with self._database.writing() as connection:
            self.keep(connection, folder)


def _open(settings: Settings) -> ObjectStore:
    url = settings.storage_url or (settings.data_dir.resolve() / "files").as_uri()
    try:
        if url.startswith("file:///"):
            return LocalStore.from_url(url, mkdir=True)
        if url.startswith("s3://"):
            return from_url(
                url,
                # Plain HTTP is used only where AWS_ENDPOINT itself says so.
                client_options={"allow_http": True, "timeout": "1h", "read_timeout": "30s"},
                retry_config={"max_retries": 4, "retry_timeout": timedelta(seconds=20)},
            )
    except (BaseError, OSError, ValueError) as error:
        raise InputError(f"can't open the storage: {str(error).splitlines()[0]}") from error
    raise InputError("the storage URL must be s3://BUCKET/FOLDER or file:///FOLDER")


def _flush(root: Path, key: str) -> None:
    """obstore does not fsync, and a record must not reach the disk before its file."""
    for part in (Path(key), *Path(key).parents):
        descriptor = os.open(root / part, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        message = "a file or bucket is missing from the service's storage: restore it from a backup"
        raise MissingFileError(message) from error
    except (BaseError, OSError) as error:
        if is_disk_full(error):
            raise DiskFullError from error
        if isinstance(error, _DENIALS) or _DENIED.search(str(error)):
            advice = "its credentials need the right to list, read, write and delete there"
            raise StorageError(f"the storage denies the service permission: {advice}") from error
        raise UnavailableError("the storage does not answer: try again shortly") from error
