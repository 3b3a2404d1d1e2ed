"""The outermost layer: access, size limits, the way to a route, metrics and logs."""

import asyncio
import logging
import re
import time

from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from fewpair.app.errors import BusyError
from fewpair.app.http import inference, open_inference
from fewpair.app.http.access import Access, Level
from fewpair.app.http.context import Context
from fewpair.app.http.errors import error_response
from fewpair.app.http.exchange import Exchange
from fewpair.app.http.metrics import count_request
from fewpair.app.logs import describe, log
from fewpair.model.file.archive import MAX_BYTES

_INFERENCE = re.compile(rf"/v1/models/([^/]+)/({'|'.join(inference.OPERATIONS)})")
_INFER = re.compile(r"/v2/models/([^/]+)(?:/versions/([1-9][0-9]{0,9}))?/infer")
_PUBLIC = re.compile(r"/(|openapi\.json|docs(/.*)?|page/.*|(v2/)?health/(live|ready))")
_MODEL_UPLOAD = re.compile(r"/v1/models/[^/]+/versions")
_READS = re.compile(r"/v1/(jobs|datasets/[^/]+/survey)")
_JSON_BYTES = 4 * 2**20
# Uploads and new jobs each wait for a thread that reads, and must leave threads for the rest.
_MAX_READING = 24
_MAX_REFUSALS_LOGGED = 20  # a second; metrics count them all


class Gate:
    def __init__(self, context: Context, api: ASGIApp) -> None:
        self._context, self._api = context, api
        self._access = Access(context.settings)
        self._reading = 0
        self._second, self._logged = 0, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._api(scope, receive, send)
        started = time.perf_counter()
        exchange = Exchange(scope, receive, send, self._context.engine.admission)
        try:
            await self._route(scope, exchange)
        except ClientDisconnect:
            exchange.status = 499
        except asyncio.CancelledError:
            if not exchange.status:
                stopping = BusyError("the service is stopping: try again shortly")
                await error_response(stopping)(scope, receive, exchange.send)
        except Exception as error:
            if not exchange.status:
                await error_response(error)(scope, receive, exchange.send)
            if exchange.status == 500:
                log("fault", logging.ERROR, request_id=exchange.id.decode(), **describe(error))
        finally:
            exchange.close()
        seconds = time.perf_counter() - started
        count_request(exchange.route, exchange.status, seconds)
        if exchange.status >= 400 or self._context.settings.access_log:
            self._log(exchange, seconds)

    async def _route(self, scope: Scope, exchange: Exchange) -> None:
        path = scope["path"]
        if found := _INFERENCE.fullmatch(path):
            exchange.route = found[2].replace("-", "_")
            self._admit_inference(scope, exchange)
            await inference.answer(self._context, exchange, found[1], found[2])
        elif found := _INFER.fullmatch(path):
            exchange.route = "v2_infer"
            self._admit_inference(scope, exchange)
            version = int(found[2]) if found[2] else None
            await open_inference.infer(self._context, exchange, found[1], version)
        else:
            level = Level.INFERENCE if path.split("/")[1:2] == ["v2"] else Level.FULL
            self._access.check(exchange.headers, Level.PUBLIC if _PUBLIC.fullmatch(path) else level)
            await self._to_api(scope, exchange)

    def _admit_inference(self, scope: Scope, exchange: Exchange) -> None:
        self._access.check(exchange.headers, Level.INFERENCE)
        if scope["method"] != "POST":
            raise HTTPException(405, "this route takes POST", {"Allow": "POST"})

    async def _to_api(self, scope: Scope, exchange: Exchange) -> None:
        path, limit = scope["path"], _JSON_BYTES
        if path == "/v1/datasets":
            limit = self._context.settings.max_upload_mb << 20
        elif _MODEL_UPLOAD.fullmatch(path):
            limit = MAX_BYTES
        exchange.declared_size(limit)
        reads = scope["method"] == "POST" and bool(limit != _JSON_BYTES or _READS.fullmatch(path))
        if reads and self._reading >= _MAX_READING:
            raise BusyError("too many uploads are being read: try again shortly")
        scope["fewpair.context"], scope["fewpair.exchange"] = self._context, exchange
        self._reading += reads
        try:
            limited = RequestBodyLimitMiddleware(self._api, limit)
            await limited(
                scope, exchange.receive_briskly if reads else exchange.receive, exchange.send
            )
        finally:
            self._reading -= reads
            exchange.route = getattr(scope.get("route"), "name", None) or "other"

    def _log(self, exchange: Exchange, seconds: float) -> None:
        if (second := int(time.monotonic())) != self._second:
            self._second, self._logged = second, 0
        self._logged += 1
        if self._context.settings.access_log or self._logged <= _MAX_REFUSALS_LOGGED:
            log(
                "request",
                logging.INFO if exchange.status < 400 else logging.WARNING,
                request_id=exchange.id.decode(),
                route=exchange.route,
                status=exchange.status,
                ms=round(1000 * seconds, 2),
            )
