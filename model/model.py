"""A trained model: give it rows of x, get the distribution of y."""

import io
import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from fewpair.model.answers.annotated import annotate
from fewpair.model.answers.conditional import Conditional, Seed, generator
from fewpair.model.answers.suggestion import suggested
from fewpair.model.answers.tabular import LEVELS, flags, predictions
from fewpair.model.arrays import Flags, Floats, Integers, filled_rows
from fewpair.model.cells.periods import step_of
from fewpair.model.cells.text import quoted, respell
from fewpair.model.columns import LabelColumn, Layout, Outcomes
from fewpair.model.distribution.contract import Distribution
from fewpair.model.distribution.missing_x import OverImputations
from fewpair.model.distribution.timing import CELL, PRODUCT
from fewpair.model.errors import InputError, ModelFileError, UnsupportedError
from fewpair.model.estimates.question import Asked, Names, Question
from fewpair.model.file.archive import Archive, replacing
from fewpair.model.file.manifest import MixtureSpec, NeuralSpec
from fewpair.model.file.network import Device
from fewpair.model.inputs.encoding import Encoder, Given
from fewpair.model.inputs.posterior import POSTERIOR, Posterior
from fewpair.model.inputs.times import require_means, times_in
from fewpair.model.inputs.x_reader import XReader
from fewpair.model.inputs.y_reader import Known, YReader
from fewpair.model.joint.draws import Joint, JointDraws, required
from fewpair.model.loading.reading import unpack
from fewpair.model.mixture.distribution import MixtureDistribution
from fewpair.model.neural.distribution import NeuralDistribution, no_density

FACTORS, SCATTER = "factors.npy", "scatter.npy"
_SHOWN = 4


class Model:
    """Built from an archive, and checked in doing so, whether just trained or just uploaded."""

    def __init__(self, archive: Archive, device: Device = "auto") -> None:
        self.archive = archive
        self.manifest = manifest = archive.manifest
        self._x_reader = XReader(archive)
        self._y_reader = YReader(manifest.y_columns, "y", manifest.missing)
        self._known_reader = YReader(manifest.y_columns, "known", manifest.missing)
        self.x_columns, self.y_columns = self._x_reader.names, self._y_reader.names
        self.absent_x = self._x_reader.absent
        self.y_categories = {
            each.name: each.categories
            for each in manifest.y_columns
            if isinstance(each, LabelColumn)
        }
        self.outcomes = Outcomes(manifest.y_columns, manifest.relations, manifest.unit_length)
        self.x_shape, self.y_shape = manifest.x_shape, manifest.y_shape
        self.method = manifest.distribution.method
        # The networks are small, and each call to a GPU is a round trip, so auto means the CPU.
        self.device: Device = "cuda" if device == "cuda" else "cpu"
        self._encoder = _encoder(archive, Layout(self._x_reader.columns))
        spec, features = manifest.distribution, self._encoder.layout.width
        self.posterior = Posterior(archive.entry(POSTERIOR), manifest.posterior, features)
        sides = features, self.outcomes
        self.distribution: Distribution = (
            NeuralDistribution(archive, spec, *sides, self.device)
            if isinstance(spec, NeuralSpec)
            else MixtureDistribution(archive, spec, *sides, self.device)
        )
        self._over_imputations = OverImputations(
            self.distribution, self._encoder, len(self.y_columns)
        )
        self.joint = Joint.read(archive, self.distribution, self.posterior)
        self.capabilities = list(self.distribution.rates)
        factors = self._encoder.factors
        self._row_seconds = CELL * (len(self.x_columns) + features) + PRODUCT * factors.size
        self._row_seconds += self.posterior.network.seconds[1]
        self._probe()

    @property
    def report(self) -> dict[str, Any]:
        """The totals of the training report."""
        return self.manifest.report

    def seconds(self, operation: str, rows: int, n: int = 1) -> float:
        """Roughly how long one CPU core takes to answer one of `capabilities` for `rows` of x.

        "mean" is `predict` with no deviations or quantiles. `n` is the number of draws a row,
        and counts only for "sample".
        """
        if operation == "mean":
            return self.distribution.mean_rate.seconds(rows, n) + rows * self._row_seconds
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
        times = partial(times_in, x, columns or self.x_columns, self.manifest)
        if self.manifest.clock.periods and (found := times()) is not None:
            require_means(self.manifest.clock, step_of(found), "x")
            times = partial(np.asarray, found)  # so that they aren't parsed again
        encoded = self.posterior.judged(self._encoder(cells))
        spec, reduction = self.manifest.distribution, self._x_reader.reduction
        if reduction and isinstance(spec, MixtureSpec) and (spec.from_x or spec.trend == "block"):
            block = reduction.filled(block) if spec.from_x else reduction.prepared(block)[0]
            # It may be the caller's own array, which could change before an answer is asked for.
            encoded = replace(encoded, given=replace(encoded.given, block=block.copy()))
        conditional = Conditional(
            encoded,
            self._over_imputations,
            self._y_reader,
            self.y_categories,
            self.posterior,
            self.outcomes,
            self.joint,
            times,
        )
        if known is None:
            return conditional
        y = self._known_reader.known(known, len(conditional), partial=True)
        self._known_reader.require_seen(y.values)
        return conditional.given(y)

    def predict(self, table: Any, quantiles: Sequence[float] = LEVELS, *, known: Any = None) -> Any:
        """A frame of the table's kind, with the columns that `fewpair predict` writes.

        AnnData gets a copy with them in `obsm` and `obs`, and other rows a dict of arrays.
        """
        # Only here, so that a server, which is sent lists, never imports narwhals.
        from fewpair.model.answers import framing
        from fewpair.model.cells.matrices import as_anndata, is_anndata
        from fewpair.model.inputs.averaged import averaged

        (frame, table), keep = framing.collected(table), list[str]()
        if frame is not None and known is None:
            frame, keep = averaged(frame, self.manifest)
        conditional = self.conditional(table if frame is None else frame, known=known)
        columns = predictions(conditional, quantiles) + flags(conditional)
        if is_anndata(table):
            copy = as_anndata(table).to_memory(copy=True)
            return annotate(copy, self.manifest.y_columns, columns)
        return framing.like(frame, columns, keep)

    def impute(self, table: Any, n: int = 1, seed: Seed = None) -> Any:
        """The frame with its empty cells of y drawn, given each row's x and its other cells of y.

        A column `<name>_imputed` marks them. With `n` above 1, each row comes that many times. The
        draws are joint, so Rubin's rules give intervals that hold.
        """
        from fewpair.model.answers import framing

        frame, table = framing.collected(table)
        if frame is None:
            raise InputError("impute takes a pandas, polars or Arrow frame", field="table")
        self.require_sides_apart()
        conditional = self.conditional(table)
        conditional = conditional.around(known := self._y_in(frame.names, table, len(frame)))
        draws = self.imputer(n, generator(n, seed))(conditional)
        return framing.Filling(frame, conditional, known, n).imputed(draws).to_native()

    def imputer(self, n: int, rng: np.random.Generator) -> Callable[[Conditional], Floats]:
        """Gives `n` imputations [row, draw, y] of one table, as its chunks come."""
        if self.joint is None:
            return lambda conditional: conditional.sample(n, rng)
        draws = JointDraws(self.joint, n, rng, corrected=True)
        return lambda conditional: conditional.continued(draws)

    def estimate(
        self,
        table: Any,
        *,
        mean: Names = None,
        total: Names = None,
        share: Names = None,
        quantile: Names = None,
        statistic: Callable[[Any], Any] | None = None,
        by: Names = None,
        every: str | None = None,
        weight: str | None = None,
        level: float = 0.95,
        seed: Seed = 0,
    ) -> Any:
        """A frame with an estimate and its interval for each group and quantity.

        `mean` and `total` name y columns, a `share` is as "income>50000" or "tenure=rent", and a
        `quantile` as "income:0.75". `statistic` is any function of the completed frame. The table
        counts as a sample of a population, but `every` ("1d") estimates each period's own rows.
        """
        from fewpair.model.answers import framing
        from fewpair.model.estimates.frames import estimated
        from fewpair.model.inputs.averaged import averaged

        frame, table = framing.collected(table)
        if frame is None:
            raise InputError("estimate takes a pandas, polars or Arrow frame", field="table")
        self.require_sides_apart()
        asked = Asked(mean, total, share, quantile, by, every, weight, level)
        frame = averaged(frame, self.manifest)[0]

        def read(rows: Any) -> tuple[Conditional, Known]:
            known = self._y_in(frame.names, rows, len(rows))
            return self.conditional(rows).around(known), known

        question, joint = Question.of(asked, self.manifest), required(self.joint, "model")
        return estimated(joint, question, statistic, frame, read, generator(1, seed))

    def suggest(self, table: Any, count: int) -> Integers:
        """Positions of the rows without y that are most worth pairing next, the best first.

        Rows of the table that have a y count as paired already.
        """
        from fewpair.model.cells.matrices import as_any_frame

        frame = as_any_frame(table, "table")
        table = table if frame is None else frame
        given = self.conditional(table).encoded.given
        cells, _ = self._y_in([] if frame is None else frame.names, table, len(given))
        return self.suggest_among([(given, filled_rows(cells))], count)

    def suggest_among(self, chunks: Iterable[tuple[Given, Flags]], count: int) -> Integers:
        """The same for a table in chunks, each with its x, and which of its rows have a y."""
        return suggested(self.posterior.basis, chunks, count)

    def require_sides_apart(self) -> None:
        """One table can't hold both sides if they share names, as two instruments' channels do."""
        for name in filter(set(self.x_columns).__contains__, self.y_columns):
            raise InputError(
                f"this model's x and y both have a column {quoted(name)}, so no table holds both: "
                "use predict, which can draw y too",
                column=name,
            )

    def _y_in(self, names: Sequence[str], table: Any, rows: int) -> Known:
        """Empty in the columns that are not among the table's `names`."""
        present = set(respell(names, self.y_columns)) & set(self.y_columns)
        # The columns of arrays have the same names on both sides.
        if present <= set(self.x_columns):
            return Known(np.full((rows, len(self.y_columns)), np.nan))
        return self._known_reader.known(table, rows, partial=True)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle or a copy holds the model file, which later releases still open."""
        return read, (self.archive.pack(), self.device)

    def __repr__(self) -> str:
        sides = (
            ", ".join(names[:_SHOWN]) + f" and {len(names) - _SHOWN:,} more" * bool(names[_SHOWN:])
            for names in (self.y_columns, self.x_columns)
        )
        verdict = textwrap.wrap(str(self.report.get("verdict") or ""), 100)
        return "\n".join(["fewpair model of {} given {}".format(*sides), *verdict])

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
                results += self.posterior.network({"features": features})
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
    return Encoder(layout, factors, scatter)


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
