"""Each column's P(Y ≤ y), against integration, draws and the quantiles."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import cumulative_trapezoid

from fewpair.model.columns import Transform
from fewpair.model.columns.relations import Relation
from fewpair.model.errors import InputError
from fewpair.model.model import Model
from tests.model import test_neural
from tests.model.handmade import (
    BENT,
    KINDS,
    SHIFTED,
    archive_of,
    model_of,
    stretch_of,
    varied,
    y_column,
)
from tests.training.surveys import fused

LEVELS = [0.01, 0.2, 0.5, 0.77, 0.99]
# A usual row, one with a gap, and one so far out that it fades into the marginal.
ROWS = [[0.3, 0.4], [None, -0.5], [9.0, 0.0]]
SCATTER = np.array([[-1.0, 0.5], [0.0, -2.0], [1.5, 1.0]])


def two_columns(**first):
    columns = [y_column("a", **first), y_column("b")]
    return model_of(varied(), y_columns=columns, scatter=SCATTER, stretch=stretch_of(0))


def assert_inverts(given, tolerance):
    """A quantile is the least y whose CDF reaches the level, which also holds at a jump."""
    for level, found in zip(LEVELS, given.quantiles(LEVELS).swapaxes(0, 1), strict=True):
        assert (given.cdf(found) >= level - tolerance).all()
        assert (given.cdf(found - 1e-5) <= level + tolerance).all()


@pytest.mark.parametrize("known", [None, 0.7])
@pytest.mark.parametrize("transform", [SHIFTED, BENT], ids=["plain", "bent"])
@pytest.mark.parametrize("row", ROWS)
def test_it_is_the_integral_of_the_density(row, transform, known):
    grid = 4 + np.sinh(np.sinh(np.linspace(-5, 5, 4001)))
    cells = None if known is None else [[None, known]] * len(grid)
    given = two_columns(transform=transform).conditional([row] * len(grid), known=cells)
    y = np.c_[grid, np.full(len(grid), np.nan)]
    integral = cumulative_trapezoid(np.exp(given.log_prob(y)), grid, initial=0)
    found = given.cdf(y)
    np.testing.assert_allclose(found[:, 0], integral, atol=1e-4)
    assert np.isnan(found[:, 1]).all()


@pytest.mark.parametrize("known", [None, [[None, 0.7]] * 3])
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_column_matches_its_draws_and_quantiles(kind, known):
    given = two_columns(**KINDS[kind]).conditional(ROWS, known=known)
    draws = given.sample(20_000, seed=0)
    for limits in (*draws[:, :6].swapaxes(0, 1), draws[:, 0] + 0.7, draws[:, 1] - 0.3):
        expected = (draws <= limits[:, None]).mean(axis=1)
        np.testing.assert_allclose(given.cdf(limits), expected, atol=0.015)
    assert given.cdf([[-1e300] * 2] * 3).max() < 1e-100 and given.cdf([[1e300] * 2] * 3).min() == 1
    # The quantiles of a row with a gap are those of merged Gaussians.
    assert_inverts(given, 5e-3)
    assert_inverts(
        two_columns(**KINDS[kind]).conditional(ROWS[::2], known=known and known[::2]), 1e-4
    )


def test_a_small_chance_keeps_its_digits():
    """Far from the pairs, y is N(0, 9)."""
    found = model_of(varied()).conditional([[1e3, 0]]).cdf([[-24, 18]])[0]
    np.testing.assert_allclose([found[0], 1 - found[1]], stats.norm.sf([8, 6]), rtol=1e-5)


def test_a_level_in_float32_is_reached():
    given = two_columns(levels=[0.0, 0.7, 2.0]).conditional(ROWS[:1])
    assert given.cdf(np.array([[0.7, 0]], np.float32))[0, 0] == given.cdf([[1, 0]])[0, 0]


@pytest.mark.parametrize("known", [None, [[0.2, None, None]] * 3])
def test_shares_invert_their_quantiles(known):
    part = {"transform": Transform(centre=1.0, scale=0.2), "low": 0.0}
    columns = [y_column(name, **part) for name in "abc"]
    archive = archive_of(varied(width=3), y_columns=columns, scatter=SCATTER)
    shares = {"relations": [Relation(columns=[0, 1, 2], coefficients=[1, 1, 1], total=1.0)]}
    model = Model(replace(archive, manifest=archive.manifest.model_copy(update=shares)))
    assert_inverts(model.conditional(ROWS, known=known), 1e-3)


def test_a_neural_model_counts_the_draws_behind_its_quantiles():
    given = Model(test_neural.archive()).conditional([[1.0], [-2.0]])
    assert_inverts(given, 1 / 256)
    expected = stats.norm([[0.5], [-1.0]], 0.5**0.5).cdf(0.0)
    np.testing.assert_allclose(given.cdf([[0.0], [0.0]]), expected, atol=0.08)


def test_a_category_sums_its_probabilities_in_order():
    model = fused()[0]
    given = model.conditional([[0.5], [-1.0], [0.0]], known=[[None, 25.0, *[None] * 4]] * 3)
    found = given.cdf([[label, *[None] * 5] for label in model.y_categories["kind"]])[:, 0]
    np.testing.assert_allclose(found, given.probabilities("kind").cumsum(axis=1).diagonal(), 1e-6)
    assert found[-1] == 1
    draws = given.sample(5000, seed=0)
    np.testing.assert_allclose(given.cdf(draws[:, 0]), (draws <= draws[:, :1]).mean(1), atol=0.03)
    with pytest.raises(InputError, match="new label"):
        given.cdf([["d", *[None] * 5]] * 3)
