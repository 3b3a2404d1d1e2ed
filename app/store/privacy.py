"""What the service keeps is for its own user only, even in a data folder that others can read."""

import os
from contextlib import suppress
from pathlib import Path

from fewpair.app.store.database import MIGRATION_LOCK_FILE, SQLITE_FILE

_FOLDERS = ("files", "scratch", "workers")


def keep_private(data_dir: Path) -> None:
    """For the start of a process: it holds for its children, and for what libraries write."""
    os.umask(0o077)
    # A copy or a restore may have opened them. The rest of the folder is not the service's.
    databases = (SQLITE_FILE + suffix for suffix in ("", "-wal", "-shm"))
    for name in (*_FOLDERS, *databases, MIGRATION_LOCK_FILE):
        with suppress(OSError):
            (data_dir / name).chmod((data_dir / name).stat().st_mode & 0o700)
