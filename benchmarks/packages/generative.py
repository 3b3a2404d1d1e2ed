"""Engression: a network that takes noise, trained by the energy score."""

from functools import partial

import torch
from engression import engression as train_engressor
from torch import Tensor

from benchmarks import folds
from benchmarks.trials import Fitted
from fewpair.model.arrays import Floats

_SETTINGS = (
    {"num_layer": 2, "lr": 1e-2, "noise_dim": 32, "add_bn": False},
    {"num_layer": 3, "lr": 3e-3, "noise_dim": 32, "add_bn": False},
    {"num_layer": 2, "lr": 1e-3},  # the package's own network
)
_EPOCHS = 600
_HELD_OUT_COPIES = 10  # it stops on two draws for each row that it is given


def _train(
    x: Floats, y: Floats, seed: int, setting: dict[str, float], fold: int
) -> tuple[float, folds.Draw]:
    torch.manual_seed(seed * folds.FOLDS + fold)
    held = folds.held_out(len(x), fold)
    model = train_engressor(
        x[~held],
        y[~held],
        x_val=x[held].repeat(_HELD_OUT_COPIES, axis=0),
        y_val=y[held].repeat(_HELD_OUT_COPIES, axis=0),
        num_epochs=_EPOCHS,
        standardize=False,
        verbose=False,
        **setting,
    )

    def draw(rows: Tensor) -> Tensor:
        return model.sample(rows, sample_size=1)

    return folds.energy_of(draw, x[held], y[held]), draw


def engression(x: Floats, y: Floats, seed: int = 0) -> Fitted:
    torch.set_num_threads(1)
    return Fitted(folds.mixed(folds.members(_SETTINGS, partial(_train, x, y, seed))))
