"""A frame of finer rows than a model's, as means over the periods that it was trained on."""

import warnings

import narwhals as nw
import numpy as np

from fewpair.model.cells import RowReader
from fewpair.model.cells.frames import Frame, with_columns
from fewpair.model.cells.periods import Averaging, series_of, step_of
from fewpair.model.cells.text import respell
from fewpair.model.cells.times import as_stamps
from fewpair.model.columns.number import Numeric
from fewpair.model.file.manifest import Manifest
from fewpair.model.inputs.times import FIRST_ROWS, times_in, too_fine


def averaged(frame: Frame, manifest: Manifest) -> tuple[Frame, list[str]]:
    """The frame to answer for, and if it is a new one, its columns that say which row is which."""
    clock = manifest.clock
    if not clock.periods:
        head = times_in(Frame(frame.frame.head(FIRST_ROWS)), (), manifest) if clock.x_step else None
        if head is not None and (problem := too_fine(clock, step_of(head))):
            warnings.warn(problem, stacklevel=3)
        return frame, []
    times = times_in(frame, (), manifest)
    if times is None or not clock.column or not too_fine(clock, step_of(times)):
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
    changed[clock.column] = as_stamps(averaging.stamps, clock.zone)
    others = [
        nw.maybe_reset_index(frame.frame[:, at][averaging.commonest(frame.cells(at))]).alias(name)
        for at, name in enumerate(names)
        if name not in changed
    ]
    blank = nw.from_dict({"\0": np.zeros(len(averaging))}, backend=frame.frame.implementation)
    whole = with_columns(blank.with_columns(*others), list(changed.items())).drop("\0")
    return Frame(whole), [clock.column, *filter(None, [unit])]
