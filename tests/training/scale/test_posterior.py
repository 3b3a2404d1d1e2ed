"""The posterior variance and the noise's size, against their analytic answers."""

import numpy as np
import pytest

from fewpair.model.inputs.posterior import Posterior
from fewpair.training.preprocess.folds import Folds
from fewpair.training.scale.noise import fit_noise
from fewpair.training.scale.posterior import fit_posterior


def posterior_of(x, y):
    folds = Folds(np.arange(len(y)) % 10, np.arange(len(y)), None)
    return fit_posterior(x, y, folds, np.random.default_rng(0))


def test_on_a_line_it_is_at_least_the_leverage_of_least_squares_and_near_it():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((1000, 2))
    y = x[:200] @ [[1.0], [2.0]] + rng.standard_normal((200, 1))
    terms = np.c_[np.ones(1000), x]
    leverage = np.vecdot(terms @ np.linalg.inv(terms[:200].T @ terms[:200]), terms)
    ratios = posterior_of(x, y).variance(x) / leverage
    assert ratios.min() > 0.9 and np.median(ratios) < 2


@pytest.mark.parametrize(("features", "noise"), [(3, 0.3), (3, 1e-5), (80, 0.3)])
def test_the_served_network_gives_the_same_variance(features, noise):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((500, features)).astype(np.float32)
    y = np.sin(x[:120, :1]) + noise * rng.standard_normal((120, 1))
    fitted = posterior_of(x.astype(float), y)
    served = Posterior(fitted.network(), fitted.spec(), features)
    np.testing.assert_allclose(served.variance(3 * x), fitted.variance(3.0 * x), rtol=2e-3)
    assert (np.square(served.basis(x)).sum(axis=1) <= served.variance(x) * 1.001).all()


def test_the_noise_follows_the_one_covariate_that_it_depends_on():
    rng = np.random.default_rng(0)
    covariates = np.c_[rng.uniform(-1, 1, (400, 10)), np.full(400, -0.01)]
    errors = np.exp(0.8 * covariates[:, 3:4]) * rng.standard_normal((400, 1))
    logs = fit_noise(covariates, errors, 1.0, shared=False).log_sizes(covariates)[:, 0]
    assert (logs - 0.8 * covariates[:, 3]).std() < 0.1


def test_even_noise_stays_even():
    rng = np.random.default_rng(0)
    covariates, errors = rng.standard_normal((100, 10)), rng.standard_normal((100, 3))
    assert fit_noise(covariates, errors, 1.0, shared=False).log_sizes(covariates).std() < 0.08
