"""The cost's network terms, and their warm-up: telling a pair from unpaired rows (InfoNCE)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from fewpair.training.neural.networks import Domain, View, encoder
from fewpair.training.runtime.adam import Adam

SCALE = 10.0
WARM_RATE = 5e-3
_PAIRS = 32
_IMAGE_NEGATIVES, _TABLE_NEGATIVES = 48, 192
_TABLE_PAIRS, _TABLE_JITTER = 128, 0.03


class Term(nn.Module):
    """c(x, y) ∝ 1 − ⟨g(x), h(y)⟩ for unit vectors g and h. Being bounded, it can't run away."""

    def __init__(self, x: Domain, y: Domain, view: View, hidden: Sequence[int]) -> None:
        super().__init__()
        self.view = view
        self.of_x, self.of_y = encoder(x, view, hidden), encoder(y, view, hidden)

    def curvature(self, y: Tensor) -> float:
        """The mean ‖∂h/∂y‖², which bounds how sharply the term bends round its minimum."""
        y = y.detach().requires_grad_()
        slopes = [torch.autograd.grad(h, y, retain_graph=True)[0] for h in self.of_y(y).sum(dim=0)]
        return float(torch.stack(slopes).square().sum() / len(y))


@dataclass(frozen=True)
class Examples:
    x: Domain
    y: Domain
    pairs: Tensor  # the rows that may be used as pairs

    def paired(self, size: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        at = torch.randint(len(self.pairs), (size,), generator=generator, device=generator.device)
        return self.x.rows[self.pairs[at]], self.y.rows[self.pairs[at]]


def contrastive_loss(term: Term, examples: Examples, generator: torch.Generator) -> Tensor:
    """Each half of a pair must pick the other from among unpaired rows."""
    images = term.view != "columns"
    count, negatives = (_PAIRS, _IMAGE_NEGATIVES) if images else (_TABLE_PAIRS, _TABLE_NEGATIVES)
    sides = zip((examples.x, examples.y), examples.paired(count, generator), strict=True)
    x, y = (
        _disturbed(
            torch.cat([own, domain.batch(negatives, generator)]), domain, term.view, generator
        )
        for domain, own in sides
    )
    g, h = term.of_x(x), term.of_y(y)
    own = (g[:count] * h[:count]).sum(dim=1, keepdim=True)
    others = torch.cat([g[:count] @ h[count:].T, h[:count] @ g[count:].T])
    return -(SCALE * torch.cat([own.repeat(2, 1), others], dim=1)).log_softmax(dim=1)[:, 0].mean()


def warm_up(term: Term, examples: Examples, generator: torch.Generator) -> Callable[[int], Adam]:
    """A function that trains the term on to a number of steps."""
    adam = Adam([(term.parameters(), WARM_RATE * (4 if term.view == "colour" else 1))])

    def train(steps: int) -> Adam:
        while adam.steps < steps:
            adam.descend(contrastive_loss(term, examples, generator))
        return adam

    return train


def _disturbed(rows: Tensor, domain: Domain, view: View, generator: torch.Generator) -> Tensor:
    """Changes that keep what this view should see, so that few pairs are not learnt by heart."""
    device = rows.device
    if domain.shape is None:
        return rows + _TABLE_JITTER * torch.randn(rows.shape, generator=generator, device=device)
    _, height, width = domain.shape
    images = rows.unflatten(1, domain.shape)
    if view == "texture":
        # One shift serves the whole batch.
        images = images.roll(
            torch.randint(8, (2,), generator=generator, device=device).tolist(), (2, 3)
        )
    places = torch.rand((2, len(rows), 1), generator=generator, device=device)
    down, across = (
        (torch.linspace(0, 1, size, device=device) - place).abs() < 0.2
        for size, place in zip((height, width), places, strict=True)
    )
    blank = down[:, None, :, None] & across[:, None, None, :]
    return images.masked_fill(blank, -1.0).flatten(1)
