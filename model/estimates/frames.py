"""Estimates for a frame, as a frame of the caller's own kind."""

from collections.abc import Callable, Iterator
from typing import Any

import narwhals as nw
import numpy as np

from fewpair.model.answers.conditional import Conditional
from fewpair.model.answers.framing import Filling
from fewpair.model.arrays import Floats, Integers
from fewpair.model.cells import RowReader
from fewpair.model.cells.frames import Frame
from fewpair.model.cells.text import quoted, respell
from fewpair.model.columns.number import Numeric
from fewpair.model.errors import InputError, nearest
from fewpair.model.estimates.estimate import BAD_WEIGHT, Chunk, Estimation, bad_weights
from fewpair.model.estimates.question import Question
from fewpair.model.estimates.statistic import Statistic
from fewpair.model.joint.draws import Joint


def estimated(
    joint: Joint,
    question: Question,
    function: Callable[[Any], Any] | None,
    frame: Frame,
    read: Callable[[Any], tuple[Conditional, Floats]],
    rng: np.random.Generator,
) -> Any:
    """`read` gives some rows' distribution, and their cells of y."""
    whole, y = frame.frame, {column.name for column in joint.mixture.y.columns}
    if not len(whole):
        raise InputError("table has no rows", field="table")
    grouping = {name: _place(frame, name, "by") for name in question.by if name not in y}
    weights = _weights(frame, question.weight) if question.weight else None

    def chunks(size: int) -> Iterator[Chunk]:
        for start in range(0, len(whole), size):
            rows = slice(start, start + size)
            own = Frame(whole[rows])
            try:
                conditional, known = read(own.frame.to_native())
            except InputError:
                read(whole.to_native())  # for a message that counts the whole table's rows
                raise
            cells = {name: own.cells(at) for name, at in grouping.items()}
            yield Chunk(conditional, known, cells, None if weights is None else weights[rows])

    statistic = function and _statistic(function, frame, *read(whole.to_native()))
    columns = Estimation(joint, question, len(whole), chunks, rng, statistic).columns()
    cells = {name: each.tolist() if each.dtype == object else each for name, each in columns}
    return nw.from_dict(cells, backend=whole.implementation).to_native()


def _place(frame: Frame, name: str, field: str) -> int:
    if (spelled := respell([name], frame.names)[0]) not in frame.names:
        raise InputError(
            f"table has no column {quoted(name)}; {nearest(name, frame.names)}", field=field
        )
    return frame.names.index(spelled)


def _weights(frame: Frame, name: str) -> Floats:
    column = Numeric(name=frame.names[_place(frame, name, "weight")])
    weights = RowReader([column], "table")(frame.frame.to_native())[:, 0]
    for row in bad_weights(weights):
        message = f"table row {row}, column {quoted(column.name)}: {BAD_WEIGHT}"
        raise InputError(message, field="weight", row=row, column=column.name)
    return weights


def _statistic(
    function: Callable[[Any], Any], frame: Frame, conditional: Conditional, known: Floats
) -> Statistic:
    if not callable(function):
        raise InputError("statistic must be a function of a frame", field="statistic")
    filling = Filling(frame, conditional, np.isnan(known))

    def completed(values: Floats) -> Callable[[Integers], Any]:
        table = filling(values[:, None], [])
        return lambda rows: nw.maybe_reset_index(table[rows]).to_native()

    return Statistic(function, completed)
