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
from fewpair.model.estimates.estimate import BAD_WEIGHT, Estimation, TableRows, bad_weights
from fewpair.model.estimates.groups import coded, place
from fewpair.model.estimates.question import Question
from fewpair.model.estimates.statistic import Statistic
from fewpair.model.inputs.y_reader import Known
from fewpair.model.joint.draws import Joint


def estimated(
    joint: Joint,
    question: Question,
    function: Callable[[Any], Any] | None,
    frame: Frame,
    read: Callable[[Any], tuple[Conditional, Known]],
    rng: np.random.Generator,
) -> Any:
    """`read` gives some rows' distribution, and their cells of y."""
    whole, y = frame.frame, {column.name for column in joint.mixture.y.columns}
    grouping = {
        name: _ranked(frame, _place(frame, name, "by")) for name in question.by if name not in y
    }
    weights = _weights(frame, question.weight) if question.weight else None

    def chunks(size: int) -> Iterator[TableRows]:
        for start in range(0, len(whole), size):
            rows = slice(start, start + size)
            try:
                conditional, known = read(whole[rows].to_native())
            except InputError:
                read(whole.to_native())  # for a message that counts the whole table's rows
                raise
            cells = {name: ranks[rows] for name, (ranks, _) in grouping.items()}
            yield TableRows(
                conditional, known.values, cells, None if weights is None else weights[rows]
            )

    statistic = function and _statistic(function, frame, *read(whole.to_native()))
    columns = Estimation(joint, question, len(whole), chunks, rng, statistic).columns()
    cells = {name: each.tolist() if each.dtype == object else each for name, each in columns}
    answer = nw.from_dict(cells, backend=whole.implementation)
    # A group's key is the table's own cell, so that the answer can be joined to it.
    keys = (
        nw.maybe_reset_index(distinct[cells[name]]).alias(name)
        for name, (_, distinct) in grouping.items()
    )
    return answer.with_columns(*keys).to_native()


def _ranked(frame: Frame, position: int) -> tuple[Integers, nw.Series[Any]]:
    """Each row's place among the column's distinct cells, and those in their order."""
    series = frame.frame[:, position]
    codes, keys = coded(frame.cells(position))
    listed = {}
    if series.dtype in (nw.Categorical, nw.Enum) and not series.implementation.is_pyarrow():
        listed = {each: at for at, each in enumerate(series.unique().drop_nulls().sort().to_list())}
    order = sorted(range(len(keys)), key=lambda at: (listed.get(keys[at], np.inf), place(keys[at])))
    firsts = np.unique(codes, return_index=True)[1]
    return np.argsort(order)[codes[:, 0]], series[firsts[order]]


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
    function: Callable[[Any], Any], frame: Frame, conditional: Conditional, known: Known
) -> Statistic:
    if not callable(function):
        raise InputError("statistic must be a function of a frame", field="statistic")
    filling = Filling(frame, conditional, known, 1, rounded=False)

    def completed(values: Floats) -> Callable[[Integers], Any]:
        table = filling.completed(values[:, None])
        if table.implementation.is_pandas():
            # Booleans with gaps were objects, on which ~ is not negation.
            table = nw.from_native(table.to_native().infer_objects())
        return lambda rows: table[rows].to_native()

    return Statistic(function, completed)
