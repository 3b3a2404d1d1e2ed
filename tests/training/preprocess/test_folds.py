"""Pairs that come in a row are held out in stretches, and a table that is only sorted is not."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from tests.training.examples import problem_of


def drifting(rng, rows, memory):
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=rows))


def is_stretches(folds):
    return np.count_nonzero(np.diff(folds)) == folds.max() == 4


@pytest.mark.parametrize(("rows", "memory"), [(80, 0.9), (170, 0.6), (400, 0.99), (700, 0.3)])
@pytest.mark.parametrize("x_memory", [0, 0.9])
@pytest.mark.parametrize("extra", ["nothing", "a counter", "the hour", "two sites"])
def test_drift_in_row_order_is_found(rows, memory, x_memory, extra):
    rng = np.random.default_rng(rows)
    x = {f"x{at}": drifting(rng, rows, x_memory) for at in range(3)}
    table = x | {"y": x["x0"] + 0.5 * drifting(rng, rows, memory)}
    table |= {
        "the hour": {"x_hour": np.arange(rows) % 24},
        "two sites": {"x_site": ["a"] * (rows // 2) + ["b"] * (rows // 2)},
    }.get(extra, {})
    if extra == "a counter":
        table = {name: np.r_[cells, np.full(rows, np.nan)] for name, cells in table.items()}
        table["x_row"] = np.arange(2 * rows)
    problem = problem_of(table)
    assert problem.folds.time_ordered
    assert is_stretches(problem.folds.of_pair)


@pytest.mark.parametrize("rows", [60, 300])
@pytest.mark.parametrize("rising", [True, False])
@pytest.mark.parametrize(
    "by",
    ["", "x0", "y", "y_other", "x_site", "x_dose", "x_site x0", "x_site y", "x_dose x_site x1"],
)
def test_a_table_that_is_only_sorted_is_not_in_a_row(rows, rising, by):
    for seed in range(2):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["x0", "x1", "x2"])
        site, table["x_dose"] = rng.integers(8, size=rows), rng.integers(5, size=rows)
        table["x_site"] = np.array(list("abcdefgh"))[site]
        curves = table.x0**2 + np.sin(2 * table.x1) + (table.x_dose - 2) ** 2
        table["y"] = curves + rng.normal(size=8)[site] + rng.normal(0, 0.3, rows)
        table["y_other"] = table.y + table.x2 + rng.normal(size=rows)
        table = table.sort_values(by.split(), ascending=rising)
        assert not problem_of(table).folds.time_ordered, seed


@pytest.mark.parametrize("sweeps", [1, 6])
def test_a_curve_that_is_swept_is_not_in_a_row(sweeps):
    x = np.tile(np.linspace(0, 9, 240 // sweeps), sweeps)
    y = np.sin(x) + np.random.default_rng(0).normal(0, 0.1, 240)
    assert not problem_of({"x": x, "y": y}).folds.time_ordered


@pytest.mark.parametrize("dates", [False, True])
def test_a_time_column_orders_the_folds_whatever_the_rows_order(dates):
    rng = np.random.default_rng(0)
    hour, x = rng.permutation(100), rng.normal(size=100)
    when = pd.Timestamp("2024-03-01") + pd.to_timedelta(hour, "h") if dates else hour
    table = pd.DataFrame({"when": when, "x": x, "y": x + rng.normal(size=100)})
    problem = problem_of(table, **({} if dates else {"time": "when"}))
    assert problem.folds.time_ordered
    assert problem.folds.of_pair.tolist() == (hour // 20).tolist()


@pytest.mark.parametrize("groups", [3, 8, 30])
def test_groups_stay_whole_in_time(groups):
    rng = np.random.default_rng(0)
    group, x = np.arange(120) * groups // 120, rng.normal(size=120)
    table = {"t": np.arange(120), "g": group, "x": x, "y": x + rng.normal(size=120)}
    folds = problem_of(table, time="t", group="g").folds.of_pair
    assert all(len(set(folds[group == each])) == 1 for each in range(groups))
    assert np.count_nonzero(np.diff(folds)) == folds.max() == min(groups, 5) - 1
