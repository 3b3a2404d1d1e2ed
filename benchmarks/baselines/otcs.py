"""OTCS (Gu et al., NeurIPS 2023): a diffusion model, trained on a plan that the pairs guide."""

import itertools
import math

import torch
from torch import Tensor

from benchmarks.baselines.base import WIDTH, Baseline, descend, mlp, pick

_BATCH, _SAMPLING_STEPS = 256, 40


def _entropy(shares: Tensor) -> Tensor:
    return -(shares * (shares + 1e-12).log()).sum(dim=-1)


def _plan_rows(gains: Tensor, epsilon: float) -> Tensor:
    """relu(u + gains)/2ε, with the u for which each row's mean is 1."""
    ranked = gains.sort(dim=1, descending=True).values
    counts = torch.arange(1, gains.shape[1] + 1)
    u = ((2 * epsilon * gains.shape[1] - ranked.cumsum(dim=1)) / counts).amin(dim=1, keepdim=True)
    return (u + gains).relu() / (2 * epsilon)


def _potential_of_y(costs: Tensor, last: float) -> Tensor:
    """By ascent of the dual, under a regularisation that falls to `last`."""
    u, v = torch.zeros(len(costs), 1), torch.zeros(costs.shape[1])
    for epsilon in (*(each for each in (1e-2, 1e-3) if each > last), last):

        def negative_dual(epsilon: float = epsilon) -> Tensor:
            excess = (u - costs).add_(v).relu_()
            u.grad = excess.mean(dim=1, keepdim=True) / (2 * epsilon) - 1
            v.grad = (excess.mean(dim=0) / (2 * epsilon) - 1) * len(u) / len(v)
            return len(u) * (excess.square_().mean() / (4 * epsilon) - u.mean() - v.mean())

        solver = torch.optim.LBFGS([u, v], max_iter=50, line_search_fn="strong_wolfe")
        solver.step(negative_dual)
    return v


class OtcsPlan(Baseline):
    """The first stage alone: it draws unpaired rows of y straight from the plan."""

    steps = check_every = 1

    def __init__(self, temperature: float, epsilon: float) -> None:
        super().__init__()
        self.temperature, self.epsilon = temperature, epsilon

    def _described(self, rows: Tensor, paired: Tensor) -> Tensor:
        return (-torch.cdist(rows, paired).square() / self.temperature).softmax(dim=1) + 1e-12

    def _costs(self, x: Tensor) -> Tensor:
        """The Jensen–Shannon divergence from each unpaired y."""
        own, other = self._described(x, self.x), self._described(self.pool, self.y)
        between = torch.stack([_entropy((row + other) / 2) for row in own])
        return between - (_entropy(own)[:, None] + _entropy(other)) / 2

    def solve(self, x: Tensor, y: Tensor, unpaired_x: Tensor, unpaired_y: Tensor) -> Tensor:
        """The plan of the unpaired rows. The mask leaves each pair out of it, as a block of one."""
        self.x, self.y, self.pool = x, y, unpaired_y
        costs = self._costs(unpaired_x)
        self.v = _potential_of_y(costs, self.epsilon)
        return _plan_rows(self.v - costs, self.epsilon)

    def step(self, x: Tensor, y: Tensor, unpaired_x: Tensor, unpaired_y: Tensor) -> None:
        self.solve(x, y, unpaired_x, unpaired_y)

    def draw(self, x: Tensor) -> Tensor:
        distinct, places = x.unique_consecutive(dim=0, return_inverse=True)
        return self.pool[pick(_plan_rows(self.v - self._costs(distinct), self.epsilon), places)]


def _variance(time: Tensor) -> Tensor:
    return (25 ** (2 * time) - 1) / (2 * math.log(25))


class Otcs(Baseline):
    steps, patience, check_every = 6000, 6000, 1000
    draws = 40

    def __init__(self, temperature: float, epsilon: float) -> None:
        super().__init__()
        self.plan = OtcsPlan(temperature, epsilon)
        self.network = mlp(2 * WIDTH + 1, WIDTH, layers=3)
        self.optimiser = torch.optim.Adam(self.parameters(), 1e-2, fused=True)
        self.schedule = torch.optim.lr_scheduler.CosineAnnealingLR(self.optimiser, self.steps)
        self.coupled: tuple[Tensor, Tensor] | None = None

    def _noise(self, x: Tensor, noisy: Tensor, variance: Tensor) -> Tensor:
        """The noise in `noisy`, as a correction to what it would be for a standard normal y."""
        size = (1 + variance).sqrt()
        level = (variance.log() / 4).expand(len(x), 1)
        correction = self.network(torch.cat([x, 2 * noisy / size, level], dim=1))
        return (variance.sqrt() * noisy / size + correction) / size

    def step(self, x: Tensor, y: Tensor, unpaired_x: Tensor, unpaired_y: Tensor) -> None:
        if self.coupled is None:
            plan = self.plan.solve(x, y, unpaired_x, unpaired_y)
            partners = unpaired_y[torch.multinomial(plan, 100, replacement=True)]
            own = y[:, None].expand(-1, 100, -1)
            self.coupled = torch.cat([x, unpaired_x]), torch.cat([own, partners])
        sources, partners = self.coupled
        rows, columns = (torch.randint(size, (_BATCH,)) for size in partners.shape[:2])
        variance = _variance(1e-3 + torch.rand(_BATCH, 1).square())
        noise = torch.randn(_BATCH, WIDTH)
        noisy = partners[rows, columns] + variance.sqrt() * noise
        errors = self._noise(sources[rows], noisy, variance) - noise
        descend(self.optimiser, ((1 + variance) * errors.square()).mean())
        self.schedule.step()

    def draw(self, x: Tensor) -> Tensor:
        variances = _variance(torch.linspace(1, 0, _SAMPLING_STEPS + 1).square())
        y = variances[0].sqrt() * torch.randn_like(x)
        for now, then in itertools.pairwise(variances):
            y = y - (now - then) * self._noise(x, y, now) / now.sqrt()
            y = y + ((now - then) * then / now).sqrt() * torch.randn_like(y)
        return y
