"""`fewpair evaluate`."""

import json
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument, Option

from fewpair.app.commands.display import progress_bar, score_line
from fewpair.app.commands.files import Missing, Sheet, open_for, side_names, x_chunks
from fewpair.model import cells
from fewpair.model.arrays import Floats
from fewpair.model.columns import Layout
from fewpair.model.errors import InputError
from fewpair.model.file.network import Device
from fewpair.model.model import Model, load
from fewpair.training.report.contents import Scores
from fewpair.training.scores import column_scale, covered, energy_by_row
from fewpair.training.tables import line_up

_CHUNK_NUMBERS = 2_000_000
_MAX_NAMED = 5


def evaluate(
    model_file: Annotated[Path, Argument(metavar="MODEL")],
    table: Annotated[Path, Argument(help="Pairs that the model was not trained on.")],
    paired_y: Annotated[Path | None, Option(help="y, if TABLE holds only x.")] = None,
    missing: Missing = None,
    sheet: Sheet = None,
    draws: Annotated[int, Option(min=20, max=10_000, help="For each pair.")] = 200,
    seed: Annotated[int, Option(min=0)] = 0,
    device: Device = "auto",
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Score a model on held-out pairs."""
    model = load(model_file, device)
    x_table = open_for(model, table, missing, sheet)
    y_table = open_for(model, paired_y, missing, sheet) if paired_y else x_table
    names = side_names(y_table, model.y_columns, model.y_shape)
    if not paired_y and set(names) & set(side_names(x_table, model.x_columns, model.x_shape)):
        raise InputError(f"x and y would be the same columns of {table}: give y with --paired-y")
    line_up(x_table, y_table)
    if x_table.rows != y_table.rows:
        raise InputError(f"{table} has {x_table.rows} rows, but {paired_y} has {y_table.rows}")
    y = np.concatenate([np.stack(columns, axis=1) for columns in y_table.chunks(names)])
    y = _without_sentinels(model, y)
    size = max(1, _CHUNK_NUMBERS // max(draws * len(names), len(model.x_columns)))
    has_x = np.concatenate([_filled(x).any(axis=1) for x in x_chunks(model, x_table, size)])
    paired = has_x & ~np.isnan(y).any(axis=1)
    if not paired.any():
        raise InputError(f"{x_table.name} has no pairs: rows with some x and every y cell filled")

    scale, rng = column_scale(y[paired]), np.random.default_rng(seed)
    energy, coverage, log_prob, unfamiliar = [], [], [], 0
    with progress_bar("scoring") as show:
        for start, x in zip(range(0, len(y), size), x_chunks(model, x_table, size), strict=True):
            show("scoring", start / len(y))
            if (rows := np.flatnonzero(paired[start : start + size])).size:
                conditional, truth = model.conditional(x[rows]), y[start + rows]
                samples = conditional.sample(draws, rng)
                energy.append(energy_by_row(samples, truth, scale))
                coverage.append(covered(samples, truth).mean(axis=1))
                unfamiliar += int(conditional.unfamiliar.sum())
                if "log-prob" in model.capabilities:
                    log_prob.append(conditional.log_prob(truth))
    scores = Scores(
        nll=-np.concatenate(log_prob).mean() if log_prob else None,
        energy=np.concatenate(energy).mean(),
        coverage90=np.concatenate(coverage).mean(),
    )
    pairs, others = int(paired.sum()), int((~paired).sum())
    layout = Layout(model.manifest.y_columns, model.manifest.shares)
    impossible = np.flatnonzero(paired)[layout.impossible(y[paired])].tolist()
    places = [y_table.place(row) for row in impossible[:_MAX_NAMED]]
    if as_json:
        counts = {"pairs": pairs, "other_rows": others, "unfamiliar_rows": unfamiliar}
        unreached = {"impossible_rows": len(impossible), "first_impossible": places}
        print(json.dumps(scores.model_dump() | counts | unreached))
        return
    print(f"On {pairs:,} pairs: {score_line(scores)}")
    if others:
        print(f"Rows that are not pairs, and were left out: {others:,}")
    if unfamiliar:
        print(f"Pairs whose x is unlike the training data: {unfamiliar:,}")
    if impossible:
        named = "; ".join(places + ["…"] * (len(impossible) > len(places)))
        print(f"Pairs whose y no draw can reach: {len(impossible):,} ({named})")


def _without_sentinels(model: Model, y: Floats) -> Floats:
    """With NaN for the values that training found to mean empty."""
    columns = zip(model.manifest.y_columns, y.T, strict=True)
    return np.column_stack([column.parse(values, cells.Missing()) for column, values in columns])


def _filled(x: np.ndarray) -> np.ndarray:
    return (x == x) & np.not_equal(x, np.array(None))
