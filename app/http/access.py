"""Who may call what: keys where they are needed, and otherwise only this machine's own pages."""

import hmac
from collections.abc import Mapping
from enum import Enum
from functools import lru_cache
from urllib.parse import urlsplit

from fewpair.app.errors import ForbiddenError, UnauthorisedError
from fewpair.app.settings import Settings, is_loopback


class Level(Enum):
    PUBLIC, INFERENCE, FULL = range(3)


class Access:
    def __init__(self, settings: Settings) -> None:
        if settings.needs_key and not settings.api_key:
            raise ValueError("this address needs an API key")
        self._key = (settings.api_key or "").encode()
        self._inference_key = (settings.inference_key or "").encode()
        self._origins = {origin.encode() for origin in settings.allowed_origins}

    def check(self, headers: Mapping[bytes, bytes], level: Level) -> None:
        if not self._key:
            self._check_page(headers.get(b"host", b"localhost"), headers.get(b"origin"))
        elif level is not Level.PUBLIC:
            scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
            key = key.strip() if scheme.lower() == b"bearer" else b""
            if hmac.compare_digest(key, self._key):
                return
            if not (key and hmac.compare_digest(key, self._inference_key)):
                raise UnauthorisedError("send a valid API key, as Authorization: Bearer KEY")
            if level is Level.FULL:
                raise ForbiddenError("this key can only run inference")

    def _check_page(self, host: bytes, origin: bytes | None) -> None:
        """With no key, any web page could send requests here, or rebind its own name to here."""
        if not _is_local(host):
            raise ForbiddenError("to be reached by another name than localhost, set an API key")
        if origin and origin != b"http://" + host and origin not in self._origins:
            raise ForbiddenError("a page from this origin may not use the service")


@lru_cache(16)
def _is_local(host: bytes) -> bool:
    try:
        return is_loopback(urlsplit("//" + host.decode()).hostname or "")
    except ValueError:
        return False
