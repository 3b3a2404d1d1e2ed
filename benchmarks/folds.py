"""A fair try for a method with settings, which is how fewpair treats its own members.

There are five folds of the pairs and a member for each. The setting is the best on the first fold.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from fewpair.model.arrays import Flags, Floats
from fewpair.training.stats.scores import energy_by_row

FOLDS = 5
_ROWS_AT_ONCE = 4096
Setting = TypeVar("Setting")
Member = TypeVar("Member")
Draw = Callable[[Tensor], Tensor]  # one y for each row of x


def held_out(pairs: int, fold: int) -> Flags:
    return np.arange(pairs) % FOLDS == fold


def members(
    settings: Sequence[Setting], train: Callable[[Setting, int], tuple[float, Member]]
) -> list[Member]:
    """`train` takes a setting and a fold, and gives the held-out loss and the member."""
    tries = [train(setting, 0) for setting in settings]
    best = int(np.nanargmin([loss for loss, _ in tries]))
    return [tries[best][1], *(train(settings[best], fold)[1] for fold in range(1, FOLDS))]


def mixed(draws: Sequence[Draw]) -> Callable[[Floats, int, np.random.Generator], Floats]:
    """A sampler that takes each draw from a random member."""

    def sample(x: Floats, n: int, rng: np.random.Generator) -> Floats:
        torch.manual_seed(rng.integers(2**32))
        rows = torch.tensor(x).float().repeat_interleave(n, dim=0)
        chosen = torch.randint(len(draws), (len(rows),))
        drawn = [
            draw(part)
            for index, draw in enumerate(draws)
            for part in rows[chosen == index].split(_ROWS_AT_ONCE)
            if len(part)
        ]
        places = chosen.argsort(stable=True).argsort()
        return torch.cat(drawn)[places].reshape(len(x), n, -1).double().numpy()

    return sample


def energy_of(draw: Draw, x: Floats, y: Floats, draws: int = 100) -> float:
    """The energy score of one member, on standardised pairs."""
    drawn = mixed([draw])(x, draws, np.random.default_rng(0))
    return float(energy_by_row(drawn, y, np.ones(y.shape[1])).mean())
