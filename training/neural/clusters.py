"""The start's view of y alone: principal axes, and a Gaussian mixture with full covariances."""

from typing import NamedTuple

import numpy as np
import torch

from fewpair.model.arrays import Floats

_AXIS_ROWS = 4000
_CLUSTER_ROWS = 10_000
_HARD_ROUNDS, _SOFT_ROUNDS = 10, 12
_ROWS_A_COMPONENT = 30
# Each covariance is pulled towards the pooled one as if by this many rows.
_PRIOR_ROWS = 1.0
# A smaller component would be little more than a copy of its rows.
_FEWEST_ROWS = 8


class Clusters(NamedTuple):
    log_weights: Floats  # [component]
    means: Floats  # [component, z]
    covariances: Floats  # [component, z, z]


def fit_clusters(z: Floats, components: int, rng: np.random.Generator) -> Clusters:
    """k-means, then expectation maximisation."""
    points = torch.tensor(rng.permutation(z)[:_CLUSTER_ROWS], dtype=torch.float32)
    rows, width = points.shape
    means = points[: max(1, min(components, rows // _ROWS_A_COMPONENT))]
    floor = (1e-4 * float(points.var(dim=0).mean()) + 1e-6) * torch.eye(width)
    for _ in range(_HARD_ROUNDS):
        nearest = torch.cdist(points, means).argmin(dim=1)
        shares = _without_small(torch.nn.functional.one_hot(nearest).float())
        means = shares.T @ points / shares.sum(dim=0)[:, None]
    for _ in range(_SOFT_ROUNDS):
        counts = shares.sum(dim=0)
        means = shares.T @ points / counts[:, None]
        scatters = torch.stack(
            [_scatter(points, *each) for each in zip(means, shares.T, strict=True)]
        )
        pooled = scatters.sum(dim=0) / rows
        pooled = pooled.lerp(pooled.diag().diag(), (width / (rows + width)) ** 2)
        covariances = (scatters + _PRIOR_ROWS * pooled) / (counts[:, None, None] + _PRIOR_ROWS)
        covariances = (covariances + covariances.mT) / 2 + floor
        roots = torch.linalg.cholesky(covariances.double())
        whitening = roots.inverse().mT.float()
        distances = [
            ((points - m) @ w).square().sum(dim=1) for m, w in zip(means, whitening, strict=True)
        ]
        log_weights = counts.log() - roots.diagonal(dim1=1, dim2=2).log().sum(dim=1).float()
        shares = _without_small((log_weights - torch.stack(distances, dim=1) / 2).softmax(dim=1))
    fitted = (counts / counts.sum()).log(), means, covariances
    return Clusters(*(each.double().numpy() for each in fitted))


def _without_small(shares: torch.Tensor) -> torch.Tensor:
    counts = shares.sum(dim=0)
    return shares[:, counts >= counts.max().clamp(max=_FEWEST_ROWS)]


def _scatter(points: torch.Tensor, mean: torch.Tensor, shares: torch.Tensor) -> torch.Tensor:
    own = shares > 1e-4
    gaps = points[own] - mean
    return (gaps * shares[own, None]).T @ gaps
