"""The closed forms against numerical integration of exp((f − c) / ε)."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from scipy.stats import multivariate_normal

from fewpair.model.mixture.mixture import Mixture, Part
from fewpair.training.mixture.closed_form import Cost, Potential, inverse_ot_loss
from fewpair.training.mixture.configurations import Configuration
from fewpair.training.mixture.coordinates import Coordinates
from fewpair.training.mixture.fold_models import FoldModels

AXIS = np.linspace(-12, 12, 301)
GRID = np.stack(np.meshgrid(AXIS, AXIS), axis=-1).reshape(-1, 2)
CELL = (AXIS[1] - AXIS[0]) ** 2
each_form = pytest.mark.parametrize("form", ["shared", "by gate", "full"])


def random_model(seed, form="shared"):
    rng = np.random.default_rng(seed)
    shape = (1, 1 if form == "shared" else 3, 4, 2)
    covariances = rng.uniform(0.2, 0.8, shape)
    if form == "full":
        lean = rng.normal(0, 0.4, shape)
        covariances = covariances[..., None] * np.eye(2) + lean[..., None] * lean[..., None, :]
    arrays = rng.normal(size=shape[:3]), rng.normal(size=shape), covariances
    cost = rng.normal(size=(1, 3, 1)), rng.normal(size=(1, 3, 1, 2))
    return Potential(*map(torch.tensor, arrays)), Cost(*map(torch.tensor, cost))


def unnormalised(potential, cost, y):
    """exp(f − c), straight from the definitions."""
    total = 0
    for gate, (log_v, slope) in enumerate(zip(cost.log_v[0], cost.slopes[0], strict=True)):
        parts = (potential.log_weights.exp(), potential.means, potential.covariances)
        own = (each[0, gate % each.shape[1]].numpy() for each in parts)
        mixture = sum(w * multivariate_normal(b, B).pdf(y) for w, b, B in zip(*own, strict=True))
        total += mixture * np.exp(log_v.item() + y @ slope[0].numpy())
    return total


@each_form
def test_partition_and_density_match_integration(form):
    potential, cost = random_model(0, form)
    partition = unnormalised(potential, cost, GRID).sum() * CELL
    assert potential.log_partition(cost).item() == pytest.approx(np.log(partition), abs=1e-6)
    y = np.array([[0.3, -0.7]])
    expected = np.log(unnormalised(potential, cost, y) / partition)[0]
    found = potential.log_prob(cost, torch.tensor(y[None])).item()
    assert found == pytest.approx(expected, abs=1e-6)


@each_form
def test_the_gradient_is_that_of_finite_differences(form):
    potential, cost = random_model(0, form)
    y = torch.tensor([[[0.3, -0.7]]]).double()

    def log_prob(log_weights, means, slopes):
        moved = Potential(log_weights, means, potential.covariances)
        return moved.log_prob(Cost(cost.log_v, slopes), y)

    inputs = [t.requires_grad_() for t in (potential.log_weights, potential.means, cost.slopes)]
    assert torch.autograd.gradcheck(log_prob, inputs, eps=1e-3, atol=1e-3)


@each_form
def test_served_density_and_draws_match_integration_for_correlated_y(form):
    potential, cost = random_model(1, form)
    centre, rotation = np.array([0.5, -0.2]), np.array([[1.4, -0.9], [0.2, 1.1]])
    gates = (cost.log_v + potential.log_masses(cost.slopes)).log_softmax(dim=1)

    def served(rows):
        outputs = (each[0].numpy().repeat(rows, axis=-1) for each in (gates, cost.slopes.mT))
        return Mixture((Part(potential.served(0, centre, rotation), *outputs),))

    masses = unnormalised(potential, cost, (GRID - centre) @ rotation)
    masses /= masses.sum()
    likely = np.flatnonzero(masses > 1e-6)[::7]
    found = served(len(likely)).log_prob(GRID[likely])
    np.testing.assert_allclose(found, np.log(masses[likely] / CELL), atol=1e-4)
    [draws] = served(1).sample(200_000, np.random.default_rng(0))
    np.testing.assert_allclose(draws.mean(axis=0), masses @ GRID, atol=0.02)
    np.testing.assert_allclose(np.cov(draws.T), np.cov(GRID.T, aweights=masses, ddof=0), atol=0.03)


SIZES = (2, 3)
CODES = np.array(list(product(*map(range, SIZES))))
INDICATORS = np.c_[np.eye(2)[CODES[:, 0]], np.eye(3)[CODES[:, 1]]]


@pytest.fixture(scope="module", params=["shared", "by gate", "full"])
def labelled(request):
    """A model with two categories, and exp(f − c) [set of labels, point of the grid]."""
    rng, (potential, cost) = np.random.default_rng(4), random_model(4, request.param)
    logits, tilts = (torch.tensor(rng.normal(size=each)) for each in [(1, 1, 4, 5), (1, 3, 1, 5)])
    whole, heights = potential.labelled(logits, SIZES), []
    for own in torch.tensor(INDICATORS):
        weighed = replace(potential, log_weights=potential.log_weights + whole.log_odds @ own)
        heights.append(unnormalised(weighed, Cost(cost.log_v + tilts @ own, cost.slopes), GRID))
    return whole, Cost(cost.log_v, torch.cat([cost.slopes, tilts], dim=3)), np.array(heights)


def test_with_labels_partition_density_and_probabilities_match_the_sums(labelled):
    potential, cost, heights = labelled
    partition, at = heights.sum() * CELL, len(GRID) // 2 + 7
    assert potential.log_partition(cost).item() == pytest.approx(np.log(partition), abs=1e-6)
    y = torch.tensor(np.c_[GRID[[at] * len(CODES)], INDICATORS][None])
    found = potential.log_prob(cost, y)[0]
    np.testing.assert_allclose(found, np.log(heights[:, at] / partition), atol=1e-6)
    expected = heights.sum(axis=1) / heights.sum() @ INDICATORS
    np.testing.assert_allclose(potential.label_probabilities(cost)[0, 0], expected, atol=1e-6)


def test_with_labels_the_served_model_is_the_torch_model(labelled):
    potential, cost, _ = labelled
    centre, rotation = np.array([0.5, -0.2]), np.array([[1.4, -0.9], [0.2, 1.1]])
    gates = (cost.log_v + potential.log_masses(cost.slopes)).log_softmax(dim=1)
    outputs = (each[0].numpy().repeat(len(CODES), axis=-1) for each in (gates, cost.slopes.mT))
    served = Mixture((Part(potential.served(0, centre, rotation), *outputs),))
    u = np.random.default_rng(0).normal(size=(len(CODES), 2))
    y = torch.tensor(np.c_[(u - centre) @ rotation, INDICATORS][None])
    expected = potential.log_prob(cost, y)[0].numpy() + np.linalg.slogdet(rotation).logabsdet
    np.testing.assert_allclose(served.log_prob(np.c_[u, CODES]), expected, atol=1e-5)
    chances = potential.label_probabilities(cost)[0, 0]
    np.testing.assert_allclose(served.probabilities()[:, 0], chances, atol=1e-6)


def test_inverse_ot_loss_is_the_published_sum():
    (potential, paired), other = random_model(2), random_model(3)[1]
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
    clusters = random_model(seed)[0]
    if components == 1:
        clusters = Potential(torch.zeros(1, 1, 1), torch.zeros(1, 1, 1, 2), torch.ones(1, 1, 1, 2))
    generator = torch.Generator().manual_seed(seed)
    setting = Configuration("test", gates=3, hidden=(5,), scatter=1.0)
    members = FoldModels(setting, 2, coordinates, clusters, generator).double()
    return members, torch.randn(1, 6, 4, generator=generator).double() / 2


@pytest.mark.parametrize("seed", range(3))
@torch.no_grad()
def test_training_coordinates_are_the_papers_model(seed):
    members, inputs = random_members(seed)
    potential, one = members.potential(), inputs[:, :1].expand(-1, len(GRID), -1)
    density = members.log_prob(one, torch.tensor(GRID[None]), potential).exp()[0].numpy()
    assert density.sum() * CELL == pytest.approx(1, abs=1e-6)
    expected = unnormalised(potential, members.cost(inputs[:, :1], potential), GRID)
    np.testing.assert_allclose(density, expected, atol=1e-6)
