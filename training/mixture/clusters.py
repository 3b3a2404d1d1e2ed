"""A mixture of diagonal Gaussians and tables of labels for each member, by EM."""

import torch
from torch import Tensor

from fewpair.training.mixture.closed_form import Potential

_ITERATIONS = 40
# Each variance is pulled towards that of the others as if by this many rows.
_PRIOR_ROWS = 3.0
MIN_VARIANCE = 1e-4


def fit_clusters(points: Tensor, components: int, sizes: tuple[int, ...] = ()) -> Potential:
    """`points` is [member, row, y + label], in random order and with y about white."""
    width, labels = points.shape[2] - sum(sizes), sum(sizes)
    numbers, indicators = points.split([width, labels], dim=2)
    means, variances = numbers[:, :components], torch.ones_like(numbers[:, :components])
    log_weights = points.new_zeros(means.shape[:2])
    overall = indicators.mean(dim=1, keepdim=True) + 0.5 / points.shape[1]
    tallies = 4 * indicators[:, :components] + overall
    powers = torch.cat([numbers, numbers.square(), indicators], dim=2)

    def potential() -> Potential:
        clusters = Potential(log_weights[:, None], means[:, None], variances[:, None])
        return clusters.labelled(tallies.log()[:, None], sizes)

    for iteration in range(_ITERATIONS if components > 1 else 1):
        terms = potential().log_components(points)[:, 0]
        # The first rounds are k-means, which spreads the components over the data.
        hard = iteration < 5
        shares = (terms * (50 if hard else 1)).softmax(dim=2)
        counts = shares.sum(dim=1)[..., None] + 1e-3
        means, squares, found = (shares.mT @ powers / counts).split([width, width, labels], dim=2)
        tallies = found * counts + _PRIOR_ROWS * overall
        if not hard or components == 1:
            scatter = (squares - means.square()).clamp(min=0) * counts
            pooled = scatter.sum(dim=1, keepdim=True) / points.shape[1]
            variances = (scatter + _PRIOR_ROWS * pooled) / (counts + _PRIOR_ROWS) + MIN_VARIANCE
            log_weights = (counts[..., 0] + 1).log().log_softmax(dim=1)
    return potential()
