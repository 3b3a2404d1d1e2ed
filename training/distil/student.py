"""The served model in torch: one potential, and a window of its own curvature for each gate.

Its network is a linear map of fixed terms, so the ensemble's heaviest member gives its first
weights by least squares, and few steps are left to take.
"""

import copy
import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from fewpair.model.arrays import Floats
from fewpair.model.mixture import potential as served
from fewpair.training.mixture.closed_form import Potential
from fewpair.training.mixture.fold_models import LABEL_UNIT, MAX_LOG_CURVATURE, windowed
from fewpair.training.mixture.member import Member

_MAX_ROTATED = 128  # columns: the rotation's determinant costs their cube
_TAIL_SHARE = 0.04


@dataclass(frozen=True)
class Inputs:
    terms: Tensor  # [row, term]: white, with a 1 first
    mean: Tensor  # [row, y]: of u, held within its ends
    odds: Tensor  # [row, label]

    def __getitem__(self, rows: Tensor | slice) -> "Inputs":
        return Inputs(self.terms[rows], self.mean[rows], self.odds[rows])


class Student(nn.Module):
    """All in float64."""

    centre: Tensor
    first_rotation: Tensor
    first_gain: Tensor
    units: Tensor

    def __init__(self, teacher: Member, teacher_inputs: Floats, inputs: Inputs) -> None:
        """It starts as the teacher's first fold model, with one more gate for the tails."""
        super().__init__()
        models = teacher.models
        self.register_buffer("centre", models.centres[0].clone())
        self.register_buffer("first_rotation", models.rotations[0].clone())
        self.register_buffer("first_gain", models.gain()[0])
        self.register_buffer("units", models.units[0].clone())
        self._first_volume = float(torch.linalg.slogdet(self.first_rotation).logabsdet)
        width, gates = models.width, models.configuration.gates
        # The gates' variances start at quantiles of the teacher's scale mixture. A lone Gaussian
        # gets a twin, since it has no other way to change its shape.
        levels = [0.25, 0.75] if gates * models.logits.shape[2] == 1 else [0.5] * gates
        factors, weights = np.transpose([(each.factor, each.weight) for each in teacher.spreads])
        cumulative = (weights.cumsum() - weights / 2) / weights.sum()
        quantiles = np.interp([*levels, 1 - _TAIL_SHARE / 2], cumulative, np.log(factors))
        log_factors = torch.tensor(quantiles)[:, None]
        self.gates = len(log_factors)
        self.log_curvature = nn.Parameter(models.curvature()[0].log() - log_factors)
        self.log_widths = nn.Parameter(log_factors)
        self.gain = nn.Parameter(torch.zeros(self.gates, 1, width).double())
        self.rotation_change = nn.Parameter(torch.zeros(width, width).double())
        self.logits = nn.Parameter(models.logits[0, 0].clone())
        self.means = nn.Parameter(models.means[0, 0].clone())
        self.log_variances = nn.Parameter(models.log_variances[0, 0].clone())
        self.sizes = models.sizes
        self.label_logits = nn.Parameter(models.label_logits[0, 0].clone())
        self.label_gain = nn.Parameter(models.label_gains()[:1].repeat(self.gates, 1, 1))
        # With full covariances: each cluster's Cholesky off-diagonals.
        self.off_diagonals: nn.Parameter | None = None

        rows = torch.tensor(teacher_inputs).expand(len(models.centres), -1, -1)
        log_shares, slopes = (each[0] for each in models.shares_and_slopes(rows))
        shares, targets = log_shares.exp(), slopes.clone()
        targets[..., :width] /= models.curvature()[0]
        targets = torch.cat(
            [targets.expand(self.gates - 1, -1, -1), (shares[..., None] * targets).sum(0)[None]]
        )
        logits = (log_shares - log_shares.mean(dim=0)).expand(self.gates - 1, -1)
        tail = math.log(_TAIL_SHARE) + logits.logsumexp(dim=0)[None]
        moves = (
            targets[..., :width] - models.rotate(inputs.mean)[0] * self.first_gain
        ) / self.units
        tilts = (targets[..., width:] - inputs.odds * self.label_gain.detach()) / LABEL_UNIT
        outputs = torch.cat([torch.cat([logits, tail])[..., None], moves, tilts], dim=2)
        self.head = nn.Parameter(
            inputs.terms.T @ outputs / len(inputs.terms)
        )  # [gate, term, 1 + y]

    def grown(self, components: int, full: bool, generator: torch.Generator) -> "Student":
        """A copy with its heaviest clusters split in two until there are enough."""
        grown = copy.deepcopy(self)
        parameters = self.logits, self.means, self.log_variances, self.label_logits
        logits, means, logs, odds = (each.detach().clone() for each in parameters)
        while len(logits) < components:
            split = logits.argsort(descending=True)[: components - len(logits)]
            steps = torch.randn(means[split].shape, generator=generator).to(means)
            steps *= 0.5 * (logs[split] / 2).exp() / math.sqrt(means.shape[1])
            logits[split] -= math.log(2)
            means[split] -= steps
            means = torch.cat([means, means[split] + 2 * steps])
            logits, logs = torch.cat([logits, logits[split]]), torch.cat([logs, logs[split]])
            moves = torch.randn(odds[split].shape, generator=generator).to(odds)
            odds = torch.cat([odds, odds[split] + 0.5 * moves])
        grown.label_logits = nn.Parameter(odds)
        grown.logits, grown.means, grown.log_variances = map(nn.Parameter, (logits, means, logs))
        if full or self.off_diagonals is not None:
            grown.off_diagonals = nn.Parameter(means.new_zeros(*means.shape, means.shape[1]))
        if self.off_diagonals is not None and len(means) == len(self.off_diagonals):
            grown.off_diagonals = copy.deepcopy(self.off_diagonals)
        return grown

    def rotation(self) -> Tensor:
        if len(self.rotation_change) > _MAX_ROTATED:
            return self.first_rotation
        # A noisy direction must not spill into a precise one.
        limits = (self.units / self.units.T).clamp(max=1)
        return self.first_rotation + self.first_rotation @ (self.rotation_change * limits)

    def curvature(self) -> Tensor:
        return self.log_curvature.clamp(max=MAX_LOG_CURVATURE).exp()

    def gains(self) -> Tensor:
        return self.first_gain * (1 + self.gain * self.units)

    def potential(self) -> Potential:
        precisions = (-self.log_variances - self.log_widths[:, None]).exp()
        if self.off_diagonals is not None:
            roots = self.off_diagonals.tril(-1) + torch.eye(self.means.shape[1]).to(self.means)
            roots = roots * precisions.sqrt()[..., None]
            precisions = roots @ roots.mT
        clusters = self.logits.log_softmax(dim=0)[None, None], self.means[None, None]
        numbers = windowed(*clusters, precisions[None], self.curvature()[None])
        return numbers.labelled(self.label_logits[None, None], self.sizes)

    def shares_and_slopes(self, inputs: Inputs, rotation: Tensor) -> tuple[Tensor, Tensor]:
        """Log shares [gate, row] and slopes [gate, row, y]."""
        outputs, mean = inputs.terms @ self.head, (inputs.mean - self.centre) @ rotation
        logits, moves, tilts = outputs.split([1, mean.shape[1], sum(self.sizes)], dim=2)
        slopes = (mean * self.gains() + moves * self.units) * self.curvature()[:, None]
        tilts = inputs.odds * self.label_gain + LABEL_UNIT * tilts
        return logits[..., 0].log_softmax(dim=0), torch.cat([slopes, tilts], dim=2)

    def log_prob(self, inputs: Inputs, y: Tensor) -> Tensor:
        """[row, draw, y + label] → [row, draw]"""
        return self.assess(inputs, y)[0]

    def assess(self, inputs: Inputs, y: Tensor) -> tuple[Tensor, Tensor]:
        """`log_prob`, and the labels' probabilities [row, label]."""
        potential, rotation, width = self.potential(), self.rotation(), len(self.rotation_change)
        cost = potential.normalised(*(e[None] for e in self.shares_and_slopes(inputs, rotation)))
        rotated = width <= _MAX_ROTATED
        volume = torch.linalg.slogdet(rotation).logabsdet if rotated else self._first_volume
        z = torch.cat([(y[..., :width] - self.centre) @ rotation, y[..., width:]], dim=2)
        probabilities = potential.label_probabilities(cost)[0] if self.sizes else inputs.odds
        return potential.exponent(cost, z[None])[0] + volume, probabilities

    @torch.no_grad()
    def served(self) -> served.Potential:
        centre, rotation = (each.cpu().numpy().copy() for each in (self.centre[0], self.rotation()))
        return self.potential().served(0, centre, rotation)
