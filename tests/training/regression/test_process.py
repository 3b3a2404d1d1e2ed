"""The Gaussian process's own gradient, and its precision where y has no noise."""

import warnings

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from fewpair.training.regression.process import GaussianProcess
from fewpair.training.stats import process
from tests.training.examples import columns, fitted


@pytest.mark.parametrize(("outputs", "level"), [(1, 0.0), (3, 0.0), (2, 1.0)])
def test_the_gradient_is_that_of_finite_differences(outputs, level):
    """Of the loss that the optimiser gets: likelihood and prior, by every parameter."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((30, 4))
    y = np.sin(x[:, :outputs]) + 0.1 * rng.standard_normal((30, outputs))
    loss = process.Objective(x, y, 1.0)
    at = loss.start(level) + 0.5 * rng.standard_normal(len(loss.start(level)))
    slopes = [(loss(at + step)[0] - loss(at - step)[0]) / 2e-5 for step in 1e-5 * np.eye(len(at))]
    np.testing.assert_allclose(loss(at)[1], slopes, rtol=1e-5, atol=1e-6)


def energy(draws, y):
    return (abs(draws - y) - abs(draws - np.roll(draws, 1, axis=1)) / 2).mean()


def noiseless(seed):
    """x, y, and scikit-learn's mean and deviation at the last 400 rows, from the first 100."""
    x = np.random.default_rng(seed).uniform(-1, 1, (1100, 3))
    y = (np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2])[:, None]
    kernel = ConstantKernel() * Matern(np.ones(3), nu=2.5) + WhiteKernel(1e-2, (1e-10, 1))
    # The noise rightly ends at its lower bound.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        peer = GaussianProcessRegressor(kernel, normalize_y=True).fit(x[:100], y[:100, 0])
    return x, y, *(each[:, None] for each in peer.predict(x[700:], return_std=True))


@pytest.mark.parametrize("seed", range(3))
def test_the_process_follows_a_noiseless_formula_as_closely_as_scikit_learns(seed):
    x, y, mean, _ = noiseless(seed)
    x = x / x.std(axis=0)
    ours = GaussianProcess(0, 1.0, (0.0, 2.5)).fit(x[:100], y[:100]).predict(x)
    assert abs(ours - y)[700:].mean() <= 1.2 * abs(mean - y[700:]).mean()


@pytest.mark.slow
def test_a_whole_fit_of_a_noiseless_formula_scores_as_well_as_scikit_learns_process():
    x, y, mean, deviation = noiseless(0)
    model = fitted(columns(x[:700], y[:700], 100), preset="default", steps=None).model
    ours = model.conditional(x[700:]).sample(100, seed=0)[..., 0]
    theirs = np.random.default_rng(0).normal(mean, deviation, ours.shape)
    assert energy(ours, y[700:]) <= 1.2 * energy(theirs, y[700:])


def test_short_lengths_and_no_noise_still_give_a_posterior():
    rng = np.random.default_rng(0)
    x = np.c_[rng.choice([-1.3, 0.7, 2.1], 90), rng.standard_normal(90)]
    kernels = process.Kernels(np.array([[1.6e5, 1e-9]]), np.array([[1e3, 1e-10, 1e-10]]))
    y = x[:, :1] ** 2
    np.testing.assert_allclose(process.condition(kernels, x, y).predict(x), y, atol=1e-3)
