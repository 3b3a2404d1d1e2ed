"""Routes that put a whole dataset through a model."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from fastapi import APIRouter, Response
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from fewpair.app.errors import UnavailableError
from fewpair.app.http.context import ExampleName, Service
from fewpair.app.http.errors import documented
from fewpair.app.http.exchange import JSON
from fewpair.app.logs import log
from fewpair.app.serving.registry import Served
from fewpair.app.tabular.comparison import Comparison
from fewpair.app.tabular.requests import EvaluateRequest, TableRequest
from fewpair.model.errors import TooLargeError

router = APIRouter(prefix="/v1/models", tags=["tables"], responses=documented(404, 409, 413))
VERSION_HEADER, ROWS_HEADER = "X-Model-Version", "X-Rows"
# A client that stops reading must not keep its process for ever.
_STALL_SECONDS = 300
_CSV: dict[str, Any] = {
    "description": "The file that the command would write. If it can't be finished, the "
    "connection is broken.",
    "content": {"text/csv": {"schema": {"type": "string"}}},
    "headers": {
        VERSION_HEADER: {"schema": {"type": "integer"}},
        ROWS_HEADER: {"schema": {"type": "integer"}, "description": "Rows after the names."},
    },
}


class _WhileWanted(Response):
    """A reply that `write` sends, and that is given up as soon as its client hangs up."""

    def __init__(self, write: Callable[[Send], Awaitable[None]]) -> None:
        super().__init__()
        self._write = write

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def hung_up() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        writing, waiting = asyncio.ensure_future(self._write(send)), asyncio.create_task(hung_up())
        try:
            done, _ = await asyncio.wait([writing, waiting], return_when=asyncio.FIRST_COMPLETED)
        finally:
            writing.cancel()
            waiting.cancel()
        if writing not in done:
            raise ClientDisconnect
        writing.result()
        # Only now, since without this last message every client knows the reply to be cut.
        await send({"type": "http.response.body"})


def _require_room(service: Service, served: Served, draws: int, field: str) -> None:
    """Rows are answered a few at a time, but one row's draws are held together."""
    numbers, limit = draws * len(served.model.y_columns), service.settings.max_numbers
    if numbers > limit:
        message = f"a row would have {numbers:,} numbers, and the limit is {limit:,}: lower {field}"
        raise TooLargeError(message, field=field)


@router.post("/{name}/table", response_class=Response, responses={200: _CSV})
async def answer_table(service: Service, name: ExampleName, request: TableRequest) -> Response:
    """Predictions for a dataset's rows, the dataset filled in, or estimates from it, as CSV.

    Every cell is checked before the reply starts.
    """
    served = await service.registry.resolve(name, request.version)
    _require_room(service, served, request.samples or 1, "samples")

    async def write(send: Send) -> None:
        async with service.apart.answer(name, [served.version], request) as answer:
            headers = {
                "Content-Type": "text/csv; charset=utf-8",
                "Content-Disposition": f'attachment; filename="{name}-{request.action}.csv"',
                VERSION_HEADER: served.version,
                ROWS_HEADER: answer.rows,
            }
            raw = [(key.lower().encode(), str(value).encode()) for key, value in headers.items()]
            await send({"type": "http.response.start", "status": 200, "headers": raw})
            try:
                async for piece in answer.pieces():
                    async with asyncio.timeout(_STALL_SECONDS):
                        await send({"type": "http.response.body", "body": piece, "more_body": True})
            except (UnavailableError, TimeoutError) as error:
                log("table cut short", logging.WARNING, reason=str(error) or "it was not read")
                raise

    return _WhileWanted(write)


@router.post("/{name}/evaluate", response_model=Comparison)
async def evaluate(service: Service, name: ExampleName, request: EvaluateRequest) -> Response:
    """Scores of some versions on a dataset's pairs, and how each differs from the first."""
    asked: Sequence[int | None] = request.versions or [None]
    versions = []
    for version in asked:
        served = await service.registry.resolve(name, version)
        _require_room(service, served, request.draws, "draws")
        versions.append(served.version)

    async def write(send: Send) -> None:
        async with service.apart.answer(name, versions, request) as answer:
            body = b"".join([piece async for piece in answer.pieces()])
        await send({"type": "http.response.start", "status": 200, "headers": JSON})
        await send({"type": "http.response.body", "body": body, "more_body": True})

    return _WhileWanted(write)
