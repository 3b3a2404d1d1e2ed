"""Where a neural model's chains start: a Gaussian mixture of y, tilted towards x.

y = centre + z · axes, and z follows the mixture times exp(−½ ‖t(x) − z · directions‖²). That is
again a Gaussian mixture, whose covariances do not depend on x.
"""

from dataclasses import dataclass

import numpy as np

from fewpair.model.arrays import Floats, choose


@dataclass(frozen=True)
class ProposalParameters:
    centre: Floats  # [y]
    axes: Floats  # [z, y], orthonormal rows
    log_weights: Floats  # [component]
    means: Floats  # [component, z]
    covariances: Floats  # [component, z, z]
    directions: Floats  # [z, target]


class Proposal:
    """Raises LinAlgError unless every covariance is positive definite."""

    def __init__(self, parameters: ProposalParameters) -> None:
        covariances, directions = parameters.covariances, parameters.directions
        spreads = directions.T @ covariances @ directions + np.eye(directions.shape[1])
        roots = np.linalg.cholesky(spreads)
        tilted = np.linalg.inv(np.linalg.inv(covariances) + directions @ directions.T)
        self.centre = parameters.centre.astype(np.float32)
        self.axes = parameters.axes.astype(np.float32)
        self.means = parameters.means
        self.expected = parameters.means @ directions  # each component's mean of t
        self.whitening = np.linalg.inv(roots).mT
        self.gains = np.linalg.solve(spreads, directions.T @ covariances)
        self.log_weights = parameters.log_weights - np.linalg.slogdet(roots).logabsdet
        self.factors = np.ascontiguousarray(np.linalg.cholesky(tilted).mT, np.float32)

    def draw(self, targets: Floats, uniform: Floats, normal: Floats) -> Floats:
        """[draw, candidate, y] from t(x) [draw, target] and noise [draw, candidate(, z)]."""
        draws, candidates = uniform.shape
        residuals = targets - self.expected[:, None]
        logits = self.log_weights[:, None] - np.square(residuals @ self.whitening).sum(axis=2) / 2
        means = self.means[:, None] + residuals @ self.gains
        components = choose(logits.repeat(candidates, axis=1), uniform.ravel())
        normal = normal.reshape(draws * candidates, -1)
        z = np.empty_like(normal)
        for component in np.unique(components):
            at = np.flatnonzero(components == component)
            z[at] = means[component, at // candidates] + normal[at] @ self.factors[component]
        y = z @ self.axes
        y += self.centre
        return y.reshape(draws, candidates, -1)
