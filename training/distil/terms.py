"""The fixed terms of x that the served gates and slopes are linear in, and the served network."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from fewpair.model.arrays import Floats
from fewpair.model.file.graph import Graph
from fewpair.training.distil.served_mean import ServedMean
from fewpair.training.distil.student import Inputs, Student
from fewpair.training.mixture.fold_models import LABEL_UNIT
from fewpair.training.mixture.networks import StackedNetwork
from fewpair.training.regression.mean import MAX_LOG_ODDS
from fewpair.training.scale.scale import Scale

_RBF_TERMS, _MAX_TERMS, _ROWS_PER_TERM = 24, 200, 10
_LEAST_VARIANCE = 1e-6
# The RBFs rank last: without all the other terms, the student could not start as its teacher.
_RBF_SCALE = 0.02


@dataclass(frozen=True)
class Terms:
    """The leading principal components of the features, the mean, its RBFs and a hidden layer.

    Each is held within the range that training saw, so that far out the mixture keeps its shape.
    """

    mean: ServedMean
    odds: ServedMean | None  # of the labels
    hidden: StackedNetwork | None  # the teacher's network, of which the first fold's counts
    y_ends: Floats  # [2, y]
    centre: Floats  # [raw term]
    axes: Floats  # [raw term, term]
    ends: Floats  # [2, term]

    @staticmethod
    def of(
        mean: ServedMean,
        odds: ServedMean | None,
        network: StackedNetwork,
        x: Floats,
        y_ends: Floats,
    ) -> "Terms":
        unfitted = Terms(mean, odds, network if network.layers else None, y_ends, *np.zeros((3, 0)))
        raw = unfitted._raw(x)
        centre, scales = raw.mean(axis=0), np.ones(raw.shape[1])
        scales[x.shape[1] + y_ends.shape[1] :][: unfitted._rbfs] = _RBF_SCALE
        scaled = (raw - centre) * scales
        variances, axes = np.linalg.eigh(scaled.T @ scaled / len(raw))
        wanted = min(
            len(centre) - unfitted._rbfs + _RBF_TERMS, _MAX_TERMS, len(x) // _ROWS_PER_TERM
        )
        kept = np.flatnonzero(variances > _LEAST_VARIANCE)[-wanted:]
        axes = scales[:, None] * axes[:, kept] / np.sqrt(variances[kept])
        terms = (raw - centre) @ axes
        return replace(
            unfitted, centre=centre, axes=axes, ends=np.array([terms.min(0), terms.max(0)])
        )

    @property
    def _rbfs(self) -> int:
        """Those in float64 stay within the mean."""
        return 0 if self.mean.precise else len(self.mean.rbfs)

    def _raw(self, x: Floats) -> Floats:
        parts = [x, self.mean(x).clip(*self.y_ends)]
        if self._rbfs:
            parts.append(self.mean.rbfs(self.mean.inputs(x)))
        if self.hidden:
            parts.append(self.hidden.first_hidden(torch.tensor(x)).numpy())
        return np.hstack([*parts, self._odds(x)])

    def _odds(self, x: Floats) -> Floats:
        return self.odds(x).clip(-MAX_LOG_ODDS, MAX_LOG_ODDS) if self.odds else x[:, :0]

    def inputs(self, x: Floats, device: torch.device | str = "cpu") -> Inputs:
        terms = np.c_[np.ones(len(x)), ((self._raw(x) - self.centre) @ self.axes).clip(*self.ends)]
        parts = terms, self.mean(x).clip(*self.y_ends), self._odds(x)
        return Inputs(*(torch.tensor(each, device=device) for each in parts))

    def network(self, student: Student, scale: Scale, features: int, epsilon: float) -> bytes:
        graph, (gates, _, outputs) = Graph(), student.head.shape
        width = self.y_ends.shape[1]
        x = graph.input("features", ["row", features])
        mean, rbfs = self.mean.emit(graph, x)
        held_mean = graph.clip(mean, *self.y_ends)
        hidden = self.hidden.emit_first_hidden(graph, x) if self.hidden else None
        odds = None
        if self.odds:
            odds = graph.clip(self.odds.emit(graph, x)[0], -MAX_LOG_ODDS, MAX_LOG_ODDS)

        curvature = (epsilon * student.curvature()[:, None]).numpy()
        head = student.head.numpy().copy()
        head[..., 1 : 1 + width] *= student.units.numpy() * curvature
        head[..., 1 + width :] *= epsilon * LABEL_UNIT
        table = np.c_[head[..., 0].T, np.hstack(list(head[..., 1:]))]  # the logits, then the slopes
        # A product for each part of the raw terms spares joining them, which takes as long.
        terms, labels = graph.constant(-self.centre @ self.axes), outputs - 1 - width
        starts = [*np.cumsum([features, width, self._rbfs]), len(self.axes) - labels]
        parts = x, held_mean, rbfs, hidden, odds
        for part, axes in zip(parts, np.split(self.axes, starts), strict=True):
            terms = graph.affine(part, axes, terms) if part else terms
        heads = graph.affine(graph.clip(terms, *self.ends), table[1:], table[0])
        ends = (0, gates), (gates, gates * outputs)
        logits, slopes = (graph("Slice", heads, [first], [last], [1]) for first, last in ends)

        # The rotation stays apart from the rest, whose small terms it would swamp in float32.
        z = graph("MatMul", graph("Sub", held_mean, student.centre), student.rotation())
        means = graph("Concat", *([z, odds] if odds else [z]) * gates, axis=1)
        gains = student.gains().numpy() * curvature, epsilon * student.label_gain.numpy()
        slopes = graph("Add", slopes, graph("Mul", means, np.dstack(gains).ravel()))
        scales = scale.emit(graph, x, mean, graph.input("variance", ["row", 1]))
        return graph.finish(
            {
                "gates": logits,
                "slopes": graph("Reshape", slopes, [0, gates, outputs - 1]),
                "offsets": graph("Sub", mean, graph("Mul", scales, held_mean)),
                "scales": scales,
            }
        )
