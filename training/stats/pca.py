"""Principal axes: all of them exactly, or the leading ones of large dense or sparse rows."""

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.columns.block import Matrix

_MAX_ROWS, _SPARE_AXES, _PASSES = 20_000, 20, 2


def principal_axes(rows: Floats) -> Floats:
    """[axis, column], about the rows' mean and widest first."""
    return np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False).Vh


def leading_axes(
    rows: Matrix, count: int, rng: np.random.Generator, centre: Floats | None = None
) -> Floats:
    """[axis, column], by a randomised SVD. Taking away the `centre` would fill a sparse matrix,
    so it is taken from the products."""
    rows = rows[:: -(-rows.shape[0] // _MAX_ROWS)] if rows.shape[0] > _MAX_ROWS else rows
    middle = np.zeros(rows.shape[1], rows.dtype) if centre is None else centre.astype(rows.dtype)

    def by_rows(basis: Floats) -> Floats:
        return np.linalg.qr(rows @ basis - middle @ basis).Q

    def by_columns(basis: Floats) -> Floats:
        return rows.T @ basis - np.outer(middle, basis.sum(axis=0))

    size = min(count + _SPARE_AXES, *rows.shape)
    sketch = rng.standard_normal((rows.shape[1], size), np.float32)
    for _ in range(_PASSES):
        sketch = np.linalg.qr(by_columns(by_rows(sketch))).Q
    return (
        np.linalg.svd(by_columns(by_rows(sketch)).T, full_matrices=False).Vh[:count].astype(float)
    )
