"""Mistakes and codes for "missing" are set aside, and real extremes are kept."""

import numpy as np
import pytest

from fewpair.training.preprocess.outliers import without_outliers
from fewpair.training.stats.column_outliers import find_outliers
from tests.training.examples import data_of

BULKS = {
    "normal": lambda rng, rows: rng.normal(20, 5, rows),
    "uniform": lambda rng, rows: rng.uniform(0, 30, rows),
    "rounded": lambda rng, rows: rng.normal(20, 3, rows).round(),
    "skewed": lambda rng, rows: rng.lognormal(1, 0.7, rows),
    "counts": lambda rng, rows: rng.poisson(3, rows) * 1.0,
    "scores": lambda rng, rows: rng.integers(1, 6, rows) * 1.0,
    "binary": lambda rng, rows: rng.integers(0, 2, rows) * 1.0,
    "amounts": lambda rng, rows: rng.exponential(3, rows) * (rng.random(rows) < 0.4),
}
REAL = {
    "lognormal": lambda rng, rows: rng.lognormal(0, 1.5, rows),
    "decades": lambda rng, rows: 10 ** rng.uniform(-6, 6, rows),
    "negative lognormal": lambda rng, rows: -rng.lognormal(0, 2, rows),
    "pareto": lambda rng, rows: rng.pareto(1.2, rows) + 1,
    "student": lambda rng, rows: rng.standard_t(2, rows),
    "heavy counts": lambda rng, rows: rng.poisson(rng.lognormal(0, 1.5, rows)) * 1.0,
    "rare counts": lambda rng, rows: rng.negative_binomial(0.1, 0.15, rows) * 1.0,
    "zeros": lambda rng, rows: rng.normal(1000, 10, rows) * (rng.random(rows) < 0.6),
    "rare amounts": lambda rng, rows: rng.lognormal(3, 1, rows) * (rng.random(rows) < 0.1),
    "events": lambda rng, rows: np.where(
        np.arange(rows) % 5, rng.normal(0, 0.01, rows), rng.exponential(10, rows)
    ),
    "second mode": lambda rng, rows: rng.normal(size=rows) + 500 * (np.arange(rows) % 5 == 0),
    "capped": lambda rng, rows: rng.uniform(0, 130, rows).clip(max=99.9),
    "small negative": lambda rng, rows: rng.integers(-1, 15, rows) * 1.0,
}


def found(values):
    return np.flatnonzero(find_outliers(values)[0]).tolist()


@pytest.mark.parametrize("bulk", BULKS)
@pytest.mark.parametrize(
    ("codes", "share"),
    [
        ([-999.25], 0.02),
        ([9999], 0.6),
        ([-200], 0.1),
        ([-9999, 9999], 0.2),
        ([-999, -998, -997], 0.3),
        ([1e30, -1e30, 32767, -32768], 0.3),
        ([-99, -9], 0.3),
    ],
)
def test_sentinels_are_found_however_many_and_however_often(bulk, codes, share):
    for rows in (40, 200, 3000):
        values = BULKS[bulk](np.random.default_rng(rows), rows)
        count = max(int(share * rows), len(codes))
        values[:count] = np.resize(codes, count)
        assert found(values) == list(range(count)), rows


@pytest.mark.parametrize(
    ("low", "high", "code"), [(18, 80, -1), (0, 20, -1), (0, 600, 999), (0, 70, 99.9)]
)
def test_a_recurring_code_is_found_close_to_the_rest(low, high, code):
    values = np.random.default_rng(0).uniform(low, high, 300).round(1)
    values[:12] = code
    assert found(values) == list(range(12))


@pytest.mark.parametrize(("rows", "slips"), [(12, 1), (30, 3), (100, 2), (100, 10), (3000, 90)])
@pytest.mark.parametrize("factor", [1000, -1000, 1e9])
@pytest.mark.parametrize("unit", [1e-9, 1, 1e12])
def test_slips_do_not_hide_each_other(rows, slips, factor, unit):
    values = np.random.default_rng(rows).normal(20, 2, rows) * unit
    values[:slips] *= factor
    assert found(values) == list(range(slips))


def test_slips_of_every_size_at_both_ends_are_found():
    values = np.random.default_rng(0).normal(size=200)
    values[:10] = np.outer([1, -1], 100.0 ** np.arange(1, 6)).ravel()
    assert found(values) == list(range(10))


@pytest.mark.parametrize("kind", REAL)
def test_real_extremes_are_kept(kind):
    """One sample in thirty may have a draw that nobody could tell from a slip."""
    columns = [REAL[kind](np.random.default_rng(seed), 40 * 3 ** (seed % 4)) for seed in range(60)]
    assert sum(bool(found(each)) for each in columns) <= 2


@pytest.mark.parametrize(
    "doses",
    [
        [1, 10, 100],
        [0, 0.1, 1, 10],
        [0.001, 0.01, 0.1, 1, 10, 100],
        [0, 1, 3, 10, 30, 100, 1000],
        [0, 1, 2, 5, 50],
        [-1e4, -1e3, -100, -10, -1],
        [-1, 0, 1],
        [4.99, 5.99, 7.99, 9.99, 14.99, 99.99],
    ],
)
def test_a_series_of_doses_is_kept(doses):
    assert found(np.repeat(doses, 6) * 1.0) == []


def line(rows=200):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 30, rows)
    return {"x": x, "x_other": rng.normal(size=rows), "y": x + rng.normal(size=rows)}


@pytest.mark.parametrize("code", [-999.25, -200, 32767])
def test_sentinels_in_x_and_y_of_the_same_rows_do_not_explain_each_other(code):
    table = line()
    table["x"][:20] = table["y"][:20] = code
    data, outliers = without_outliers(data_of(table))
    assert (data.pairs, outliers.count) == (180, 40)
    assert data.x.sentinels == data.y.sentinels == {0: [code]}


@pytest.mark.parametrize("code", [-999, -200, -32768])
@pytest.mark.parametrize("column", ["x", "y"])
def test_a_sentinel_is_no_measurement_though_it_comes_with_an_outage(code, column):
    table = line() | {"x_hour": np.arange(200.0), "y_hour": np.arange(200.0)}
    table[column][50:70] = code
    _, outliers = without_outliers(data_of(table))
    assert [cell.column for cell in outliers.named] == [column] * 20


@pytest.mark.parametrize(("level", "noise"), [(5000, 1), (-800, 1), (5000, 0)])
def test_a_categorys_own_level_is_kept(level, noise):
    table = line() | {"x_site": ["far"] * 3 + ["a", "b"] * 98 + ["a"]}
    table["y"][:3] = level + noise * np.array([-1, 0, 1])
    assert without_outliers(data_of(table))[1].count == 0


@pytest.mark.parametrize("count", [1, 3])
def test_far_pairs_on_the_line_are_kept(count):
    table = line()
    table["x"][:count] = 400 + 10 * np.arange(count)
    table["y"][:count] = table["x"][:count] + 0.5
    assert without_outliers(data_of(table))[1].count == 0


def test_a_slip_goes_though_a_category_has_a_far_level_of_its_own():
    table = line() | {"x_site": ["far"] * 3 + ["a", "b"] * 98 + ["a"]}
    table["y"][:4] = [499, 500, 501, 1e9]
    _, outliers = without_outliers(data_of(table))
    assert [cell.place for cell in outliers.named] == ["table, index 3"]


def test_every_outlier_is_counted_and_the_first_fifty_are_named():
    table = line(1000)
    table["x"][:130] = table["x_other"][100:170] = table["y"][500:590] = -200
    _, outliers = without_outliers(data_of(table))
    assert outliers.count == 130 + 70 + 90
    assert [cell.place for cell in outliers.named] == [f"table, index {row}" for row in range(50)]
