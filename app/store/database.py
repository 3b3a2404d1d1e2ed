"""Connections, transactions and migrations, alike on SQLite and PostgreSQL."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import FileLock

from fewpair.app.errors import DiskFullError, UnavailableError, is_disk_full
from fewpair.app.settings import Settings
from fewpair.app.store.schema import service
from fewpair.model.errors import FewpairError, InputError

SQLITE_FILE, MIGRATION_LOCK_FILE = "fewpair.sqlite", "migration.lock"
_MIGRATION_LOCK = 0x66657770


class Database:
    def __init__(self, settings: Settings) -> None:
        self._folder = settings.data_dir
        self._postgres = settings.database_url is not None
        if settings.database_url:
            try:
                url = sa.make_url(settings.database_url).set(drivername="postgresql+psycopg")
            except (ValueError, sa.exc.ArgumentError):
                raise InputError("the database URL is not a valid URL") from None
            if not url.database:
                example = "postgresql://USER@HOST/fewpair"
                raise InputError(f"the database URL must end in a database's name: {example}")
            arguments = {"connect_timeout": 5, "tcp_user_timeout": 15_000}
            clock = "extract(epoch from clock_timestamp())::float8"
        else:
            url = sa.URL.create("sqlite", database=str(self._folder.resolve() / SQLITE_FILE))
            arguments = {"timeout": 20}
            clock = "((julianday('now') - 2440587.5) * 86400)"
        self._engine = sa.create_engine(
            url, connect_args=arguments, pool_pre_ping=self._postgres, hide_parameters=True
        )
        # The database's clock, since machines' clocks differ.
        self.now: sa.ColumnElement[Any] = sa.literal_column(clock, sa.Double)

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except (
            sa.exc.OperationalError,
            sa.exc.InterfaceError,
            sa.exc.InternalError,
            sa.exc.TimeoutError,
        ) as error:
            if is_disk_full(error):
                raise DiskFullError from error
            raise UnavailableError("the database does not answer: try again shortly") from error

    @contextmanager
    def writing(self, *, models_change: bool = False) -> Iterator[sa.Connection]:
        """A transaction that no other runs beside. They are short and few."""
        with self.reading() as connection, connection.begin():
            if self._postgres:
                # A frozen process must not hold the lock for ever.
                connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '10s'")
            connection.execute(
                service.update().values(revision=service.c.revision + int(models_change))
            )
            yield connection

    def migrate(self) -> None:
        """Bring the schema up to date, whole or not at all. Many processes may try at once."""
        config = Config()
        scripts = str(Path(__file__).with_name("migrations"))
        config.set_main_option("script_location", scripts.replace("%", "%%"))
        if not self._postgres:
            # It holds the API key, and the folder may be one that others can read.
            (self._folder / SQLITE_FILE).touch(0o600)
        lock = FileLock(self._folder / MIGRATION_LOCK_FILE, mode=0o600)
        try:
            with lock, self._engine.begin() as connection:
                if self._postgres:
                    connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
                else:
                    connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                config.attributes["connection"] = connection
                command.upgrade(config, "head")
        except CommandError as error:
            raise FewpairError("a newer fewpair wrote this database: upgrade fewpair") from error
        except sa.exc.DBAPIError as error:
            reason = str(error.orig).strip().splitlines()[0]
            raise UnavailableError(f"can't open the database: {reason}") from error

    def require_room_for_queue(self) -> None:
        """A worker's queue makes a schema of its own, which needs a right that tables don't."""
        if not self._postgres:
            return
        query = sa.text(
            "SELECT quote_ident(current_database()), quote_ident(current_user)"
            " WHERE NOT has_database_privilege(current_database(), 'CREATE')"
            " AND NOT EXISTS (SELECT FROM information_schema.schemata WHERE schema_name = 'dbos')"
        )
        with self.reading() as connection:
            if lacking := connection.execute(query).first():
                grant = "GRANT CREATE ON DATABASE {} TO {}".format(*lacking)
                raise FewpairError(f"the database's role can't make the queue of jobs: {grant}")

    def close(self) -> None:
        self._engine.dispose()
