"""Answers back in AnnData: those for `protein/CD3` in `obsm`, and the others in `obs`."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from fewpair.model.answers.tabular import Columns, require_distinct
from fewpair.model.columns import YColumn


def annotate(data: Any, y: Sequence[YColumn], columns: Columns) -> Any:
    """`data` itself gains them, in place of any earlier ones."""
    numbers = {column.name for column in y if column.kind == "number" and "/" in column.name}
    matrices: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    singles = []
    for name, values in columns:
        column, _, figure = name.rpartition("_")
        if column in numbers:
            matrix, _, part = column.partition("/")
            matrices[f"{matrix}_{figure}"][_storable(part)] = values
        else:
            singles.append((_storable(name), values))
    require_distinct(name for name, _ in singles)
    data.obs = data.obs.assign(**dict(singles))
    for key, parts in matrices.items():
        data.obsm[key] = type(data.obs)(parts, index=data.obs_names)
    return data


def _storable(name: str) -> str:
    """In an .h5ad file, a slash starts a group."""
    return name.replace("/", "_")
