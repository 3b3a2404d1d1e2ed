"""Rows of x from outside → the cells that are encoded, with any wide block reduced."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.cells import Missing, RowReader, Rows
from fewpair.model.cells.text import quoted, respell, some
from fewpair.model.columns import AnyColumn
from fewpair.model.columns.block import Matrix, Reduction
from fewpair.model.errors import InputError, ModelFileError
from fewpair.model.file.archive import Archive, array_bytes

_CENTRE, _AXES = "reduction/centre.npy", "reduction/axes.npy"


def reduction_entries(reduction: Reduction) -> dict[str, bytes]:
    return {_CENTRE: array_bytes(reduction.centre), _AXES: array_bytes(reduction.axes)}


def absent_note(names: Sequence[str]) -> str:
    return f"took the columns that it lacks as missing values: {some(names)}"


class XReader:
    """`columns` are those outside the block, and then the block's components."""

    def __init__(self, archive: Archive) -> None:
        manifest, spec = archive.manifest, archive.manifest.reduction
        every, self._markers = manifest.x_columns, manifest.missing
        self._reader = RowReader(every, "x", manifest.missing)
        self.names = self._reader.names
        self._block = [at for at, each in enumerate(every) if each.kind == "block"]
        self._rest = [at for at, each in enumerate(every) if each.kind != "block"]
        self._others: list[AnyColumn] = [every[at] for at in self._rest]
        self.columns = [*self._others, *(spec.components if spec else ())]
        self.reduction: Reduction | None = None
        if bool(spec) != bool(self._block):
            raise ModelFileError("its block of columns and its reduction don't go together")
        if spec:
            width, count = len(self._block), len(spec.components) - bool(spec.total)
            arrays = archive.array(_CENTRE, (width,)), archive.array(_AXES, (width, count))
            self.reduction = Reduction(*arrays, spec.total, spec.gaps, spec.whole)
        self._plain = all(every[at].numeric for at in self._block)

    def __call__(self, rows: Rows, names: Sequence[str] | None = None) -> tuple[Floats, Matrix]:
        """The cells [row, column], and the block as it came."""
        if not isinstance(rows, list | tuple | np.ndarray):
            # Only here, so that a server, which is sent lists, never imports these.
            from fewpair.model.cells.matrices import MatrixFrame, as_any_frame

            frame = as_any_frame(rows, "x")
            if frame is not None and frame.named and (absent := self.absent(frame.names)):
                warnings.warn(f"x: {absent_note(absent)}", stacklevel=3)
                frame = frame.with_empty(absent)
            matrices = isinstance(frame, MatrixFrame)
            if (
                matrices
                and self.reduction
                and self._plain
                and (found := self._from_matrices(frame))
            ):
                return found
            rows = rows if frame is None else frame
        cells = self._reader(rows, names)
        if not self.reduction:
            return cells, None
        block = cells[:, self._block] if self._rest else cells
        return np.c_[cells[:, self._rest], self.reduction(block)], block

    def absent(self, names: Sequence[str]) -> list[str]:
        """The block's columns that are not among `names`, if so few may be empty in a row."""
        if not self.reduction:
            return []
        given = set(respell(names, self.names))
        absent = [self.names[at] for at in self._block if self.names[at] not in given]
        return absent if len(absent) <= self.reduction.gaps * len(self._block) else []

    def _from_matrices(self, frame: Any) -> tuple[Floats, Matrix] | None:
        """With no dense copy. None if the block is not all in the frame's matrices."""
        from fewpair.model.cells.matrices import cleared

        assert self.reduction
        if not frame.named and frame.width != len(self.names):
            message = f"x has {frame.width:,} columns, but the model takes {len(self.names):,}"
            raise InputError(message, field="x")
        names = respell(frame.names, self.names) if frame.named else self.names
        places = {name: at for at, name in enumerate(names)}
        for name in (name for name in self.names if name not in places):
            message = f"x has no column {quoted(name)}, and the model takes {len(self.names):,}"
            raise InputError(message, field="columns", column=name)
        positions = [places[self.names[at]] for at in self._block]
        if not len(frame) or max(positions) >= frame.width:
            return None
        block = cleared(frame.matrix(positions), Missing(self._markers))
        rest: Floats = np.zeros((len(frame), 0))
        if np.isinf(block if isinstance(block, np.ndarray) else block.data).any():
            raise InputError("x must hold finite numbers", field="x")
        if self._others:
            cells = [frame.cells(places[each.name]).astype(object) for each in self._others]
            rest = RowReader(self._others, "x", self._markers)(np.stack(cells, axis=1))
        return np.c_[rest, self.reduction(block)], block
