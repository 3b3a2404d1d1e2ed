"""Sparse matrices and AnnData, in memory or in .npz and .h5ad files."""

import warnings
import zipfile
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from fewpair.model.cells.matrices import MatrixFrame, as_matrix_frame
from fewpair.model.errors import InputError, TooLargeError
from fewpair.training.tables.source import MAX_CELLS, MAX_MATRIX_COLUMNS, Block, Source, check_size

_MAX_UNPACKED = 8_000_000_000


def matrix_source(frame: MatrixFrame, name: str) -> Source:
    check_size(name, len(frame.names), 1, MAX_MATRIX_COLUMNS)
    if (filled := sum(each.size for each in frame.matrices)) > MAX_CELLS:
        message = f"{name} has {filled:,} filled cells, and the limit is {MAX_CELLS:,}"
        raise TooLargeError(f"{message}: use fewer rows")

    def read(positions: Sequence[int], text: Collection[int], rows: slice) -> Block:
        some = frame[rows]
        own = [at for at in positions if at < frame.width]
        numbers = some.numbers(own) if own else None
        if numbers is not None and len(own) == len(positions):
            return numbers.T
        taken = dict(zip(own, () if numbers is None else numbers.T, strict=True))
        return [taken[at] if at in taken else some.cells(at) for at in positions]

    typed = [frame.width + at for at, each in enumerate(frame.others) if each.dtype.kind in "iuf"]
    numeric = {*range(frame.width), *typed}
    return Source(
        frame.names, len(frame), read, numeric, 0, frame.named, has_nulls=True, matrices=frame
    )


def npz_source(path: Path, name: str, archive: zipfile.ZipFile) -> Source:
    """One sparse matrix, as SciPy saves it, or arrays with a row for each example."""
    if sum(each.file_size for each in archive.infolist()) > _MAX_UNPACKED:
        raise TooLargeError(f"{name} unpacks to over {_MAX_UNPACKED // 10**9} GB: use fewer rows")
    try:
        if {"format.npy", "shape.npy", "data.npy"} <= set(archive.namelist()):
            with path.open("rb") as file:
                matrix = sparse.load_npz(file)
            if matrix.format in ("csr", "csc", "bsr"):
                matrix.check_format(full_check=True)
            frame = as_matrix_frame(matrix, name)
            assert frame is not None
            return matrix_source(frame, name)
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            return _named_arrays(dict(arrays), name)
    except InputError:
        raise
    except (ValueError, KeyError, EOFError, TypeError) as error:
        fix = "save it with scipy.sparse.save_npz, or numpy.savez of arrays of numbers or text"
        raise InputError(f"{name} is damaged, or holds Python objects: {fix}") from error


def _named_arrays(arrays: dict[str, np.ndarray], name: str) -> Source:
    """Those as long as the largest matrix. Others, such as columns' names, are left out."""
    tables = {
        key: each for key, each in arrays.items() if each.ndim == 2 and each.dtype.kind in "biuf"
    }
    if not tables:
        raise InputError(f"{name} has no matrix of numbers, with a row for each example")
    rows = len(max(tables.values(), key=np.size))
    tables = {key: each for key, each in tables.items() if len(each) == rows}
    singles = {key: each for key, each in arrays.items() if each.shape == (rows,)}
    names = [f"{key}/{at}" for key, each in tables.items() for at in range(each.shape[1])]
    others = [
        each if each.dtype.kind in "iuf" else each.astype(object) for each in singles.values()
    ]
    return matrix_source(MatrixFrame([*names, *singles], list(tables.values()), others), name)


def h5ad_source(path: Path, name: str) -> Source:
    try:
        import anndata
        import h5py
    except ImportError:
        message = f"{name} is an HDF5 file: to read .h5ad, install fewpair[cells]"
        raise InputError(message) from None
    try:
        with h5py.File(path, "r") as file, warnings.catch_warnings(action="ignore"):
            _require_contained(file, name)
            _require_anndata(file, name)
            keys = [key for key in ("X", "layers", "obs", "var", "obsm") if key in file]
            data = anndata.AnnData(**{key: anndata.io.read_elem(file[key]) for key in keys})
        for matrix in (data.X, *data.layers.values(), *data.obsm.values()):
            if sparse.issparse(matrix):
                matrix.check_format(full_check=True)
    except InputError:
        raise
    except Exception as error:  # anndata's errors share no base class
        fix = "save it again with a current anndata"
        raise InputError(f"{name} is damaged, or is not AnnData: {fix}") from error
    frame = as_matrix_frame(data, name)
    assert frame is not None
    return matrix_source(frame, name)


def _require_anndata(file: Any, name: str) -> None:
    if any("barcodes" in each for each in file.values() if hasattr(each, "keys")):
        fix = "convert it with scanpy.read_10x_h5(file, gex_only=False).write_h5ad(new_file)"
        raise InputError(f"{name} is a 10x Genomics matrix: {fix}")
    if "obs" not in file:
        raise InputError(f"{name} is an HDF5 file, but not AnnData: save it as .h5ad or Parquet")
    if not hasattr(file["obs"], "keys"):
        fix = "convert it with anndata.read_h5ad(file).write_h5ad(new_file)"
        raise InputError(f"{name} was written before anndata 0.7: {fix}")


def _require_contained(file: "object", name: str) -> None:
    """HDF5 may point at other files on this machine, and may unpack to any size."""
    import h5py

    assert isinstance(file, h5py.File)
    sizes: list[int] = []

    def is_outside(key: str, link: object) -> bool | None:
        if not isinstance(link, h5py.HardLink):
            return True
        if isinstance(item := file[key], h5py.Dataset):
            sizes.append(item.nbytes if item.shape is not None else 0)
            return bool(item.external or item.is_virtual) or None
        return None

    if file.visititems_links(is_outside):
        raise InputError(f"{name} links to other data: save it whole, with write_h5ad")
    if sum(sizes) > _MAX_UNPACKED:
        raise TooLargeError(f"{name} unpacks to over {_MAX_UNPACKED // 10**9} GB: use fewer rows")
