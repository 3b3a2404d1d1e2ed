"""`fewpair predict`."""

import shutil
import tempfile
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument, Option

from fewpair.app.commands.display import doubtful_rows
from fewpair.app.commands.files import Missing, Sheet, open_noting, require_writable
from fewpair.app.tabular.answers import Run, predicted
from fewpair.model.answers.annotated import annotate
from fewpair.model.cells.matrices import OBS_NAMES
from fewpair.model.errors import InputError
from fewpair.model.file.archive import replacing
from fewpair.model.file.network import Device
from fewpair.model.model import load
from fewpair.training.data.selection import match
from fewpair.training.runtime.progress import progress_bar
from fewpair.training.tables import write_csv, write_images


def predict(
    model_file: Annotated[Path, Argument(metavar="MODEL")],
    table: Annotated[Path, Argument(help="Rows of x, or a folder of images.")],
    out: Annotated[Path, Option(help="A .csv, .npy or .h5ad file or, for images, a folder.")],
    quantiles: Annotated[
        list[str] | None,
        Option(metavar="LEVELS", help="As in 0.1,0.9; or none.  [default: 0.05,0.5,0.95]"),
    ] = None,
    samples: Annotated[
        int | None, Option(min=1, max=100_000, help="Write this many draws for each row instead.")
    ] = None,
    keep: Annotated[
        list[str] | None, Option(metavar="COLUMNS", help="Columns to copy, such as an ID.")
    ] = None,
    known: Annotated[
        list[str] | None, Option(metavar="COLUMNS", help="y columns whose filled cells to use.")
    ] = None,
    missing: Missing = None,
    sheet: Sheet = None,
    seed: Annotated[int, Option(min=0)] = 0,
    device: Device = "auto",
) -> None:
    """Write means, deviations and quantiles, or samples, for every row of a table."""
    model = load(model_file, device)
    kind = out.suffix.lower()
    if kind not in (".csv", ".npy", ".h5ad") and (kind or not model.y_shape):
        raise InputError(
            "--out must be a .csv, .npy or .h5ad file or, where y is an image, a folder"
        )
    if quantiles and (samples or kind not in (".csv", ".h5ad")):
        raise InputError("--quantiles is for a .csv or .h5ad, and does not go with --samples")
    if keep and kind != ".csv":
        raise InputError("--keep is for a .csv")
    if kind:
        require_writable(out, [model_file, table])
    elif any(out.glob("*.png")):
        raise InputError(f"{out} already has images: choose another folder for --out")
    opened = open_noting(model, table, missing, sheet)
    if kind == ".h5ad" and (samples or OBS_NAMES not in opened or opened.matrices is None):
        raise InputError("an .h5ad in --out is for an .h5ad table, and does not go with --samples")
    used = match(known or [], model.y_columns, "known")
    with progress_bar("predicting") as show:
        run = Run(model, opened, samples if kind else samples or 1, _levels(quantiles), used, seed)
        run.progress = lambda fraction: show("predicting", fraction)
        if kind == ".csv":
            write_csv(out, predicted(run, match(keep or [], opened.names, "keep")))
        elif kind == ".h5ad":
            _write_annotated(run, table, out)
        else:
            (_write_array if kind else _write_pictures)(run, out)
    print(f"Wrote {out} for {opened.rows:,} rows", *doubtful_rows(run), sep="\n")


def _levels(given: list[str] | None) -> list[float]:
    parts = ",".join(given or ["0.05,0.5,0.95"]).split(",")
    try:
        return [float(part) for part in parts if part.strip() not in ("", "none")]
    except ValueError:
        raise InputError("--quantiles takes numbers between 0 and 1, as in 0.1,0.9") from None


def _write_array(run: Run, out: Path) -> None:
    """Means [row, y], or draws [row, draw, y]. An image keeps its shape."""
    each = run.model.y_shape or (len(run.model.y_columns),)
    shape = (run.table.rows, *([run.draws] if run.draws else []), *each)
    with replacing(out) as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for _, conditional, _ in run.chunks():
            values = conditional.sample(run.draws, run.rng) if run.draws else conditional.mean()
            file.write(values.astype("<f8").tobytes())


def _write_annotated(run: Run, table: Path, out: Path) -> None:
    """The whole file again, with the answers in it."""
    import anndata

    chunks = list(predicted(run, []))
    parts = zip(*([cells for _, cells in chunk] for chunk in chunks), strict=True)
    columns = [(name, np.concatenate(own)) for (name, _), own in zip(chunks[0], parts, strict=True)]
    data = annotate(anndata.read_h5ad(table), run.model.manifest.y_columns, columns)
    # anndata writes only to a path.
    with tempfile.TemporaryDirectory() as folder:
        data.write_h5ad(written := Path(folder) / "answers.h5ad")
        with written.open("rb") as whole, replacing(out) as file:
            shutil.copyfileobj(whole, file)


def _write_pictures(run: Run, out: Path) -> None:
    assert run.draws and run.model.y_shape
    width = len(str(run.table.rows - 1))
    for start, conditional, _ in run.chunks():
        rows, files = range(start, start + len(conditional)), run.table.row_names
        stems = [Path(files[row]).stem if files else f"{row:0{width}}" for row in rows]
        endings = [f"-{draw}" for draw in range(run.draws)] if run.draws > 1 else [""]
        pixels = conditional.sample(run.draws, run.rng).reshape(-1, *run.model.y_shape)
        write_images(out, [f"{stem}{ending}.png" for stem in stems for ending in endings], pixels)
