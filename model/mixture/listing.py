"""A mixture's Gaussians written out, in the form that `Conditional.mixture` gives."""

from collections.abc import Iterator

import numpy as np

from fewpair.model.distribution.contract import Gaussians
from fewpair.model.mixture.covariances import Diagonal
from fewpair.model.mixture.mixture import Part


def by_rotation(part: Part) -> Iterator[Gaussians]:
    """A stretch gives each row a rotation of its own, in which the other rows have no weight."""
    for each in _unstretched(part):
        if part.stretch is None:
            yield each
            continue
        scales, offsets = part.stretch.scales, part.stretch.offsets
        means = each.means * scales[:, None] + offsets[:, None]
        for scale, own in zip(scales, np.eye(len(scales))[..., None], strict=True):
            rotation = each.rotation / scale[:, None]
            yield Gaussians(each.weights * own, means, each.variances, rotation)


def _unstretched(part: Part) -> Iterator[Gaussians]:
    """Diagonal covariances share their potential's rotation. A full one has its own axes."""
    potential, rows = part.potential, part.gates.shape[1]
    if not isinstance(potential.covariances, Diagonal):
        for log_weights, means, covariance in zip(*part.listed(), strict=True):
            variances, axes = np.linalg.eigh(covariance)
            yield Gaussians(np.exp(log_weights)[:, None], means.T[:, None], variances[None], axes)
        return
    width, own = len(potential.centre), potential.covariances.values
    z = potential.means + own * part.slopes.transpose(2, 0, 1)[:, :, None]
    means = z.reshape(rows, -1, width) @ potential.unrotation + potential.centre
    variances = np.broadcast_to(own, z.shape[1:])
    yield Gaussians(
        weights=np.multiply.outer(potential.spread_shares, part.weights()).reshape(-1, rows).T,
        means=np.tile(means, (len(potential.factors), 1)),
        variances=np.multiply.outer(potential.factors, variances).reshape(-1, width),
        rotation=potential.rotation,
    )
