"""A model's scores on a table's pairs, row by row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewpair.app.tabular.reading import in_periods, side_names, x_chunks, y_chunks, y_names
from fewpair.model.arrays import Flags, Floats, Integers, filled_rows
from fewpair.model.cells.matrices import MatrixFrame
from fewpair.model.cells.text import respell
from fewpair.model.columns.block import empty_shares
from fewpair.model.errors import InputError
from fewpair.model.inputs.y_reader import Known
from fewpair.model.model import Model
from fewpair.training.data.joins import joined
from fewpair.training.data.options import Options
from fewpair.training.data.preparing import chosen_rows, in_zones
from fewpair.training.data.selection import WIDE
from fewpair.training.stats.scores import (
    Scores,
    column_scale,
    coverage,
    covered,
    energy_by_row,
    log_losses,
)
from fewpair.training.tables import Table, line_up

_CHUNK_NUMBERS = 2_000_000


@dataclass(frozen=True)
class Evaluation:
    rows: Integers  # those that are pairs
    y: Floats  # [pair, y]
    energy: Floats  # [pair]
    nll: Floats | None  # [pair]
    scores: Scores
    # For a number: rmse, bias and coverage90. For a category: log_loss and accuracy.
    columns: dict[str, dict[str, float]]
    unfamiliar: int


def joined_for(
    model: Model, tables: list[Table], given: Sequence[object], options: Options
) -> tuple[Table, Table, list[str]]:
    """A table of x and one of y whose rows line up, and notes. x is averaged as in training."""
    roles = ("paired_x", "paired_y")
    own, sure = in_zones(
        dict(zip(roles, tables, strict=True)), dict(zip(roles, given, strict=True)), options
    )
    x, y = chosen_rows(own, options).values()
    x = in_periods(model, x)
    sides = model.x_columns, y_names(model, y)
    found = joined([x, y], options.on, model.x_columns, *sides, apart=True, sure=sure)
    assert found.join
    return found.views[0], found.views[1], [str(found.join), *found.join.notes]


def pairs_in(model: Model, x_table: Table, y_table: Table) -> tuple[Known, Flags]:
    """The cells of y, and which rows are pairs. The tables may be one."""
    present = y_names(model, y_table)
    names = side_names(y_table, present, model.y_shape)
    x_names = side_names(x_table, model.x_columns, model.x_shape)
    if x_table is y_table and set(names) & set(x_names):
        raise InputError(
            f"x and y would be the same columns of {x_table.name}: give y apart (--paired-y; "
            "over HTTP, paired_y)"
        )
    line_up(x_table, y_table)
    if x_table.rows != y_table.rows:
        counts = f"{x_table.name} has {x_table.rows} rows, but {y_table.name} has {y_table.rows}"
        raise InputError(counts)
    size = max(1, _CHUNK_NUMBERS // max(len(model.y_columns), len(x_names)))
    y = Known.joined(list(y_chunks(model, y_table, present, size)))
    has_x = np.concatenate([_has_cells(x, x_names) for x in x_chunks(model, x_table, size)])
    paired = has_x & filled_rows(y.values)
    if not paired.any():
        raise InputError(f"{x_table.name} has no pairs: rows with some x and some y cell filled")
    return y, paired


def evaluated(
    model: Model,
    x_table: Table,
    y_table: Table,
    draws: int,
    seed: int,
    progress: Callable[[float], None] = lambda fraction: None,
    among: Flags | bool = True,
) -> Evaluation:
    """Each pair `among` these rows is scored on its filled cells of y."""
    known, paired = pairs_in(model, x_table, y_table)
    paired &= among
    floors, ceilings = _reported_range(known)
    y = known.values.clip(floors, ceilings)
    size = max(1, _CHUNK_NUMBERS // max(draws * len(model.y_columns), len(model.x_columns)))
    is_label, rng = model.outcomes.is_label, np.random.default_rng(seed)
    scale, parts, unfamiliar = column_scale(y[paired], is_label), [], 0
    is_wide = model.outcomes.width > WIDE and "mixture" not in model.capabilities
    has_density = "log-prob" in model.capabilities and not (is_wide and np.isnan(y[paired]).any())
    for start, x in zip(range(0, len(y), size), x_chunks(model, x_table, size), strict=True):
        progress(start / len(y))
        if (rows := np.flatnonzero(paired[start : start + size])).size:
            conditional, truth = model.conditional(x[rows]), y[start + rows]
            samples = conditional.sample(draws, rng)
            if known.sides is not None:
                samples = samples.clip(floors[start + rows, None], ceilings[start + rows, None])
            unfamiliar += int(conditional.unfamiliar.sum())
            parts.append(
                [
                    energy_by_row(samples, truth, scale),
                    covered(samples, truth),
                    samples.mean(axis=1) - truth,
                    -conditional.parsed_log_prob(known.take(start + rows))
                    if has_density
                    else np.zeros(0),
                    *map(conditional.probabilities, model.y_categories),
                ]
            )
    energy, inside, errors, nll, *chances = map(np.concatenate, zip(*parts, strict=True))
    y, by_name, columns = y[paired], dict(zip(model.y_categories, chances, strict=True)), {}
    for at, (name, own) in enumerate(zip(model.y_columns, ~np.isnan(y.T), strict=True)):
        if own.any() and name in by_name:
            columns[name] = {
                "log_loss": float(log_losses(by_name[name], y[:, at]).mean()),
                "accuracy": float((by_name[name].argmax(axis=1) == y[:, at])[own].mean()),
            }
        elif own.any() and not model.y_shape:
            columns[name] = {
                "rmse": float(np.sqrt((errors[own, at] ** 2).mean())),
                "bias": float(errors[own, at].mean()),
                "coverage90": float(inside[own, at].mean()),
            }
    scores = Scores(
        nll=nll.mean() if len(nll) else None,
        energy=energy.mean(),
        coverage90=coverage(inside, y, is_label),
    )
    own_nll = nll if len(nll) else None
    return Evaluation(np.flatnonzero(paired), y, energy, own_nll, scores, columns, unfamiliar)


def _reported_range(y: Known) -> tuple[Floats, Floats]:
    """[row, y]: draws and values are scored as the instrument would have reported them.

    That is within a column's commonest limits, or a cell's own.
    """
    ends = []
    for side in (-1, 1):
        end = np.broadcast_to(side * np.inf, y.values.shape)
        if y.sides is not None:
            end = np.where(y.sides == side, y.values, end)
            for column in (each for each in end.T if np.isfinite(each).any()):
                limits, counts = np.unique(column[np.isfinite(column)], return_counts=True)
                column[:] = side * np.minimum(side * column, side * limits[counts.argmax()])
        ends.append(end)
    return ends[0], ends[1]


def _has_cells(x: Any, names: list[str]) -> Flags:
    """[row]"""
    if isinstance(x, MatrixFrame):
        places = {name: at for at, name in enumerate(respell(x.names, names))}
        own = [places[name] for name in names if places[name] < x.width]
        return empty_shares(x.matrix(own)) < 1 if own else np.ones(len(x), bool)
    return ((x == x) & np.not_equal(x, np.array(None))).any(axis=1)
