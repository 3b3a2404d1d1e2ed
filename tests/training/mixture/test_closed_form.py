"""The closed forms against numerical integration of exp((f − c) / ε)."""

import numpy as np
import pytest
import torch
from scipy.stats import multivariate_normal

from fewpair.model.mixture.family import Family, FamilySpec
from fewpair.training.mixture.candidates import parameters_of
from fewpair.training.mixture.closed_form import Cost, Potential, inverse_ot_loss
from fewpair.training.mixture.coordinates import Coordinates
from fewpair.training.mixture.members import Members
from fewpair.training.mixture.settings import Setting

AXIS = np.linspace(-12, 12, 301)
GRID = np.stack(np.meshgrid(AXIS, AXIS), axis=-1).reshape(-1, 2)
CELL = (AXIS[1] - AXIS[0]) ** 2


def random_model(epsilon, seed):
    rng = np.random.default_rng(seed)
    potential = Potential(
        torch.tensor(rng.normal(size=(1, 4))),
        torch.tensor(rng.normal(size=(1, 4, 2))),
        torch.tensor(rng.uniform(0.2, 0.8, (1, 4, 2))),
        epsilon,
    )
    slopes = torch.tensor(rng.normal(size=(1, 1, 3, 2)))
    return potential, Cost(torch.tensor(rng.normal(size=(1, 1, 3))), slopes)


def unnormalised(potential, cost, y):
    """exp((f − c) / ε), straight from the definitions."""
    epsilon = potential.epsilon
    parts = (potential.log_weights[0].exp(), potential.means[0], potential.variances[0])
    mixture = sum(
        weight * multivariate_normal(mean, np.diag(epsilon * variance)).pdf(y)
        for weight, mean, variance in zip(*(each.numpy() for each in parts), strict=True)
    )
    return mixture * (
        np.exp(y @ cost.slopes[0, 0].numpy().T / epsilon) @ cost.log_v.exp().numpy()[0, 0]
    )


@pytest.mark.parametrize("epsilon", [0.1, 1.0, 3.0])
def test_partition_and_density_match_integration(epsilon):
    potential, cost = random_model(epsilon, 0)
    partition = unnormalised(potential, cost, GRID).sum() * CELL
    assert potential.log_partition(cost).item() == pytest.approx(np.log(partition), abs=1e-6)
    y = np.array([[0.3, -0.7]])
    expected = np.log(unnormalised(potential, cost, y) / partition)[0]
    assert potential.log_prob(cost, torch.tensor(y[None])).item() == pytest.approx(
        expected, abs=1e-6
    )


@pytest.mark.parametrize("epsilon", [0.1, 1.0, 3.0])
def test_served_density_and_draws_match_integration_for_correlated_y(epsilon):
    potential, cost = random_model(epsilon, 1)
    centre, rotation = np.array([0.5, -0.2]), np.array([[1.4, -0.9], [0.2, 1.1]])

    class Outputs:
        max_rows = 10**6

        def __call__(self, feeds):
            rows = len(feeds["features"])
            return [each.numpy().repeat(rows, axis=1) for each in (cost.log_v, cost.slopes)]

    spec = FamilySpec(name="test", weights=[1], gates=3, components=4, gate_output="log_v")
    family = Family(
        spec, parameters_of(potential, centre[None], rotation[None]), Outputs(), epsilon
    )
    masses = unnormalised(potential, cost, (GRID - centre) @ rotation)
    masses /= masses.sum()
    likely = np.flatnonzero(masses > 1e-6)[::7]
    served = family.log_prob(0, np.zeros((len(likely), 1)), GRID[likely])[:, 0]
    np.testing.assert_allclose(served, np.log(masses[likely] / CELL), atol=1e-4)
    draws = family.sample(0, np.zeros((1, 1)), np.zeros(200_000, int), np.random.default_rng(0))
    np.testing.assert_allclose(draws.mean(axis=0), masses @ GRID, atol=0.02)
    np.testing.assert_allclose(np.cov(draws.T), np.cov(GRID.T, aweights=masses, ddof=0), atol=0.03)


def test_inverse_ot_loss_is_the_published_sum():
    potential, paired = random_model(0.5, 2)
    other = random_model(0.5, 3)[1]
    y, other_y = np.array([[0.1, 0.4]]), np.array([[-0.6, 0.2]])
    flat = Cost(torch.zeros(1, 1, 1).double(), torch.zeros(1, 1, 1, 2).double())
    cost = -np.log(unnormalised(potential, paired, y) / unnormalised(potential, flat, y))
    expected = cost - np.log(unnormalised(potential, flat, other_y))
    expected += np.log(unnormalised(potential, other, GRID).sum() * CELL)
    loss = inverse_ot_loss(
        potential, paired, torch.tensor(y[None]), other, torch.tensor(other_y[None])
    )
    assert loss.item() == pytest.approx(expected[0], abs=1e-6)


def random_members(seed, components=4):
    coordinates = Coordinates(np.zeros((1, 2)), np.eye(2)[None], np.array([[0.2, 0.6]]), 0.0)
    clusters = random_model(1.0, seed)[0]
    if components == 1:
        clusters = Potential(torch.zeros(1, 1), torch.zeros(1, 1, 2), torch.ones(1, 1, 2))
    generator = torch.Generator().manual_seed(seed)
    setting = Setting("test", gates=3, hidden=(5,), scatter=1.0)
    members = Members(setting, 2, coordinates, clusters, generator).double()
    return members, torch.randn(1, 6, 4, generator=generator).double() / 2


@pytest.mark.parametrize("seed", range(3))
@torch.no_grad()
def test_training_coordinates_are_the_papers_model(seed):
    members, inputs = random_members(seed)
    one = inputs[:, :1].expand(-1, len(GRID), -1)
    density = members.log_prob(one, torch.tensor(GRID[None])).exp()[0].numpy()
    assert density.sum() * CELL == pytest.approx(1, abs=1e-6)
    potential, cost = members.potential(), members.cost(inputs[:, :1])
    gates = [Cost(torch.zeros(1, 1, 1).double(), each) for each in cost.slopes.split(1, dim=2)]
    log_v = cost.log_v - torch.stack([potential.log_partition(each) for each in gates], dim=2)
    expected = unnormalised(potential, Cost(log_v, cost.slopes), GRID)
    np.testing.assert_allclose(density, expected, atol=1e-9)


def test_marginal_term_and_its_gradient_are_the_mean_of_the_conditionals():
    members, inputs = random_members(0)
    z = torch.tensor([[[0.2, 0.1], [-1.0, 0.5]]]).double()
    each = members.log_prob(inputs.repeat(1, 2, 1), z.repeat_interleave(6, dim=1))
    slow, fast = each.view(1, 2, 6).exp().mean(dim=2).log(), members.log_marginal(inputs, z)
    torch.testing.assert_close(fast, slow)
    gradients = [torch.autograd.grad(one.sum(), list(members.parameters())) for one in (fast, slow)]
    torch.testing.assert_close(*gradients)


@torch.no_grad()
def test_sharpening_narrows_each_window_and_keeps_its_mean():
    members, inputs = random_members(0, components=1)
    plain, sharp = members, members.sharpened(2.0)
    means = [each.cost(inputs).slopes * each.potential().variances for each in (plain, sharp)]
    torch.testing.assert_close(*means)
    curvatures = [1 / each.potential().variances - 1 for each in (plain, sharp)]
    torch.testing.assert_close(curvatures[1], 2 * curvatures[0])
