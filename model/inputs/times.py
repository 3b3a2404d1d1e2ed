"""When each row of a table was measured, for lasting errors, periods and means over them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.cells import Cells, Missing, RowReader, parse_times
from fewpair.model.cells.periods import FINER, duration
from fewpair.model.cells.text import quoted, respell
from fewpair.model.cells.times import stamp_parts
from fewpair.model.columns.base import Column
from fewpair.model.columns.number import Numeric
from fewpair.model.errors import InputError
from fewpair.model.file.manifest import Clock, Manifest

FIRST_ROWS = 1000  # enough to show a table's step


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
            and (seconds := frame.seconds(names.index(clock.column), clock.zone)) is not None
        ):
            return seconds
    column = _Moments(name=clock.column, clock=clock) if clock.dated else Numeric(name=clock.column)
    return RowReader([column], "x", manifest.missing)(rows)[:, 0]


class _Moments(Column):
    clock: Clock

    @property
    def in_context(self) -> bool:
        return True

    def parse(self, cells: Cells, missing: Missing) -> Floats:
        return parse_times(cells, missing, self.clock.day_first, self.clock.zone)


def too_fine(clock: Clock, step: float) -> str | None:
    """What to tell of rows `step` seconds apart, if the model was trained on coarser ones."""
    usual = clock.periods.seconds if clock.periods else clock.x_step
    if not usual or not FINER * step <= usual:
        return None
    start = f"the rows are {duration(step)} apart, but the model"
    if clock.periods:
        return f"{start} takes means over {duration(usual)}"
    return f"{start}'s were {duration(usual)} apart: if those were means, average these too"


def untimed(clock: Clock) -> str:
    """What to tell of rows whose step can't be seen, for a model of means."""
    assert clock.periods
    column, length = quoted(clock.column or ""), duration(clock.periods.seconds)
    return f"with no column {column}, the rows are taken to be means over {length} already"


def require_means(clock: Clock, step: float, field: str) -> None:
    """For an answer that has a line for each row, and so can't average them."""
    if clock.periods and (problem := too_fine(clock, step)):
        fix = "average them first, as estimate and a plain predict do for a whole table"
        raise InputError(f"{problem}: {fix}", field=field)
