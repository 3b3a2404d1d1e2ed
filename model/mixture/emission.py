"""The gates' masses in ONNX, for a network that gives the paper's v_m."""

import numpy as np

from fewpair.model.file.graph import Graph
from fewpair.model.mixture.potential import Potential


def log_masses(graph: Graph, log_v: str, slopes: str, potential: Potential, epsilon: float) -> str:
    """log Σ_n z_mn / Z [row, gate], where the gates share a potential with diagonal covariances.

    The terms nearly cancel, so they are summed in float64.
    """
    slopes = graph.cast(slopes, np.float64)
    powers = graph("Concat", graph("Mul", slopes, slopes), slopes, axis=2)
    table = np.c_[potential.covariances.terms[0] / (2 * epsilon), potential.means[0]].T / epsilon
    table, log_weights = (
        graph.constant(each, np.float64) for each in (table, potential.log_weights)
    )
    tilted = graph("ReduceLogSumExp", graph.affine(powers, table, log_weights), [2], keepdims=0)
    masses = graph("Add", graph.cast(log_v, np.float64), tilted)
    return graph.cast(graph("Sub", masses, graph("ReduceLogSumExp", masses, [1])), np.float32)
