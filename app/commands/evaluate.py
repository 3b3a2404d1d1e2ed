"""`fewpair evaluate`."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fewpair.app.commands.display import score_line
from fewpair.app.commands.files import Missing, Several, Sheet, open_noting
from fewpair.app.tabular.scoring import evaluated, joined_for
from fewpair.model.errors import InputError
from fewpair.model.file.network import Device
from fewpair.model.model import load
from fewpair.training.data.options import options_from
from fewpair.training.runtime.progress import progress_bar

_MAX_NAMED, _MAX_LISTED = 5, 20
_FIGURES = {
    "rmse": "RMSE {:.4g}",
    "bias": "bias {:+.3g}",
    "coverage90": "covers {:.0%}",
    "log_loss": "log-loss {:.3g}",
    "accuracy": "right for {:.0%}",
}


def evaluate(
    model_file: Annotated[Path, Argument(metavar="MODEL")],
    table: Annotated[Path, Argument(help="Pairs that the model was not trained on.")],
    paired_y: Annotated[Path | None, Option(help="y, if TABLE holds only x.")] = None,
    on: Annotated[
        Several, Option(metavar="COLUMNS", help="Join TABLE and --paired-y on these.")
    ] = None,
    where: Annotated[
        Several, Option(metavar="COLUMN=VALUE", help="As in train, with --on.")
    ] = None,
    zone: Annotated[Several, Option(metavar="[TABLE=]ZONE", help="As in train, with --on.")] = None,
    missing: Missing = None,
    sheet: Sheet = None,
    draws: Annotated[int, Option(min=20, max=10_000, help="For each pair.")] = 200,
    seed: Annotated[int, Option(min=0)] = 0,
    device: Device = "auto",
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Score a model on held-out pairs."""
    model = load(model_file, device)
    if (on and not paired_y) or ((where or zone) and not on):
        raise InputError("--on joins TABLE and --paired-y, and --where and --zone go with it")
    action = "join" if on else "evaluate"
    x_table = open_noting(model, table, missing, sheet, action)
    y_table = open_noting(model, paired_y, missing, sheet, action) if paired_y else x_table
    if on:
        options = options_from({"on": on, "where": where or [], "zone": zone or []})
        x_table, y_table, notes = joined_for(model, [x_table, y_table], [table, paired_y], options)
        print(*(f"Note: {note}" for note in notes), sep="\n", file=sys.stderr)
    with progress_bar("scoring") as show:
        found = evaluated(model, x_table, y_table, draws, seed, lambda done: show("scoring", done))
    pairs, others = len(found.rows), x_table.rows - len(found.rows)
    impossible = found.rows[model.outcomes.impossible(found.y)].tolist()
    places = [y_table.place(row) for row in impossible[:_MAX_NAMED]]
    if as_json:
        counts = {"pairs": pairs, "other_rows": others, "unfamiliar_rows": found.unfamiliar}
        unreached = {"impossible_rows": len(impossible), "first_impossible": places}
        print(
            json.dumps(found.scores.model_dump() | counts | unreached | {"columns": found.columns})
        )
        return
    print(f"On {pairs:,} pairs: {score_line(found.scores)}")
    for name, own in list(found.columns.items())[:_MAX_LISTED]:
        print(f"  {name}: " + ", ".join(_FIGURES[key].format(each) for key, each in own.items()))
    if others:
        print(f"Rows that are not pairs, and were left out: {others:,}")
    if found.unfamiliar:
        print(f"Pairs whose x is unlike the training data: {found.unfamiliar:,}")
    if impossible:
        named = "; ".join(places + ["…"] * (len(impossible) > len(places)))
        print(f"Pairs whose y no draw can reach: {len(impossible):,} ({named})")
