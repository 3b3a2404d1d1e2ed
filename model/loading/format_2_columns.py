"""The columns of a format 2 manifest, as the present format has them."""

from typing import Any


def with_upgraded_columns(fields: dict[str, Any]) -> dict[str, Any]:
    fields = dict(fields)
    fields["relations"] = fields.pop("shares", [])
    return fields
