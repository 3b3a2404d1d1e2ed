"""Models with known random parameters and linear networks, built without training."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import log_softmax, logsumexp
from scipy.stats import multivariate_normal, norm

from fewpair.model.columns import LabelColumn, Layout, NumberColumn, Transform
from fewpair.model.file.archive import Archive, array_bytes
from fewpair.model.file.graph import Graph
from fewpair.model.file.manifest import PLAIN, Manifest, PosteriorSpec, Spread
from fewpair.model.inputs.posterior import POSTERIOR
from fewpair.model.mixture.covariances import Diagonal, Full
from fewpair.model.mixture.emission import log_masses
from fewpair.model.mixture.entries import mixture_entries
from fewpair.model.mixture.labels import Labels, spans
from fewpair.model.mixture.potential import Potential
from fewpair.model.model import FACTORS, SCATTER, Model

# The posterior's variance is (|features| / RADIUS)², and a known cell's is (u / 10)².
RADIUS = 5.0
THRESHOLDS = {"limit": 1.0, "fade_start": 2.0, "fade_end": 16.0, "known": 0.01}
IDENTITY = Transform(centre=0.0, scale=1.0)
TWO_SPREADS = (Spread(factor=0.7, weight=3.0), Spread(factor=4.0, weight=1.0))
SHIFTED = Transform(centre=5.0, scale=2.0)
BENT = Transform(centre=3.0, scale=1.5, bent=True, shift=0.4, unit=0.3)
KINDS = {
    "plain": {"transform": SHIFTED},
    "bent": {"transform": BENT},
    "bounded": {"transform": SHIFTED, "low": 4.0, "high": 6.5},
    "mostly zero": {"transform": Transform(centre=-1.0, scale=1.0, bent=True, unit=0.3), "low": 0},
    "count": {"transform": BENT, "low": 0.0, "whole": True},
    "large count": {"transform": Transform(centre=40.0, scale=9.0), "low": 0.0, "whole": True},
    "narrow count": {"transform": Transform(centre=40.3, scale=0.3), "whole": True},
    "bounded count": {"transform": SHIFTED, "low": 3.0, "high": 7.0, "whole": True},
    "levels": {"transform": SHIFTED, "levels": [0.0, 4.0, 5.0, 7.5]},
}


def number(name: str, **fields) -> NumberColumn:
    return NumberColumn(name=name, **{"transform": IDENTITY, "span": (-3.0, 3.0)} | fields)


def y_column(name: str = "y", **fields) -> NumberColumn:
    return NumberColumn(name=name, **{"transform": IDENTITY} | fields)


def label_column(name: str, size: int) -> LabelColumn:
    return LabelColumn(name=name, categories=list("abcdefgh"[:size]))


@dataclass(frozen=True)
class Known:
    """A potential in the paper's terms, whose gates and slopes are [features, 1] times a matrix."""

    centre: np.ndarray
    rotation: np.ndarray
    log_weights: np.ndarray
    means: np.ndarray
    covariances: Diagonal | Full
    spreads: tuple
    gates: np.ndarray  # [feature + 1, gate]
    slopes: np.ndarray  # [feature + 1, gate · (y + label)]
    log_v: bool  # whether the gates are log v_m, or else the logits of shares
    labels: Labels | None

    def potential(self, epsilon):
        scaled = type(self.covariances)(epsilon * self.covariances.values)
        arrays = self.centre, self.rotation, self.log_weights, self.means
        return Potential(*arrays, scaled, self.spreads, self.labels)

    def emit(self, graph, epsilon):
        gates, slopes = (graph.affine("features", m[:-1], m[-1]) for m in (self.gates, self.slopes))
        slopes = graph("Reshape", slopes, [0, *self.slopes_at(np.zeros(len(self.gates) - 1)).shape])
        if self.log_v:
            gates = log_masses(graph, gates, slopes, self.potential(epsilon), epsilon)
        return gates, slopes

    def slopes_at(self, x: np.ndarray) -> np.ndarray:
        """[gate, y + label]"""
        return (np.r_[x, 1.0] @ self.slopes).reshape(self.gates.shape[1], -1)

    def exponent(self, x: np.ndarray, y: np.ndarray, epsilon: float, codes=()) -> np.ndarray:
        """(f − c) / ε at one x, many numbers y and one set of labels, from the definitions."""
        inputs, z = np.r_[x, 1.0], (y - self.centre) @ self.rotation
        components = zip(self.means[0], epsilon * self.covariances.matrices[0], strict=True)
        normals = np.array([multivariate_normal(*each).logpdf(z) for each in components])
        slopes, tilts = np.split(self.slopes_at(x), [len(self.centre)], axis=1)
        log_weights, products = self.log_weights[0], z @ slopes.T
        for own, code in zip(spans(self.labels.sizes if self.labels else ()), codes, strict=True):
            log_weights = log_weights + self.labels.log_odds[:, own][:, code]
            products = products + tilts[:, own][:, code]
        potential = epsilon * logsumexp(log_weights + normals.T, axis=1)
        cost = -epsilon * logsumexp(inputs @ self.gates + products / epsilon, axis=1)
        return (potential - cost) / epsilon


def known(
    seed,
    width=2,
    features=2,
    *,
    gates=3,
    components=4,
    spreads=PLAIN,
    log_v=False,
    form="shared",
    sizes=(),
) -> Known:
    """`form` is shared, by gate, or full: by gate, with full covariances. `sizes` count labels."""
    rng = np.random.default_rng(seed)
    shape = (1 if form == "shared" else gates, components, width)
    covariances = Diagonal(rng.uniform(0.1, 0.4, shape))
    if form == "full":
        lean = rng.normal(0, 0.4, shape)
        covariances = Full(covariances.matrices + lean[..., None] * lean[..., None, :])
    tables = [log_softmax(rng.normal(size=(components, size)), axis=1) for size in sizes]
    outputs = gates, gates * (width + sum(sizes))
    return Known(
        rng.normal(0, 0.5, width),
        np.eye(width) + rng.uniform(-0.6, 0.6, (width, width)) / np.sqrt(width),
        rng.normal(0, 0.5, shape[:2]),
        rng.normal(0, 0.7, shape),
        covariances,
        spreads,
        *(rng.normal(0, 0.6, (features + 1, n)).astype(np.float32) for n in outputs),
        log_v,
        Labels(np.hstack(tables), sizes) if sizes else None,
    )


def stretch_of(seed, width=2, features=2) -> np.ndarray:
    """[2, feature + 1, y]: [features, 1] times these gives the offsets, and the scales' logs."""
    rng = np.random.default_rng(seed)
    return rng.normal(0, [[[1.0]], [[0.3]]], (2, features + 1, width)).astype(np.float32)


def network_of(parts, epsilon=1.0, stretch=None, widening=0.0) -> bytes:
    """A stretch's scales are also multiplied by 1 + widening · variance."""
    graph = Graph()
    graph.input("features", ["row", len(parts[0].gates) - 1])
    outputs = zip(*(part.emit(graph, epsilon) for part in parts), strict=True)
    gates, slopes = (graph("Concat", *each, axis=1) for each in outputs)
    if stretch is None:
        return graph.finish({"gates": gates, "slopes": slopes})
    offsets, logs = (graph.affine("features", each[:-1], each[-1]) for each in stretch)
    growth = graph("Add", graph("Mul", graph.input("variance", ["row", 1]), widening), 1.0)
    scales = graph("Mul", graph("Exp", logs), growth)
    return graph.finish({"gates": gates, "slopes": slopes, "offsets": offsets, "scales": scales})


def posterior_of(features: int) -> bytes:
    graph = Graph()
    basis = graph("Mul", graph.input("features", ["row", features]), 1 / RADIUS)
    return graph.finish({"variance": graph.squares(basis), "basis": basis})


def archive_of(
    parts,
    epsilon=1.0,
    x_columns=None,
    y_columns=None,
    factors=None,
    scatter=None,
    stretch=None,
    widening=0.0,
) -> Archive:
    """The marginal is N(0, 9 I), and its labels are all as likely."""
    width, labels = len(parts[0].centre), parts[0].labels
    even = labels and Labels(np.zeros((1, sum(labels.sizes))), labels.sizes)
    x_columns = x_columns or [number(f"x{i}") for i in range(len(parts[0].gates) - 1)]
    zeros = np.zeros((1, 1, width))
    marginal = Potential(
        zeros[0, 0], np.eye(width), zeros[..., 0], zeros, Diagonal(zeros + 9), labels=even
    )
    tilted = [(part.potential(epsilon), part.gates.shape[1]) for part in parts]
    network, stretched = network_of(parts, epsilon, stretch, widening), stretch is not None
    distribution, entries = mixture_entries(network, tilted, marginal, epsilon, stretched)
    factors = np.zeros((Layout(x_columns).width, 0)) if factors is None else factors
    entries[FACTORS] = array_bytes(factors)
    entries[SCATTER] = array_bytes(np.zeros((1, len(factors))) if scatter is None else scatter)
    entries[POSTERIOR] = posterior_of(len(factors))
    manifest = Manifest(
        x_columns=x_columns,
        y_columns=y_columns or [y_column(f"y{i}") for i in range(width)],
        posterior=PosteriorSpec(basis=len(factors), **THRESHOLDS),
        distribution=distribution,
    )
    return Archive(entries, manifest)


def model_of(parts, **more) -> Model:
    return Model(archive_of(parts, **more))


def varied(seed: int = 0, width: int = 2, features: int = 2, sizes=()) -> list[Known]:
    """Potentials that differ in every size and form, and in what their gates mean."""
    part = partial(known, width=width, features=features, sizes=sizes)
    return [
        part(seed, spreads=TWO_SPREADS, form="by gate"),
        part(seed + 100, gates=2, components=7, log_v=True),
        part(seed + 200, gates=1, components=1),
        part(seed + 300, gates=2, components=2, form="full"),
    ]


def assert_listing_adds_up(conditional, y):
    """The Gaussians that `mixture` lists have a mass of 1 and the density of `log_prob`."""
    density, mass = np.zeros((2, len(y)))
    for member in conditional.mixture():
        z = (y[:, None] - member.means) @ member.rotation
        normals = norm.pdf(z, scale=np.sqrt(member.variances)).prod(axis=2)
        density += np.vecdot(member.weights, normals) * abs(np.linalg.det(member.rotation))
        mass += member.weights.sum(axis=1)
    np.testing.assert_allclose(mass, 1.0, rtol=1e-6)
    np.testing.assert_allclose(conditional.log_prob(y), np.log(density), atol=1e-5)
