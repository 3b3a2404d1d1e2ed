"""The members of one setting, in the coordinates in which they train well.

The potential is a mixture (π_n, μ_n, P_n⁻¹) times exp(−zᵀΛz/2), and the network gives each gate a
target t_m, with a_m = Λ t_m. So a gate's density is the mixture times a Gaussian window at t_m.
"""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from fewpair.training.graph import Graph
from fewpair.training.mixture.closed_form import Cost, Potential, log_normals
from fewpair.training.mixture.clusters import MIN_VARIANCE
from fewpair.training.mixture.coordinates import Coordinates
from fewpair.training.mixture.networks import StackedNetwork
from fewpair.training.mixture.settings import Setting

_MAX_LOG_CURVATURE = 12.0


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
        self.log_variances = nn.Parameter(clusters.variances.float().cpu().log())
        sizes = [features, *setting.hidden, setting.gates * (self.width + 1)]
        self.network = StackedNetwork(members, sizes, setting.scatter, generator)

    def rotate(self, transformed: Tensor) -> Tensor:
        return (transformed - self.centres) @ self.rotations

    def _curvature(self) -> Tensor:
        return self.log_curvature.clamp(max=_MAX_LOG_CURVATURE).exp()

    def _gain(self) -> Tensor:
        return self.gains * (1 + self.start_gain * self.units)

    def _variances(self) -> Tensor:
        return self.log_variances.exp().clamp(min=MIN_VARIANCE)

    def sharpened(self, factor: float) -> "Members":
        """A copy with Λ times `factor`: narrower windows on the same mixture of y."""
        sharp, before = copy.deepcopy(self), self._curvature()
        sharp.log_curvature.copy_(torch.log(before * factor))
        # A narrower window pulls harder, so its target moves in to keep the mean where it was.
        pull, gain = (1 + 1 / sharp._curvature()) / (1 + 1 / before), self._gain()
        sharp.start_gain.zero_()
        sharp.gains, sharp.units = gain * pull, self.units * pull
        return sharp

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Log gates [member, row, gate] and targets [member, row, gate, y]."""
        gates = self.setting.gates
        outputs = self.network(inputs[..., : self.features])
        start = self.rotate(inputs[..., self.features :]) * self._gain()
        corrections = outputs[..., gates:].unflatten(2, (gates, self.width))
        targets = start[:, :, None] + corrections * self.units[:, None]
        return outputs[..., :gates].log_softmax(dim=2), targets

    def log_mixture(self, z: Tensor) -> Tensor:
        terms = log_normals(z, self.means, self._variances())
        return (terms + self.logits.log_softmax(dim=1)[:, None]).logsumexp(dim=2)

    def windows(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each window's log height, such that Z(x) = 1; the targets; and the curvature Λ."""
        log_gates, targets = self(inputs)
        curvature = self._curvature()
        blurred = log_normals(targets.flatten(1, 2), self.means, self._variances() + 1 / curvature)
        masses = (blurred + self.logits.log_softmax(dim=1)[:, None]).logsumexp(dim=2)
        volume = torch.log(2 * torch.pi / curvature).sum(dim=2, keepdim=True) / 2
        return log_gates - masses.view_as(log_gates) - volume, targets, curvature

    def log_prob(self, inputs: Tensor, z: Tensor) -> Tensor:
        """log π(z|x) [member, row]"""
        if self.setting.objective == "inverse-ot":
            return self.potential().log_prob(self.cost(inputs), z.double()).to(z.dtype)
        heights, targets, curvature = self.windows(inputs)
        squares = ((z[:, :, None] - targets).square() * curvature[:, None]).sum(dim=3)
        return self.log_mixture(z) + (heights - squares / 2).logsumexp(dim=2)

    def log_marginal(self, inputs: Tensor, z: Tensor) -> Tensor:
        """log of the mean over the inputs' rows of π(z|x), for each row of z."""
        heights, targets, curvature = self.windows(inputs)
        targets = targets.flatten(1, 2)
        slopes = targets * curvature
        offsets = heights.flatten(1) - (slopes * targets).sum(dim=2) / 2
        total = _LogSumExpOfProducts.apply(z, slopes, offsets)
        rows = torch.tensor(float(inputs.shape[1]))
        return self.log_mixture(z) + total - (z.square() * curvature).sum(dim=2) / 2 - rows.log()

    def cost(self, inputs: Tensor) -> Cost:
        """v_m as the gates stand, which is what the inverse-ot objective trains."""
        log_gates, targets = self(inputs)
        return Cost(log_gates.double(), targets.double() * self._curvature().double()[:, None])

    def potential(self) -> Potential:
        """w_n, b_n and B_n, in float64 because their terms nearly cancel."""
        means, precisions = self.means.double(), 1 / self._variances().double()
        variances = 1 / (precisions + self._curvature().double())
        shrunk = variances * precisions * means
        terms = torch.log(variances * precisions) + (shrunk - means) * precisions * means
        return Potential(self.logits.double().log_softmax(1) + terms.sum(2) / 2, shrunk, variances)

    def emit(self, graph: Graph, features: str, start: str, members: str, epsilon: float) -> bytes:
        """Finish the graph: gate logits, and slopes ε Λ t_m."""
        gates, curvature = self.setting.gates, epsilon * self._curvature()
        outputs = self.network.emit(graph, features, members)

        def own(weights: Tensor) -> str:
            return graph("Gather", weights, members)

        logits = graph("Gather", outputs, torch.arange(gates), axis=2)
        corrections = graph("Gather", outputs, gates + torch.arange(gates * self.width), axis=2)
        corrections = graph("Mul", corrections, own((self.units * curvature).repeat(1, 1, gates)))
        centred = graph("Sub", start, own(self.centres))
        slopes = graph("MatMul", centred, own(self.rotations * self._gain() * curvature))
        slopes = graph("Add", graph("Concat", *[slopes] * gates, axis=2), corrections)
        return graph.finish({"gates": logits, "slopes": slopes})


class _LogSumExpOfProducts(torch.autograd.Function):
    """log Σ_j exp(⟨z_i, slope_j⟩ + offset_j), with no gradient for z.

    This is most of a step's time; autograd's version makes four passes where this makes one.
    """

    @staticmethod
    def forward(ctx: torch.autograd.function.FunctionCtx, *inputs: Tensor) -> Tensor:
        z, slopes, offsets = inputs
        terms = torch.baddbmm(offsets[:, None], z, slopes.mT)
        peak = terms.amax(dim=2, keepdim=True)
        # The clamp keeps exp out of denormal numbers, which are many times slower.
        totals = terms.sub_(peak).clamp_(min=-40).exp_().sum(dim=2, keepdim=True)
        ctx.save_for_backward(z, terms, totals)
        return (totals.log() + peak)[..., 0]

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[None, Tensor, Tensor]:
        z, terms, totals = ctx.saved_tensors
        weights = grads[0][..., None] / totals
        both = (torch.cat([z * weights, weights], dim=2).mT @ terms).mT
        return None, both[..., :-1], both[..., -1]
