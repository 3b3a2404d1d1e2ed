"""`fewpair serve`, `fewpair worker` and `fewpair key`."""

import threading
from pathlib import Path
from typing import Annotated

from typer import Option

from fewpair.app.settings import settings_from
from fewpair.model.errors import InputError
from fewpair.model.file.network import Device

DataDir = Annotated[
    Path | None, Option(help="Where models, datasets and jobs are kept.  [default: fewpair-data]")
]
DatabaseUrl = Annotated[str | None, Option(help="postgresql://…, to share among machines.")]
StorageUrl = Annotated[str | None, Option(help="s3://BUCKET/FOLDER, or file:///FOLDER.")]
DeviceFlag = Annotated[Device | None, Option(help="cuda fails without a GPU.  [default: auto]")]


def serve(
    host: Annotated[
        str | None, Option(help="Any but loopback needs a key.  [default: 127.0.0.1]")
    ] = None,
    port: Annotated[int | None, Option(help="0 takes a free one.  [default: 8000]")] = None,
    data_dir: DataDir = None,
    device: DeviceFlag = None,
    workers: Annotated[int | None, Option(help="Processes that answer.  [default: 1]")] = None,
    train: Annotated[
        bool | None, Option(help="Run a training worker too.  [default: train]")
    ] = None,
    database_url: DatabaseUrl = None,
    storage_url: StorageUrl = None,
    access_log: Annotated[
        bool | None, Option("--access-log", help="Log successful requests too.")
    ] = None,
    demo: Annotated[bool, Option("--demo", help="First train a model to try.")] = False,
) -> None:
    """Serve models over HTTP, and train them."""
    flags = {name: value for name, value in locals().items() if name != "demo"}
    settings = settings_from(**flags)
    from fewpair.app.server import run

    run(settings, demo=demo)


def worker(
    data_dir: DataDir = None,
    device: DeviceFlag = None,
    database_url: DatabaseUrl = None,
    storage_url: StorageUrl = None,
) -> None:
    """Run training jobs for the servers that have the same database and storage."""
    settings = settings_from(**locals())
    from fewpair.app.jobs.worker import work

    work(settings, threading.Event())


def key(
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
    storage_url: StorageUrl = None,
    renew: Annotated[bool, Option("--renew", help="Replace it, from the next start.")] = False,
) -> None:
    """Print the API key that the service makes when none is given."""
    settings = settings_from(data_dir=data_dir, database_url=database_url, storage_url=storage_url)
    if settings.api_key:
        raise InputError("FEWPAIR_API_KEY is set, so that is the key")
    from fewpair.app.store.database import SQLITE_FILE
    from fewpair.app.store.store import Store

    if not (settings.database_url or (settings.data_dir / SQLITE_FILE).exists()):
        raise InputError(f"no service has run in {settings.data_dir}: give its own --data-dir")
    store = Store(settings)
    store.database.migrate()
    print(store.made_key(renew=renew))
