"""The quantile search, on mixtures with gaps, spikes and components of no weight."""

import numpy as np
import pytest
from scipy import stats

from fewpair.model.mixture.quantiles import mixture_quantile


@pytest.mark.parametrize("seed", range(20))
def test_the_cdf_at_a_quantile_is_its_level(seed):
    rng = np.random.default_rng(seed)
    components = int(rng.integers(1, 30))
    weights = rng.dirichlet(np.full(components, 0.1), 50)
    means = rng.normal(size=weights.shape) * 10.0 ** rng.uniform(-2, 3, (50, 1))
    deviations = 10.0 ** rng.uniform(-3, 1, components)
    for level in (1e-12, 0.01, 0.3, 0.5, 0.9, 1 - 1e-9):
        found = mixture_quantile(weights, means, deviations, level)[:, None]
        tail = stats.norm.cdf if level <= 0.5 else stats.norm.sf
        masses = np.vecdot(weights, tail(found, means, deviations))
        np.testing.assert_allclose(masses, min(level, 1 - level), rtol=1e-4)


def test_the_median_of_two_far_modes_lies_between_them():
    median = mixture_quantile(np.full((1, 2), 0.5), np.array([[-100.0, 300.0]]), np.ones(2), 0.5)
    assert -95 < median.item() < 295
