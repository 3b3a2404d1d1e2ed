"""DCPEME (Howard et al., arXiv 2406.08399): a convex cost whose entropic map fits the pairs."""

import torch
from torch import Tensor, nn
from torch.nn.functional import celu, softplus

from benchmarks.baselines.base import WIDTH, Baseline, descend, pick, some
from benchmarks.baselines.couplings import Couplings

_PAIRS, _UNPAIRED = 32, 48  # a side, in a step
_POOL = 1024  # rows a side, in the map that is kept
_ROWS_AT_ONCE = 32
_CURVATURE = 0.01


class _Cost(nn.Module):
    """h(u) = (N(u) + N(−u))/2 + 0.005 |u|², with N convex."""

    def __init__(self, hidden: int = 16) -> None:
        super().__init__()
        self.first, self.skip = nn.Linear(WIDTH, hidden), nn.Linear(WIDTH, hidden)
        self.second = nn.Parameter(torch.randn(hidden, hidden) - 3)
        self.last = nn.Parameter(torch.full((hidden,), -1.0))

    def _convex(self, u: Tensor) -> Tensor:
        hidden = celu(self.first(u)) @ softplus(self.second) + self.skip(u)
        return celu(hidden) @ softplus(self.last)

    def forward(self, u: Tensor) -> Tensor:
        return (self._convex(u) + self._convex(-u) + _CURVATURE * u.square().sum(dim=-1)) / 2

    @torch.enable_grad()
    def with_slopes(self, u: Tensor, differentiable: bool) -> tuple[Tensor, Tensor]:
        u = u if u.requires_grad else u.detach().requires_grad_()
        values = self(u)
        slopes = torch.autograd.grad(values.sum(), u, create_graph=differentiable)[0]
        return (values if differentiable else values.detach()), slopes

    def undo_slope(self, slopes: Tensor, u: Tensor) -> Tensor:
        """argmin h(u) − u·p, from a guess. The last Newton step carries the gradient."""
        nudges = 0.01 * torch.eye(WIDTH + 1, WIDTH)[:, None]  # the last is zero
        lengths = 0.25 ** torch.arange(4.0)[:, None, None]
        u = u.detach()
        with torch.no_grad():
            for _ in range(4):
                near = self.with_slopes(u + nudges, False)[1]
                hessians = (near[:-1] - near[-1]).transpose(0, 1) / 0.01
                hessians = hessians + _CURVATURE * torch.eye(WIDTH)
                tries = u - lengths * torch.linalg.solve(hessians, near[-1] - slopes)
                best = (self(tries) - (tries * slopes).sum(dim=-1)).argmin(dim=0)
                u = tries[best, torch.arange(len(u))]
        error = self.with_slopes(u, torch.is_grad_enabled())[1] - slopes
        return u - torch.linalg.solve(hessians, error - error.detach())


def _sinkhorn(costs: Tensor, g: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """The potentials of a square cost, all in units of ε."""
    for _ in range(steps):
        f = -(g - costs).logsumexp(dim=1, keepdim=True)
        g = -(f - costs).logsumexp(dim=0, keepdim=True)
    return f, g


class Dcpeme(Baseline):
    steps, patience, check_every = 200, 100, 50

    def __init__(self, couplings: int, rate: float = 1e-2) -> None:
        super().__init__()
        self.cost, self.of_x, self.of_y = _Cost(), Couplings(couplings), Couplings(couplings)
        self.optimiser = torch.optim.Adam(self.parameters(), rate, fused=True)
        self.shares = iter(torch.tensor(0.05) * 0.2 ** torch.linspace(0, 1, self.steps))
        self.epsilon = nn.Buffer(torch.ones(()))
        self.pool, self.g = nn.Buffer(torch.zeros(_POOL, WIDTH)), nn.Buffer(torch.zeros(1, _POOL))

    def _move(self, gaps: Tensor, potentials: Tensor) -> Tensor:
        """x − T(x), from the gaps [x, y, coordinate] and the potentials of y."""
        costs, slopes = self.cost.with_slopes(gaps, torch.is_grad_enabled())
        weights = (potentials - costs / self.epsilon).softmax(dim=1)[..., None]
        return self.cost.undo_slope((weights * slopes).sum(dim=1), (weights * gaps).sum(dim=1))

    def step(self, x: Tensor, y: Tensor, unpaired_x: Tensor, unpaired_y: Tensor) -> None:
        chosen = torch.randperm(len(x))[:_PAIRS]
        x, y, pairs = x[chosen], y[chosen], len(chosen)
        sources = self.of_x(torch.cat([x, some(unpaired_x, _UNPAIRED)]))[0]
        targets = self.of_y(torch.cat([y, some(unpaired_y, _UNPAIRED)]))[0]
        gaps = sources[:, None] - targets
        costs = self.cost(gaps)
        with torch.no_grad():
            self.epsilon = next(self.shares) * (costs.mean() - self.cost(torch.zeros(WIDTH)))
            g = _sinkhorn(costs / self.epsilon, torch.zeros(1, len(targets)), 30)[1]
        f, g = _sinkhorn(costs / self.epsilon, g, 10)
        there = self.of_y.inverse(sources[:pairs] - self._move(gaps[:pairs], g))
        back = targets[:pairs] - self._move(-gaps[:, :pairs].transpose(0, 1), f.T)
        errors = (there - y).square() + (self.of_x.inverse(back) - x).square()
        descend(self.optimiser, errors.mean())

    def _costs(self, sources: Tensor) -> Tensor:
        """To each row of the pool, in units of ε."""
        parts = [self.cost(part[:, None] - self.pool) for part in sources.split(_ROWS_AT_ONCE)]
        return torch.cat(parts) / self.epsilon

    def settle(self, x: Tensor, y: Tensor, unpaired_x: Tensor, unpaired_y: Tensor) -> None:
        sources = self.of_x(torch.cat([x, unpaired_x])[:_POOL])[0]
        self.pool = self.of_y(torch.cat([y, unpaired_y])[:_POOL])[0]
        self.g = _sinkhorn(self._costs(sources), torch.zeros_like(self.g), 60)[1]

    @torch.no_grad()
    def draw(self, x: Tensor) -> Tensor:
        distinct, places = x.unique_consecutive(dim=0, return_inverse=True)
        sources = self.of_x(distinct)[0]
        parts = sources.split(_ROWS_AT_ONCE)
        moves = [self._move(part[:, None] - self.pool, self.g) for part in parts]
        return self.of_y.inverse(sources - torch.cat(moves))[places]


class StochasticDcpeme(Dcpeme):
    """Draws a row of y by the weights that the map averages over."""

    def draw(self, x: Tensor) -> Tensor:
        distinct, places = x.unique_consecutive(dim=0, return_inverse=True)
        weights = (self.g - self._costs(self.of_x(distinct)[0])).softmax(dim=1)
        return self.of_y.inverse(self.pool[pick(weights, places)])
