"""What a Swiss-roll baseline is, and how one is trained and stopped."""

import copy
from collections.abc import Callable, Sequence

import numpy as np
import torch
import zuko
from scipy.special import logsumexp
from torch import Tensor, nn

from benchmarks import folds
from benchmarks.trials import DRAWS, Fitted, Training, energy
from fewpair.model.arrays import Floats

WIDTH = 2  # of x and of y
NOISE = 4


def mlp(inputs: int, outputs: int, layers: int = 2) -> nn.Module:
    return zuko.nn.MLP(inputs, outputs, [64] * layers, activation=nn.SiLU)


def some(rows: Tensor, count: int) -> Tensor:
    return rows[torch.randint(len(rows), (count,))]


def pick(weights: Tensor, rows: Tensor) -> Tensor:
    """For each of `rows`, a column drawn by that row of the weights."""
    draws = torch.multinomial(weights, int(rows.bincount().max()), replacement=True)
    return draws[rows, torch.arange(len(rows)) % draws.shape[1]]


def descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()


class Baseline(nn.Module):
    steps, patience, check_every = 3000, 400, 25
    draws = DRAWS
    given: nn.Module  # x → the distribution of y, where there is a density

    def step(self, x: Tensor, y: Tensor, unpaired_x: Tensor, unpaired_y: Tensor) -> None:
        raise NotImplementedError

    def settle(self, x: Tensor, y: Tensor, unpaired_x: Tensor, unpaired_y: Tensor) -> None:
        """Bring up to date whatever `draw` needs beside the parameters."""

    def draw(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def held_out(self, x: Tensor, y: Tensor) -> float:
        draws = self.draw(x.repeat_interleave(200, dim=0))
        return energy(draws.unflatten(0, (len(x), -1)).numpy(), y.numpy())


Build = Callable[[], Baseline]


def train(build: Build, data: Training, fold: int) -> tuple[float, Baseline]:
    """The member at its best held-out score, and that score."""
    torch.set_num_threads(1)
    torch.manual_seed(data.seed * folds.FOLDS + fold)
    sides = data.x, data.y, data.unpaired_x, data.unpaired_y
    x, y, *unpaired = (torch.tensor(each).float() for each in sides)
    held = torch.tensor(folds.held_out(len(x), fold))
    member = build()
    best, best_step, state = np.inf, 0, {}
    for step in range(1, member.steps + 1):
        member.step(x[~held], y[~held], *unpaired)
        if step % member.check_every == 0:
            with torch.no_grad():
                member.settle(x[~held], y[~held], *unpaired)
                score = member.held_out(x[held], y[held])
            if score < best:
                best, best_step, state = score, step, copy.deepcopy(member.state_dict())
            if step - best_step >= member.patience:
                break
    member.load_state_dict(state)
    return best, member.requires_grad_(False)


def together(members: Sequence[Baseline]) -> Fitted:
    def log_prob(x: Floats, y: Floats) -> Floats:
        rows, values = torch.tensor(x).float(), torch.tensor(y).float()
        each = [member.given(rows).log_prob(values).numpy() for member in members]
        return logsumexp(each, axis=0, b=1 / len(members))

    sample = folds.mixed([member.draw for member in members])
    return Fitted(sample, log_prob if hasattr(members[0], "given") else None, members[0].draws)


def fit(settings: Sequence[Build], data: Training) -> Fitted:
    return together(folds.members(settings, lambda build, fold: train(build, data, fold)))
