"""In the style of parOT (Panda et al., arXiv 2304.08673): two flows that meet at a normal."""

import torch
from torch import Tensor, nn

from benchmarks.baselines.base import WIDTH, Baseline, descend, some
from benchmarks.baselines.couplings import Couplings

_BATCH = 96


def _mmd(one: Tensor, other: Tensor) -> Tensor:
    """Squared, under a sum of two Gaussian kernels, and less the term that is `other`'s alone."""
    squares = torch.cdist(one, torch.cat([one, other])).square()
    within, across = ((-squares).exp() + (-16 * squares).exp()).split(len(one), dim=1)
    return within.mean() - 2 * across.mean()


def _nll(latent: Tensor, log_determinant: Tensor) -> Tensor:
    return (latent.square().sum(dim=1) / 2 - log_determinant).mean()


class ParOT(Baseline):
    steps, patience, check_every = 2000, 600, 50

    def __init__(self, error_weight: float) -> None:
        super().__init__()
        self.error_weight, self.of_x, self.of_y = error_weight, Couplings(4), Couplings(8)
        self.optimiser = torch.optim.Adam(self.parameters(), 5e-3, fused=True)

    def step(self, x: Tensor, y: Tensor, unpaired_x: Tensor, unpaired_y: Tensor) -> None:
        real = some(torch.cat([y, unpaired_y]), _BATCH)
        latent, log_determinant = self.of_x(torch.cat([x, some(unpaired_x, _BATCH)]))
        paired, fake = self.of_y.inverse(latent).split([len(x), _BATCH])
        loss = _nll(latent, log_determinant) + _nll(*self.of_y(real)) + _mmd(fake, real)
        descend(self.optimiser, loss + self.error_weight * (paired - y).square().mean())

    def draw(self, x: Tensor) -> Tensor:
        return self.of_y.inverse(self.of_x(x)[0])


class StochasticParOT(ParOT):
    """Draws the latent y from a normal that is as correlated with the latent x as in the pairs."""

    def __init__(self, error_weight: float) -> None:
        super().__init__(error_weight)
        self.correlations = nn.Buffer(torch.zeros(WIDTH))

    def settle(self, x: Tensor, y: Tensor, unpaired_x: Tensor, unpaired_y: Tensor) -> None:
        self.correlations = torch.cosine_similarity(self.of_x(x)[0], self.of_y(y)[0], dim=0)

    def draw(self, x: Tensor) -> Tensor:
        noise = (1 - self.correlations.square()).sqrt() * torch.randn_like(x)
        return self.of_y.inverse(self.correlations * self.of_x(x)[0] + noise)
