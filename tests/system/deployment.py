"""The service laid out in either of its two ways, with a way to break each part."""

import shutil
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from tests.app.live import Process, Server, wait_for
from tests.system.backends import S3, Postgres

ENVIRONMENT = {"FEWPAIR_CHECKPOINT_SECONDS": "0.2", "FEWPAIR_TAKEOVER_SECONDS": "5"}


@contextmanager
def open_folder():
    """Unlike pytest's own, PostgreSQL's user can get into it."""
    folder = Path(tempfile.mkdtemp())
    folder.chmod(0o755)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


class Deployment(ExitStack):
    """`laptop` is two servers on one data folder. `cluster` is two servers and two workers on
    PostgreSQL and S3. What they write goes on `disk`, all but the logs and S3's own files."""

    def __init__(self, kind, disk, logs):
        super().__init__()
        self.kind, self._disk, self._logs = kind, disk, logs

    def __enter__(self):
        try:
            self._start()
        except BaseException:
            self.close()
            raise
        return self

    def _start(self):
        environment = dict(ENVIRONMENT)

        def start(kind, name, folder, *arguments):
            log = self._logs / f"{name}.log"
            process = kind(self._disk / folder, *arguments, environment=environment, log=log)
            return self.enter_context(process)

        if self.kind == "laptop":
            self.servers = [start(Server, "a", "data"), start(Server, "b", "data", "--no-train")]
            self.workers = []
            return
        self.postgres = Postgres(self._disk / "postgres")
        self.callback(self.postgres.stop)
        self.s3 = S3(self._logs / "s3")
        self.callback(self.s3.stop)
        environment |= self.s3.environment
        environment["FEWPAIR_DATABASE_URL"] = self.postgres.url
        environment["FEWPAIR_STORAGE_URL"] = "s3://fewpair/files"
        self.workers = [start(Process, name, name, "worker") for name in ("w1", "w2")]
        self.servers = [start(Server, name, name, "--no-train") for name in ("a", "b")]
        wait_for(lambda: self.servers[0].get("/health/ready")["workers"] == 2)

    def kill(self, part):
        """kill -9, then start again what nothing else would. False if no such process runs."""
        owners = self.workers or self.servers[:1]
        training = [each for each in owners if each.descendants("fewpair.app.jobs.trainer")]
        if part == "server":
            victim = self.servers[0]
        elif part == "worker" and self.workers:
            victim = (training or self.workers)[0]
            # It comes back as a stranger, so its job must be taken over.
            (victim.folder / "workers/0/id").unlink(missing_ok=True)
        else:
            found = [p for each in owners for p in each.descendants(f"app.jobs.{part}")]
            for process in found:
                # A task may end with its trainer.
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            return bool(found)
        victim.kill()
        victim.start()
        return True
