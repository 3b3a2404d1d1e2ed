"""Default fits at the edges: no noise, very few pairs, and cells far from anything seen."""

import numpy as np
import pandas as pd
import pytest

import fewpair
from tests.training.examples import columns, default_fit

pytestmark = pytest.mark.slow


def exact_table(kind, rng):
    ounces, parts = rng.normal(118, 20, 700).round(), rng.dirichlet([0.3, 0.5, 1], 700)
    other = rng.normal(size=700)
    return {
        "another unit": (np.c_[ounces, other], ounces[:, None] / 16),
        "the rest of a whole": (np.c_[parts[:, 1:], other], parts[:, :1]),
        "related columns": (np.c_[other, ounces], np.c_[other, 1.8 * other + 32, other + 273.15]),
    }[kind]


@pytest.mark.parametrize("kind", ["another unit", "the rest of a whole", "related columns"])
def test_an_exact_function_of_x_gets_narrow_intervals_that_hold(kind):
    x, y = exact_table(kind, np.random.default_rng(0))
    given = default_fit(columns(x[:500], y[:500], 100)).model.conditional(x[500:])
    low, high = given.quantiles([0.05, 0.95]).swapaxes(0, 1)
    assert ((low <= y[500:]) & (y[500:] <= high)).mean() > 0.86
    assert (np.median(high - low, axis=0) < 0.01 * y.std(axis=0)).all()


def test_intervals_from_five_pairs_hold_in_the_mean():
    covered = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        x = rng.standard_normal((905, 1 + seed % 3))
        y = x.sum(axis=1, keepdims=True) + 0.5 * rng.standard_normal((905, 1))
        given = default_fit(columns(x[:605], y[:605], 5)).model.conditional(x[605:])
        low, high = given.quantiles([0.05, 0.95]).swapaxes(0, 1)
        covered.append(((low < y[605:]) & (y[605:] < high)).mean())
    assert np.mean(covered) > 0.86


def test_a_known_cell_far_out_is_flagged_and_says_nothing_of_the_rest():
    rng = np.random.default_rng(1)
    a = rng.normal(size=120)
    table = pd.DataFrame(
        {"a": a, "u": rng.normal(20, 3, 120), "k": rng.poisson(np.exp(0.4 + 0.3 * a))}
    )
    model = fewpair.fit(table, x="a", y=["u", "k"])
    given = model.conditional(
        [[0.1]] * 4, known=[[22, None], [60, None], [9999, None], [-9999, None]]
    )
    assert given.unfamiliar.tolist() == [False, True, True, True]
    assert given.mean()[:, 0].tolist() == [22, 60, 9999, -9999]
    np.testing.assert_allclose(given.mean()[[0, 2, 3], 1], 1.5, atol=0.4)
    assert (given.std()[:, 1] > 0.9).all()


def test_moments_of_wide_counts_stay_near_the_data_and_agree_with_the_draws():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((260, 3))
    y = rng.poisson(np.exp(1 + x @ rng.normal(0, 0.7, (3, 140)) + rng.standard_normal((260, 140))))
    model = fewpair.fit(paired_x=x[:60], paired_y=y[:60], unpaired_x=x[60:])
    summary = model.conditional(x[60:]).summary()
    assert summary.mean.min() >= 0
    assert (np.maximum(summary.mean, summary.std) <= 10 * y.max(axis=0)).all()
    alone = model.conditional(x[60:61])
    np.testing.assert_allclose(alone.mean()[0], summary.mean[0], rtol=1e-4)
    errors = alone.sample(5000, seed=0)[0].mean(axis=0) - summary.mean[0]
    assert (abs(errors) < 5 * summary.std[0] / np.sqrt(5000)).all()


def test_the_warning_counts_every_outlier():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 30, (900, 2))
    y = x[:, :1] + rng.normal(size=(900, 1))
    x[200:500, 1] = -999
    report = fewpair.fit(columns(x, y, 60, 840), x="x*", y="y*", preset="quick", steps=1).report
    [warning] = [each for each in report["warnings"] if each.startswith("Outliers")]
    assert warning.endswith("and 295 more.")
