"""A column's moments are those of its decoded values, however wide or far out its Gaussians are."""

import numpy as np
import pytest
from scipy.special import softmax

from fewpair.model.columns import Transform
from fewpair.model.columns.number import Numbers
from fewpair.model.columns.transforms import Transforms
from fewpair.model.mixture.marginals import Marginals
from fewpair.model.mixture.moments import Moments
from tests.model.handmade import y_column

KNOTTED = Transform(centre=-2.0, scale=1.5, bent=True, knot=6.0)
RAW = Transform(centre=3.0, scale=2.0)
COLUMNS = {
    "knots alone": {"transform": KNOTTED},
    "amount": {"transform": KNOTTED, "low": 0.0},
    "capped within the knot": {"transform": KNOTTED, "low": 0.0, "high": 40.0},
    "capped beyond the knot": {"transform": KNOTTED, "low": -900.0, "high": 5000.0},
    "count": {"transform": KNOTTED, "low": 0.0, "whole": True},
    "logarithm": {"transform": Transform(centre=0.0, scale=1e-6, bent=True, shift=15, knot=21)},
    "no knot": {"transform": KNOTTED.model_copy(update={"knot": 230}), "low": 0.0, "high": 1e4},
    "raw": {"transform": RAW, "low": 0.0, "high": 10.0},
}
SCORES = np.linspace(-12, 12, 400_001)


def moments(column, weights, means, deviations):
    """Of Gaussians [component, row]."""
    arrays = (np.array(each, float)[:, None] for each in (weights, means, deviations))
    return [each[:, 0] for each in Moments([column])(Marginals(*arrays))]


@pytest.mark.parametrize("kind", COLUMNS)
@pytest.mark.parametrize("deviation", [0.05, 0.7, 2, 5, 20, 50])
def test_moments_are_the_integrals(kind, deviation):
    column, centres = y_column(**COLUMNS[kind]), [-40, -5.8, 0, 1.2, 4, 6.1, 30]
    means, deviations = moments(column, [[1] * 7], [centres], [[deviation] * 7])
    masses = softmax(-(SCORES**2) / 2)
    for centre, mean, found in zip(centres, means, deviations, strict=True):
        values = Numbers([column]).decode((centre + deviation * SCORES)[:, None])[:, 0]
        expected = np.sqrt(masses @ (values - masses @ values) ** 2)
        slack = 2e-3 if column.whole else 1e-5
        assert mean == pytest.approx(masses @ values, abs=slack * (1 + expected)), centre
        assert found == pytest.approx(expected, rel=slack, abs=max(slack, 1e-4)), centre


@pytest.mark.parametrize("kind", COLUMNS)
def test_a_mean_stays_within_the_bounds(kind):
    column, rng = y_column(**COLUMNS[kind]), np.random.default_rng(0)
    sizes = 10 ** rng.uniform(-8, 8, (2, 3, 5000))
    weights = softmax(rng.normal(0, 20, sizes.shape[1:]), axis=0)
    mean, deviation = moments(column, weights, sizes[0] * rng.normal(size=5000), sizes[1])
    assert np.isfinite([mean, deviation]).all()
    assert column.bounds[0] <= mean.min() and mean.max() <= column.bounds[1]


@pytest.mark.parametrize("kind", COLUMNS)
def test_components_that_only_other_rows_use_change_nothing(kind):
    column, rng = y_column(**COLUMNS[kind]), np.random.default_rng(0)
    weights = softmax(rng.normal(0, 8, (4, 300)), axis=0)
    gaussians = weights, rng.normal(1, 2, weights.shape), rng.lognormal(-1, 1, weights.shape)
    idle = (np.full((200, 300), each) for each in (0.0, 1.0, 30.0))
    padded = map(np.concatenate, zip(gaussians, idle, strict=True))
    # The probabilities of small counts are summed in float32.
    slack = 1e-3 if column.whole else 1e-6
    np.testing.assert_allclose(moments(column, *padded), moments(column, *gaussians), 1e-9, slack)


def test_beyond_its_knot_a_transform_follows_its_tangent():
    transforms, u = Transforms([KNOTTED]), np.linspace(-20, 20, 401)[:, None]
    values = transforms.inverse(u)
    assert values[-1].item() == pytest.approx(-2 + 1.5 * (np.sinh(6) + 14 * np.cosh(6)))
    np.testing.assert_allclose(transforms.forward(values), u, atol=1e-12)
    slopes = (transforms.inverse(u + 1e-6) - values) / 1e-6
    np.testing.assert_allclose(transforms.slopes(values), slopes, rtol=1e-5)
    np.testing.assert_allclose(transforms.log_jacobian(values), -np.log(slopes[:, 0]), atol=1e-5)
