"""A diagonal Gaussian mixture for each member, by expectation maximisation."""

import torch
from torch import Tensor

from fewpair.training.mixture.closed_form import Potential

_ITERATIONS = 40
# Each variance is pulled towards that of the others as if by this many rows.
_PRIOR_ROWS = 3.0
MIN_VARIANCE = 1e-4


def fit_clusters(points: Tensor, components: int) -> Potential:
    """`points` is [member, row, y], in random order and about white."""
    means = points[:, :components]
    variances = torch.ones_like(means)
    log_weights = points.new_zeros(means.shape[:2])
    powers = torch.cat([points, points.square()], dim=2)
    for iteration in range(_ITERATIONS if components > 1 else 1):
        terms = Potential(log_weights[:, None], means[:, None], variances[:, None]).log_components(
            points
        )[:, 0]
        # The first rounds are k-means, which spreads the components over the data.
        hard = iteration < 5
        shares = (terms * (50 if hard else 1)).softmax(dim=2)
        counts = shares.sum(dim=1)[..., None] + 1e-3
        means, squares = (shares.mT @ powers / counts).chunk(2, dim=2)
        if not hard or components == 1:
            scatter = (squares - means.square()).clamp(min=0) * counts
            pooled = scatter.sum(dim=1, keepdim=True) / points.shape[1]
            variances = (scatter + _PRIOR_ROWS * pooled) / (counts + _PRIOR_ROWS) + MIN_VARIANCE
            log_weights = (counts[..., 0] + 1).log().log_softmax(dim=1)
    return Potential(log_weights[:, None], means[:, None], variances[:, None])
