"""GNOT (Asadulaev et al., ICLR 2024): a map fits the pairs, and a potential holds it to Y."""

import torch
import zuko
from torch import Tensor

from benchmarks.baselines.base import NOISE, WIDTH, Baseline, descend, some

_MAP_STEPS, _BATCH = 10, 64


class Gnot(Baseline):
    steps, patience, check_every = 800, 400, 25
    noise = 0

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.map = zuko.nn.MLP(WIDTH + self.noise, WIDTH, (64, 64, 64))
        self.potential = zuko.nn.MLP(WIDTH, 1, (64, 64, 64))
        self.optimisers = [
            torch.optim.Adam(each.parameters(), rate, (0.5, 0.99), fused=True)
            for each in (self.map, self.potential)
        ]

    def _error(self, one: Tensor, other: Tensor, y: Tensor) -> Tensor:
        """From two draws for each pair."""
        return (one - y).square().sum(dim=1).mean()

    def step(self, x: Tensor, y: Tensor, unpaired_x: Tensor, unpaired_y: Tensor) -> None:
        every_x, every_y = torch.cat([x, unpaired_x]), torch.cat([y, unpaired_y])
        self.potential.requires_grad_(False)
        for _ in range(_MAP_STEPS):
            chosen = torch.randint(len(x), (_BATCH,))
            inputs = torch.cat([x[chosen], x[chosen], some(every_x, _BATCH)])
            one, other, fake = self.draw(inputs).split(_BATCH)
            loss = self._error(one, other, y[chosen]) - self.potential(fake).mean()
            descend(self.optimisers[0], loss)
        self.potential.requires_grad_(True)
        fake, real = self.draw(some(every_x, 4 * _BATCH)).detach(), some(every_y, 4 * _BATCH)
        descend(self.optimisers[1], self.potential(fake).mean() - self.potential(real).mean())

    def draw(self, x: Tensor) -> Tensor:
        return self.map(torch.cat([x, torch.randn(len(x), self.noise)], dim=1))


class StochasticGnot(Gnot):
    """The map takes noise too, and its error is the energy score."""

    noise = NOISE

    def _error(self, one: Tensor, other: Tensor, y: Tensor) -> Tensor:
        misses = (one - y).norm(dim=1) + (other - y).norm(dim=1)
        return (misses - (one - other).norm(dim=1)).mean() / 2
