"""The paper's cost, potential and partition function, and both losses' terms, in torch.

    c(x,y) = −ε log Σ_m v_m(x) exp(⟨a_m(x), y⟩ / ε)        f(y) = ε log Σ_n w_n N(y | b_n, ε B_n)

With categories, y ends with its labels' indicators, a_m with their tilts α_m, and each of the
potential's terms has the factor Π_j p_nj(k_j).

Here ε is 1: any other is the same model with slopes a_m / ε and covariances ε B_n. Every tensor's
first axis is the fold. A potential's second is the gate, of size 1 where all gates share it.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fewpair.model.arrays import Floats
from fewpair.model.mixture import potential as served
from fewpair.model.mixture.covariances import Diagonal, Full
from fewpair.model.mixture.labels import Labels


@dataclass(frozen=True)
class Cost:
    """The networks' outputs at some rows of x."""

    log_v: Tensor  # [fold, gate, row]
    slopes: Tensor  # a_m [fold, gate, row, y]


@dataclass(frozen=True)
class Potential:
    log_weights: Tensor  # log w_n [fold, gate, component]
    means: Tensor  # b_n [fold, gate, component, y]
    covariances: Tensor  # B_n [fold, gate, component, y, y], or its diagonal
    log_odds: Tensor | None = None  # log p_nj(k), normalised [fold, 1, component, label]
    sizes: tuple[int, ...] = ()  # how many labels each category has

    @property
    def _full(self) -> bool:
        return self.covariances.dim() > self.means.dim()

    def _powers(self, vectors: Tensor) -> Tensor:
        u = vectors[..., : self.means.shape[3]] if self.sizes else vectors
        squares = (u[..., None] * u[..., None, :]).flatten(-2) if self._full else u**2
        return torch.cat([squares, vectors, torch.ones_like(vectors[..., :1])], dim=-1)

    @cached_property
    def _heights(self) -> Tensor:
        """Its product with the powers of y is log w_n N(y | b_n, B_n)."""
        if self._full:
            precisions = torch.linalg.inv(self.covariances)
            pulls = (precisions * self.means[..., None, :]).sum(dim=-1)
            log_determinants = torch.logdet(self.covariances)
        else:
            precisions = 1 / self.covariances
            pulls, log_determinants = precisions * self.means, self.covariances.log().sum(dim=-1)
        volumes = log_determinants + self.means.shape[-1] * math.log(2 * math.pi)
        constants = self.log_weights - ((pulls * self.means).sum(dim=-1) + volumes) / 2
        odds = [] if self.log_odds is None else [self.log_odds.expand(*pulls.shape[:3], -1)]
        return torch.cat([precisions.flatten(3) / -2, pulls, *odds, constants[..., None]], dim=-1)

    @cached_property
    def _tilts(self) -> Tensor:
        """Its product with the powers of a is log w_n + ½ aᵀ B_n a + b_nᵀ a."""
        halves = self.covariances.flatten(3) / 2
        return torch.cat([halves, self.means, self.log_weights[..., None]], dim=-1)

    def log_components(self, y: Tensor) -> Tensor:
        """log w_n N(y | b_n, B_n): [fold, row, y] → [fold, gate, row, component]"""
        return self._powers(y[:, None]) @ self._heights.mT

    def __call__(self, y: Tensor) -> Tensor:
        """f(y): [fold, row, y] → [fold, gate, row]"""
        return _LogSumExpOfProducts.apply(self._powers(y[:, None]), self._heights)

    def log_masses(self, slopes: Tensor) -> Tensor:
        """log ∫ exp(f(y) + ⟨a_m, y⟩) dy [fold, gate, row]"""
        if not self.sizes:
            return _LogSumExpOfProducts.apply(self._powers(slopes), self._tilts)
        return self._log_terms(slopes)[0].logsumexp(dim=3)

    def _log_terms(self, slopes: Tensor) -> tuple[Tensor, list[tuple[Tensor, Tensor, Tensor]]]:
        """log z_mn / v_m [fold, gate, row, component], and each category's p, exp α and mass."""
        assert self.log_odds is not None
        numbers, *tilts = slopes.split([self.means.shape[3], *self.sizes], dim=3)
        terms, columns = self._powers(numbers) @ self._tilts.mT, []
        peaks = [each.detach().amax(dim=3, keepdim=True) for each in tilts]
        for table, tilt, peak in zip(
            self.log_odds.split(list(self.sizes), 3), tilts, peaks, strict=True
        ):
            odds, factors = table.exp(), (tilt - peak).exp()
            masses = (factors.flatten(1, 2) @ odds[:, 0].mT + 1e-30).view(terms.shape)
            terms = terms + masses.log()
            columns.append((odds, factors, masses))
        return terms + sum(peaks), columns

    def label_probabilities(self, cost: Cost) -> Tensor:
        """[fold, row, label]"""
        terms, columns = self._log_terms(cost.slopes)
        terms = terms + cost.log_v[..., None]
        weights = (terms - terms.logsumexp(dim=(1, 3), keepdim=True)).exp()
        found = [
            (weights / masses @ odds * factors).sum(dim=1) for odds, factors, masses in columns
        ]
        return torch.cat(found, dim=2)

    def log_partition(self, cost: Cost) -> Tensor:
        """log Z(x) [fold, row]"""
        return (cost.log_v + self.log_masses(cost.slopes)).logsumexp(dim=1)

    def normalised(self, log_shares: Tensor, slopes: Tensor) -> Cost:
        """The cost under which the gates have these shares, and Z(x) is 1."""
        return Cost(log_shares - self.log_masses(slopes), slopes)

    def exponent(self, cost: Cost, y: Tensor) -> Tensor:
        """f(y) − c(x, y): [fold, row, draw, y] → [fold, row, draw]"""
        heights = self(y.flatten(1, 2)).unflatten(2, y.shape[1:3])
        products = (cost.slopes[:, :, :, None] * y[:, None]).sum(dim=4)
        return (heights + cost.log_v[..., None] + products).logsumexp(dim=1)

    def log_prob(self, cost: Cost, y: Tensor) -> Tensor:
        """log π(y|x): [fold, row, y] → [fold, row]"""
        return self.exponent(cost, y[:, :, None])[..., 0] - self.log_partition(cost)

    def log_marginal(self, normalised: Cost, y: Tensor) -> Tensor:
        """log of the mean over the cost's rows of π(y|x), for each row of y [fold, row]."""
        table = torch.cat([normalised.slopes, normalised.log_v[..., None]], dim=3).flatten(1, 2)
        rows = torch.cat([y, torch.ones_like(y[..., :1])], dim=2)
        sums = _LogSumExpOfProducts.apply(rows, table)
        return self(y)[:, 0] + sums - math.log(normalised.log_v.shape[2])

    def served(self, fold: int, centre: Floats, rotation: Floats) -> served.Potential:
        log_weights, means, covariances = (
            each[fold].detach().cpu().numpy().astype(np.float64)
            for each in (self.log_weights, self.means, self.covariances)
        )
        form = Full((covariances + covariances.mT) / 2) if self._full else Diagonal(covariances)
        labels = None
        if self.log_odds is not None:
            labels = Labels(self.log_odds[fold, 0].detach().cpu().double().numpy(), self.sizes)
        return served.Potential(centre, rotation, log_weights, means, form, labels=labels)

    def labelled(self, logits: Tensor, sizes: tuple[int, ...]) -> "Potential":
        """With tables from `logits` [fold, 1, component, label], if there are any."""
        if not sizes:
            return self
        tables = [each.log_softmax(dim=3) for each in logits.split(list(sizes), dim=3)]
        return replace(self, log_odds=torch.cat(tables, dim=3), sizes=sizes)


def cost_of(cost: Cost, y: Tensor) -> Tensor:
    """c(x, y) [fold, row]"""
    return -(cost.log_v + (cost.slopes * y[:, None]).sum(dim=3)).logsumexp(dim=1)


def inverse_ot_loss(
    potential: Potential, paired: Cost, paired_y: Tensor, unpaired: Cost, unpaired_y: Tensor
) -> Tensor:
    """mean c(x,y) − mean f(y) + mean log Z(x), for each fold."""
    return (
        cost_of(paired, paired_y).mean(dim=1)
        - potential(unpaired_y).mean(dim=(1, 2))
        + potential.log_partition(unpaired).mean(dim=1)
    )


class _LogSumExpOfProducts(torch.autograd.Function):
    """log Σ_j exp⟨row_i, table_j⟩.

    This is most of a step's time. The products nearly cancel, so they keep their precision, but
    the exponentials need only float32, and serve the gradient too.
    """

    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        rows, table = inputs
        # Summed down the second-last axis, which vectorises however short it is.
        terms = table @ rows.mT
        peak = terms.amax(dim=-2, keepdim=True)
        # The clamp keeps exp out of denormal numbers, which are many times slower.
        shares = terms.sub_(peak).float().clamp_(min=-40).exp_().to(rows.dtype)
        totals = shares.sum(dim=-2, keepdim=True)
        ctx.save_for_backward(rows, table, shares, totals)
        return (totals.log() + peak).squeeze(-2)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, Tensor | None]:
        rows, table, shares, totals = ctx.saved_tensors
        weights = grads[0][..., None] / totals.mT
        by_rows, by_table = ctx.needs_input_grad
        return (
            (shares.mT @ table * weights).sum_to_size(rows.shape) if by_rows else None,
            (shares @ (rows * weights)).sum_to_size(table.shape) if by_table else None,
        )
