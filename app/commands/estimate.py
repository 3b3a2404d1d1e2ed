"""`fewpair estimate`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fewpair.app.commands.display import doubtful_rows
from fewpair.app.commands.files import Missing, Several, Sheet, open_noting, require_writable_csv
from fewpair.app.tabular.estimates import estimates
from fewpair.app.tabular.filling import imputing
from fewpair.model.estimates.question import Asked
from fewpair.model.model import load
from fewpair.training.runtime.progress import progress_bar
from fewpair.training.tables.writing import csv_pieces, write_csv


def estimate(
    model_file: Annotated[Path, Argument(metavar="MODEL")],
    table: Annotated[Path, Argument(help="Rows of x, with any cells of y that are known.")],
    mean: Annotated[Several, Option(metavar="Y", help="The mean of a column.")] = None,
    total: Annotated[Several, Option(metavar="Y", help="The sum of a column.")] = None,
    share: Annotated[
        Several, Option(metavar="TEST", help="As 'income>50000' or tenure=rent.")
    ] = None,
    quantile: Annotated[Several, Option(metavar="Y:LEVEL", help="As income:0.75.")] = None,
    by: Annotated[Several, Option(metavar="COLUMNS", help="Estimate for each group.")] = None,
    every: Annotated[
        str | None, Option(metavar="PERIOD", help="Estimate each period's own rows, as 1h or 1d.")
    ] = None,
    weight: Annotated[str | None, Option(metavar="COLUMN", help="Survey weights.")] = None,
    level: Annotated[float, Option(help="Of the intervals.")] = 0.95,
    out: Annotated[Path | None, Option(help="A .csv file. Without it, that is printed.")] = None,
    missing: Missing = None,
    sheet: Sheet = None,
    seed: Annotated[int, Option(min=0)] = 0,
) -> None:
    """Estimate means, totals, shares and quantiles of y, with intervals."""
    model = load(model_file)
    if out:
        require_writable_csv(out, [model_file, table])
    run = imputing(model, open_noting(model, table, missing, sheet, "estimate"), 1, seed)
    asked = Asked(mean, total, share, quantile, by, every, weight, level)
    with progress_bar("estimating") as show:
        columns = estimates(run, asked, lambda fraction: show("estimating", fraction))
    if out:
        write_csv(out, [columns])
        print(f"Wrote {out} with {len(columns[0][1]):,} estimates")
    else:
        print(b"".join(csv_pieces([columns])).decode().replace("\r\n", "\n"), end="")
    for line in doubtful_rows(run):
        print(line, file=sys.stdout if out else sys.stderr)
