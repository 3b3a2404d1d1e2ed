"""Large JSON bodies, read in pieces short enough that the event loop gets its turn between them.

One call of a parser keeps Python's lock to its end, so moving it to a thread is not enough.
"""

import re
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

Body = TypeVar("Body", bound=BaseModel)
PIECE_BYTES = 32 * 1024
# Above any limit that a schema puts on a list of objects, so that a piece still meets it.
_MIN_ROWS = 16
# A value that is nested deeper is walked into, as a long one is.
_DEPTH = 4

# These only find where to cut. The parser still judges every piece.
_STRING = rb'"(?>(?:[^"\\]++|\\.)*)"'
_NESTED = _STRING
for _ in range(_DEPTH):
    _NESTED = rb'%s|[\[{](?>(?:[^"\[\]{}]++|%s)*)[\]}]' % (_STRING, _NESTED)
_MEMBER = rb'(?>(?:[^"\[\]{},]++|%s)*)' % _NESTED
_MEMBERS = re.compile(rb"%s(?>(?:,%s(?=[,\]}]))*)(?=[,\]}])" % (_MEMBER, _MEMBER))
_KEY = re.compile(_STRING + rb"[ \t\r\n]*+:")
_SCALAR = re.compile(rb'%s|[^"\[\]{},]*+' % _STRING)
_SPACE = re.compile(rb"[ \t\r\n]*+")
_CLOSERS = {b"[": b"]", b"{": b"}"}


def validated(schema: type[Body], text: bytes) -> Body:
    """What `schema.model_validate_json(text)` gives, or raises."""
    try:
        fields = loaded(text) if len(text) > PIECE_BYTES else None
    except (ValueError, RecursionError):
        fields = None
    if type(fields) is not dict:
        # Small, or else refused before any Python object is made, and in the parser's own words.
        return schema.model_validate_json(text)
    tables = {
        name: rows
        for name, rows in fields.items()
        if type(rows) is list and rows and type(rows[0]) in (list, dict)
    }
    count = max(map(len, tables.values()), default=0)
    step = max(_MIN_ROWS, count * PIECE_BYTES // len(text))

    def part(start: int) -> Body:
        # A table that has run out keeps its first row, which has already passed.
        own = {name: rows[start : start + step] or rows[:1] for name, rows in tables.items()}
        try:
            return schema.model_validate(fields | own)
        except ValidationError as error:
            raise _counted_from(start, error) from None

    whole = part(0)
    for start in range(step, count, step):
        more = part(start)
        for name, rows in tables.items():
            if start < len(rows) and name in schema.model_fields:
                getattr(whole, name).extend(getattr(more, name))
    return whole


def _counted_from(start: int, error: ValidationError) -> ValidationError:
    first: Any = error.errors(include_url=False)[0]
    if start and len(first["loc"]) > 1:
        name, row, *rest = first["loc"]
        first["loc"] = (name, start + row, *rest)
    return ValidationError.from_exception_data(error.title, [first], "json")


def loaded(text: bytes) -> Any:
    """What `from_json(text)` gives. Raises ValueError if it is not JSON."""
    value, end = _value(text, 0)
    if end != len(text):
        raise ValueError("there is more after the value")
    return value


def _value(text: bytes, at: int) -> tuple[Any, int]:
    """The value at that place, and the place of whatever follows it."""
    at = _end(_SPACE, text, at)
    if text[at : at + 1] in _CLOSERS:
        value, end = _container(text, at)
    else:
        end = _end(_SCALAR, text, at)
        value = from_json(text[at:end])
    return value, _end(_SPACE, text, end)


def _container(text: bytes, at: int) -> tuple[Any, int]:
    opener = text[at : at + 1]
    closer = _CLOSERS[opener]
    whole = from_json(opener + closer)
    add = whole.extend if opener == b"[" else whole.update
    end = _end(_SPACE, text, at + 1)
    if text.startswith(closer, end):
        return whole, end + 1
    while True:
        start = _end(_SPACE, text, at + 1)
        run = _MEMBERS.match(text, start, start + PIECE_BYTES)
        if run and run[0]:
            add(from_json(opener + run[0] + closer))
            at = run.end()
        elif opener == b"[":
            value, at = _value(text, start)
            whole.append(value)
        else:
            colon = _end(_KEY, text, start)
            value, at = _value(text, colon)
            whole[from_json(text[start : colon - 1])] = value
        if text.startswith(closer, at):
            return whole, at + 1
        if not text.startswith(b",", at):
            raise ValueError("a comma is missing")


def _end(pattern: re.Pattern[bytes], text: bytes, at: int) -> int:
    if found := pattern.match(text, at):
        return found.end()
    raise ValueError("it is not JSON")
