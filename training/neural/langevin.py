"""Langevin dynamics, and the gradient of the inverse-ot loss that its draws give."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from fewpair.model.file.manifest import Chain


def run_chain(
    energy: Callable[[Tensor], Tensor], y: Tensor, chain: Chain, noise: Iterable[Tensor]
) -> Tensor:
    """y ← clamp(y − step_size · ∇energy + chain.noise · normal), for each normal in `noise`."""
    for normal in noise:
        with torch.enable_grad():
            y = y.detach().requires_grad_()
            (gradient,) = torch.autograd.grad(energy(y).sum(), y)
        y = y.detach().add(gradient, alpha=-chain.step_size).add_(normal, alpha=chain.noise)
        y.clamp_(-chain.bound, chain.bound)
    return y


def surrogate_loss(c_paired: Tensor, f_real: Tensor, c_drawn: Tensor, f_drawn: Tensor) -> Tensor:
    """Has the gradient of mean c − mean f + mean log Z(x), though not its value.

    `c_drawn` and `f_drawn` are at draws from π(·|x) that are held constant.
    """
    return c_paired.mean() - f_real.mean() + (f_drawn - c_drawn).mean()
