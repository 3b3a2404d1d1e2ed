"""The gates' masses in ONNX, for a network that gives the paper's v_m."""

import numpy as np

from fewpair.model.file.graph import Graph
from fewpair.model.mixture.covariances import Diagonal
from fewpair.model.mixture.labels import Labels, spans
from fewpair.model.mixture.potential import Potential


def log_masses(graph: Graph, log_v: str, slopes: str, potential: Potential, epsilon: float) -> str:
    """log Σ_n z_mn / Z [row, gate], where the gates share a potential.

    The terms nearly cancel, so they are summed in float64.
    """
    slopes, width = graph.cast(slopes, np.float64), len(potential.centre)
    numbers = graph("Slice", slopes, [0], [width], [2])
    diagonal = isinstance(potential.covariances, Diagonal)
    factors = [np.arange(width)] * 2 if diagonal else np.divmod(np.arange(width**2), width)
    squares = graph("Mul", *(graph("Gather", slopes, each, axis=2) for each in factors))
    table = np.c_[potential.covariances.terms[0] / (2 * epsilon), potential.means[0]].T / epsilon
    with graph.precision(np.float64):
        terms = graph.affine(
            graph("Concat", squares, numbers, axis=2), table, potential.log_weights
        )
        labels = potential.labels or Labels(np.zeros((0, 0)), ())
        for own in spans(labels.sizes):
            tilts = graph("Slice", slopes, [width + own.start], [width + own.stop], [2])
            tilts = graph("Mul", tilts, 1 / epsilon)
            total = graph("ReduceLogSumExp", tilts, [2])
            odds = np.exp(labels.log_odds[:, own]).T
            sums = graph.affine(graph("Exp", graph("Sub", tilts, total)), odds, 1e-300)
            terms = graph("Add", terms, graph("Add", graph("Log", sums), total))
    tilted = graph("ReduceLogSumExp", terms, [2], keepdims=0)
    masses = graph("Add", graph.cast(log_v, np.float64), tilted)
    return graph.cast(graph("Sub", masses, graph("ReduceLogSumExp", masses, [1])), np.float32)
