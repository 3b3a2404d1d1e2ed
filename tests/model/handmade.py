"""Models with known random parameters and linear networks, built without training."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from fewpair.model.columns import NumberColumn, Transform, YColumn
from fewpair.model.encoding import Features
from fewpair.model.file.archive import Archive, array_bytes
from fewpair.model.file.manifest import Manifest, MixtureSpec
from fewpair.model.mixture.family import FamilySpec, Parameters, Spread
from fewpair.model.model import FACTORS, MARGINAL, SCATTER, Model, family_entries, family_folder
from fewpair.training.graph import Graph

IDENTITY = Transform(centre=0.0, scale=1.0)
TWO_SPREADS = [Spread(factor=0.7, weight=3.0), Spread(factor=4.0, weight=1.0)]


def number(name: str, **fields) -> NumberColumn:
    return NumberColumn(name=name, **{"transform": IDENTITY, "low": -3.0, "high": 3.0} | fields)


def y_column(name: str = "y", **fields) -> YColumn:
    return YColumn(name=name, **{"transform": IDENTITY} | fields)


@dataclass(frozen=True)
class Known:
    """A family whose gates and slopes are [features, 1] times a matrix."""

    spec: FamilySpec
    parameters: Parameters
    gates: np.ndarray  # [member, feature + 1, gate]
    slopes: np.ndarray  # [member, feature + 1, gate · y]

    def network(self) -> bytes:
        graph = Graph()
        features = graph.input("features", ["row", self.gates.shape[1] - 1])
        members = graph.input("members", ["member"], integer=True)
        outputs = {
            name: graph.affine(
                features, *(graph("Gather", part, members) for part in (each[:, :-1], each[:, -1:]))
            )
            for name, each in (("gates", self.gates), ("slopes", self.slopes))
        }
        return graph.finish(outputs)

    def exponent(self, x: np.ndarray, y: np.ndarray, epsilon: float) -> np.ndarray:
        """(f − c) / ε of the first member at one x and many y, straight from the definitions."""
        own, inputs = self.parameters, np.r_[x, 1.0]
        z = (y - own.centres[0]) @ own.rotations[0]
        variances = epsilon * own.variances[0]
        normals = (z[:, None] - own.means[0]) ** 2 / variances + np.log(2 * np.pi * variances)
        potential = epsilon * logsumexp(own.log_weights[0] - normals.sum(axis=2) / 2, axis=1)
        slopes = (inputs @ self.slopes[0]).reshape(self.spec.gates, -1)
        cost = -epsilon * logsumexp(inputs @ self.gates[0] + z @ slopes.T / epsilon, axis=1)
        return (potential - cost) / epsilon


def known(
    seed: int, width: int = 2, features: int = 2, weights: Sequence[float] = (1.0,), **fields
) -> Known:
    rng, members = np.random.default_rng(seed), len(weights)
    sizes = {"gates": 3, "components": 4}
    spec = FamilySpec(name=f"known {seed}", weights=list(weights), **sizes | fields)
    parameters = Parameters(
        centres=rng.normal(0, 0.5, (members, width)),
        rotations=np.eye(width) + rng.uniform(-0.6, 0.6, (members, width, width)) / np.sqrt(width),
        log_weights=rng.normal(0, 0.5, (members, spec.components)),
        means=rng.normal(0, 0.7, (members, spec.components, width)),
        variances=rng.uniform(0.1, 0.4, (members, spec.components, width)),
    )
    gates, slopes = (
        rng.normal(0, 0.6, (members, features + 1, size)).astype(np.float32)
        for size in (spec.gates, spec.gates * width)
    )
    return Known(spec, parameters, gates, slopes)


def archive_of(
    families, epsilon=1.0, x_columns=None, y_columns=None, factors=None, scatter=None
) -> Archive:
    """The marginal is N(0, 9 I)."""
    width = families[0].parameters.centres.shape[1]
    x_columns = x_columns or [number(f"x{i}") for i in range(families[0].gates.shape[1] - 1)]
    marginal = Parameters(
        np.zeros((1, width)),
        np.eye(width)[None],
        np.zeros((1, 1)),
        np.zeros((1, 1, width)),
        np.full((1, 1, width), 9 / epsilon),
    )
    factors = np.zeros((Features(x_columns).count, 0)) if factors is None else factors
    entries = {FACTORS: array_bytes(factors), **family_entries(MARGINAL, marginal, None)}
    entries[SCATTER] = array_bytes(np.zeros((1, len(factors))) if scatter is None else scatter)
    for index, family in enumerate(families):
        entries |= family_entries(family_folder(index), family.parameters, family.network())
    manifest = Manifest(
        x_columns=x_columns,
        y_columns=y_columns or [y_column(f"y{i}") for i in range(width)],
        radius=4.0,
        distribution=MixtureSpec(
            epsilon=epsilon,
            families=[family.spec for family in families],
            marginal=FamilySpec(name=MARGINAL, weights=[1.0], gates=1, components=1),
        ),
    )
    return Archive(manifest, entries)


def model_of(families, **parts) -> Model:
    return Model(archive_of(families, **parts))


def varied(seed: int = 0, width: int = 2, features: int = 2) -> list[Known]:
    """Families that differ in every size, and in what their gates mean."""
    return [
        known(seed, width, features, (0.2, 0.1, 0.15), spreads=TWO_SPREADS),
        known(seed + 100, width, features, (0.1, 0.25), gates=2, components=7, gate_output="log_v"),
        known(seed + 200, width, features, (0.2,), gates=1, components=1),
    ]
