"""When each row of a table was measured, for errors that last and for estimates by period."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.cells import RowReader
from fewpair.model.cells.text import respell
from fewpair.model.cells.times import stamp_parts
from fewpair.model.columns.number import Numeric
from fewpair.model.columns.time import TimeColumn
from fewpair.model.file.manifest import Manifest


def times_in(rows: Any, names: Sequence[str], manifest: Manifest) -> Floats | None:
    """None unless the rows have the model's time column. `names` are those of a list's cells."""
    clock = manifest.clock
    if clock.column is None:
        return None
    if isinstance(rows, list | tuple | np.ndarray):
        if clock.column not in (names := respell(names, [clock.column])):
            return None
        at = names.index(clock.column)
        rows = rows[:, [at]] if isinstance(rows, np.ndarray) else [[row[at]] for row in rows]
    else:
        # Only here, so that a server, which is sent lists, never imports narwhals.
        from fewpair.model.cells.frames import Frame
        from fewpair.model.cells.matrices import as_any_frame

        frame = as_any_frame(rows, "x")
        names = respell(frame.names, [clock.column]) if frame is not None else []
        if clock.column not in names and not stamp_parts(clock.column, names):
            return None
        if (
            type(frame) is Frame
            and clock.column in names
            and (seconds := frame.seconds(names.index(clock.column))) is not None
        ):
            return seconds
    column = (
        TimeColumn(name=clock.column, periods=[1], day_first=clock.day_first)
        if clock.dated
        else Numeric(name=clock.column)
    )
    return RowReader([column], "x", manifest.missing)(rows)[:, 0]
