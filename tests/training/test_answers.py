"""Tables on which it is easy to be confidently wrong, each with the answer that is right."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

from fewpair.model.columns import Outcomes
from tests.training.examples import columns, default_fit, problem_of

pytestmark = pytest.mark.slow


def coverage(given, y):
    low, high = given.quantiles([0.05, 0.95]).transpose(1, 0, 2)
    return ((low <= y) & (y <= high)).mean()


@pytest.mark.parametrize(("start", "slope"), [(0, 2), (100, -4e-3)])
def test_a_line_carries_on_past_the_pairs_and_widens(start, slope):
    rng, noise = np.random.default_rng(0), abs(slope) / 20
    x = np.r_[rng.uniform(0, 10, 100), rng.uniform(0, 20, 400)][:, None]
    y = start + slope * x + rng.normal(0, noise, x.shape)
    at = np.array([[5.0], [-1], [18]])
    given, truth = default_fit(columns(x, y, 100, 400)).model.conditional(at), start + slope * at
    assert (abs(given.mean() - truth)[:, 0] < noise * np.array([1, 2, 10])).all()
    inside, near, far = given.std()[:, 0] / noise
    assert 0.8 < inside < 1.3 and near > 0.8 and far > 1.5 * inside
    assert coverage(given, truth) == 1
    assert given.unfamiliar[[0, 2]].tolist() == [False, True]


@pytest.mark.parametrize(("times", "jitter"), [(6, 0), (10, 0.01)])
def test_copies_and_replicates_count_once_in_the_spread(times, jitter):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1040, 3))
    y = x[:, :1] + np.sin(x[:, 1:2]) + rng.normal(0, 0.5, (1040, 1))
    repeated = (each[:40].repeat(times, axis=0) for each in (x, y))
    jittered = [each + rng.normal(0, jitter, each.shape) for each in repeated]
    result = default_fit(columns(*jittered, 40 * times))
    given = result.model.conditional(x[40:])
    assert coverage(given, y[40:]) == pytest.approx(0.9, abs=0.08)
    assert result.report.held_out.nll == pytest.approx(-given.log_prob(y[40:]).mean(), abs=0.35)
    assert result.report.rows.copies == (0 if jitter else 200)


@pytest.mark.parametrize(
    ("levels", "replicates", "between"), [([1, 2, 5, 10, 20], 20, 14), ([0, 0.1, 0.5], 3, 0.3)]
)
def test_a_sample_between_standards_is_not_snapped_to_one(levels, replicates, between):
    y = np.repeat(levels, replicates) * 1.0
    x = 3 * y + np.random.default_rng(0).normal(0, y.max() / 200, len(y))
    given = default_fit({"x": x, "y": y}).model.conditional([[3 * between]])
    assert given.mean().item() == pytest.approx(between, rel=0.03)
    assert 0 < given.std().item() < between / 10


def test_each_of_many_sites_has_its_own_answer():
    rng = np.random.default_rng(0)
    levels, site = rng.normal(0, 10, 80), np.arange(80).repeat(4)
    table = {"x": [f"s{each}" for each in site], "y": levels[site] + rng.normal(0, 0.3, 320)}
    given = default_fit(table).model.conditional([[f"s{each}"] for each in range(80)])
    np.testing.assert_allclose(given.mean()[:, 0], levels, atol=0.8)
    assert given.std().max() < 1


def test_rare_categories_keep_their_own_answers_beside_unpaired_rows():
    rng = np.random.default_rng(0)
    effects = {"p": 0, "q": 1, "up": 6, "down": -6, "pair": -50, "single": 8}
    rare = ["up"] * 6 + ["down"] * 6 + ["pair"] * 2 + ["single"]
    table = pd.DataFrame({"x_kind": [*rare, *rng.choice(["p", "q"], 2000)]})
    table["x"] = rng.normal(size=len(table))
    table["y"] = (table.x + table.x_kind.map(effects) + rng.normal(0, 0.2, len(table)))[:200]
    given = default_fit(table).model.conditional([[k, 0] for k in effects])
    truth = np.array([*effects.values()])[:, None]
    np.testing.assert_allclose(given.mean(), truth, rtol=0.2, atol=0.15)
    assert (abs(given.mean() - truth) < 3 * given.std()).all()
    assert given.std()[:2].max() < 0.35


def test_slips_and_sentinels_are_named_and_change_nothing():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 30, 200)
    y = x + rng.normal(0, 0.3, 200)
    y[:2], y[2:22], x[20:30] = [9876.0, 12345.0], -999.25, -999
    result = default_fit({"x": x, "y": y})
    assert (len(result.report.wild_cells), result.report.rows.pairs) == (32, 170)
    given = result.model.conditional([[5], [25], [-999]])
    np.testing.assert_allclose(given.mean()[:, 0], [5, 25, 15], rtol=0.1)
    np.testing.assert_allclose(given.std()[:, 0], [0.3, 0.3, 8.7], rtol=0.25)
    assert given.unfamiliar.tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("pairs", "unpaired", "unit", "preset"), [(200, 1000, 1, "default"), (30, 0, -1e-9, "quick")]
)
def test_intervals_are_relative_where_y_spans_decades(pairs, unpaired, unit, preset):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 6, (pairs + unpaired, 1))
    y = unit * 10 ** (x + rng.normal(0, 0.05, x.shape))
    model = default_fit(columns(x, y, pairs), preset=preset).model
    at = np.array([[0.5], [3.0], [5.5]])
    ends = np.sort(model.conditional(at).quantiles([0.05, 0.95])[..., 0] / unit)
    np.testing.assert_allclose(np.log10(ends), at + np.array([-0.082, 0.082]), atol=0.05)


@pytest.mark.parametrize(("left", "right"), [(0.1, 1.0), (300.0, 20.0)])
def test_intervals_follow_the_noise(left, right):
    rng = np.random.default_rng(0)
    x = rng.random((1200, 1))
    slope, at = 2 * max(left, right), np.array([[0.05], [0.95]])
    y = slope * x + (left + (right - left) * x) * rng.normal(size=x.shape)
    given, noise = default_fit(columns(x, y, 200)).model.conditional(at), left + (right - left) * at
    np.testing.assert_allclose(np.log(given.std() / noise), 0, atol=np.log(1.7))
    covered = np.diff(ndtr((given.quantiles([0.05, 0.95])[..., 0] - slope * at) / noise))
    assert covered.min() > 0.8


@pytest.mark.parametrize(("total", "digits"), [(1, 12), (100, 0)])
def test_shares_stay_shares(total, digits):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(700, 2))
    weights = np.exp(np.c_[x, -x[:, 0]])
    expected = weights / weights.sum(axis=1, keepdims=True)
    parts = rng.gamma(20 * expected)
    y = (total * parts / parts.sum(axis=1, keepdims=True)).round(digits)
    model = default_fit(columns(x[:660], y[:660], 100)).model
    given = model.conditional(np.r_[x[660:], [[8, -8], [1e3, 0]]])
    draws = given.sample(200, seed=0) / total
    assert draws.min() >= 0 and draws.max() <= 1
    np.testing.assert_allclose(draws.sum(axis=2), 1)
    np.testing.assert_allclose(given.mean().sum(axis=1), total)
    assert abs(given.mean()[:40] / total - expected[660:]).mean() < 0.05


def test_any_run_of_the_unpaired_rows_is_a_fair_sample(monkeypatch):
    monkeypatch.setattr("fewpair.training.preprocess.steps.POOL_ROWS", 3000)
    rng = np.random.default_rng(0)
    x = np.r_[rng.random(50), np.tile(np.linspace(0, 1, 6000), 2)][:, None]
    problem = problem_of(columns(x, x + rng.normal(0, 0.01, x.shape), 50))
    features = problem.features.astype(float)
    for values in (Outcomes(problem.x.columns).decode(features), problem.observed):
        assert len(values) == 3050
        quartiles = np.quantile(values[50:550], [0.25, 0.5, 0.75])
        np.testing.assert_allclose(quartiles, [0.25, 0.5, 0.75], atol=0.07)


def test_an_exact_formula_stays_sane_where_a_column_leaves_its_one_value_in_the_pairs():
    rng = np.random.default_rng(0)
    x = np.c_[rng.normal(size=(900, 2)), rng.exponential(size=900) * (rng.random(900) < 0.1)]
    x[:25, 2] = 0
    y = np.c_[
        np.exp(0.3 * (x[:, 0] - x[:, 1]) + 0.02 * x[:, 0] ** 2), x[:, 0] + rng.normal(size=900)
    ]
    model = default_fit(columns(x, y, 25)).model
    draws = model.conditional(x[x[:, 2] > 0.5]).sample(100, seed=0)
    assert (np.quantile(abs(draws - y.mean(axis=0)), 0.99, axis=(0, 1)) < 15 * y.std(axis=0)).all()
