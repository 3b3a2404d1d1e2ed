"""EM recovers a known mixture, with each kind of covariance."""

import numpy as np
import pytest

from fewpair.training.stats.em import Prior, fit_diagonal, fit_full

PRIOR = Prior(rows=1.0, floors=1e-6)
MEANS = np.array([[-3.0, 0.0], [3.0, 1.0]])
COVARIANCES = np.array([[[1.0, 0.6], [0.6, 0.5]], [[0.3, -0.2], [-0.2, 1.0]]])


def drawn(rng):
    """The first two rows are one from each component."""
    component = np.r_[0, 1, rng.random(6000) < 0.3].astype(int)
    noise = np.linalg.cholesky(COVARIANCES)[component] @ rng.normal(size=(len(component), 2, 1))
    return MEANS[component] + noise[..., 0], component


@pytest.mark.parametrize("missing", [0, 0.3])
def test_full_covariances_are_recovered(missing):
    rows, _ = drawn(rng := np.random.default_rng(0))
    rows[2:][rng.random(rows[2:].shape) < missing] = np.nan
    fitted = fit_full(rows, 2, PRIOR, 30)
    np.testing.assert_allclose(np.exp(fitted.log_weights), [0.7, 0.3], atol=0.02)
    np.testing.assert_allclose(fitted.means, MEANS, atol=0.07)
    np.testing.assert_allclose(fitted.covariances, COVARIANCES, atol=0.07)


def test_variances_and_labels_are_recovered():
    rows, component = drawn(rng := np.random.default_rng(0))
    label = rng.random(len(rows)) < np.array([0.1, 0.8])[component]
    fitted = fit_diagonal(np.c_[rows, ~label, label], 2, PRIOR, 30, labels=2)
    np.testing.assert_allclose(fitted.means, MEANS, atol=0.07)
    np.testing.assert_allclose(fitted.covariances, np.linalg.diagonal(COVARIANCES), atol=0.07)
    np.testing.assert_allclose(fitted.probabilities, [[0.9, 0.1], [0.2, 0.8]], atol=0.03)


def test_more_components_than_distinct_rows_stay_finite():
    fitted = fit_diagonal(np.tile([[0.0], [1.0]], (20, 1)), 6, PRIOR, 10, labels=0)
    assert fitted.means.shape == (6, 1) and np.isfinite(fitted.means).all()
    assert (fitted.covariances >= 1e-6).all()


def test_a_component_of_a_few_rows_is_dropped():
    rows = np.random.default_rng(0).normal(size=(200, 2))
    rows[1:4] += 30
    assert len(fit_full(rows, 2, Prior(1.0, 1e-6, min_size=8), 5).means) == 1
