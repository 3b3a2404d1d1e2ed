"""`fewpair predict`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument, Option

from fewpair.app.commands.display import progress_bar
from fewpair.app.commands.files import Missing, Sheet, open_for, require_writable, x_chunks
from fewpair.model.conditional import Conditional
from fewpair.model.errors import InputError
from fewpair.model.file.archive import replacing
from fewpair.model.file.network import Device
from fewpair.model.model import Model, load
from fewpair.training.selection import match
from fewpair.training.tables import Table, write_csv, write_images

_CHUNK_NUMBERS = 500_000
_CHUNK_SECONDS = 2.0
_FLAGS = ["unfamiliar", "unseen_category"]


@dataclass
class _Run:
    """A table's way through a model, a chunk at a time."""

    model: Model
    table: Table
    draws: int | None
    levels: list[float]
    rng: np.random.Generator
    unfamiliar: int = 0
    unseen: int = 0

    @property
    def size(self) -> int:
        numbers = (self.draws or 2 + len(self.levels)) * len(self.model.y_columns)
        seconds = (
            self.model.seconds("sample" if self.draws else "predict", 100, self.draws or 1) / 100
        )
        by_memory = _CHUNK_NUMBERS // (numbers + len(self.model.x_columns))
        return max(1, min(by_memory, int(_CHUNK_SECONDS / seconds)))

    def chunks(self) -> Iterator[tuple[int, Conditional]]:
        with progress_bar("predicting") as show:
            for index, x in enumerate(x_chunks(self.model, self.table, self.size)):
                show("predicting", index * self.size / self.table.rows)
                conditional = self.model.conditional(x)
                self.unfamiliar += int(conditional.unfamiliar.sum())
                self.unseen += int(conditional.unseen.sum())
                yield index * self.size, conditional


def predict(
    model_file: Annotated[Path, Argument(metavar="MODEL")],
    table: Annotated[Path, Argument(help="Rows of x, or a folder of images.")],
    out: Annotated[Path, Option(help="A .csv or .npy file or, for images, a folder.")],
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
    missing: Missing = None,
    sheet: Sheet = None,
    seed: Annotated[int, Option(min=0)] = 0,
    device: Device = "auto",
) -> None:
    """Write means, deviations and quantiles, or samples, for every row of a table."""
    model = load(model_file, device)
    kind = out.suffix.lower()
    if kind not in (".csv", ".npy") and (kind or not model.y_shape):
        raise InputError("--out must be a .csv or .npy file or, where y is an image, a folder")
    if quantiles and (samples or kind != ".csv"):
        raise InputError("--quantiles is for a .csv, and does not go with --samples")
    if keep and kind != ".csv":
        raise InputError("--keep is for a .csv")
    if kind:
        require_writable(out, [model_file, table])
    elif any(out.glob("*.png")):
        raise InputError(f"{out} already has images: choose another folder for --out")
    opened = open_for(model, table, missing, sheet)
    draws = samples if kind else samples or 1
    run = _Run(model, opened, draws, _levels(quantiles), np.random.default_rng(seed))
    if kind == ".csv":
        _write_table(run, out, match(keep or [], opened.names, "keep"))
    else:
        (_write_array if kind else _write_pictures)(run, out)
    print(f"Wrote {out} for {opened.rows:,} rows")
    if run.unfamiliar:
        print(f"Rows unlike the training data, whose answers are guesses: {run.unfamiliar:,}")
    if run.unseen:
        print(f"Rows with a category that no training pair had: {run.unseen:,}")


def _levels(given: list[str] | None) -> list[float]:
    parts = ",".join(given or ["0.05,0.5,0.95"]).split(",")
    try:
        return [float(part) for part in parts if part.strip() not in ("", "none")]
    except ValueError:
        raise InputError("--quantiles takes numbers between 0 and 1, as in 0.1,0.9") from None


def _write_table(run: _Run, out: Path, keep: list[str]) -> None:
    names, draws = run.model.y_columns, run.draws
    statistics = ["mean", "std", *(f"q{level!r}" for level in run.levels)]
    answers = [f"{name}_{each}" for name in names for each in statistics]
    files = [np.array(run.table.row_names, object)] if run.table.row_names else []
    header = [
        *["file"] * len(files),
        *keep,
        *(["row", "draw", *names] if draws else answers),
        *_FLAGS,
    ]
    if twice := [name for name, count in Counter(header).items() if count > 1]:
        raise InputError(f"the result would have two columns named {twice[0]!r}")

    def chunks() -> Iterator[list[np.ndarray]]:
        kept = run.table.chunks(keep, verbatim=keep, size=run.size)
        for (start, conditional), copied in zip(run.chunks(), kept, strict=True):
            copied = [*(each[start:] for each in files), *copied]
            rows = np.arange(len(conditional)).repeat(draws or 1)
            if draws:
                drawn = conditional.sample(draws, run.rng).reshape(len(rows), -1)
                middle = [start + rows, np.arange(len(rows)) % draws, *drawn.T]
            else:
                summary = conditional.summary(run.levels)
                stacked = [summary.mean[:, None], summary.std[:, None], summary.quantiles]
                middle = list(np.concatenate(stacked, axis=1).T.reshape(-1, len(rows)))
            flags = [each.astype(int) for each in (conditional.unfamiliar, conditional.unseen)]
            yield [*(each[rows] for each in copied), *middle, *(each[rows] for each in flags)]

    write_csv(out, header, chunks())


def _write_array(run: _Run, out: Path) -> None:
    """Means [row, y], or draws [row, draw, y]. An image keeps its shape."""
    each = run.model.y_shape or (len(run.model.y_columns),)
    shape = (run.table.rows, *([run.draws] if run.draws else []), *each)
    with replacing(out) as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for _, conditional in run.chunks():
            values = conditional.sample(run.draws, run.rng) if run.draws else conditional.mean()
            file.write(values.astype("<f8").tobytes())


def _write_pictures(run: _Run, out: Path) -> None:
    assert run.draws and run.model.y_shape
    width = len(str(run.table.rows - 1))
    for start, conditional in run.chunks():
        rows, files = range(start, start + len(conditional)), run.table.row_names
        stems = [Path(files[row]).stem if files else f"{row:0{width}}" for row in rows]
        endings = [f"-{draw}" for draw in range(run.draws)] if run.draws > 1 else [""]
        pixels = conditional.sample(run.draws, run.rng).reshape(-1, *run.model.y_shape)
        write_images(out, [f"{stem}{ending}.png" for stem in stems for ending in endings], pixels)
