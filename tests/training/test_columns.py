"""Gaps, categories and bounds: what a fit makes of a column, and what it then answers."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import fewpair
from tests.training.examples import fitted, problem_of

QUICK = {"preset": "quick", "steps": 20}


def warnings_of(table, **options):
    return " ".join(fitted(table, **options).report.warnings)


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(900, 2)), columns=["x_t", "x_u"])
    frame["x_kind"] = rng.choice(["a", "b"], 900)
    frame["y"] = frame.x_t + frame.x_u + 3 * (frame.x_kind == "b") + rng.normal(0, 0.1, 900)
    return frame


@pytest.fixture(scope="module")
def model(frame):
    table = frame[:500].copy()
    table.loc[100:, "y"] = table.loc[200, "x_t"] = np.nan
    table.loc[300:330, "x_kind"] = "unpaired"
    return fewpair.fit(table, x="x_*", y="y", **QUICK)


@pytest.mark.parametrize(
    ("column", "cell", "deviation"),
    [("x_t", None, 1), ("x_kind", None, 1.5), ("x_kind", "NA", 1.5), ("x_kind", "unpaired", 1.5)],
)
def test_a_cell_that_the_pairs_can_not_explain_widens_the_answer(
    frame, model, column, cell, deviation
):
    new = frame[500:].assign(**{column: cell})
    given = model.conditional(new)
    draws = given.sample(200, seed=0)[..., 0]
    low, high = np.quantile(draws, [0.05, 0.95], axis=1)
    assert new.y.between(low, high).mean() == pytest.approx(0.9, abs=0.07)
    assert draws.std(axis=1).mean() == pytest.approx(deviation, rel=0.15)
    assert given.unfamiliar.all()
    assert given.unseen.tolist() == [cell in ("unpaired", "NA")] * len(new)
    assert model.conditional(frame[500:520]).std().max() < 0.2


def test_a_column_that_no_pair_has_is_not_used(frame):
    table = frame.copy()
    table.loc[:99, "x_t"] = table.loc[100:, "y"] = np.nan
    assert "show no effect: x_t" in warnings_of(table)


def test_a_category_is_the_same_however_it_is_spelled(tmp_path):
    rng = np.random.default_rng(0)
    site, day = rng.integers(1, 4, (2, 120))
    days = [datetime.datetime(2024, 1, each) for each in day]
    y = 10 * site + day + rng.normal(0, 0.1, 120)
    pd.DataFrame({"site": site * 1.0, "day": days, "y": y}).to_csv(tmp_path / "t.csv")
    model = fewpair.fit(tmp_path / "t.csv", x="site,day", y="y", categories="site", **QUICK)
    sites = [3, 3.0, "3", "3.0", Decimal("3.00")]
    dates = ["2024-01-02", datetime.date(2024, 1, 2), *[pd.Timestamp("2024-01-02")] * 3]
    given = model.conditional(pd.DataFrame({" site ": sites, "day": dates}))
    np.testing.assert_allclose(given.mean(), 32, atol=0.3)
    assert not given.unseen.any()


def test_the_least_y_seen_is_no_floor_unless_values_pile_on_it():
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 3, 80)
    y = np.exp(1.5 * x + rng.normal(0, 0.1, 80))
    draws = fitted({"x": x, "y": y}).model.conditional([[0.8]]).sample(1000, seed=0)
    assert np.median(draws) == pytest.approx(np.exp(1.2), abs=0.7)
    assert draws.min() >= 0


@pytest.mark.parametrize("seed", range(3))
def test_a_few_counts_are_never_negative(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=40)
    y = rng.poisson(1.5 + 6 * x)
    assert problem_of({"x": x, "y": y}).y.decode(np.array([[-50.0]])).item() == 0


def test_doubtful_columns_are_named(frame):
    table = frame[:300].copy()
    table.loc[::10, "x_t"] = -200
    table["x_count"] = ["-", *(str(row % 9) for row in range(299))]
    warnings = warnings_of(table, steps=1)
    assert "In 'x_t', -200 is read as empty" in warnings
    assert "'x_count' was read as categories" in warnings
    assert "x_u" not in warnings and "x_kind" not in warnings


def test_the_report_does_not_replace_the_table(frame, tmp_path):
    frame.to_csv(path := tmp_path / "t.csv")
    with pytest.raises(fewpair.InputError, match="is an input"):
        fewpair.fit(path, x="x_*", y="y", report=path, missing=None)
    assert len(pd.read_csv(path)) == len(frame)


@pytest.mark.parametrize("column", ["x_t", "y"])
@pytest.mark.parametrize(("unit", "cause"), [(1e-200, "varies by only"), (1e200, "beyond the")])
def test_a_column_too_small_or_large_to_square_is_named(frame, column, unit, cause):
    table = frame.assign(**{column: frame[column] * unit})
    with pytest.raises(fewpair.InputError, match=f"'{column}'.* {cause}"):
        fewpair.fit(table, x="x_*", y="y", **QUICK)
