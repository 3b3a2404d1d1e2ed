"""Sparse matrices and AnnData as frames, with no import of AnnData and no dense copy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from fewpair.model.arrays import Integers
from fewpair.model.cells.frames import Frame, as_frame
from fewpair.model.cells.missing import Missing
from fewpair.model.cells.text import spell
from fewpair.model.errors import InputError

OBS_NAMES = "obs_names"


@dataclass(frozen=True)
class MatrixFrame:
    """Its first columns are those of some matrices, and the rest are arrays of cells."""

    names: list[str]
    matrices: list[Any]  # compressed rows, or NumPy arrays
    others: list[np.ndarray]
    named: bool = True

    def __len__(self) -> int:
        return self.matrices[0].shape[0] if self.matrices else len(self.others[0])

    def __getitem__(self, rows: slice | Integers) -> "MatrixFrame":
        matrices, others = ([each[rows] for each in own] for own in (self.matrices, self.others))
        return MatrixFrame(self.names, matrices, others, self.named)

    def with_empty(self, names: Sequence[str]) -> "MatrixFrame":
        """With more columns among those of its matrices, whose cells are all empty."""
        every = [*self.names[: self.width], *names, *self.names[self.width :]]
        empty = np.full((len(self), len(names)), np.nan, np.float32)
        return MatrixFrame(every, [*self.matrices, empty], self.others)

    @cached_property
    def _ends(self) -> Integers:
        return np.cumsum([0, *(each.shape[1] for each in self.matrices)])

    @property
    def width(self) -> int:
        """Of the matrices."""
        return int(self._ends[-1])

    @property
    def untyped(self) -> list[int]:
        """The columns whose type is none of numbers."""
        return [self.width + at for at, each in enumerate(self.others) if each.dtype == object]

    def cells(self, position: int) -> np.ndarray:
        if position >= self.width:
            return self.others[position - self.width]
        return dense(self.matrix([position]))[:, 0]

    def numbers(self, positions: Sequence[int]) -> np.ndarray | None:
        return dense(self.matrix(positions)) if max(positions) < self.width else None

    def matrix(self, positions: Sequence[int]) -> Any:
        """These columns of the matrices, sparse if any of those is."""
        wanted = np.asarray(positions)
        owners, parts = self._ends.searchsorted(wanted, "right") - 1, []
        for run in np.split(np.arange(len(wanted)), np.flatnonzero(np.diff(owners)) + 1):
            matrix, own = self.matrices[owners[run[0]]], wanted[run] - self._ends[owners[run[0]]]
            parts.append(matrix if np.array_equal(own, range(matrix.shape[1])) else matrix[:, own])
        if len(parts) == 1:
            return parts[0]
        if any(map(sparse.issparse, parts)):
            return sparse.hstack(list(map(sparse.csr_array, parts)), format="csr")
        return np.hstack(parts)


def dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def cleared(matrix: Any, missing: Missing) -> Any:
    """With NaN for each marked number. It stays sparse unless 0 is one."""
    if not sparse.issparse(matrix) or missing.marks_zero:
        return missing.cleared(dense(matrix))
    cells = missing.cleared(matrix.data)
    return sparse.csr_array((cells, matrix.indices, matrix.indptr), matrix.shape)


def as_any_frame(data: Any, name: str) -> Frame | MatrixFrame | None:
    if isinstance(data, Frame):
        return data
    matrices = as_matrix_frame(data, name)
    return as_frame(data, name) if matrices is None else matrices


def as_matrix_frame(data: Any, name: str) -> MatrixFrame | None:
    """None if `data` is neither a sparse matrix nor AnnData."""
    if isinstance(data, MatrixFrame):
        return data
    if sparse.issparse(data):
        matrix = _numeric(data, name)
        return MatrixFrame(list(map(str, range(matrix.shape[1]))), [matrix], [], named=False)
    if not is_anndata(data):
        return None
    data = as_anndata(data)
    names, matrices = [], []
    for prefix, labels, matrix in _matrices(data):
        names += [f"{prefix}/{label}" for label in _distinct(labels)]
        matrices.append(_numeric(matrix, name))
    obs = as_frame(data.obs, name)
    assert isinstance(obs, Frame)
    others = [data.obs_names.to_numpy(object), *map(obs.cells, range(len(obs.names)))]
    return MatrixFrame([*names, OBS_NAMES, *obs.names], matrices, others)


def is_anndata(data: Any) -> bool:
    return type(data).__module__.startswith("anndata") and hasattr(data, "var_names")


def as_anndata(data: Any) -> Any:
    """`adata.raw` is a type of its own."""
    return data if hasattr(data, "obs") else data.to_adata()


def _matrices(data: Any) -> Iterator[tuple[str, Sequence[Any], Any]]:
    layers = {key: each for key, each in data.layers.items() if key is not None}
    for key, matrix in {"X": data.X, **layers}.items():
        if matrix is not None:
            yield key, data.var_names, matrix
    for key, each in data.obsm.items():
        if hasattr(each, "select_dtypes"):
            numbers = each.select_dtypes("number")
            yield key, numbers.columns, numbers.to_numpy(float)
        elif len(each.shape) == 2 and each.dtype.kind in "biuf":
            yield key, range(each.shape[1]), each


def _distinct(labels: Sequence[Any]) -> Iterator[str]:
    """A repeated gene's name is numbered, as AnnData's own tools number it."""
    texts = list(map(spell, labels))
    taken, repeats = set(texts), dict[str, int]()
    for text in texts:
        name = text
        while text in repeats and name in taken:
            repeats[text] += 1
            name = f"{text}-{repeats[text]}"
        repeats.setdefault(text, 0)
        taken.add(name)
        yield name


def _numeric(matrix: Any, name: str) -> Any:
    matrix = matrix.to_memory() if hasattr(matrix, "to_memory") else matrix
    if len(matrix.shape) != 2 or matrix.dtype.kind not in "biuf":
        raise InputError(f"{name} must be a matrix of real numbers, with a row for each example")
    if not sparse.issparse(matrix):
        return np.asarray(matrix)
    rows = sparse.csr_array(matrix)
    if not rows.has_canonical_format:
        # A cell that is stored twice must be summed before any logarithm.
        rows = rows.copy()
        rows.sum_duplicates()
    return rows
