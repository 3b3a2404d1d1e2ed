"""Format 2, turned into the present format as it is read. Nothing else knows of it.

It judged a row by two measures: its *novelty* among all the training x, and its *distance* from a
few clusters of the pairs. Here they become one variance, which is 1 where either raised the flag.
Below that it is the distance alone, from which the old network gets its old input back.
"""

from typing import Any

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.errors import InputError, ModelFileError
from fewpair.model.file.archive import Entries
from fewpair.model.file.graph import Graph
from fewpair.model.inputs.posterior import POSTERIOR
from fewpair.model.loading.format_2_columns import with_upgraded_columns
from fewpair.model.mixture.entries import NETWORK

Fields = dict[str, Any]
_FLAGGED_NOVELTY = 0.25
_FAMILIAR = {"fade_start": 2.0, "fade_length": 4.0, "usual": 0.0, "limit": 0.0}
_RBFS = 64


def from_format_2(fields: Fields, entries: Entries) -> tuple[Fields, Entries]:
    """The manifest's fields and the entries. They are checked afterwards, as any file's are."""
    try:
        return _upgraded(dict(fields), entries)
    except InputError:
        raise
    except Exception as error:  # a wrong manifest or graph can fail in any way
        raise ModelFileError("it does not follow its format") from error


def _upgraded(fields: Fields, entries: Entries) -> tuple[Fields, Entries]:
    familiar, kernel = _FAMILIAR | fields.pop("familiar"), fields.pop("kernel", None)
    usual, limit, distribution = familiar["usual"], familiar["limit"], fields["distribution"]
    fade_start = familiar["fade_start"] / _FLAGGED_NOVELTY
    fade_end = fade_start + familiar["fade_length"] / _FLAGGED_NOVELTY
    greatest_distance = fade_start
    if limit and distribution["method"] == "neural":
        # It could not widen, so it faded with the distance too.
        fade_start, fade_end = (usual + 0.5) / limit, (usual + 2.5) / limit
        greatest_distance = fade_end

    factors, graph = entries.array("factors.npy", (None, None)), Graph()
    features = graph.input("features", ["row", len(factors)])
    with graph.precision(np.float64):
        exact = graph.cast(features, np.float64)
        novelty = _novelty(graph, exact, fields, factors, familiar["radius"])
        novelty = graph("Mul", novelty, 1 / _FLAGGED_NOVELTY)
        variance = graph("Where", graph("Greater", novelty, 1.0), novelty, 0.0)
        if limit:
            distance = graph("Mul", _distance(graph, exact, entries, len(factors)), 1 / limit)
            variance = graph("Max", variance, graph("Min", distance, greatest_distance))
        variance = graph.cast(graph("Min", variance, 2 * fade_end), np.float32)
    basis = _basis(graph, features, len(factors), kernel)

    kept = {name: each for name, each in entries.entries.items() if not name.startswith("reach/")}
    kept[POSTERIOR] = graph.finish({"variance": variance, "basis": basis})
    if distribution.get("stretched"):
        kept[NETWORK] = _fed_by_variance(entries, len(factors), usual, limit)
    posterior = {"basis": _RBFS, "limit": 1.0, "fade_start": fade_start, "fade_end": fade_end}
    return with_upgraded_columns(fields) | {"format": 3, "posterior": posterior}, Entries(kept)


def _novelty(graph: Graph, features: str, fields: Fields, factors: Floats, radius: float) -> str:
    """[row]: how far it lies outside the training x, in widths of that."""
    squares = graph(
        "Sub", graph.squares(features), graph.squares(graph("MatMul", features, factors))
    )
    novelty = graph("Sub", graph("Mul", graph("Sqrt", graph("Abs", squares)), 0.5 / radius), 0.5)
    components = (fields.get("reduction") or {}).get("components", [])
    numbers = [each for each in [*fields["x_columns"], *components] if each["kind"] == "number"]
    if not numbers:
        return novelty
    transforms = [{"bent": False, "shift": 0, "unit": 1} | each["transform"] for each in numbers]
    centre, scale, asinh, shift, unit = (
        np.array([each[name] for each in transforms], float)
        for name in ("centre", "scale", "bent", "shift", "unit")
    )
    low, high = np.array([each["span"] for each in numbers], float).T
    width = np.where(high > low, high - low, 1.0)
    angles = graph("Mul", graph("Slice", features, [0], [len(numbers)], [1]), unit)
    angles = graph("Add", angles, shift)
    sinh = graph.sinh(graph("Clip", graph("Mul", angles, asinh), -230.0, 230.0))
    scaled = graph("Add", sinh, graph("Mul", angles, 1 - asinh))
    widths = graph("Add", graph("Mul", scaled, scale / width), (centre - (low + high) / 2) / width)
    outside = graph("ReduceMax", graph("Abs", widths), [1], keepdims=0)
    return graph("Max", novelty, graph("Sub", outside, 0.5))


def _distance(graph: Graph, features: str, entries: Entries, width: int) -> str:
    """[row]: to the nearest cluster of the pairs."""
    centre, scales = (entries.array(f"reach/{name}.npy", (width,)) for name in ("centre", "scales"))
    axes = entries.array("reach/axes.npy", (width, None))
    gains = entries.array("reach/gains.npy", (axes.shape[1],))
    clusters = entries.array("reach/clusters.npy", (None, axes.shape[1]))
    scaled = graph("Mul", graph("Sub", features, centre), scales)
    along = graph("MatMul", scaled, axes)
    gained = graph("Mul", along, gains)
    closeness = graph.affine(gained, 2 * clusters.T, -np.vecdot(clusters, clusters))
    nearest = graph("Sub", graph.squares(gained), graph("ReduceMax", closeness, [1], keepdims=0))
    rest = graph("Sub", graph.squares(scaled), graph.squares(along))
    return graph("Sqrt", graph("Abs", graph("Add", nearest, rest)))


def _basis(graph: Graph, features: str, width: int, kernel: Fields | None) -> str:
    """For suggestions: RBFs about as wide as its kernel, which the table's own pairs then fix."""
    shares = np.array(kernel["precisions"], float) if kernel else np.ones(width)
    centres = np.random.default_rng(0).standard_normal((_RBFS, width))
    return graph.rbfs(features, centres, np.tile(shares / (2 * shares.sum()), (_RBFS, 1)))


def _fed_by_variance(entries: Entries, width: int, usual: float, limit: float) -> bytes:
    graph = Graph()
    features, variance = (
        graph.input("features", ["row", width]),
        graph.input("variance", ["row", 1]),
    )
    distance = graph("Mul", variance, float(limit))
    if limit:
        # A flagged row's variance may be its novelty, so its distance is measured again.
        measured = graph("Reshape", _distance(graph, features, entries, width), [-1, 1])
        distance = graph("Where", graph("Greater", variance, 1.0), measured, distance)
    remoteness = graph("Relu", graph("Sub", distance, float(usual)))
    names = graph.include(entries.entry(NETWORK), {"features": features, "remoteness": remoteness})
    return graph.finish({name: names[name] for name in ("gates", "slopes", "offsets", "scales")})
