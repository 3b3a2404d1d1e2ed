"""A frame of finer rows than a model's, as means over the periods that it was trained on."""

import warnings
from typing import Any

import narwhals as nw
import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.cells import RowReader
from fewpair.model.cells.frames import Frame, with_columns
from fewpair.model.cells.periods import Averaging, series_of, step_of
from fewpair.model.cells.text import respell
from fewpair.model.cells.times import as_stamps, has_zone
from fewpair.model.cells.zones import wall_clock
from fewpair.model.columns.number import Numeric
from fewpair.model.file.manifest import Manifest
from fewpair.model.inputs.times import FIRST_ROWS, times_in, too_fine, untimed


def averaged(frame: Frame, manifest: Manifest) -> tuple[Frame, list[str]]:
    """The frame to answer for, and if it is a new one, its columns that say which row is which."""
    clock = manifest.clock
    if not clock.periods:
        head = times_in(Frame(frame.frame.head(FIRST_ROWS)), (), manifest) if clock.x_step else None
        if head is not None and (problem := too_fine(clock, step_of(head))):
            warnings.warn(problem, stacklevel=3)
        return frame, []
    times = times_in(frame, (), manifest)
    if times is None or not clock.column:
        warnings.warn(untimed(clock), stacklevel=3)
        return frame, []
    if not too_fine(clock, step_of(times)):
        return frame, []
    columns = {each.name: each for each in (*manifest.x_columns, *manifest.y_columns)}
    names = respell(frame.names, list(dict.fromkeys([*columns, clock.column])))
    unit, series = series_of(times, ((name, frame.cells(at)) for at, name in enumerate(names)))
    if not too_fine(clock, step_of(times, series)):
        return frame, []
    averaging = Averaging(clock.periods, times, series)
    numbers = [each for name in names if isinstance(each := columns.get(name), Numeric)]
    means = (
        map(averaging.means, RowReader(numbers, "x", manifest.missing)(frame).T) if numbers else ()
    )
    changed = dict(zip((each.name for each in numbers), means, strict=True))
    others = [
        nw.maybe_reset_index(frame.frame[:, at][averaging.commonest(frame.cells(at))]).alias(name)
        for at, name in enumerate(names)
        if name not in (*changed, clock.column)
    ]
    own = frame.frame[:, names.index(clock.column)] if clock.column in names else None
    others.append(_stamps(averaging.stamps, own, frame, clock.zone).alias(clock.column))
    blank = nw.from_dict({"\0": np.zeros(len(averaging))}, backend=frame.frame.implementation)
    whole = blank.with_columns(*others).drop("\0")
    return Frame(with_columns(whole, list(changed.items())) if changed else whole), [
        clock.column,
        *filter(None, [unit]),
    ]


def _stamps(
    stamps: Floats, own: nw.Series[Any] | None, frame: Frame, zone: str | None
) -> nw.Series[Any]:
    """Of the type of the frame's `own` column of times, and with a zone if that has one."""
    backend = frame.frame.implementation
    if own is None or not isinstance(own.dtype, nw.Datetime):
        is_zoned = own is not None and any(map(has_zone, map(str, own.drop_nulls()[:1].to_list())))
        texts = as_stamps(stamps, zone or ("UTC" if is_zoned else None))
        return nw.new_series("time", texts.tolist(), backend=backend)
    shown = stamps if (typed_zone := own.dtype.time_zone) else wall_clock(stamps, zone)
    times = nw.new_series(
        "time", (1000 * shown).round().astype("M8[ms]").astype("M8[us]"), backend=backend
    )
    return (
        times.dt.replace_time_zone("UTC").dt.convert_time_zone(typed_zone) if typed_zone else times
    )
