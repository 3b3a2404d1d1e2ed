"""Rows given as objects by column name."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pydantic import TypeAdapter, ValidationError

from fewpair.app.http.errors import invalid
from fewpair.app.http.schemas import Rows
from fewpair.model.cells.text import quoted, respell
from fewpair.model.errors import InputError, nearest

_ROWS = TypeAdapter(Rows, config={"strict": True, "allow_inf_nan": False})


def rows_of(records: Sequence[dict[str, Any]], names: list[str]) -> Rows:
    """The cells of `names`, held to the rules of `x`. Other fields are ignored."""
    rows = []
    for row, record in enumerate(records):
        try:
            rows.append([record[name] for name in names])
        except KeyError:
            rows.append(_respelled(record, names, row))
    try:
        return _ROWS.validate_python(rows)
    except ValidationError as error:
        raise invalid(error, {"records": names}, within="records") from None


def _respelled(record: dict[str, Any], names: list[str], row: int) -> list[Any]:
    """A field that is absent is more often a slip than an empty cell, which is null."""
    cells = dict(zip(respell(list(record), names), record.values(), strict=True))
    for name in names:
        if name not in cells:
            others = [key[:80] for key in cells if key not in names][:100]
            hint = nearest(name, others) if others else "give null for an empty cell"
            message = f"records row {row} has no field {quoted(name)}; {hint}"
            raise InputError(message, field="records", row=row, column=name)
    return [cells[name] for name in names]


@contextmanager
def blamed_on_records() -> Iterator[None]:
    """What the model says of x is about the field that the request used."""
    try:
        yield
    except InputError as error:
        if error.field != "x":
            raise
        message = re.sub(r"^x ", "records ", str(error))
        raise type(error)(message, field="records", row=error.row, column=error.column) from None
