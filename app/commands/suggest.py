"""`fewpair suggest`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fewpair.app.commands.files import Missing, Sheet, open_noting, require_writable_csv
from fewpair.app.tabular.answers import suggestions
from fewpair.model.answers.suggestion import MAX_COUNT
from fewpair.model.model import load
from fewpair.training.tables import write_csv


def suggest(
    model_file: Annotated[Path, Argument(metavar="MODEL")],
    table: Annotated[Path, Argument(help="Rows of x, best with the pairs among them.")],
    count: Annotated[int, Option(min=1, max=MAX_COUNT, help="How many rows you can pair.")],
    out: Annotated[Path, Option(help="A .csv file.")],
    missing: Missing = None,
    sheet: Sheet = None,
) -> None:
    """Write the rows without y that are most worth measuring next, the best first."""
    model = load(model_file)
    require_writable_csv(out, [model_file, table])
    write_csv(out, [suggestions(model, open_noting(model, table, missing, sheet), count)])
    print(f"Wrote {out} with {count:,} rows to pair next")
