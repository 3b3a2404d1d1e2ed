"""Which training workers are alive."""

import socket

import sqlalchemy as sa

from fewpair.app.store.database import Database
from fewpair.app.store.schema import workers


class Workers:
    def __init__(self, database: Database) -> None:
        self._database = database

    def beat(self, worker_id: str, pid: int, device: str, seconds: float) -> None:
        """Count the worker as alive for `seconds` more."""
        now = self._database.now
        with self._database.writing() as connection:
            old = (workers.c.id == worker_id) | (workers.c.alive_until < now)
            connection.execute(workers.delete().where(old))
            connection.execute(
                workers.insert().values(
                    id=worker_id, process=_process(pid), device=device, alive_until=now + seconds
                )
            )

    def bury(self, pid: int) -> None:
        """Say at once that a process of this machine has stopped."""
        with self._database.writing() as connection:
            connection.execute(workers.delete().where(workers.c.process == _process(pid)))

    def alive(self) -> dict[str, str]:
        """Each live worker's device."""
        query = sa.select(workers).where(workers.c.alive_until >= self._database.now)
        with self._database.reading() as connection:
            return {row.id: row.device for row in connection.execute(query)}


def _process(pid: int) -> str:
    return f"{socket.gethostname()}:{pid}"
