"""The paper's six neural baselines for the Swiss roll.

Each is treated as fewpair treats its own members: five folds of the pairs, each member stopped on
its held-out fold, and all five averaged. The setting is the best of three to six on the first fold.
"""

import copy
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
import zuko
from scipy.special import logsumexp
from torch import Tensor, nn
from torch.distributions import Categorical, Distribution, Independent, MixtureSameFamily, Normal
from torch.nn.functional import softplus

from benchmarks.trials import Fitted, Method, Training, energy
from fewpair.model.arrays import Floats

_FOLDS = 5
_WIDTH = 2  # of x and of y
_NOISE = 4
_CHECK_EVERY = 25


def _mlp(inputs: int, outputs: int, hidden: int = 64) -> nn.Module:
    return zuko.nn.MLP(inputs, outputs, (hidden, hidden), activation=nn.SiLU)


def _some(rows: Tensor, count: int) -> Tensor:
    return rows[torch.randint(len(rows), (count,))]


class Baseline(nn.Module):
    steps, patience = 3000, 400

    def step(self, x: Tensor, y: Tensor, unpaired_x: Tensor, unpaired_y: Tensor) -> None:
        raise NotImplementedError

    def draw(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def held_out(self, x: Tensor, y: Tensor) -> float:
        return energy(self.draw(x[:, None].expand(-1, 200, -1)).numpy(), y.numpy())


def _descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()


class Regression(Baseline):
    def __init__(self, rate: float) -> None:
        super().__init__()
        self.network = _mlp(_WIDTH, _WIDTH)
        self.optimiser = torch.optim.Adam(self.parameters(), rate, fused=True)

    def step(self, x: Tensor, y: Tensor, unpaired_x: Tensor, unpaired_y: Tensor) -> None:
        _descend(self.optimiser, (self.network(x) - y).square().mean())

    def draw(self, x: Tensor) -> Tensor:
        return self.network(x)


class Adversarial(Baseline):
    """With `squared_error`, the discriminator sees y alone (UGAN + ℓ2); without, pairs (CGAN)."""

    steps = patience = 3000

    def __init__(self, rate: float = 2e-3, squared_error: float = 0.0, blur: float = 0.0) -> None:
        super().__init__()
        self.squared_error, self.blur = squared_error, blur
        self.generator = zuko.nn.MLP(_WIDTH + _NOISE, _WIDTH, (64, 64, 64))
        self.critic = zuko.nn.MLP(_WIDTH if squared_error else 2 * _WIDTH, 1, (64, 64, 64))
        self.optimisers = [
            torch.optim.Adam(each.parameters(), own, (0.5, 0.99), fused=True)
            for each, own in ((self.generator, rate / 2), (self.critic, rate))
        ]

    def step(self, x: Tensor, y: Tensor, unpaired_x: Tensor, unpaired_y: Tensor) -> None:
        if self.squared_error:
            real, fake = _some(unpaired_y, 128), self.draw(_some(unpaired_x, 128))
        else:
            real, fake = torch.cat([x, y], dim=1), torch.cat([x, self.draw(x)], dim=1)
        if self.blur:
            # Noise on both keeps the discriminator from learning a hundred pairs by heart.
            real, fake = (each + self.blur * torch.randn_like(each) for each in (real, fake))
        judged = softplus(-self.critic(real)).mean() + softplus(self.critic(fake.detach())).mean()
        _descend(self.optimisers[1], judged)
        loss = softplus(-self.critic(fake)).mean()
        if self.squared_error:
            loss = loss + self.squared_error * (self.draw(x) - y).square().mean()
        _descend(self.optimisers[0], loss)

    def draw(self, x: Tensor) -> Tensor:
        return self.generator(torch.cat([x, torch.randn(*x.shape[:-1], _NOISE)], dim=-1))


class _Mixture(nn.Module):
    """Weights from a network, which also moves the means and deviations, by `freedom` times."""

    def __init__(self, freedom: float, components: int = 48) -> None:
        super().__init__()
        self.freedom = freedom
        self.network = _mlp(_WIDTH, components * (2 * _WIDTH + 1))
        self.means = nn.Parameter(torch.randn(components, _WIDTH))
        self.sizes = nn.Parameter(torch.full((components, _WIDTH), -1.0))

    def forward(self, x: Tensor) -> Distribution:
        outputs = self.network(x).unflatten(-1, (len(self.means), -1))
        logits, shifts, sizes = outputs.split([1, _WIDTH, _WIDTH], dim=-1)
        deviations = 0.03 + softplus(3 * self.sizes + 1 + self.freedom * sizes)
        normals = Normal(self.means + self.freedom * shifts, deviations, validate_args=False)
        weights = Categorical(logits=logits[..., 0], validate_args=False)
        return MixtureSameFamily(weights, Independent(normals, 1), validate_args=False)


def _flow() -> nn.Module:
    return zuko.flows.NSF(_WIDTH, _WIDTH, transforms=3, bins=12, hidden_features=(32, 32))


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
            every = _some(unpaired_y, 32)[:, None].expand(-1, 64, -1)
            crossed = self.given(_some(unpaired_x, 64)).log_prob(every)
            loss = loss - self.kappa * crossed.logsumexp(dim=1).mean()
        _descend(self.optimiser, loss)

    def draw(self, x: Tensor) -> Tensor:
        return self.given(x).sample()

    def held_out(self, x: Tensor, y: Tensor) -> float:
        return -float(self.given(x).log_prob(y).mean())


def _train(build: Callable[[], Baseline], data: Training, fold: int) -> tuple[float, Baseline]:
    """The member at its best held-out score, and that score."""
    torch.manual_seed(fold)
    x, y, *unpaired = (torch.tensor(each).float() for each in vars(data).values())
    held = torch.arange(len(x)) % _FOLDS == fold
    member = build()
    best, best_step, state = np.inf, 0, {}
    for step in range(1, member.steps + 1):
        member.step(x[~held], y[~held], *unpaired)
        if step % _CHECK_EVERY == 0:
            with torch.no_grad():
                score = member.held_out(x[held], y[held])
            if score < best:
                best, best_step, state = score, step, copy.deepcopy(member.state_dict())
            if step - best_step >= member.patience:
                break
    member.load_state_dict(state)
    return best, member.requires_grad_(False)


def _fit(settings: Sequence[Callable[[], Baseline]], data: Training) -> Fitted:
    torch.set_num_threads(1)
    tries = {build: _train(build, data, 0) for build in settings}
    build = min(tries, key=lambda build: tries[build][0])
    members = [tries[build][1], *(_train(build, data, fold)[1] for fold in range(1, _FOLDS))]

    def sample(x: Floats, n: int, rng: np.random.Generator) -> Floats:
        torch.manual_seed(rng.integers(2**32))
        rows = torch.tensor(x).float().repeat_interleave(n, dim=0)
        chosen = torch.randint(_FOLDS, (len(rows),))
        for index, member in enumerate(members):
            parts = rows[chosen == index].split(4096)
            rows[chosen == index] = torch.cat([member.draw(part) for part in parts])
        return rows.reshape(len(x), n, -1).double().numpy()

    def log_prob(x: Floats, y: Floats) -> Floats:
        rows, values = torch.tensor(x).float(), torch.tensor(y).float()
        each = [member.given(rows).log_prob(values).numpy() for member in members]
        return logsumexp(each, axis=0, b=1 / _FOLDS)

    return Fitted(sample, log_prob if isinstance(members[0], Density) else None)


_SETTINGS: dict[str, list[Callable[[], Baseline]]] = {
    "regression": [partial(Regression, rate) for rate in (1e-3, 3e-3, 1e-2)],
    "UGAN + l2": [partial(Adversarial, squared_error=weight) for weight in (0.03, 0.2, 1.0)],
    "CGAN": [
        partial(Adversarial, rate, blur=blur) for rate in (1e-3, 4e-3) for blur in (0, 0.1, 0.25)
    ],
    "CondNF": [partial(Density, _flow, rate) for rate in (3e-4, 1e-3, 3e-3)],
    "CondNF (SS)": [partial(Density, _flow, 3e-3, kappa) for kappa in (1, 4, 16)],
    "CGMM (SS)": [
        partial(Density, partial(_Mixture, freedom), 1e-2, kappa)
        for freedom in (0, 0.1, 1)
        for kappa in (2, 8)
    ],
}
BASELINES: dict[str, Method] = {name: partial(_fit, each) for name, each in _SETTINGS.items()}
