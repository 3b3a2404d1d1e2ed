"""Each member's initial potential: a mixture of diagonal Gaussians and tables of labels."""

import numpy as np
import torch
from torch import Tensor

from fewpair.training.mixture.closed_form import Potential
from fewpair.training.stats.em import Prior, fit_diagonal

MIN_VARIANCE = 1e-4
_PRIOR = Prior(rows=3.0, floors=MIN_VARIANCE)
_ROUNDS = 35


def fit_clusters(points: Tensor, components: int, sizes: tuple[int, ...] = ()) -> Potential:
    """`points` is [member, row, y + label], in random order and with y about white."""
    members = [
        fit_diagonal(rows, components, _PRIOR, _ROUNDS, sum(sizes)) for rows in points.cpu().numpy()
    ]
    fields = ((m.log_weights, m.means, m.covariances, np.log(m.probabilities)) for m in members)
    log_weights, means, variances, log_probabilities = (
        torch.tensor(np.stack(each)[:, None]).to(points) for each in zip(*fields, strict=True)
    )
    return Potential(log_weights, means, variances).labelled(log_probabilities, sizes)
