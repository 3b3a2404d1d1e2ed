"""The fixed terms of x that the compact model's gates and slopes are linear in."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from fewpair.model.arrays import Floats
from fewpair.model.file.graph import Graph
from fewpair.training.distil.mean import Mean
from fewpair.training.distil.student import Inputs, Student
from fewpair.training.mixture.members import LABEL_UNIT
from fewpair.training.mixture.networks import StackedNetwork
from fewpair.training.mixture.stacking import ranges_of
from fewpair.training.preprocess.problem import Problem
from fewpair.training.regression.choice import SURE
from fewpair.training.scale.noise import Noise

_BUMP_TERMS, _MAX_TERMS = 24, 200
_LEAST_VARIANCE = 1e-6
_DOUBT, _MOST_MOVED = 1.0, 3.0


@dataclass(frozen=True)
class Terms:
    """The leading principal components of the features, the mean, its bumps and a hidden layer."""

    mean: Mean
    odds: Mean | None  # of the labels
    hidden: StackedNetwork | None  # the teacher's network, of which the first member counts
    ends: Floats  # [2, y]: the range of y in training
    centre: Floats  # [raw term]
    axes: Floats  # [raw term, term]

    @staticmethod
    def of(
        mean: Mean, odds: Mean | None, network: StackedNetwork, rows: Floats, problem: Problem
    ) -> "Terms":
        hidden = network if network.layers else None
        unfitted = Terms(mean, odds, hidden, ranges_of(problem), np.zeros(0), np.zeros((0, 0)))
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
        return np.hstack([*parts, self._odds(rows)])

    def _odds(self, rows: Floats) -> Floats:
        return self.odds(rows).clip(-SURE, SURE) if self.odds else rows[:, :0]

    def inputs(self, rows: Floats, device: torch.device | str = "cpu") -> Inputs:
        terms = np.c_[np.ones(len(rows)), (self._raw(rows) - self.centre) @ self.axes]
        start = self.mean(rows).clip(*self.ends)
        return Inputs(*(torch.tensor(e, device=device) for e in (terms, start, self._odds(rows))))

    def network(self, student: Student, noise: Noise, features: int, epsilon: float) -> bytes:
        """The graph. The mixture lies where y has been seen, and the stretch carries it on."""
        graph, (gates, _, outputs) = Graph(), student.head.shape
        x = graph.input("features", ["row", features])
        mean, bumps = self.mean.emit(graph, x)
        start = graph.clip(mean, *self.ends)
        hidden = self.hidden.emit_first_hidden(graph, x) if self.hidden else None
        odds = graph.clip(self.odds.emit(graph, x)[0], -SURE, SURE) if self.odds else None

        curvature = (epsilon * student.curvature()[:, None]).numpy()
        head = student.head.numpy().copy()
        width = len(self.ends[0])
        head[..., 1 : 1 + width] *= student.units.numpy() * curvature
        head[..., 1 + width :] *= epsilon * LABEL_UNIT
        table = np.c_[head[..., 0].T, np.hstack(list(head[..., 1:]))]  # the logits, then the slopes
        weight = self.axes @ table[1:]
        # A product for each part of the terms spares joining them, which takes as long.
        heads = -self.centre @ weight
        labels = outputs - 1 - width
        parts = np.split(
            weight, [*np.cumsum([features, width, self._bump_count]), len(weight) - labels]
        )
        for part, own in zip((x, start, bumps, hidden, odds), parts, strict=True):
            heads = graph.affine(part, own, heads) if part else heads
        # Far out, the gates' shares and moves are mere guesses, which the stretch would multiply.
        # So they go back to their averages.
        remoteness = graph.input("remoteness", ["row", 1])
        is_number = np.tile(np.arange(outputs - 1) < width, (1, gates))
        fading = np.c_[np.ones((1, gates)), is_number] * np.sqrt(noise.growth.max()) / _MOST_MOVED
        excess = graph("Clip", graph("MatMul", remoteness, fading), 1.0)
        heads = graph("Add", graph("Div", heads, excess), table[0])
        ends = (0, gates), (gates, gates * outputs)
        logits, flat = (graph("Slice", heads, [first], [last], [1]) for first, last in ends)
        # The rotation stays apart from the rest, whose small terms it would swamp in float32.
        z = graph("MatMul", graph("Sub", start, student.centre), student.rotation())
        starts = [z, odds] if odds else [z]
        pulls = np.dstack(
            [student.gains().numpy() * curvature, epsilon * student.label_gain.numpy()]
        )
        flat = graph(
            "Add", flat, graph("Mul", graph("Concat", *starts * gates, axis=1), pulls.ravel())
        )

        if odds:
            # Away from the pairs, x says less and less of the labels.
            doubts = ~is_number * _DOUBT
            squares = graph.affine(graph("Mul", remoteness, remoteness), doubts, 1.0)
            flat = graph("Div", flat, graph("Sqrt", squares))
        scales = noise.emit(graph, graph("Concat", x, mean, axis=1), remoteness)
        return graph.finish(
            {
                "gates": logits,
                "slopes": graph("Reshape", flat, [0, gates, outputs - 1]),
                "offsets": graph("Sub", mean, graph("Mul", scales, start)),
                "scales": scales,
            }
        )
