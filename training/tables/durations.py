"""Which columns of a Parquet file are durations, and in what unit.

Parquet stores them as bare integers. The unit is only in the Arrow schema that the writer leaves
in the metadata, a FlatBuffer that DuckDB doesn't read.
"""

import base64
import struct

_DURATION = 18
_MILLISECONDS = 1


def ticks_per_second(encoded_schema: bytes) -> dict[int, int]:
    """By the position of the column. Empty if the schema can't be read."""

    def number(form: str, at: int) -> int:
        return struct.unpack_from("<" + form, message, at)[0]

    def follow(at: int) -> int:
        return at + number("I", at)

    def slot(table: int, index: int) -> int:
        """Where a table's field is, or 0 if it has its default."""
        layout, entry = table - number("i", table), 4 + 2 * index
        offset = number("H", layout + entry) if entry < number("H", layout) else 0
        return offset and table + offset

    found = {}
    try:
        message = base64.b64decode(encoded_schema)
        schema = follow(slot(follow(8), 2))
        fields = follow(slot(schema, 1))
        for position in range(number("I", fields)):
            field = follow(fields + 4 + 4 * position)
            if number("B", slot(field, 2)) == _DURATION:
                unit = slot(follow(slot(field, 3)), 0)
                found[position] = 1000 ** (number("H", unit) % 4 if unit else _MILLISECONDS)
    except (struct.error, ValueError):
        return {}
    return found
