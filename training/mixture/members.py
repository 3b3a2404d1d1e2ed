"""The members of one setting, in the coordinates in which they train well.

The potential is a mixture (π_n, μ_n, P_n⁻¹) times exp(−zᵀΛz/2), and the network gives each gate an
aim t_m, with a_m = Λ t_m. So a gate's density is the mixture times a Gaussian window at t_m.
"""

import copy

import torch
from torch import Tensor, nn

from fewpair.model.file.graph import Graph
from fewpair.training.mixture.closed_form import Cost, Potential
from fewpair.training.mixture.clusters import MIN_VARIANCE
from fewpair.training.mixture.coordinates import Coordinates
from fewpair.training.mixture.networks import StackedNetwork
from fewpair.training.mixture.settings import Setting

_MAX_LOG_CURVATURE = 12.0


def windowed(clusters: Potential, curvature: Tensor) -> Potential:
    """The mixture times exp(−zᵀΛz/2), for Λ [member, gate, y]. Its terms need float64."""
    means, precisions = clusters.means.double(), 1 / clusters.covariances.double()
    variances = 1 / (precisions + curvature.double()[:, :, None])
    kept = variances * precisions
    terms = kept.log() + (kept - 1) * precisions * means.square()
    return Potential(clusters.log_weights + terms.sum(dim=3) / 2, kept * means, variances)


class Members(nn.Module):
    """Inputs are [member, row, feature + y]: the features, then the start's prediction of u."""

    centres: Tensor
    rotations: Tensor
    gains: Tensor
    units: Tensor

    def __init__(
        self,
        setting: Setting,
        features: int,
        coordinates: Coordinates,
        clusters: Potential,
        generator: torch.Generator,
    ) -> None:
        super().__init__()
        self.setting, self.features = setting, features
        members, self.width = coordinates.centres.shape
        residual = torch.tensor(coordinates.residual_variances, dtype=torch.float32)[:, None]
        residual = residual.clamp(max=setting.widest)
        self.register_buffer("centres", torch.tensor(coordinates.centres)[:, None].float())
        self.register_buffer("rotations", torch.tensor(coordinates.rotations).float())
        # With a standard normal mixture, a window at ŷ / (1 − s²) gives the regression itself.
        self.register_buffer("gains", 1 / (1 - residual))
        self.register_buffer("units", residual.sqrt())
        self.log_curvature = nn.Parameter(torch.log(1 / residual - 1))
        self.start_gain = nn.Parameter(torch.zeros_like(residual))
        self.logits = nn.Parameter(clusters.log_weights.float().cpu().clone())
        self.means = nn.Parameter(clusters.means.float().cpu().clone())
        self.log_variances = nn.Parameter(clusters.covariances.float().cpu().log())
        sizes = [features, *setting.hidden, setting.gates * (self.width + 1)]
        self.network = StackedNetwork(members, sizes, setting.scatter, generator)

    def rotate(self, transformed: Tensor) -> Tensor:
        return (transformed - self.centres) @ self.rotations

    def _curvature(self) -> Tensor:
        return self.log_curvature.clamp(max=_MAX_LOG_CURVATURE).exp()

    def _gain(self) -> Tensor:
        return self.gains * (1 + self.start_gain * self.units)

    def sharpened(self, factor: float) -> "Members":
        """A copy with Λ times `factor`: narrower windows on the same mixture of y."""
        sharp, before = copy.deepcopy(self), self._curvature()
        sharp.log_curvature.copy_(torch.log(before * factor))
        # A narrower window pulls harder, so its aim moves in to keep the mean where it was.
        pull, gain = (1 + 1 / sharp._curvature()) / (1 + 1 / before), self._gain()
        sharp.start_gain.zero_()
        sharp.gains, sharp.units = gain * pull, self.units * pull
        return sharp

    def potential(self) -> Potential:
        variances = self.log_variances.exp().clamp(min=MIN_VARIANCE)
        clusters = Potential(self.logits.log_softmax(dim=2), self.means, variances)
        return windowed(clusters, self._curvature())

    def cost(self, inputs: Tensor, potential: Potential) -> Cost:
        """The gates are v_m under `inverse-ot`. Otherwise they are shares, so that Z(x) is 1."""
        gates = self.setting.gates
        outputs = self.network(inputs[..., : self.features])
        start = self.rotate(inputs[..., self.features :]) * self._gain()
        corrections = outputs[..., gates:].unflatten(2, (gates, self.width)).transpose(1, 2)
        aims = start[:, None] + corrections * self.units[:, None]
        log_gates = outputs[..., :gates].mT.log_softmax(dim=1).double()
        slopes = aims.double() * self._curvature().double()[:, None]
        if self.setting.objective == "inverse-ot":
            return Cost(log_gates, slopes)
        return potential.normalised(log_gates, slopes)

    def log_prob(self, inputs: Tensor, z: Tensor, potential: Potential) -> Tensor:
        """log π(z|x) [member, row]"""
        cost = self.cost(inputs, potential)
        if self.setting.objective == "inverse-ot":
            return potential.log_prob(cost, z.double())
        return potential.exponent(cost, z.double()[:, :, None])[..., 0]

    def emit(self, graph: Graph, features: str, start: str, epsilon: float) -> tuple[str, str]:
        """Gate logits [member, row, gate], and slopes ε Λ t_m [member, row, gate · y]."""
        gates, curvature = self.setting.gates, epsilon * self._curvature()
        outputs = self.network.emit(graph, features)
        logits = graph("Gather", outputs, torch.arange(gates), axis=2)
        corrections = graph("Gather", outputs, gates + torch.arange(gates * self.width), axis=2)
        corrections = graph("Mul", corrections, (self.units * curvature).repeat(1, 1, gates))
        centred = graph("Sub", start, self.centres)
        slopes = graph("MatMul", centred, self.rotations * self._gain() * curvature)
        return logits, graph("Add", graph("Concat", *[slopes] * gates, axis=2), corrections)
