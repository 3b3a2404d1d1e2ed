"""The fixed terms of x that the compact model's gates and slopes are linear in."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from fewpair.model.arrays import Floats
from fewpair.model.file.graph import Graph
from fewpair.training.compact.mean import Mean
from fewpair.training.compact.student import Inputs, Student
from fewpair.training.mixture.networks import StackedNetwork
from fewpair.training.mixture.noise import Noise
from fewpair.training.mixture.stacking import ranges_of
from fewpair.training.prepare.problem import Problem

_BUMP_TERMS, _MAX_TERMS = 24, 200
_LEAST_VARIANCE = 1e-6


@dataclass(frozen=True)
class Terms:
    """The leading principal components of the features, the mean, its bumps and a hidden layer."""

    mean: Mean
    hidden: StackedNetwork | None  # the teacher's network, of which the first member counts
    ends: Floats  # [2, y]: the range of y in training
    centre: Floats  # [raw term]
    axes: Floats  # [raw term, term]

    @staticmethod
    def of(mean: Mean, network: StackedNetwork, rows: Floats, problem: Problem) -> "Terms":
        hidden = network if network.layers else None
        unfitted = Terms(mean, hidden, ranges_of(problem), np.zeros(0), np.zeros((0, 0)))
        raw = unfitted._raw(rows)
        centre = raw.mean(axis=0)
        first, count = rows.shape[1] + problem.y.width, unfitted._bump_count
        # The bumps rank last: without all the rest, it could not start as its teacher.
        faint = np.ones(len(centre))
        faint[first : first + count] = 0.02
        scaled = (raw - centre) * faint
        variances, axes = np.linalg.eigh(scaled.T @ scaled / len(raw))
        wanted = min(len(centre) - count + _BUMP_TERMS, _MAX_TERMS, len(raw) // 10)
        kept = np.flatnonzero(variances > _LEAST_VARIANCE)[-wanted:]
        axes = faint[:, None] * axes[:, kept] / np.sqrt(variances[kept])
        return replace(unfitted, centre=centre, axes=axes)

    @property
    def _bump_count(self) -> int:
        """Those in float64 stay within the mean."""
        return len(self.mean.bumps.centres) if self.mean.bumps and not self.mean.precise else 0

    def _raw(self, rows: Floats) -> Floats:
        parts = [rows, self.mean(rows).clip(*self.ends)]
        if self._bump_count:
            parts.append(self.mean.terms(rows)[:, 1 + rows.shape[1] :])
        if self.hidden:
            parts.append(self.hidden.first_hidden(torch.tensor(rows)).numpy())
        return np.hstack(parts)

    def inputs(self, rows: Floats, device: torch.device | str = "cpu") -> Inputs:
        terms = np.c_[np.ones(len(rows)), (self._raw(rows) - self.centre) @ self.axes]
        start = self.mean(rows).clip(*self.ends)
        return Inputs(torch.tensor(terms, device=device), torch.tensor(start, device=device))

    def network(self, student: Student, noise: Noise, features: int, epsilon: float) -> bytes:
        """The graph. The mixture lies where y has been seen, and the stretch carries it on."""
        graph, (gates, _, outputs) = Graph(), student.head.shape
        x = graph.input("features", ["row", features])
        mean, bumps = self.mean.emit(graph, x)
        start = graph.clip(mean, *self.ends)
        hidden = self.hidden.emit_first_hidden(graph, x) if self.hidden else None

        curvature = (epsilon * student.curvature()[:, None]).numpy()
        head = student.head.numpy().copy()
        head[..., 1:] *= student.units.numpy() * curvature
        table = np.c_[head[..., 0].T, np.hstack(list(head[..., 1:]))]  # the logits, then the slopes
        weight = self.axes @ table[1:]
        # A product for each part of the terms spares joining them, which takes as long.
        heads = table[0] - self.centre @ weight
        parts = np.split(weight, np.cumsum([features, outputs - 1, self._bump_count]))
        for part, own in zip((x, start, bumps, hidden), parts, strict=True):
            heads = graph.affine(part, own, heads) if part else heads
        ends = (0, gates), (gates, gates * outputs)
        logits, flat = (graph("Slice", heads, [first], [last], [1]) for first, last in ends)
        # The rotation stays apart from the rest, whose small terms it would swamp in float32.
        z = graph("MatMul", graph("Sub", start, student.centre), student.rotation())
        pulls = (student.gains().numpy() * curvature).ravel()
        flat = graph("Add", flat, graph("Mul", graph("Concat", *[z] * gates, axis=1), pulls))

        remoteness = graph.input("remoteness", ["row", 1])
        scales = noise.emit(graph, graph("Concat", x, mean, axis=1), remoteness)
        return graph.finish(
            {
                "gates": logits,
                "slopes": graph("Reshape", flat, [0, gates, outputs - 1]),
                "offsets": graph("Sub", mean, graph("Mul", scales, start)),
                "scales": scales,
            }
        )
