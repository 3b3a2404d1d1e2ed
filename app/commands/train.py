"""`fewpair train`."""

from pathlib import Path
from time import monotonic
from typing import Annotated

from typer import Argument, Option

from fewpair.app.commands.display import summary
from fewpair.app.commands.files import (
    TABLE_SUFFIXES,
    Missing,
    Sheet,
    require_replaceable_by_model,
    require_writable,
)
from fewpair.model.errors import InputError
from fewpair.model.file.archive import replacing
from fewpair.model.file.network import Device
from fewpair.training.data.options import (
    Covariance,
    Method,
    Objective,
    Options,
    Preset,
    options_from,
)
from fewpair.training.data.request import Request
from fewpair.training.runtime.progress import Shown, progress_bar
from fewpair.training.tables import open_table

Columns = Annotated[list[str] | None, Option(metavar="COLUMNS", help="Names or globs.")]
Side = Annotated[Path | None, Option(help="One side, in a file or a folder of images.")]


def _help(name: str) -> str | None:
    return Options.model_fields[name].description


def train(
    out: Annotated[Path, Option(help="The model file. The reports go beside it.")],
    tables: Annotated[
        list[Path] | None, Argument(help="Stacked by column name, or joined.")
    ] = None,
    x: Columns = None,
    y: Columns = None,
    paired_x: Side = None,
    paired_y: Side = None,
    unpaired_x: Side = None,
    unpaired_y: Side = None,
    missing: Missing = None,
    group: Annotated[str | None, Option(metavar="COLUMN", help=_help("group"))] = None,
    time: Annotated[str | None, Option(metavar="COLUMN", help=_help("time"))] = None,
    on: Annotated[list[str] | None, Option(metavar="COLUMNS", help=_help("on"))] = None,
    where: Annotated[list[str] | None, Option(metavar="COLUMN=VALUE", help=_help("where"))] = None,
    zone: Annotated[list[str] | None, Option(metavar="[TABLE=]ZONE", help=_help("zone"))] = None,
    not_missing: Annotated[
        list[str] | None, Option(metavar="WORD", help=_help("not_missing"))
    ] = None,
    sheet: Sheet = None,
    bounds: Annotated[
        list[str] | None, Option(metavar="COLUMN=LOW:HIGH", help=_help("bounds"))
    ] = None,
    categories: Annotated[list[str] | None, Option(help=_help("categories"))] = None,
    seed: int = 0,
    method: Annotated[Method, Option(help=_help("method"))] = "mixture",
    preset: Annotated[Preset, Option(help=_help("preset"))] = "default",
    objective: Annotated[Objective, Option(help=_help("objective"))] = "auto",
    device: Annotated[Device, Option(help=_help("device"))] = "auto",
    covariance: Annotated[Covariance, Option(help=_help("covariance"))] = "auto",
    gates: Annotated[int | None, Option(help=_help("gates"))] = None,
    components: Annotated[int | None, Option(help=_help("components"))] = None,
    epsilon: Annotated[float | None, Option(help=_help("epsilon"))] = None,
    hidden: Annotated[
        list[str] | None, Option(metavar="WIDTHS", help="Hidden layers, as in 64,64; or none.")
    ] = None,
    steps: Annotated[int | None, Option(help=_help("steps"))] = None,
    learning_rate: Annotated[float | None, Option(help=_help("learning_rate"))] = None,
    potential_learning_rate: Annotated[
        float | None, Option(help=_help("potential_learning_rate"))
    ] = None,
    langevin_steps: Annotated[int | None, Option(help=_help("langevin_steps"))] = None,
    batch_size: Annotated[int | None, Option(help=_help("batch_size"))] = None,
) -> None:
    """Learn y given x from tables, or from sides kept in separate files.

    In a table, a row with both x and y is a pair, and a row with only one is unpaired.
    """
    given = dict(locals())
    if hidden:
        widths = ",".join(hidden).split(",")
        given["hidden"] = [width for width in widths if width.strip() not in ("", "none")]
    given["bounds"] = dict(map(_bound, bounds or []))
    options = options_from({k: given[k] for k in Options.model_fields if given[k] is not None})
    sides = [paired_x, paired_y, unpaired_x, unpaired_y]
    stem = out.name.removesuffix(".fewpair")
    totals, page = (out.parent / f"{stem}.report.{kind}" for kind in ("json", "html"))
    if out.suffix.lower() in TABLE_SUFFIXES:
        raise InputError(f"--out names the model file, as in --out {out.stem}.fewpair")
    for path in (out, totals, page):
        require_writable(path, filter(None, [*(tables or []), *sides]))
    require_replaceable_by_model(out)
    if len({path.resolve() for path in tables or []}) < len(tables or []):
        raise InputError("a table is named twice")
    request = Request(options, tables or [], x or [], y or [], *sides)
    started = monotonic()
    with progress_bar("reading") as show:
        data = request.read(
            lambda path, _: open_table(
                path, missing=options.missing, not_missing=options.not_missing, sheet=sheet
            )
        )
        # Only now, so that bad input is refused without the wait for torch.
        from fewpair.training.fit import fit
        from fewpair.training.report.page import render

        fitted = fit(data, options, Shown(show))
        fitted.model.save(out)
        show("writing the report", 1.0)
        with replacing(totals) as file:
            file.write(fitted.report.model_dump_json(indent=2).encode())
        with replacing(page) as file:
            file.write(render(fitted).encode())
    print(*summary(fitted.report), sep="\n")
    print(f"Wrote {out} and {page} in {monotonic() - started:.0f} s on {fitted.device}")


def _bound(given: str) -> tuple[str, list[str | None]]:
    name, _, ends = given.rpartition("=")
    if not name or ends.count(":") != 1:
        message = f"--bounds takes COLUMN=LOW:HIGH, as in share=0:1 or mass=0:, not {given!r}"
        raise InputError(message, field="bounds")
    return name, [end.strip() or None for end in ends.split(":")]
