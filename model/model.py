"""A trained model: give it rows of x, get the distribution of y."""

import io
from collections.abc import Sequence
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from fewpair.model.cells import RowReader
from fewpair.model.columns.transforms import Decoder
from fewpair.model.conditional import Conditional
from fewpair.model.cost import CELL, PRODUCT, mixture_rates, neural_rates
from fewpair.model.encoding import Encoder, Features
from fewpair.model.errors import InputError, ModelFileError
from fewpair.model.file.archive import Archive, array_bytes, replacing, unpack
from fewpair.model.file.manifest import NeuralSpec
from fewpair.model.file.network import Device, Network
from fewpair.model.gaps import GappedConditional
from fewpair.model.mixture.distribution import Ensemble, MixtureConditional
from fewpair.model.mixture.family import Family, FamilySpec, Parameters
from fewpair.model.neural.distribution import NeuralConditional, no_density
from fewpair.model.neural.langevin import Sampler

FACTORS, SCATTER = "factors.npy", "scatter.npy"
MARGINAL = "marginal"
_NETWORK = "network.onnx"


class Model:
    """Built from an archive, and checked in doing so, whether just trained or just uploaded."""

    ensemble: Ensemble  # of a mixture model only
    langevin: Sampler  # of a neural model only

    def __init__(self, archive: Archive, device: Device = "auto") -> None:
        self.archive = archive
        self.manifest = manifest = archive.manifest
        self._x_reader = RowReader(manifest.x_columns, "x", manifest.missing)
        self._y_reader = RowReader(manifest.y_columns, "y", manifest.missing)
        self.x_columns, self.y_columns = self._x_reader.names, self._y_reader.names
        self.x_shape, self.y_shape = manifest.x_shape, manifest.y_shape
        self.method = manifest.distribution.method
        factors = archive.array(FACTORS, (Features(manifest.x_columns).count, None))
        if factors.shape[1] > 64 or (factors.size and np.linalg.norm(factors, 2) >= 1):
            raise ModelFileError(f"its {FACTORS} is not a valid set of factors")
        scatter = archive.array(SCATTER, (None, len(factors)))
        if not 1 <= len(scatter) <= 64:
            raise ModelFileError(f"its {SCATTER} must have 1 to 64 rows")
        self._encoder = Encoder(manifest.x_columns, factors, manifest.radius, scatter)
        self._decoder = Decoder(manifest.y_columns)
        # The networks are small, and each call to a GPU is a round trip, so auto means the CPU.
        self.device: Device = "cuda" if device == "cuda" else "cpu"
        x_row = CELL * (len(self.x_columns) + len(factors)) + PRODUCT * factors.size
        spec, width = manifest.distribution, len(self.y_columns)
        if isinstance(spec, NeuralSpec):
            self.langevin = Sampler(archive, spec, len(factors), width, self.device)
            self._rates = neural_rates(self.langevin, x_row)
        else:
            families = enumerate(spec.families)
            self.ensemble = Ensemble(
                [self._family(family_folder(at), each, spec.epsilon) for at, each in families],
                self._family(MARGINAL, spec.marginal, spec.epsilon),
            )
            self._rates = mixture_rates(self.ensemble, x_row, width)
        self.capabilities = list(self._rates)
        self._probe()

    @property
    def report(self) -> dict[str, Any]:
        """The totals of the training report."""
        return self.manifest.report

    def cost(self, operation: str, rows: int, n: int = 1) -> float:
        """Roughly the seconds of one CPU core that one of `capabilities` takes for `rows` of x.

        `n` is the number of draws a row, and counts only for "sample".
        """
        if operation not in self._rates:
            raise no_density(operation)
        return self._rates[operation].seconds(rows, n)

    def conditional(self, x: Any, columns: Sequence[str] | None = None) -> Conditional:
        """The distribution of y for each row of x: a list of rows, an array or a DataFrame.

        `columns` names the cells of a row; by default they are in the order of `x_columns`.
        A DataFrame's columns are found by name, and its other columns are left alone.
        """
        encoded = self._encoder(self._x_reader(x, columns))
        plain = (
            NeuralConditional(encoded, self._y_reader, self.langevin, self._decoder)
            if self.method == "neural"
            else MixtureConditional(encoded, self._y_reader, self.ensemble, self._decoder)
        )
        if len(self._encoder.scatter) > 1 and np.count_nonzero(encoded.gaps):
            return GappedConditional(encoded, self._y_reader, plain, self._encoder)
        return plain

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file. A reader sees the old file or the new one, never a part."""
        with replacing(Path(path)) as file:
            file.write(self.archive.pack())

    def _family(self, folder: str, spec: FamilySpec, epsilon: float) -> Family:
        members, width = len(spec.weights), len(self.y_columns)
        shapes = {
            "centres": (members, width),
            "rotations": (members, width, width),
            "log_weights": (members, spec.components),
            "means": (members, spec.components, width),
            "variances": (members, spec.components, width),
        }
        parameters = Parameters(
            **{key: self.archive.array(f"{folder}/{key}.npy", shapes[key]) for key in shapes}
        )
        if (
            parameters.variances.min() <= 0
            or not np.linalg.slogdet(parameters.rotations).sign.all()
        ):
            raise ModelFileError(f"its {folder} has a covariance that is not positive definite")
        network = None
        if folder != MARGINAL:
            network = Network(
                self.archive.entry(f"{folder}/{_NETWORK}"),
                {"features": (None, self._encoder.features.count), "members": (members,)},
                {
                    "gates": (members, None, spec.gates),
                    "slopes": (members, None, spec.gates * width),
                },
                self.device,
            )
        return Family(spec, parameters, network, epsilon)

    def _probe(self) -> None:
        """Run every network once, so that a broken file is refused now and not at a request."""
        features = np.zeros((2, self._encoder.features.count), np.float32)
        transformed = np.zeros((2, len(self.y_columns)))
        try:
            with np.errstate(all="ignore"):
                if self.method == "neural":
                    noise = self.langevin.noise(1, np.random.default_rng(0))
                    drawn = self.langevin.run(*self.langevin.context(features[:1]), noise)
                    values = [drawn.ravel(), self.langevin.marginal(noise).ravel()]
                else:
                    values = [
                        family.log_prob(member, features, transformed).ravel()
                        for family, member in self.ensemble.members
                    ]
                values.append(self._decoder(transformed).ravel())
        except Exception as error:  # onnxruntime's errors share no base class
            raise ModelFileError("its network does not run") from error
        if not np.isfinite(np.concatenate(values)).all():
            raise ModelFileError("it gives numbers that are not finite")


def family_folder(index: int) -> str:
    return f"families/{index}"


def family_entries(folder: str, parameters: Parameters, network: bytes | None) -> dict[str, bytes]:
    """The archive entries that `Model` reads back as a family."""
    entries = {
        f"{folder}/{field.name}.npy": array_bytes(getattr(parameters, field.name))
        for field in fields(Parameters)
    }
    if network is not None:
        entries[f"{folder}/{_NETWORK}"] = network
    return entries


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
