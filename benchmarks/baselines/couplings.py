"""An invertible map of the plane."""

import torch
from torch import Tensor, nn


class Couplings(nn.Module):
    """Affine couplings that move each coordinate in turn. It starts as the identity."""

    def __init__(self, count: int, hidden: int = 32) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Sequential(nn.Linear(1, hidden), nn.Tanh(), nn.Linear(hidden, 2))
            for _ in range(count)
        )
        for first, _, last in self.layers:
            nn.init.normal_(first.weight, std=2.0)
            nn.init.normal_(first.bias, std=2.0)
            nn.init.zeros_(last.weight)
            nn.init.zeros_(last.bias)

    def forward(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The images, and the log-determinant at each point."""
        kept, moved = points.split(1, dim=1)
        log_determinant = torch.zeros_like(kept)
        for layer in self.layers:
            shift, size = layer(kept).split(1, dim=1)
            size = size.tanh()
            kept, moved = moved * size.exp() + shift, kept
            log_determinant = log_determinant + size
        return torch.cat([kept, moved], dim=1), log_determinant[:, 0]

    def inverse(self, points: Tensor) -> Tensor:
        moved, kept = points.split(1, dim=1)
        for layer in reversed(self.layers):
            shift, size = layer(kept).split(1, dim=1)
            moved, kept = kept, (moved - shift) / size.tanh().exp()
        return torch.cat([moved, kept], dim=1)
