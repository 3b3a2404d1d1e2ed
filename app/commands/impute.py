"""`fewpair impute`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fewpair.app.commands.display import doubtful_rows
from fewpair.app.commands.files import Missing, Sheet, open_noting, require_writable
from fewpair.app.tabular.filling import imputed, imputing
from fewpair.model.errors import InputError
from fewpair.model.file.network import Device
from fewpair.model.model import load
from fewpair.training.runtime.progress import progress_bar
from fewpair.training.tables.writing import write_pieces


def impute(
    model_file: Annotated[Path, Argument(metavar="MODEL")],
    table: Annotated[Path, Argument(help="Rows of x, with any cells of y that are known.")],
    out: Annotated[Path, Option(help="A .csv file, laid out as the table is.")],
    samples: Annotated[
        int, Option(min=1, max=10_000, help="Write each row this many times, filled anew.")
    ] = 1,
    missing: Missing = None,
    sheet: Sheet = None,
    seed: Annotated[int, Option(min=0)] = 0,
    device: Device = "auto",
) -> None:
    """Write a table back with its empty cells of y drawn, given its x and its other cells of y."""
    model = load(model_file, device)
    # The file keeps its own separator, so it may keep its suffix too.
    if out.suffix.lower() not in (".csv", ".tsv", ".txt", ".dat"):
        raise InputError("--out must be a .csv file, or a .tsv, .txt or .dat")
    require_writable(out, [model_file, table])
    opened = open_noting(model, table, missing, sheet, "impute")
    with progress_bar("filling") as show:
        run = imputing(model, opened, samples, seed)
        run.progress = lambda fraction: show("filling", fraction)
        write_pieces(out, imputed(run))
    done = f"Wrote {out}: {run.filled:,} cells filled in {opened.rows:,} rows"
    print(done, *doubtful_rows(run), sep="\n")
