"""Every error becomes one JSON shape here."""

import json
import re
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any, Literal

from fastapi import Response
from fastapi.exceptions import RequestValidationError
from pydantic import Field, ValidationError
from starlette.exceptions import HTTPException

from fewpair.app import errors
from fewpair.app.store.datasets import ID_PATTERN
from fewpair.app.store.jobs import Fault
from fewpair.model.errors import (
    FewpairError,
    InputError,
    ModelFileError,
    TooLargeError,
    UnsupportedError,
)

Code = Literal[
    "invalid",
    "bad_model_file",
    "too_large",
    "unauthorised",
    "forbidden",
    "not_found",
    "conflict",
    "unsupported",
    "queue_full",
    "busy",
    "unavailable",
    "disk_full",
    "storage",
    "internal",
]
_KINDS: dict[type[Exception], tuple[int, Code]] = {
    InputError: (422, "invalid"),
    ModelFileError: (422, "bad_model_file"),
    TooLargeError: (413, "too_large"),
    UnsupportedError: (409, "unsupported"),
    errors.UnauthorisedError: (401, "unauthorised"),
    errors.ForbiddenError: (403, "forbidden"),
    errors.NotFoundError: (404, "not_found"),
    errors.ConflictError: (409, "conflict"),
    errors.QueueFullError: (429, "queue_full"),
    errors.BusyError: (503, "busy"),
    errors.UnavailableError: (503, "unavailable"),
    errors.DiskFullError: (503, "disk_full"),
    errors.StorageError: (500, "storage"),
}
_CODES: dict[int, Code] = {404: "not_found", 413: "too_large", 500: "internal"}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "30"},
    503: {"Retry-After": "1"},
}


class Error(Fault):
    code: Code = Field(description="The kind of error, for programs.")


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """Error replies for the OpenAPI document, with those that any route can give."""
    every = sorted({401, 403, 422, 503, *statuses})
    return {each: {"model": Error, "description": HTTPStatus(each).phrase} for each in every}


def error_response(error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        error = _invalid({**first, "loc": first["loc"][1:]})
    elif isinstance(error, ValidationError):
        error = invalid(error)
    elif isinstance(error, OSError) and errors.is_disk_full(error):
        error = errors.DiskFullError()
    elif error.__cause__ and errors.is_disk_full(error.__cause__):
        error = errors.DiskFullError()  # FastAPI calls any failure to spool an upload a bad body
    headers: Mapping[str, str] | None = None
    if isinstance(error, FewpairError):
        status, code = next(_KINDS[kind] for kind in type(error).__mro__ if kind in _KINDS)
        fault = Fault.of(error)
    elif isinstance(error, HTTPException):
        status, headers = 422 if error.status_code == 400 else error.status_code, error.headers
        code, fault = _CODES.get(status, "invalid"), Fault(error=str(error.detail))
    else:
        message = "a fault in fewpair stopped this request: the log has it under its request id"
        status, code, fault = 500, "internal", Fault(error=message)
    body = json.dumps({**dict(fault), "code": code})
    return Response(body, status, headers or _HEADERS.get(status), "application/json")


def invalid(
    error: ValidationError, names: Mapping[str, Sequence[str]] | None = None, within: str = ""
) -> InputError:
    """`names` are the columns of the fields that are tables. `within` is the field validated."""
    first = error.errors(include_url=False, include_input=False)[0]
    return _invalid({**first, "loc": (within, *first["loc"])} if within else first, names or {})


def _invalid(
    first: Mapping[str, Any], names: Mapping[str, Sequence[str]] | None = None
) -> InputError:
    kind, place = first["type"], first["loc"]
    problem = re.sub(r"^Value error, ", "", first["msg"])
    if kind == "json_invalid":
        return InputError(f"the body is not valid JSON: {first['ctx']['error']}")
    if not place and kind != "value_error":
        return InputError("the body must be a JSON object, with Content-Type: application/json")
    if names and len(place) > 1 and place[0] in names:
        field, row = place[:2]
        if len(place) == 2:
            message = f"{field} row {row} is not a list: {field} is a list of rows, as in [[1, 2]]"
            return InputError(message, field=field, row=row)
        column = names[field][place[2]] if place[2] < len(names[field]) else str(place[2])
        message = f"{field} row {row}, column {column!r} must be a finite number, a string or null"
        return InputError(message, field=field, row=row, column=column)
    field = ".".join(str(part)[:80] for part in place if isinstance(part, str))
    if first.get("ctx", {}).get("pattern") == ID_PATTERN:
        problem = "use up to 64 letters, digits, _ . and -, starting with a letter or a digit"
    problem = "there is no such field" if kind == "extra_forbidden" else problem
    return InputError(f"{field}: {problem}" if field else problem, field=field or None)
