"""The paper's cost, potential and partition function, and its loss, in torch.

    c(x,y) = −ε log Σ_m v_m(x) exp(⟨a_m(x), y⟩ / ε)        f(y) = ε log Σ_n w_n N(y | b_n, ε B_n)

Every tensor's first axis is the member.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor


def log_normals(y: Tensor, means: Tensor, variances: Tensor) -> Tensor:
    """log N(y | mean, diag variance): [member, row, y] → [member, row, component]."""
    constant = (means.square() / variances + torch.log(2 * math.pi * variances)).sum(dim=2) / -2
    weights = torch.cat([-0.5 / variances, means / variances], dim=2)
    return torch.baddbmm(constant[:, None], torch.cat([y.square(), y], dim=2), weights.mT)


@dataclass(frozen=True)
class Cost:
    """The networks' outputs at some rows of x."""

    log_v: Tensor  # [member, row, gate]
    slopes: Tensor  # a_m [member, row, gate, y]


@dataclass(frozen=True)
class Potential:
    log_weights: Tensor  # log w_n [member, component]
    means: Tensor  # b_n [member, component, y]
    variances: Tensor  # the diagonal of B_n [member, component, y]
    epsilon: float = 1.0

    def __call__(self, y: Tensor) -> Tensor:
        """f(y) / ε [member, row]"""
        terms = log_normals(y, self.means, self.epsilon * self.variances)
        return (terms + self.log_weights[:, None]).logsumexp(dim=2)

    def cost(self, cost: Cost, y: Tensor) -> Tensor:
        """c(x, y) / ε [member, row]"""
        products = (cost.slopes * y[:, :, None]).sum(dim=3)
        return -(cost.log_v + products / self.epsilon).logsumexp(dim=2)

    def log_partition(self, cost: Cost) -> Tensor:
        """log Z(x) [member, row]"""
        slopes = cost.slopes.flatten(1, 2)
        tilts = torch.baddbmm(
            self.log_weights[:, None],
            torch.cat([slopes.square(), slopes], dim=2),
            torch.cat([self.variances / 2, self.means], dim=2).mT / self.epsilon,
        )
        return (tilts.logsumexp(dim=2).view_as(cost.log_v) + cost.log_v).logsumexp(dim=2)

    def log_prob(self, cost: Cost, y: Tensor) -> Tensor:
        """log π(y|x) [member, row]"""
        return self(y) - self.cost(cost, y) - self.log_partition(cost)


def inverse_ot_loss(
    potential: Potential, paired: Cost, paired_y: Tensor, unpaired: Cost, unpaired_y: Tensor
) -> Tensor:
    """mean c(x,y)/ε − mean f(y)/ε + mean log Z(x), for each member."""
    return (
        potential.cost(paired, paired_y).mean(dim=1)
        - potential(unpaired_y).mean(dim=1)
        + potential.log_partition(unpaired).mean(dim=1)
    )
