"""Several rows of y for one key may be replicates, or a row for each of several quantities."""

from collections.abc import Sequence

import numpy as np

from fewpair.model.arrays import Floats, Integers
from fewpair.model.cells import parse_labels
from fewpair.model.cells.missing import AS_WRITTEN
from fewpair.model.cells.text import quoted, respell, some
from fewpair.model.errors import InputError
from fewpair.training.stats.effects import has_effect
from fewpair.training.tables import Table

_SEARCHED = 50  # columns
_MOSTLY = 0.95


def require_one_quantity(tables: Sequence[Table], keys: Sequence[Integers], y: list[str]) -> None:
    """Refuse tables of y if something outside x tells a key's rows apart, and y depends on it."""
    codes = np.concatenate(keys)
    repeated = (np.bincount(codes + 1)[codes + 1] > 1) & (codes >= 0)
    if not repeated.any():
        return
    first = tables[0]

    def cells(name: str, *, text: bool) -> np.ndarray:
        parts = [t.column(respell([name], t.names)[0], verbatim=text) for t in tables]
        return np.concatenate(parts)[repeated]

    others = [name for name in first.names if name not in y and not first.in_matrices(name)]
    columns = {name: cells(name, text=True) for name in others[:_SEARCHED]}
    files = np.repeat([f"{at}" for at in range(len(tables))], [t.rows for t in tables])[repeated]
    numeric = [
        n
        for n in y[:_SEARCHED]
        if not any(t.finding(respell([n], t.names)[0]).texts for t in tables)
    ]
    for name, own in [*columns.items(), (None, files)]:
        labels, found = parse_labels(own, AS_WRITTEN)
        distinct = np.unique(codes[repeated] * (len(found) + 1) + labels)
        if len(distinct) < _MOSTLY * len(own) or len(found) > len(own) / 3:
            continue
        is_named = name is None or bool(first.finding(name).texts)
        values = (cells(each, text=False) for each in numeric)
        if numeric and not any(
            _differ(v, codes[repeated], labels, is_named=is_named) for v in values
        ):
            continue
        if name is None:
            problem = f"{some([t.name for t in tables])} share keys, and differ in {quoted(y[0])}"
            raise InputError(
                f"on: {problem}: rename it in one, if they measure two things", field="on"
            )
        raise InputError(
            f"on: {first.name} has a row for each {quoted(name)} ({some(found)}), which y would "
            f"mix: pick one, as in --where {quoted(f'{name}={found[0]}')}, or add that column to x",
            field="where",
            column=name,
        )


def _differ(values: Floats, keys: Integers, labels: Integers, *, is_named: bool) -> bool:
    """Replicates have one mean. If they have names, such as A and B, they must agree too."""
    filled = ~np.isnan(values)
    values, (_, keys) = values[filled], np.unique(keys[filled], return_inverse=True)
    if len(values) <= keys.max(initial=0) + 1:
        return False
    within = values - (np.bincount(keys, values) / np.bincount(keys))[keys]
    disagree = within @ within / (len(values) - keys.max() - 1) > values.var() / 4
    return has_effect(labels[filled], values[:, None]) or bool(is_named and disagree)
