"""Turns the torch sampler into the model file's entries, and checks the result against it."""

from dataclasses import fields

import numpy as np
import torch
from torch import Tensor

from fewpair.model.arrays import Floats
from fewpair.model.file.archive import array_bytes
from fewpair.model.file.graph import Graph
from fewpair.model.file.manifest import NeuralSpec
from fewpair.model.neural.langevin import CONTEXT, GRADIENT, KEY, START, Langevin
from fewpair.training.export.solution import ExportError
from fewpair.training.neural.emission import emit
from fewpair.training.neural.networks import EMBEDDING, exact_convolutions
from fewpair.training.neural.sampler import Sampler

_CHECKED_ROWS, _CHECKED_STEPS = 16, 10
_TOLERANCE = 5e-3


def export(sampler: Sampler) -> tuple[NeuralSpec, dict[str, bytes]]:
    parameters = sampler.parameters
    spec = NeuralSpec(
        chain=sampler.chain,
        components=len(parameters.means),
        axes=len(parameters.axes),
        targets=parameters.directions.shape[1],
        embedding=EMBEDDING * len(sampler.terms),
    )
    entries = {
        f"{START}/{field.name}.npy": array_bytes(getattr(parameters, field.name))
        for field in fields(parameters)
    }
    graphs = {CONTEXT: _context(sampler), KEY: _key(sampler), GRADIENT: _gradient(sampler, spec)}
    return spec, entries | graphs


def compare(trained: Sampler, served: Langevin, features: Floats) -> None:
    """Given the same noise, both must give the same draws."""
    features = np.resize(features, (_CHECKED_ROWS, features.shape[1]))
    noise = served.noise(_CHECKED_ROWS, np.random.default_rng(0))
    # A longer chain shows no more of the graph, and can magnify rounding.
    noise = noise._replace(steps=noise.steps[:_CHECKED_STEPS])

    def tensor(array: Floats) -> Tensor:
        return torch.tensor(array, dtype=torch.float32, device=trained.device)

    x, components, normal, pick, steps = map(tensor, (features, *noise))
    with exact_convolutions():
        expected = trained.refine(x, trained.pick(x, components, normal, pick), steps).cpu().numpy()
    gaps = abs(served.run(*served.context(features), noise) - expected).max(axis=1)
    # Rounding can tip the pick of a candidate, and that row then has nothing in common.
    if not np.quantile(gaps, 0.75) < _TOLERANCE:
        raise ExportError(
            f"the exported sampler's draws differ from the trained one's by {np.median(gaps):.3g}"
        )


def _context(sampler: Sampler) -> bytes:
    graph, width = Graph(), len(sampler.weight)
    x = graph.input("features", ["row", width])
    parts = [
        graph("Mul", emit(graph, term.of_x, x, width)[0], weight)
        for term, weight in zip(sampler.terms, sampler.weights, strict=True)
    ]
    targets = graph.affine(x, sampler.weight, sampler.bias)
    return graph.finish({"targets": targets, "query": graph("Concat", *parts, axis=1)})


def _key(sampler: Sampler) -> bytes:
    graph, width = Graph(), len(sampler.centre)
    y = graph.input("y", ["row", width])
    parts = [emit(graph, term.of_y, y, width)[0] for term in sampler.terms]
    return graph.finish({"key": graph("Concat", *parts, axis=1)})


def _gradient(sampler: Sampler, spec: NeuralSpec) -> bytes:
    graph, width = Graph(), len(sampler.centre)
    y = graph.input("y", ["row", width])
    targets = graph.input("targets", ["row", spec.targets])
    query = graph.input("query", ["row", spec.embedding])
    # A column of ones, with as many rows as the inputs have.
    ones = graph.affine(query, np.zeros((spec.embedding, 1)), 1.0)
    ascent = emit(graph, sampler.potential, y, width)[1](ones)
    for index, term in enumerate(sampler.terms):
        own = graph("Gather", query, np.arange(EMBEDDING) + index * EMBEDDING, axis=1)
        ascent = graph("Add", ascent, emit(graph, term.of_y, y, width)[1](own))
    if sampler.pull:
        along = graph("MatMul", graph("Sub", y, sampler.centre), sampler.directions)
        pull = graph("MatMul", graph("Sub", targets, along), sampler.directions.T)
        ascent = graph("Add", ascent, pull)
    return graph.finish({"gradient": graph("Neg", ascent)})
