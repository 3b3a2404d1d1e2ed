"""FSBM (Theodoropoulos et al., arXiv 2410.14055): bridge matching, with the pairs as guides."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from benchmarks.baselines.base import WIDTH, Baseline, descend, mlp, some

_PATHS, _PIECES, _STEPS_A_PIECE = 512, 8, 5
_PATH_STEPS, _DRIFT_STEPS, _BATCH = 40, 1000, 256
_GUIDANCE = 10.0


def _lines(starts: Tensor, ends: Tensor) -> Tensor:
    """[path, knot, coordinate]"""
    return starts[:, None].lerp(ends[:, None], torch.linspace(0, 1, _PIECES + 1)[:, None])


def _along(knots: Tensor, within: Tensor) -> tuple[Tensor, Tensor]:
    """The value and the rate of a piecewise-linear path, at a point within each piece."""
    rises = knots.diff(dim=1)
    return knots[:, :-1] + within * rises, _PIECES * rises


class Fsbm(Baseline):
    """A step is a round. `paired_share` of the first round's paths are the pairs themselves."""

    steps, patience, check_every = 6, 3, 1
    draws = 40

    def __init__(self, sigma: float, paired_share: float) -> None:
        super().__init__()
        self.sigma, self.paired_share, self.begun = sigma, paired_share, False
        self.there, self.back = (mlp(WIDTH + 1, WIDTH, layers=3) for _ in range(2))

    @torch.no_grad()
    def _simulate(self, drift: nn.Module, points: Tensor) -> Tensor:
        """[path, knot, coordinate]"""
        path, steps = [points], _PIECES * _STEPS_A_PIECE
        for step in range(steps):
            move = drift(pad(path[-1], (0, 1), value=step / steps)) / steps
            path.append(path[-1] + move + self.sigma * torch.randn_like(move) / steps**0.5)
        return torch.stack(path[::_STEPS_A_PIECE], dim=1)

    def _on_paths(self, means: Tensor, spreads: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """A time in each piece of each Gaussian path, a point at that time, and the drift there.

        The deviation is the Brownian bridge's, times the exponential of `spreads`.
        """
        within = 0.1 + 0.8 * torch.rand(len(means), _PIECES, 1)
        time = (torch.arange(_PIECES)[:, None] + within) / _PIECES
        (mean, velocity), (spread, growth) = _along(means, within), _along(spreads, within)
        deviation = self.sigma * (time * (1 - time)).sqrt() * spread.exp()
        growth = growth + (0.5 - time) / (time * (1 - time))
        offset = deviation * torch.randn_like(mean)
        return time, mean + offset, velocity + (growth - (self.sigma / deviation) ** 2 / 2) * offset

    def _guided(self, paths: Tensor, starts: Tensor, ends: Tensor) -> tuple[Tensor, Tensor]:
        """Gaussian paths with the ends of `paths`, that keep their distance from a pair's line."""
        distance, nearest = torch.cdist(paths[:, 0], starts).min(dim=1, keepdim=True)
        means = paths.clone().requires_grad_()
        spreads = torch.zeros(len(paths), _PIECES + 1, 1, requires_grad=True)
        inner = pad(torch.ones(_PIECES - 1, 1), (0, 0, 1, 1))
        for each in (means, spreads):
            each.register_hook(lambda gradient: inner * gradient)
        optimiser = torch.optim.Adam([means, spreads], 0.03, fused=True)
        for _ in range(_PATH_STEPS):
            time, points, drift = self._on_paths(means, spreads)
            away = points - starts[nearest].lerp(ends[nearest], time)
            now = away.norm(dim=2)
            change = 2 * (now - distance) * (away * drift).sum(dim=2) / now  # ∇G · u
            effort = drift.square().sum(dim=2) / (2 * self.sigma**2)
            descend(optimiser, (effort + _GUIDANCE * change.abs()).mean())
        return means.detach(), spreads.detach()

    def _match(self, network: nn.Module, paths: Tensor, starts: Tensor, ends: Tensor) -> None:
        means, spreads = self._guided(paths, starts, ends)
        time, points, drift = self._on_paths(means.repeat(16, 1, 1), spreads.repeat(16, 1, 1))
        lessons = torch.cat([points, time, drift], dim=2).flatten(0, 1)
        optimiser = torch.optim.Adam(network.parameters(), 1e-2, fused=True)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, _DRIFT_STEPS)
        for _ in range(_DRIFT_STEPS):
            inputs, targets = some(lessons, _BATCH).split([WIDTH + 1, WIDTH], dim=1)
            descend(optimiser, (network(inputs) - targets).square().mean())
            schedule.step()

    def step(self, x: Tensor, y: Tensor, unpaired_x: Tensor, unpaired_y: Tensor) -> None:
        sources = some(torch.cat([x, unpaired_x]), _PATHS)
        targets = some(torch.cat([y, unpaired_y]), _PATHS)
        if self.begun:
            self._match(self.back, self._simulate(self.there, sources).flip(1), y, x)
            paths = self._simulate(self.back, targets).flip(1)
        else:
            paired = some(_lines(x, y), int(self.paired_share * _PATHS))
            paths = torch.cat([paired, _lines(sources, targets)])[:_PATHS]
        self._match(self.there, paths, x, y)
        self.begun = True

    def draw(self, x: Tensor) -> Tensor:
        return self._simulate(self.there, x)[:, -1]
