"""Frames in the Open Inference Protocol, where each column is a tensor of its own."""

import numpy as np

from fewpair.app.serving.batching import Drawn
from fewpair.model.errors import InputError
from fewpair.model.model import Model


def table_of(names: list[str], columns: list[np.ndarray]) -> np.ndarray:
    """[row, column], from tensors that are each [row, 1]."""
    for name, column in zip(names, columns, strict=True):
        if column.shape != (len(columns[0]), 1):
            message = f"{name[:80]} must have one cell for each of the {len(columns[0])} rows"
            raise InputError(message, field="inputs", column=name[:80])
    # Beside a float, a boolean would become one, and so would a whole number that is a label.
    alike = len({column.dtype for column in columns}) == 1
    return np.concatenate(columns, axis=1, dtype=None if alike else object)


def columns_of(drawn: Drawn, model: Model) -> dict[str, np.ndarray]:
    """A row for each draw, with labels for categories, and then the flags of its x."""
    columns, n = {}, drawn.samples.shape[1]
    for at, name in enumerate(model.y_columns):
        cells, labels = drawn.samples[:, :, at], model.y_categories.get(name)
        columns[name] = cells if labels is None else np.array(labels, object)[cells.astype(int)]
    columns.setdefault("unfamiliar", drawn.unfamiliar.repeat(n))
    columns.setdefault("unseen", drawn.unseen.repeat(n))
    return {name: cells.reshape(-1, 1) for name, cells in columns.items()}
