"""The quantile search, on mixtures with gaps, spikes and components of no weight."""

import numpy as np
import pytest
from scipy import stats

from fewpair.model.mixture.marginals import Marginals
from fewpair.model.mixture.normal import mixture_cdf


@pytest.mark.parametrize(("kind", "reach"), [(np.float32, 10), (np.float64, 37)])
def test_the_normal_cdf_keeps_its_digits_far_into_the_tail(kind, reach):
    scores = np.linspace(-reach, reach, 2001).astype(kind)
    found, _ = mixture_cdf(np.ones((1, 1), kind), scores[None])
    np.testing.assert_allclose(found, stats.norm.cdf(scores.astype(float)), rtol=1e-5)


# The last four have a light spike close by a quantile.
@pytest.mark.parametrize("seed", [*range(20), 126, 172, 242, 286])
def test_the_cdf_at_a_quantile_is_its_level(seed):
    rng = np.random.default_rng(seed)
    components = int(rng.integers(1, 30))
    weights = rng.dirichlet(np.full(components, 0.1), 50).T
    means = rng.normal(size=weights.shape) * 10.0 ** rng.uniform(-2, 3, 50)
    deviations = 10.0 ** rng.uniform(-3, 1, (components, 1))
    marginals = Marginals(weights[:, None], means[:, None], deviations[:, None])
    # The search is in float32, whose digits are those of the whole mixture.
    slack = 1e-6 * abs(means).max(axis=0) * np.array([[[-1]], [[1]]])
    for level in (1e-20, 1e-12, 0.01, 0.3, 0.5, 0.9, 1 - 1e-9):
        tail = stats.norm.cdf if level <= 0.5 else stats.norm.sf
        found = marginals.quantiles([level])[0] + slack
        masses = (weights * tail(found, means, deviations)).sum(axis=1) / min(level, 1 - level)
        assert (masses.min(axis=0) < 1.005).all() and (masses.max(axis=0) > 0.995).all()


def test_the_median_of_two_far_modes_lies_between_them():
    means = np.array([-100.0, 300.0])[:, None, None]
    median = Marginals(np.full((2, 1, 1), 0.5), means, np.ones((2, 1, 1))).quantiles([0.5])
    assert -97 < median.item() < 297
