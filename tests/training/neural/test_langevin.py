import math

import torch

from fewpair.model.file.manifest import Chain
from fewpair.training.mixture.closed_form import Cost, Potential, cost_of, inverse_ot_loss
from fewpair.training.neural.langevin import run_chain, surrogate_loss

CHAINS = 12_000


def test_the_estimated_gradient_is_the_exact_one_for_a_mixture_cost_and_potential():
    generator = torch.Generator().manual_seed(0)

    def normal(*shape):
        return torch.randn(shape, generator=generator)

    parameters = [
        each.requires_grad_()
        for each in (normal(2, 2), 0.5 * normal(2, 4), normal(1, 3), 0.6 * normal(1, 3, 2))
    ] + [(0.2 * normal(1, 3, 2) - 0.7).requires_grad_()]
    gates, slopes, log_weights, means, log_variances = parameters
    paired_x, paired_y, x, y = (
        normal(1, 20, 2),
        normal(1, 20, 2),
        normal(1, 30, 2),
        normal(1, 40, 2),
    )

    def cost(x):
        return Cost(
            (x @ gates).log_softmax(2).mT, (x @ slopes).unflatten(2, (2, 2)).transpose(1, 2)
        )

    def potential():
        return Potential(log_weights[None], means[None], log_variances.exp()[None])

    exact = inverse_ot_loss(potential(), cost(paired_x), paired_y, cost(x), y)
    exact = torch.autograd.grad(exact.sum(), parameters)

    def estimate(drawn):
        f = potential()
        c_paired, c_drawn = cost_of(cost(paired_x), paired_y), cost_of(cost(many), drawn)
        return torch.autograd.grad(surrogate_loss(c_paired, f(y), c_drawn, f(drawn)), parameters)

    many, start = x.repeat(1, CHAINS // 30, 1), normal(1, CHAINS, 2)
    with torch.no_grad():
        fixed, at_many = potential(), cost(many)
    chain = Chain(candidates=1, steps=1, step_size=0.01, noise=math.sqrt(0.02), bound=100)
    noise = (normal(1, CHAINS, 2) for _ in range(400))
    drawn = run_chain(lambda y: cost_of(at_many, y) - fixed(y)[:, 0], start, chain, noise)

    def error(found):
        ours, theirs = (torch.cat([part.flatten() for part in each]) for each in (found, exact))
        return float((ours - theirs).norm() / theirs.norm())

    assert error(estimate(drawn)) < 0.05
    # The chains must have done the work: from where they start, the estimate is far off.
    assert error(estimate(start)) > 0.5
