"""Finds a request's model in memory. The database is polled, and never asked by a hit."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from cachetools import LRUCache

from fewpair.app.errors import ConflictError, MissingFileError, StorageError, UnavailableError
from fewpair.app.serving.batching import Batcher
from fewpair.app.settings import Settings
from fewpair.app.store.models import Entry, no_model, no_version
from fewpair.app.store.store import Store
from fewpair.model.errors import InputError
from fewpair.model.model import Model, read

# No replica answers from a catalogue older than this, and no change is acknowledged sooner. So
# once a change is acknowledged, every replica has it.
LEASE_SECONDS = 0.25
_POLL_SECONDS = 0.1
# A database that takes longer than this counts as down, and the last catalogue is served.
_OUTAGE_SECONDS = 2.0
_MAX_MODELS = 64


class Served:
    def __init__(self, name: str, version: int, model: Model) -> None:
        self.name, self.version, self.model = name, version, model
        self.batcher = Batcher()
        self.fixed_seconds = model.seconds("sample", 0)


class Registry:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._device = store, settings.device
        budget = settings.cache_mb * 2**20

        def size(served: Served) -> int:
            # In memory it is the file's entries, their arrays, and the networks' copy of them.
            unpacked = sum(map(len, served.model.archive.entries.values()))
            return min(max(3 * unpacked, budget // _MAX_MODELS), budget)

        self._cache: LRUCache[str, Served] = LRUCache(budget, size)
        self._loading: dict[str, asyncio.Task[Served]] = {}
        self._loaders = ThreadPoolExecutor(2, "load")
        self._poller = ThreadPoolExecutor(1, "poll")
        self._entries: dict[str, Entry] = {}
        self._revision = -1
        self._expires = 0.0
        self._refresh: asyncio.Task[None] | None = None

    async def watch(self) -> None:
        while True:
            await self._refreshed()
            await asyncio.sleep(_POLL_SECONDS)

    async def entry(self, name: str) -> Entry:
        asked = time.monotonic()
        while asked > self._expires:
            await self._refreshed()
        if self._revision < 0:
            raise UnavailableError("the database does not answer: try again shortly")
        if entry := self._entries.get(name):
            return entry
        raise no_model(name)

    async def resolve(self, name: str, version: int | None) -> Served:
        entry = await self.entry(name)
        number = entry.summary.default_version if version is None else version
        if number is None:
            message = f"model {name!r} has no default version: name a version, or pin one"
            if (newest := entry.summary.versions[-1]).held_back:
                message += f". Version {newest.version} was held back, as {newest.held_back}"
            raise ConflictError(message, field="version")
        if (key := entry.files.get(number)) is None:
            raise no_version(name, number)
        try:
            return self._cache[key]
        except KeyError:
            if key not in self._loading:
                self._loading[key] = asyncio.create_task(self._load(name, number, key))
        try:
            return await asyncio.shield(self._loading[key])
        except MissingFileError:
            # Deleted a moment ago, if the catalogue has changed; the default has then moved on.
            await asyncio.sleep(LEASE_SECONDS)
            if (await self.entry(name)).files.get(number) == key:
                raise
            return await self.resolve(name, version)

    async def parse(self, content: bytes, name: str) -> Model:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._loaders, read, content, self._device, name)

    async def _load(self, name: str, version: int, key: str) -> Served:
        def load() -> Model:
            content = self._store.files.get(key)
            try:
                return read(content, self._device, f"version {version} of {name!r}")
            except InputError as error:
                # It opened when it was stored, so the request is not at fault.
                raise StorageError(f"the service can't open its stored model: {error}") from error

        try:
            model = await asyncio.get_running_loop().run_in_executor(self._loaders, load)
            self._cache[key] = served = Served(name, version, model)
            return served
        finally:
            del self._loading[key]

    async def _refreshed(self) -> None:
        if self._refresh is None or self._refresh.done():
            self._refresh = asyncio.create_task(self._poll())
        await asyncio.shield(self._refresh)

    async def _poll(self) -> None:
        started = time.monotonic()
        reading = asyncio.get_running_loop().run_in_executor(self._poller, self._read)
        with suppress(UnavailableError, TimeoutError):
            revision, entries = await asyncio.wait_for(reading, _OUTAGE_SECONDS)
            if entries is not None:
                self._revision, self._entries = revision, entries
                kept = {key for entry in entries.values() for key in entry.files.values()}
                for key in self._cache.keys() - kept:
                    del self._cache[key]
            self._expires = started + LEASE_SECONDS
            return
        # Until the next try has surely ended, so that no request waits for it.
        self._expires = time.monotonic() + 2 * _OUTAGE_SECONDS

    def _read(self) -> tuple[int, dict[str, Entry] | None]:
        revision = self._store.models.revision()
        return revision, None if revision == self._revision else self._store.models.catalogue()
