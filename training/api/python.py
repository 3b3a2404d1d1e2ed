"""`fewpair.fit`."""

from collections.abc import Mapping, Sequence
from datetime import tzinfo
from numbers import Number
from os import PathLike
from pathlib import Path
from typing import Any

from fewpair.model.cells.text import spell
from fewpair.model.errors import InputError
from fewpair.model.file.archive import replacing
from fewpair.model.model import Model


def fit(
    *tables: Any,
    x: str | Sequence[str] = (),
    y: str | Sequence[str] = (),
    paired_x: Any = None,
    paired_y: Any = None,
    unpaired_x: Any = None,
    unpaired_y: Any = None,
    report: str | PathLike[str] | None = None,
    progress: bool = True,
    **options: Any,
) -> Model:
    """Learn the distribution of y given x.

    Give `tables` with the names or globs of their `x` and `y` columns: a row with both sides is a
    pair, and a row with one side is unpaired. Or give the sides apart, as `paired_x`, `paired_y`
    and any unpaired ones. Each is a pandas, polars or Arrow frame, an array, a sparse matrix,
    AnnData, a mapping of name to column or a path.

    `report` is where to write the HTML report. `progress` shows in a terminal or a notebook.
    `options` are those of `fewpair train`, such as `seed`, `preset`, `group` and `missing`. Input
    that can't be used raises `InputError`.
    """
    # Imported here, so that a program that only loads models pays for none of this.
    from fewpair.training.data.options import options_from
    from fewpair.training.data.request import Request
    from fewpair.training.runtime.progress import Shown, progress_bar
    from fewpair.training.tables import Table, open_table, refuse_overwrite, table_from

    listed: dict[str, list[str]] = {
        name: _names(options[name])
        for name in ("missing", "not_missing", "categories", "on")
        if name in options
    }
    listed |= {name: _assigned(options[name]) for name in ("where", "zone") if name in options}
    chosen = options_from(options | listed)
    request = Request(
        chosen, tables, _names(x), _names(y), paired_x, paired_y, unpaired_x, unpaired_y
    )
    if report is not None and (Path(report).is_dir() or not Path(report).parent.is_dir()):
        raise InputError(f"can't write {report}: name a file in a folder that exists")

    def opened(source: Any, name: str) -> Table:
        if isinstance(source, str | PathLike):
            if report is not None:
                refuse_overwrite(Path(report), [Path(source)], "the report")
            return open_table(
                Path(source),
                missing=chosen.missing,
                not_missing=chosen.not_missing,
                sheet=chosen.sheet,
            )
        return table_from(source, name=name, missing=chosen.missing, not_missing=chosen.not_missing)

    data = request.read(opened)

    # Only now, so that bad input is refused without the wait for torch.
    from fewpair.training.fit import fit as fit_data
    from fewpair.training.report.page import render

    with progress_bar("preparing", wanted=progress) as show:
        result = fit_data(data, chosen, Shown(show))
        show("done", 1.0)
    if report is not None:
        with replacing(Path(report)) as file:
            file.write(render(result).encode())
    return result.model


def _assigned(given: Any) -> list[str]:
    """A mapping as name=value, once for each of a name's values."""
    if not isinstance(given, Mapping):
        return _names(str(given) if isinstance(given, tzinfo) else given)
    return [f"{spell(name)}={each}" for name, own in given.items() for each in _assigned(own)]


def _names(names: Any) -> list[str]:
    """One name or several. An array's columns, and values that mean empty, may be numbers."""
    if names is None:
        return []
    return [spell(names)] if isinstance(names, str | Number) else list(map(spell, names))
