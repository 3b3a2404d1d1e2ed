"""A stretched mixture, u = offset + scale · unstretched, against integrals and its own draws."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.interpolate import CubicSpline

from tests.model.handmade import assert_listing_adds_up, model_of, stretch_of, varied

# The last is partly the marginal, which is not stretched.
X = np.array([[0.7, -1.1], [-1.5, 0.4], [-1.0, 8.0]])
LEVELS = [0.05, 0.3, 0.5, 0.95]
STRETCH = stretch_of(0) * np.float32([[1.0], [0.2], [1.0]])
STEP = 0.1
AXIS = np.arange(-20, 20, STEP) + STEP / 2
GRID = np.stack(np.meshgrid(AXIS, AXIS, indexing="ij"), axis=-1).reshape(-1, 2)


@pytest.fixture(scope="module")
def model():
    scatter = np.array([[-1.0, 0.5], [1.5, 1.0]])
    return model_of(varied(), epsilon=0.7, stretch=STRETCH, scatter=scatter)


@pytest.fixture(scope="module", params=range(len(X)))
def row(request):
    return request.param


@pytest.fixture(scope="module")
def masses(model, row):
    """[first column, second column]: of the grid's cells."""
    log_prob = model.conditional(np.tile(X[row], (len(GRID), 1))).log_prob(GRID)
    return np.exp(log_prob).reshape(len(AXIS), -1) * STEP**2


@pytest.mark.parametrize("variance", [0.0, 2.0])
def test_the_density_is_the_plain_one_moved_and_widened(variance):
    model = model_of(varied(), epsilon=0.7, stretch=STRETCH, widening=1.0)
    x, u = X[:2], np.array([[0.3, -0.5], [1.0, 2.2]])
    offsets, logs = np.c_[x, np.ones(2)] @ STRETCH
    scales = np.exp(logs) * (1 + variance)
    plain = model_of(varied(), epsilon=0.7).conditional(x).log_prob((u - offsets) / scales)
    given = replace(model.conditional(x).encoded.given, variance=np.full(2, variance))
    found = model.distribution.log_prob(given, u)
    np.testing.assert_allclose(found, plain - np.log(scales).sum(axis=1), atol=1e-5)


def test_the_density_integrates_to_one(masses):
    assert masses.sum() == pytest.approx(1, abs=1e-5)


def test_draws_fall_where_the_integral_has_its_mass(model, row, masses):
    draws = model.conditional(X).sample(100_000, seed=0)[row]
    edges = [np.r_[-20, -5:6, 20]] * 2
    expected = np.histogramdd(GRID, edges, weights=masses.ravel())[0] * len(draws)
    counts = np.histogramdd(draws, edges)[0]
    assert abs((counts - expected) / np.sqrt(expected + 1)).max() < 4.5


def test_the_summary_is_that_of_the_integral(model, row, masses):
    summary = model.conditional(X).summary(LEVELS)
    for column, own in enumerate([masses.sum(axis=1), masses.sum(axis=0)]):
        mean, cdf = own @ AXIS, CubicSpline(AXIS, own / STEP).antiderivative()
        assert summary.mean[row, column] == pytest.approx(mean, abs=1e-4)
        assert summary.std[row, column] ** 2 == pytest.approx(own @ (AXIS - mean) ** 2, rel=1e-3)
        np.testing.assert_allclose(cdf(summary.quantiles[row, :, column]), LEVELS, atol=5e-4)


def test_a_marginal_is_the_integral_over_the_other_column(model, row, masses):
    for at in (180, 200, 215):
        found = np.exp(model.conditional(X).log_prob([[None, AXIS[at]]] * len(X)))[row]
        assert found == pytest.approx(masses[:, at].sum() / STEP, rel=1e-4)


def test_a_conditional_is_the_joint_density_normalised(model, row, masses):
    rest = model.conditional(X, known=[[AXIS[205], None]] * len(X))
    shares = masses[205] / masses[205].sum()
    for at in (180, 200, 215):
        found = np.exp(rest.log_prob([[None, AXIS[at]]] * len(X)))[row]
        assert found == pytest.approx(shares[at] / STEP, rel=1e-4)
    draws = rest.sample(40_000, seed=0)[row, :, 1]
    assert draws.mean() == pytest.approx(shares @ AXIS, abs=0.02 * draws.std())


def test_the_listed_gaussians_add_up_to_the_density(model):
    conditional = model.conditional([*X, [None, 0.4]])
    y = conditional.sample(1, seed=0)[:, 0]
    assert_listing_adds_up(conditional, y)
