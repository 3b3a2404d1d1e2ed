"""A trained model: give it rows of x, get the distribution of y."""

import io
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from fewpair.model.cells import Spelling
from fewpair.model.cells.text import respell
from fewpair.model.columns import LabelColumn, Layout, Outcomes
from fewpair.model.conditional import Conditional
from fewpair.model.distribution import Distribution
from fewpair.model.encoding import Encoder
from fewpair.model.errors import InputError, ModelFileError, UnsupportedError
from fewpair.model.file.archive import Archive, replacing
from fewpair.model.file.manifest import NeuralSpec
from fewpair.model.file.network import Device
from fewpair.model.file.reading import unpack
from fewpair.model.gaps import OverFillings
from fewpair.model.mixture.distribution import MixtureDistribution
from fewpair.model.neural.distribution import NeuralDistribution, no_density
from fewpair.model.reach import Reach
from fewpair.model.timing import CELL, PRODUCT
from fewpair.model.x_reader import XReader
from fewpair.model.y_reader import YReader

FACTORS, SCATTER = "factors.npy", "scatter.npy"


class Model:
    """Built from an archive, and checked in doing so, whether just trained or just uploaded."""

    def __init__(self, archive: Archive, device: Device = "auto") -> None:
        self.archive = archive
        self.manifest = manifest = archive.manifest
        self._x_reader = XReader(archive)
        self._y_reader = YReader(manifest.y_columns, "y", manifest.missing)
        self._known_reader = YReader(manifest.y_columns, "known", manifest.missing)
        self.x_columns, self.y_columns = self._x_reader.names, self._y_reader.names
        self.y_categories = {
            each.name: each.categories
            for each in manifest.y_columns
            if isinstance(each, LabelColumn)
        }
        self.outcomes = Outcomes(manifest.y_columns, manifest.shares)
        self.x_shape, self.y_shape = manifest.x_shape, manifest.y_shape
        self.method = manifest.distribution.method
        # The networks are small, and each call to a GPU is a round trip, so auto means the CPU.
        self.device: Device = "cuda" if device == "cuda" else "cpu"
        self._encoder = _encoder(archive, Layout(self._x_reader.columns))
        spec, features = manifest.distribution, self._encoder.layout.width
        sides = features, self.outcomes
        self.distribution: Distribution = (
            NeuralDistribution(archive, spec, *sides, self.device)
            if isinstance(spec, NeuralSpec)
            else MixtureDistribution(archive, spec, *sides, self.device)
        )
        self._from_x = not isinstance(spec, NeuralSpec) and spec.from_x
        self._over_fillings = OverFillings(self.distribution, self._encoder, len(self.y_columns))
        self.capabilities = list(self.distribution.rates)
        factors = self._encoder.factors
        self._row_seconds = CELL * (len(self.x_columns) + features) + PRODUCT * factors.size
        self._probe()

    @property
    def report(self) -> dict[str, Any]:
        """The totals of the training report."""
        return self.manifest.report

    def seconds(self, operation: str, rows: int, n: int = 1) -> float:
        """Roughly how long one CPU core takes to answer one of `capabilities` for `rows` of x.

        `n` is the number of draws a row, and counts only for "sample".
        """
        if operation not in self.distribution.rates:
            if self.method == "neural":
                raise no_density(operation)
            raise UnsupportedError(
                "this model's y is wide, or has no numbers: use sample or predict"
            )
        return self.distribution.rates[operation].seconds(rows, n) + rows * self._row_seconds

    def known_seconds(self, rows: int, patterns: int) -> float:
        """What known or empty cells of y add to that, if they come in so many patterns."""
        if not patterns or not isinstance(self.distribution, MixtureDistribution):
            return 0.0
        width, parts = self.outcomes.width, len(self.distribution.potentials)
        products = self.distribution.usual_size * width**2 * PRODUCT
        each = 5e-4 * parts + 20 * width * products
        return patterns * each + self.seconds("log-prob", rows) + 4 * rows * products

    def conditional(
        self, x: Any, columns: Sequence[str] | None = None, *, known: Any = None
    ) -> Conditional:
        """The distribution of y for each row of x: a list of rows, an array or a DataFrame.

        `columns` names the cells of a row; by default they are in the order of `x_columns`.
        A DataFrame's columns are found by name, and its other columns are left alone.
        `known` has a row of y for each row. The answer is then of the rest, given its filled cells.
        """
        cells, block = self._x_reader(x, columns)
        encoded = self._encoder(cells)
        if self._from_x and (reduction := self._x_reader.reduction):
            encoded = replace(encoded, given=replace(encoded.given, block=reduction.filled(block)))
        conditional = Conditional(encoded, self._over_fillings, self._y_reader, self.y_categories)
        if known is None:
            return conditional
        cells = self._known_reader(known, len(conditional), partial=True)
        self._known_reader.require_seen(cells)
        return conditional.given(cells)

    def impute(self, table: Any, n: int = 1, seed: int | np.random.Generator | None = None) -> Any:
        """The frame with its empty cells of y drawn, given each row's x and its other cells of y.

        A column `<name>_imputed` marks them. With `n` above 1, each row comes that many times.
        """
        # Only here, so that a server, which is sent lists, never imports narwhals.
        from fewpair.model import framing
        from fewpair.model.cells.frames import as_frame

        if (frame := as_frame(table, "table")) is None:
            raise InputError("impute takes a pandas, polars or Arrow frame", field="table")
        table, cells = frame.frame.to_native(), np.full((len(frame), len(self.y_columns)), np.nan)
        conditional = self.conditional(table)
        if set(respell(frame.names, self.y_columns)) & set(self.y_columns):
            conditional = conditional.given(
                cells := self._known_reader(table, len(frame), partial=True)
            )
        spellings = [getattr(each, "spelling", Spelling()) for each in self.manifest.y_columns]
        draws = conditional.sample(n, seed)
        return framing.imputed(frame, conditional, np.isnan(cells), draws, spellings)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file. A reader sees the old file or the new one, never a part."""
        with replacing(Path(path)) as file:
            file.write(self.archive.pack())

    def _probe(self) -> None:
        """Run everything once, so that a broken file is refused now and not at a request."""
        features = np.zeros((2, self._encoder.layout.width), np.float32)
        try:
            with np.errstate(all="ignore"):
                results = self.distribution.probe(features)
        except Exception as error:  # onnxruntime's errors share no base class
            raise ModelFileError("its network does not run") from error
        if not all(np.isfinite(each).all() for each in results):
            raise ModelFileError("it gives numbers that are not finite")


def _encoder(archive: Archive, layout: Layout) -> Encoder:
    factors = archive.array(FACTORS, (layout.width, None))
    if factors.shape[1] > 64 or (factors.size and np.linalg.norm(factors, 2) >= 1):
        raise ModelFileError(f"its {FACTORS} is not a valid set of factors")
    scatter = archive.array(SCATTER, (None, layout.width))
    if not 1 <= len(scatter) <= 64:
        raise ModelFileError(f"its {SCATTER} must have 1 to 64 rows")
    familiar = archive.manifest.familiar
    reach = Reach.read(archive, layout.width) if familiar.limit else None
    return Encoder(layout, factors, familiar, scatter, reach)


def read(source: bytes | BinaryIO, device: Device = "auto", name: str = "the file") -> Model:
    try:
        return Model(unpack(io.BytesIO(source) if isinstance(source, bytes) else source), device)
    except ModelFileError as error:
        raise ModelFileError(f"{name} is not a usable fewpair model: {error}") from error


def load(path: str | PathLike[str], device: Device = "auto") -> Model:
    """Open a `.fewpair` file."""
    try:
        with Path(path).open("rb") as file:
            return read(file, device, str(path))
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}") from error
