"""fewpair for Python programs and notebooks.

    model = fewpair.fit(table, x="x_*", y="y_*")
    model.conditional(new_rows).sample(100, seed=0)

Only `fit` loads torch.
"""

from collections.abc import Sequence
from importlib import import_module
from numbers import Number
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fewpair.model.errors import InputError

__all__ = ["Conditional", "InputError", "Model", "fit", "load"]
# Loaded on first use, so that the command is in charge of Ctrl-C before any library loads.
_HOMES = {
    "Conditional": "fewpair.model.conditional",
    "Model": "fewpair.model.model",
    "load": "fewpair.model.model",
}

if TYPE_CHECKING:
    from fewpair.model.conditional import Conditional
    from fewpair.model.model import Model, load
else:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'fewpair' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__


def fit(
    *tables: Any,
    x: str | Sequence[str] = (),
    y: str | Sequence[str] = (),
    paired_x: Any = None,
    paired_y: Any = None,
    unpaired_x: Any = None,
    unpaired_y: Any = None,
    report: str | PathLike[str] | None = None,
    **options: Any,
) -> "Model":
    """Learn the distribution of y given x.

    Give `tables` with the names or globs of their `x` and `y` columns: a row with both sides is a
    pair, and a row with one side is unpaired. Or give the sides apart, as `paired_x`, `paired_y`
    and any unpaired ones. Each is a pandas, polars or Arrow frame, an array, a mapping of name to
    column or a path.

    `report` is where to write the HTML report. `options` are those of `fewpair train`, such as
    `seed`, `preset`, `group` and `missing`. Input that can't be used raises `InputError`.
    """
    # Imported here, so that a program that only loads models pays for none of this.
    from fewpair.model.file.archive import replacing
    from fewpair.training.options import options_from
    from fewpair.training.request import Request
    from fewpair.training.tables import Table, open_table, refuse_overwrite, table_from

    listed = {name: _names(options[name]) for name in ("missing", "categories") if name in options}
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
            return open_table(Path(source), missing=chosen.missing, sheet=chosen.sheet)
        return table_from(source, name=name, missing=chosen.missing)

    data = request.read(opened)

    # Only now, so that bad input is refused without the wait for torch.
    from fewpair.training.fit import fit as fit_data
    from fewpair.training.report.page import render

    result = fit_data(data, chosen)
    if report is not None:
        with replacing(Path(report)) as file:
            file.write(render(result).encode())
    return result.model


def _names(names: Any) -> list[str]:
    """One name or several. An array's columns, and values that mean empty, may be numbers."""
    from fewpair.model.cells.text import spell

    if names is None:
        return []
    return [spell(names)] if isinstance(names, str | Number) else list(map(spell, names))
