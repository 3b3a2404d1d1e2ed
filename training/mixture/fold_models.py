"""One configuration's model for each fold, in the coordinates in which they train well.

The potential is a mixture (π_n, μ_n, P_n⁻¹) times exp(−zᵀΛz/2), and the network gives each gate a
target t_m, with a_m = Λ t_m. So a gate's density is the mixture times a Gaussian window at t_m.
"""

import torch
from torch import Tensor, nn

from fewpair.model.arrays import Floats
from fewpair.model.mixture.mixture import Part
from fewpair.training.mixture.closed_form import Cost, Potential
from fewpair.training.mixture.clusters import MIN_VARIANCE
from fewpair.training.mixture.configurations import Configuration
from fewpair.training.mixture.coordinates import Coordinates
from fewpair.training.mixture.networks import StackedNetwork

MAX_LOG_CURVATURE = 23.0
_LABEL_GAIN, LABEL_UNIT = 0.7, 0.5


def windowed(
    log_weights: Tensor, means: Tensor, precisions: Tensor, curvature: Tensor
) -> Potential:
    """The mixture times exp(−zᵀΛz/2), for Λ [fold, gate, y]. P_n are diagonal or full."""
    if precisions.dim() == means.dim():
        covariances = 1 / (precisions + curvature[:, :, None])
        pulls, kept = precisions * means, covariances * precisions
        moved, shrinkage = kept * means, kept.log().sum(dim=3)
    else:
        sharper = precisions + curvature.diag_embed()[:, :, None]
        covariances, pulls = sharper.inverse(), (precisions @ means[..., None])[..., 0]
        moved, shrinkage = (
            (covariances @ pulls[..., None])[..., 0],
            precisions.logdet() - sharper.logdet(),
        )
    terms = shrinkage + ((moved - means) * pulls).sum(dim=3)
    return Potential(log_weights + terms / 2, moved, covariances)


class FoldModels(nn.Module):
    """Inputs are [fold, row, feature + y + label]: the features, the mean and the log odds.

    All is in float64, because the potential's terms nearly cancel.
    """

    centres: Tensor
    rotations: Tensor
    gains: Tensor
    units: Tensor

    def __init__(
        self,
        configuration: Configuration,
        features: int,
        coordinates: Coordinates,
        clusters: Potential,
        generator: torch.Generator,
    ) -> None:
        super().__init__()
        self.configuration, self.features = configuration, features
        folds, self.width = coordinates.centres.shape
        residual = torch.tensor(coordinates.residual_variances)[:, None]
        residual = residual.clamp(max=configuration.widest)
        self.register_buffer("centres", torch.tensor(coordinates.centres)[:, None])
        self.register_buffer("rotations", torch.tensor(coordinates.rotations))
        # With a standard normal mixture, a window at ŷ / (1 − s²) gives the regression itself.
        self.register_buffer("gains", 1 / (1 - residual))
        self.register_buffer("units", residual.sqrt())
        self.log_curvature = nn.Parameter(torch.log(1 / residual - 1))
        self.mean_gain = nn.Parameter(torch.zeros_like(residual))
        self.logits = nn.Parameter(clusters.log_weights.double().cpu().clone())
        self.means = nn.Parameter(clusters.means.double().cpu().clone())
        self.log_variances = nn.Parameter(clusters.covariances.double().cpu().log())
        self.sizes, self.labels = clusters.sizes, sum(clusters.sizes)
        odds = self.means[..., :0] if clusters.log_odds is None else clusters.log_odds
        self.label_logits = nn.Parameter(odds.detach().double().cpu().clone())
        # Through the components, the other columns already tell part of what x does of a label.
        first = 1.0 if self.logits.shape[2] == 1 else _LABEL_GAIN
        self.label_gain = nn.Parameter(torch.full((folds, 1, len(self.sizes)), first).double())
        sizes = [
            features,
            *configuration.hidden,
            configuration.gates * (self.width + self.labels + 1),
        ]
        self.network = StackedNetwork(folds, sizes, configuration.scatter, generator).double()

    @property
    def components(self) -> int:
        return self.logits.shape[2]

    def rotate(self, transformed: Tensor) -> Tensor:
        """Anything that follows u stays as it is."""
        z = (transformed[..., : self.width] - self.centres) @ self.rotations
        if transformed.shape[-1] == self.width:
            return z
        return torch.cat([z, transformed[..., self.width :].expand(*z.shape[:2], -1)], dim=2)

    def label_gains(self) -> Tensor:
        counts = torch.tensor(self.sizes, dtype=torch.long, device=self.label_gain.device)
        return self.label_gain.repeat_interleave(counts, dim=2)

    def curvature(self) -> Tensor:
        return self.log_curvature.clamp(max=MAX_LOG_CURVATURE).exp()

    def gain(self) -> Tensor:
        # Never negative. An out-of-fold mean is low where its own fold is high, and a model that
        # learned that would seem to predict noise.
        return self.gains * (self.mean_gain * self.units).exp()

    def potential(self) -> Potential:
        precisions = 1 / self.log_variances.exp().clamp(min=MIN_VARIANCE)
        numbers = windowed(self.logits.log_softmax(dim=2), self.means, precisions, self.curvature())
        return numbers.labelled(self.label_logits, self.sizes)

    def cost(self, inputs: Tensor, potential: Potential) -> Cost:
        """The gates are v_m under `inverse-ot`. Otherwise they are shares, so that Z(x) is 1."""
        gates = self.configuration.gates
        outputs = self.network(inputs[..., : self.features])
        mean = self.rotate(inputs[..., self.features : self.features + self.width]) * self.gain()
        corrections = outputs[..., gates:].unflatten(2, (gates, -1)).transpose(1, 2)
        targets = mean[:, None] + corrections[..., : self.width] * self.units[:, None]
        log_gates = outputs[..., :gates].mT.log_softmax(dim=1)
        slopes = targets * self.curvature()[:, None]
        if self.sizes:
            odds = (inputs[..., -self.labels :] * self.label_gains())[:, None]
            slopes = torch.cat([slopes, odds + LABEL_UNIT * corrections[..., self.width :]], dim=3)
        if self.configuration.objective == "inverse-ot":
            return Cost(log_gates, slopes)
        return potential.normalised(log_gates, slopes)

    def log_prob(self, inputs: Tensor, z: Tensor, potential: Potential) -> Tensor:
        """log π(z|x) [fold, row]"""
        cost = self.cost(inputs, potential)
        if self.configuration.objective == "inverse-ot":
            return potential.log_prob(cost, z)
        return potential.exponent(cost, z[:, :, None])[..., 0]

    def shares_and_slopes(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Log shares [fold, gate, row] and slopes [fold, gate, row, y]."""
        potential = self.potential()
        cost = self.cost(inputs, potential)
        return (cost.log_v + potential.log_masses(cost.slopes)).log_softmax(dim=1), cost.slopes

    def parts(self, inputs: Floats) -> list[Part]:
        """Each fold's mixture at the same rows, as the served code has one."""
        rows, potential = torch.tensor(inputs).expand(len(self.centres), -1, -1), self.potential()
        gates, slopes = self.shares_and_slopes(rows)
        potentials = [
            potential.served(fold, centre[0].numpy(), rotation.numpy())
            for fold, (centre, rotation) in enumerate(
                zip(self.centres, self.rotations, strict=True)
            )
        ]
        return list(map(Part, potentials, gates.numpy(), slopes.mT.contiguous().numpy()))
