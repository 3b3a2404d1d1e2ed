"""Regression, the two adversarial baselines, and the three with a density."""

from collections.abc import Callable

import torch
import zuko
from torch import Tensor, nn
from torch.distributions import Categorical, Distribution, Independent, MixtureSameFamily, Normal
from torch.nn.functional import softplus

from benchmarks.baselines.base import NOISE, WIDTH, Baseline, descend, mlp, some


class Regression(Baseline):
    def __init__(self, rate: float) -> None:
        super().__init__()
        self.network = mlp(WIDTH, WIDTH)
        self.optimiser = torch.optim.Adam(self.parameters(), rate, fused=True)

    def step(self, x: Tensor, y: Tensor, unpaired_x: Tensor, unpaired_y: Tensor) -> None:
        descend(self.optimiser, (self.network(x) - y).square().mean())

    def draw(self, x: Tensor) -> Tensor:
        return self.network(x)


class Adversarial(Baseline):
    """With `squared_error`, the discriminator sees y alone (UGAN + ℓ2); without, pairs (CGAN)."""

    steps = patience = 3000

    def __init__(self, rate: float = 2e-3, squared_error: float = 0.0, blur: float = 0.0) -> None:
        super().__init__()
        self.squared_error, self.blur = squared_error, blur
        self.generator = zuko.nn.MLP(WIDTH + NOISE, WIDTH, (64, 64, 64))
        self.critic = zuko.nn.MLP(WIDTH if squared_error else 2 * WIDTH, 1, (64, 64, 64))
        self.optimisers = [
            torch.optim.Adam(each.parameters(), own, (0.5, 0.99), fused=True)
            for each, own in ((self.generator, rate / 2), (self.critic, rate))
        ]

    def step(self, x: Tensor, y: Tensor, unpaired_x: Tensor, unpaired_y: Tensor) -> None:
        if self.squared_error:
            real, fake = some(unpaired_y, 128), self.draw(some(unpaired_x, 128))
        else:
            real, fake = torch.cat([x, y], dim=1), torch.cat([x, self.draw(x)], dim=1)
        if self.blur:
            # Noise on both keeps the discriminator from learning a hundred pairs by heart.
            real, fake = (each + self.blur * torch.randn_like(each) for each in (real, fake))
        judged = softplus(-self.critic(real)).mean() + softplus(self.critic(fake.detach())).mean()
        descend(self.optimisers[1], judged)
        loss = softplus(-self.critic(fake)).mean()
        if self.squared_error:
            loss = loss + self.squared_error * (self.draw(x) - y).square().mean()
        descend(self.optimisers[0], loss)

    def draw(self, x: Tensor) -> Tensor:
        return self.generator(torch.cat([x, torch.randn(*x.shape[:-1], NOISE)], dim=-1))


class Mixture(nn.Module):
    """Weights from a network, which also moves the means and deviations, by `freedom` times."""

    def __init__(self, freedom: float, components: int = 48) -> None:
        super().__init__()
        self.freedom = freedom
        self.network = mlp(WIDTH, components * (2 * WIDTH + 1))
        self.means = nn.Parameter(torch.randn(components, WIDTH))
        self.sizes = nn.Parameter(torch.full((components, WIDTH), -1.0))

    def forward(self, x: Tensor) -> Distribution:
        outputs = self.network(x).unflatten(-1, (len(self.means), -1))
        logits, shifts, sizes = outputs.split([1, WIDTH, WIDTH], dim=-1)
        deviations = 0.03 + softplus(3 * self.sizes + 1 + self.freedom * sizes)
        normals = Normal(self.means + self.freedom * shifts, deviations, validate_args=False)
        weights = Categorical(logits=logits[..., 0], validate_args=False)
        return MixtureSameFamily(weights, Independent(normals, 1), validate_args=False)


def spline_flow() -> nn.Module:
    return zuko.flows.NSF(WIDTH, WIDTH, transforms=3, bins=12, hidden_features=(32, 32))


class Density(Baseline):
    """−mean log π(y|x) on the pairs − κ · mean_y log mean_x π(y|x) on the unpaired rows."""

    steps, patience = 1500, 200

    def __init__(self, build: Callable[[], nn.Module], rate: float, kappa: float = 0.0) -> None:
        super().__init__()
        self.given, self.kappa = build(), kappa
        self.optimiser = torch.optim.Adam(self.parameters(), rate, fused=True)

    def step(self, x: Tensor, y: Tensor, unpaired_x: Tensor, unpaired_y: Tensor) -> None:
        loss = -self.given(x).log_prob(y).mean()
        if self.kappa:
            every = some(unpaired_y, 32)[:, None].expand(-1, 64, -1)
            crossed = self.given(some(unpaired_x, 64)).log_prob(every)
            loss = loss - self.kappa * crossed.logsumexp(dim=1).mean()
        descend(self.optimiser, loss)

    def draw(self, x: Tensor) -> Tensor:
        return self.given(x).sample()

    def held_out(self, x: Tensor, y: Tensor) -> float:
        return -float(self.given(x).log_prob(y).mean())
