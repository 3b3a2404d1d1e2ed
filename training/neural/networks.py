"""The networks of the cost and the potential. Each takes flat rows, whether images or not."""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn

# What of an image a term of the cost can see. Of a table, each sees the whole row.
View = Literal["colour", "texture", "layout", "columns"]

EMBEDDING = 8
_PATCHES, _PATCH_CHANNELS = 8, 32
_CHANNELS = (16, 32, 64, 64, 64)


@dataclass(frozen=True)
class Domain:
    """One side's rows [row, value], pairs first. An image's pixels are in [−1, 1]."""

    rows: Tensor
    shape: tuple[int, int, int] | None

    def batch(self, size: int, generator: torch.Generator) -> Tensor:
        at = torch.randint(len(self.rows), (size,), generator=generator, device=generator.device)
        return self.rows[at]


class Pixels(nn.Module):
    def __init__(self, shape: tuple[int, int, int]) -> None:
        super().__init__()
        self.shape = shape

    def forward(self, rows: Tensor) -> Tensor:
        return rows.unflatten(1, self.shape).contiguous(memory_format=torch.channels_last)


class GlobalMean(nn.Module):
    def forward(self, images: Tensor) -> Tensor:
        return images.mean(dim=(2, 3))


class Standardise(nn.Module):
    """A fixed shift of each feature and one scale for all, taken from some rows."""

    centre: Tensor
    factor: Tensor

    def __init__(self, rows: Tensor) -> None:
        super().__init__()
        self.register_buffer("centre", rows.mean(dim=0))
        self.register_buffer("factor", (rows.var(dim=0).mean() + 1e-8).rsqrt())

    def forward(self, rows: Tensor) -> Tensor:
        return (rows - self.centre) * self.factor


class Normalise(nn.Module):
    FLOOR = 1e-4

    def forward(self, rows: Tensor) -> Tensor:
        return rows / (rows.square().sum(dim=1, keepdim=True) + self.FLOOR).sqrt()


def exact_convolutions() -> AbstractContextManager[None]:
    """Left to itself, cuDNN rounds to 10 bits and gives another result on each run."""
    return torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)


def encoder(domain: Domain, view: View, hidden: Sequence[int]) -> nn.Sequential:
    """Rows → unit vectors [row, EMBEDDING]."""
    device = domain.rows.device
    if domain.shape is None:
        return nn.Sequential(*_dense([domain.rows.shape[1], *hidden, EMBEDDING]), Normalise()).to(
            device
        )
    layers: list[nn.Module] = [Pixels(domain.shape)]
    if view != "colour":
        layers += [_patches(domain.shape), nn.SiLU()]
    layers.append(nn.Flatten() if view == "layout" else GlobalMean())
    with torch.no_grad():
        features = nn.Sequential(*layers).to(device)(domain.rows[-256:])
    widths = [features.shape[1], *(hidden[:1] if view == "layout" else ()), EMBEDDING]
    return nn.Sequential(*layers, Standardise(features), *_dense(widths), Normalise()).to(device)


def potential(domain: Domain, hidden: Sequence[int]) -> nn.Sequential:
    """Rows → f [row, 1], which starts at zero."""
    layers: list[nn.Module] = []
    width = domain.rows.shape[1]
    if domain.shape:
        channels, *sides = domain.shape
        layers.append(Pixels(domain.shape))
        for depth, more in enumerate(_CHANNELS):
            if depth > 1 and max(sides) <= 4:
                break
            kernel = (4 if sides[0] > 1 else 3, 4 if sides[1] > 1 else 3)
            layers += [nn.Conv2d(channels, more, kernel, stride=2, padding=1), nn.SiLU()]
            channels, sides = more, [max(side // 2, 1) for side in sides]
        layers.append(nn.Flatten())
        width = channels * math.prod(sides)
    network = nn.Sequential(*layers, *_dense([width, *hidden, 1]))
    for parameter in network[-1].parameters():
        nn.init.zeros_(parameter)
    return network.to(domain.rows.device)


def _dense(widths: Sequence[int]) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.SiLU()]
    return layers[:-1]


def _patches(shape: tuple[int, int, int]) -> nn.Conv2d:
    """One layer on patches that don't overlap, at most `_PATCHES` to a side."""
    channels, height, width = shape
    size = -(-max(height, width) // _PATCHES)
    kernel = min(size, height), min(size, width)
    padding = (-height % kernel[0] + 1) // 2, (-width % kernel[1] + 1) // 2
    return nn.Conv2d(channels, _PATCH_CHANNELS, kernel, stride=kernel, padding=padding)
