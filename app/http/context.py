"""The parts of one serving process, as routes get them."""

import asyncio
from typing import Annotated

from fastapi import Depends, Path, Query, Request

from fewpair.app.http.events import JobEvents
from fewpair.app.serving.apart import Apart
from fewpair.app.serving.engine import Engine
from fewpair.app.serving.registry import Registry
from fewpair.app.settings import Settings
from fewpair.app.store.datasets import ID_PATTERN
from fewpair.app.store.store import Store


class Context:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = Store(settings)
        self.registry = Registry(self.store, settings)
        self.engine = Engine(settings)
        self.apart = Apart(self.store, settings)
        self.closing = asyncio.Event()
        self.events = JobEvents(self.store.jobs, self.closing)


async def _context(request: Request) -> Context:
    return request.scope["fewpair.context"]


Service = Annotated[Context, Depends(_context)]
Identifier = Annotated[str, Path(pattern=ID_PATTERN)]
DEMO = {"demo": {"summary": "What `fewpair serve --demo` makes", "value": "swiss_roll"}}
ExampleName = Annotated[str, Path(pattern=ID_PATTERN, openapi_examples=DEMO)]
Limit = Annotated[int, Query(ge=1, le=1000)]
Offset = Annotated[int, Query(ge=0, le=2**31 - 1)]
