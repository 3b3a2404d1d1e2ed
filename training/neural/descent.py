"""Trains c and f together by the inverse-ot loss's gradient, in rounds that the guard checks."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from fewpair.training.neural.contrast import Examples, contrastive_loss
from fewpair.training.neural.guard import Guard
from fewpair.training.neural.langevin import surrogate_loss
from fewpair.training.neural.recipe import Recipe
from fewpair.training.neural.sampler import Sampler
from fewpair.training.runtime.adam import Adam
from fewpair.training.runtime.stages import Stage

_ROUND = 50
# Picking a start costs more than its chain does, so each serves about this many chains.
_REUSE = 4
# The cost is warm and moves slowly, so it need not take part in every step.
_COST_EVERY = 4
_WATCHED_NUMBERS = 2**22
_POTENTIAL_PENALTY = 1e-3


@dataclass(frozen=True)
class History:
    curve: list[tuple[int, float]]  # the guard's mismatch after each round
    rollbacks: int


def descend(
    sampler: Sampler, examples: Examples, recipe: Recipe, cost_rate: float, seed: int, stage: Stage
) -> History:
    """Leaves the networks at their running average. With a `cost_rate` of 0, c stays as it is."""
    generator = torch.Generator(sampler.device).manual_seed(seed)
    costs = [parameter for term in sampler.terms for parameter in term.parameters() if cost_rate]
    groups = [(sampler.potential.parameters(), recipe.potential_learning_rate), (costs, cost_rate)]
    adam = Adam(groups, betas=(0.0, 0.99))
    rates, guard = adam.rates.clone(), Guard(adam, examples.y.rows)
    curve: list[tuple[int, float]] = []
    if (saved := stage.restore(examples.pairs.device)) is not None:
        guard.load(saved["guard"])
        generator.set_state(saved["generator"])
        curve = saved["curve"]

    def state() -> dict[str, Any]:
        return {"guard": guard.state(), "generator": generator.get_state(), "curve": curve}

    size = recipe.batch_size
    watched = max(1, _WATCHED_NUMBERS // (size * len(sampler.centre)))
    while adam.steps < recipe.steps:
        count = min(_ROUND, recipe.steps - adam.steps)
        x = examples.x.batch(max(size, count * size // _REUSE), generator)
        starts = sampler.starts(x, generator)
        chains: list[tuple[Tensor, Tensor]] = []
        for _ in range(count):
            decay = min(1.0, 2.05 - 2 * adam.steps / recipe.steps)
            torch.mul(rates, guard.slowdown * decay, out=adam.rates)
            at = torch.randint(len(x), (size,), generator=generator, device=sampler.device)
            drawn = sampler.ends(x[at], starts[at], generator)
            with_cost = bool(costs) and adam.steps % _COST_EVERY == 0
            adam.descend(_loss(sampler, examples, x[at], drawn, recipe, with_cost, generator))
            chains = [*chains, (starts[at], drawn)][-watched:]
            stage.report(adam.steps / recipe.steps)
        first, last = map(torch.cat, zip(*chains, strict=True))
        if guard.accepts(first, last):
            curve.append((adam.steps, guard.mismatch(last)))
        curve = [point for point in curve if point[0] <= adam.steps]
        stage.checkpoint(state, examples.pairs.device)
    adam.weights.copy_(adam.average)
    return History(curve, guard.rollbacks)


def _loss(
    sampler: Sampler,
    examples: Examples,
    x: Tensor,
    drawn: Tensor,
    recipe: Recipe,
    with_cost: bool,
    generator: torch.Generator,
) -> Tensor:
    real, bound = examples.y.batch(len(drawn), generator), sampler.chain.bound
    noise = torch.randn(real.shape, generator=generator, device=real.device)
    real = (real + recipe.data_noise * noise).clamp_(-bound, bound)
    f = sampler.potential(torch.cat([real, drawn]))[:, 0]
    c, loss = torch.zeros_like(f), _POTENTIAL_PENALTY * f.square().mean()
    if with_cost:
        paired_x, paired_y = examples.paired(len(drawn), generator)
        c = sampler.cost(sampler.context(torch.cat([paired_x, x])), torch.cat([paired_y, drawn]))
        loss = loss + sum(contrastive_loss(term, examples, generator) for term in sampler.terms)
    (c_paired, c_drawn), (f_real, f_drawn) = c.chunk(2), f.chunk(2)
    return loss + surrogate_loss(c_paired, f_real, c_drawn, f_drawn)
