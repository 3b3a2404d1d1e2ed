"""One request and its reply in plain ASGI, with the memory that it holds."""

import asyncio
import io
import random
import re
from collections.abc import Iterable, Sequence

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import Message, Receive, Scope, Send

from fewpair.app.serving.admission import Admission
from fewpair.model.errors import TooLargeError

# Bodies and replies up to this size are not worth counting or timing.
SMALL_BYTES = 16 * 1024
_PIECE_BYTES = 2**20
# A client that stalls must not keep its share of memory for ever.
_TRANSFER_SECONDS, _STALL_SECONDS = 300, 30
_REQUEST_ID = re.compile(rb"[\w.-]{1,64}")
JSON = [(b"content-type", b"application/json")]


class Exchange:
    __slots__ = ("_admission", "_held", "_send", "headers", "id", "receive", "route", "status")

    def __init__(self, scope: Scope, receive: Receive, send: Send, admission: Admission) -> None:
        self.receive, self._send, self._admission = receive, send, admission
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        given = self.headers.get(b"x-request-id")
        self.id = given if given and _REQUEST_ID.fullmatch(given) else _new_id()
        self.route, self.status, self._held = "other", 0, 0

    def reserve(self, size: int) -> None:
        if size > SMALL_BYTES:
            self._admission.reserve(size, self._held)
            self._held += size

    async def is_gone(self) -> bool:
        """Whether the client has hung up. Only for after its body has been read."""
        return await Request({"type": "http"}, self.receive).is_disconnected()

    async def receive_briskly(self) -> Message:
        try:
            return await asyncio.wait_for(self.receive(), _STALL_SECONDS)
        except TimeoutError:
            raise HTTPException(408, "the body stopped arriving") from None

    def close(self) -> None:
        self._admission.release(self._held)

    def declared_size(self, limit: int) -> int:
        size = int(self.headers.get(b"content-length", 0))
        if size > limit:
            raise _too_large(limit)
        return size

    async def body(self, limit: int) -> bytes:
        """Memory is counted as the bytes come, so one that only declares a size holds none."""
        small = self.declared_size(limit) <= SMALL_BYTES
        message = await (self.receive() if small else self.receive_briskly())
        if small and len(message.get("body", b"")) <= SMALL_BYTES and _is_last(message):
            return message["body"]
        received, counted = io.BytesIO(), 0
        try:
            async with asyncio.timeout(_TRANSFER_SECONDS):
                while True:
                    received.write(message.get("body", b""))
                    if (size := received.tell()) > limit:
                        raise _too_large(limit)
                    if size > counted + SMALL_BYTES:
                        self.reserve(size - counted)
                        counted = size
                    if _is_last(message):
                        return received.getvalue()
                    message = await self.receive_briskly()
        except TimeoutError:
            raise HTTPException(408, "the body took too long to arrive") from None

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status = message["status"]
            marks = [(b"x-request-id", self.id), (b"x-content-type-options", b"nosniff")]
            message["headers"] = [*message.get("headers", ()), *marks]
        await self._send(message)

    async def reply(
        self, pieces: Sequence[bytes], headers: Iterable[tuple[bytes, bytes]] = JSON
    ) -> None:
        size = sum(map(len, pieces))
        sized = [(b"content-length", b"%d" % size), *headers]
        await self.send({"type": "http.response.start", "status": 200, "headers": sized})
        if size <= _PIECE_BYTES:
            await self._send({"type": "http.response.body", "body": b"".join(pieces)})
            return
        # In parts, so that the socket's pace holds back the next one.
        async with asyncio.timeout(_TRANSFER_SECONDS):
            for piece in pieces:
                for start in range(0, len(piece), _PIECE_BYTES):
                    part = piece[start : start + _PIECE_BYTES]
                    async with asyncio.timeout(_STALL_SECONDS):
                        await self._send(
                            {"type": "http.response.body", "body": part, "more_body": True}
                        )
            await self._send({"type": "http.response.body"})


def _is_last(message: Message) -> bool:
    if message["type"] == "http.disconnect":
        raise ClientDisconnect
    return not message.get("more_body")


def _new_id() -> bytes:
    return b"%016x" % random.getrandbits(64)


def _too_large(limit: int) -> TooLargeError:
    return TooLargeError(f"the body is larger than this route's limit of {limit >> 20:,} MiB")
