"""The closed form against numerical integration of exp((f − c) / ε), and analytic cases."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp, softmax

from tests.model.handmade import TWO_SPREADS, assert_listing_adds_up, known, model_of, varied

X = np.array([0.7, -1.1])
STEP = 0.05
AXIS = np.arange(-12, 12, STEP) + STEP / 2
GRID = np.stack(np.meshgrid(AXIS, AXIS, indexing="ij"), axis=-1).reshape(-1, 2)


@pytest.fixture(scope="module", params=[0.1, 1.0, 3.0])
def integrated(request):
    """A model, its log z_mn with log Z, and its log-density on the grid."""
    part = known(3, log_v=True)
    exponent = part.exponent(X, GRID, request.param)
    log_mass = logsumexp(exponent) + 2 * np.log(STEP)
    # Z is an integral over the potential's own coordinates.
    log_z = log_mass + np.linalg.slogdet(part.rotation).logabsdet
    slopes = (np.r_[X, 1] @ part.slopes).reshape(3, 2, 1) / request.param
    terms = (np.r_[X, 1] @ part.gates)[:, None] + part.potential(request.param).logits(slopes)[
        ..., 0
    ]
    return model_of([part], epsilon=request.param), (terms, log_z), exponent - log_mass


def test_the_partition_function_is_the_integral(integrated):
    _, (terms, log_z), _ = integrated
    assert logsumexp(terms) == pytest.approx(log_z, abs=1e-5)


def test_the_density_is_the_normalised_exponential(integrated):
    model, _, expected = integrated
    y = GRID[::97]
    found = model.conditional(np.tile(X, (len(y), 1))).log_prob(y)
    np.testing.assert_allclose(found, expected[::97], rtol=1e-5, atol=1e-5)


def test_draws_fall_where_the_integral_has_its_mass(integrated):
    model, _, log_density = integrated
    draws = model.conditional([X]).sample(100_000, seed=0)[0]
    edges = [np.r_[-12, np.arange(-3, 3.1, 0.5), 12]] * 2
    masses = np.histogramdd(GRID, edges, weights=np.exp(log_density) * STEP**2)[0]
    counts = np.histogramdd(draws, edges)[0]
    error = np.sqrt(masses * len(draws) + 1)
    assert abs((counts - masses * len(draws)) / error).max() < 4.5


def test_moments_are_the_integrals(integrated):
    model, _, log_density = integrated
    masses = np.exp(log_density) * STEP**2
    summary = model.conditional([X]).summary()
    np.testing.assert_allclose(summary.mean[0], masses @ GRID, atol=1e-5)
    variance = masses @ (GRID - masses @ GRID) ** 2
    np.testing.assert_allclose(summary.std[0], np.sqrt(variance), atol=1e-5)


def test_shares_are_the_mass_of_each_gate():
    part = known(1)
    weights = model_of([part]).conditional([X]).mixture()[0].weights.reshape(3, 4)
    np.testing.assert_allclose(weights.sum(axis=1), softmax(np.r_[X, 1] @ part.gates), 1e-5)


@pytest.mark.parametrize("epsilon", [0.01, 1.0, 50.0])
def test_one_gate_and_one_component_are_a_linear_gaussian(epsilon):
    part = known(2, width=3, gates=1, components=1)
    own, inverse = part, np.linalg.inv(part.rotation)
    z = own.means[0, 0] + own.covariances.values[0, 0] * (np.r_[X, 1] @ part.slopes)
    covariance = inverse.T @ np.diag(epsilon * own.covariances.values[0, 0]) @ inverse
    normal = stats.multivariate_normal(z @ inverse + own.centre, covariance)
    y = normal.rvs(5, random_state=0)
    conditional = model_of([part], epsilon=epsilon).conditional([X] * 5)
    np.testing.assert_allclose(conditional.log_prob(y), normal.logpdf(y), atol=1e-4)
    quantiles = stats.norm.ppf([[0.05], [0.6]], normal.mean, np.sqrt(np.diag(covariance)))
    np.testing.assert_allclose(conditional.quantiles([0.05, 0.6])[0], quantiles, atol=1e-5)


def test_spreads_mix_copies_with_scaled_variances():
    part = known(2, width=1, gates=1, components=1)
    plain = model_of([part]).conditional([X]).summary()
    spread = replace(part, spreads=TWO_SPREADS)
    normals = stats.norm(plain.mean.item(), plain.std.item() * np.sqrt([0.7, 4.0]))
    found = model_of([spread]).conditional([X]).log_prob([[1.3]])
    assert np.exp(found) == pytest.approx(normals.pdf(1.3) @ [0.75, 0.25], rel=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_the_listed_gaussians_add_up_to_the_density(seed):
    rng = np.random.default_rng(seed)
    width = int(rng.integers(1, 6))
    x = np.r_[rng.normal(size=(3, 2)), [[12.0, 0.0]]]  # the last is partly the marginal
    conditional = model_of(varied(seed, width), epsilon=rng.uniform(0.2, 3)).conditional(x)
    y = conditional.sample(1, seed)[:, 0]
    assert_listing_adds_up(conditional, y)


def test_the_density_of_200_columns_does_not_underflow():
    conditional = model_of(varied(width=200)).conditional([X] * 4)
    y = conditional.sample(1, seed=0)[:, 0] * np.array([[1.0], [30.0], [1e150], [1e307]])
    log_prob = conditional.log_prob(y)
    assert np.isfinite(log_prob).all()
    assert log_prob[0] > -745 > log_prob[1]
