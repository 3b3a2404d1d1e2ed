"""An exact linear relation among y's columns is found, and then holds in every draw."""

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

import fewpair
from fewpair.model.columns import Outcomes
from fewpair.model.columns.relations import Projection, Relation
from fewpair.model.loading.format_2_columns import with_upgraded_columns
from fewpair.training.preprocess.relations import find_relations
from fewpair.training.preprocess.y_columns import describe_y
from tests.model.handmade import y_column
from tests.training.examples import data_of


def with_margins(cells):
    """[row, 3, 3] → its cells, its row and column totals, and its grand total."""
    return np.c_[cells.reshape(-1, 9), cells.sum(1), cells.sum(2), cells.sum((1, 2))]


def tables(rows, seed=0):
    """Each kind's y, and the number of its relations."""
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(12, 7, (3, rows))
    wage, other = rng.lognormal([[7], [6]], 0.8, (2, rows))
    parts, level = rng.dirichlet([1, 2, 3, 0.3], rows), rng.choice([0, 1, 3, 5], rows)
    return {
        "hours": ((24 * parts).round(2), 1),
        "sum": (np.c_[wage.round(), other.round(), wage.round() + other.round()], 1),
        "rounded sum": (np.c_[wage + other, a, wage, other].round(1), 1),
        "difference": (np.c_[a, b, c, a - b], 1),
        "units": (np.c_[a, 1.8 * a + 32, a + 273.15], 2),
        "rounded units": (np.c_[a, 1.8 * a + 32].round(1), 1),
        "float32": (np.c_[a, b, c, 0.3 * a - 1.2 * c + 7].astype(np.float32).astype(float), 1),
        "mean": (np.c_[a, b, c, (a + b + c) / 3], 1),
        "any weights": (np.c_[a * 1e-6, b * 1e6, np.pi * a + np.e * b], 1),
        "times": (
            np.c_[1.7e9 + wage.round(), other.round(), 1.7e9 + wage.round() + other.round()],
            1,
        ),
        "duplicates": (np.c_[wage, a, wage, level, level], 2),
        "margins": (with_margins(rng.poisson(rng.gamma(2, 2, (rows, 3, 3)))), 7),
        "votes": (np.array([rng.multinomial(30, each) for each in parts]), 1),
        "points": (np.c_[(won := rng.poisson(6, (rows, 2))), won @ [3, 1]], 1),
        "indicators": (np.eye(3)[rng.integers(3, size=rows)], 1),
        "capped": (np.c_[(capped := a.clip(5, 15)), wage, capped + wage], 1),
        "wide": (rng.dirichlet(np.ones(400), rows), 1),
        "wide counts": (rng.multinomial(900, rng.dirichlet(np.full(400, 9)), rows), 1),
    }


KINDS = list(tables(5))


def outcomes_of(y):
    table = {"x": np.random.default_rng(1).normal(size=len(y))}
    table |= {f"y{at}": each for at, each in enumerate(y.T)}
    return describe_y(data_of(table), plain=False).outcomes


def assert_hold(outcomes, draws, y):
    for each in outcomes.relations:
        terms = draws[:, each.columns] * each.coefficients
        assert (abs(terms.sum(axis=1) - each.total) <= 1e-10 * abs(terms).sum(axis=1)).all()
    low, high = np.transpose([each.extremes for each in outcomes.columns])
    assert ((low <= draws) & (draws <= high)).all()
    whole = (y == y.round()).all(axis=0)
    assert (draws[:, whole] == draws[:, whole].round()).all()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rows", [40, 1500])
def test_relations_are_found_and_hold_for_new_rows(kind, rows):
    for seed in range(3):
        y, count = tables(rows + 50, seed)[kind]
        found = find_relations(1.0 * y[:rows])
        assert len(found) == count, seed
        assert not any(each.is_broken(y[rows:]).any() for each in found), seed


@pytest.mark.parametrize(
    ("kind", "coefficients", "total"),
    [
        ("hours", [1, 1, 1, 1], 24),
        ("rounded units", [1.8, -1], -32),
        ("float32", [-0.3, 1.2, 1], 7),
        ("mean", [1, 1, 1, -3], 0),
    ],
)
def test_coefficients_are_short_decimals(kind, coefficients, total):
    [found] = find_relations(tables(200)[kind][0])
    assert (found.coefficients, found.total) == (coefficients, total)


@pytest.mark.parametrize("kind", ["hours", "sum", "units", "duplicates"])
def test_relations_are_found_though_no_row_is_complete(kind):
    (y, count), rng = tables(300)[kind], np.random.default_rng(1)
    y = np.c_[rng.normal(size=(300, 20)), y]
    y[rng.random(y.shape) < 0.15] = np.nan
    y[:150, 0], y[150:, 1] = np.nan, np.nan
    assert len(find_relations(y)) == count


@pytest.mark.parametrize("rows", [3, 5, 8, 15, 40, 400])
def test_unrelated_columns_have_no_relation(rows):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        common, channels = rng.normal(size=(rows, 1)), np.linspace(0, 1, 60)
        peaks = np.exp(-(((channels - rng.uniform(0.3, 0.7, (rows, 1))) / 0.3) ** 2))
        unrelated = {
            "normal": rng.normal(size=(rows, 12)),
            "binary": rng.random((rows, 12)) < 0.5,
            "rare": rng.random((rows, 30)) < 0.03,
            "ratings": (3 + common + rng.normal(0, 0.4, (rows, 6))).round().clip(1, 5),
            "correlated": common + rng.normal(0, 0.01, (rows, 4)),
            "times": 1.7e9 + (100 * common + rng.normal(0, 5, (rows, 2))).round(),
            "spectra": peaks,
            "rounded spectra": peaks.round(3),
            "replicates": rng.random((3, 3))[np.arange(rows) % 3],
        }
        assert [name for name, y in unrelated.items() if find_relations(1.0 * y)] == [], seed


@pytest.mark.parametrize("kind", KINDS)
def test_any_point_decodes_to_values_that_obey_every_restriction(kind):
    y, count = tables(120)[kind]
    outcomes = outcomes_of(y)
    assert len(outcomes.relations) == count
    draws = outcomes.decode(np.random.default_rng(0).normal(0, 2, (500, y.shape[1])))
    assert_hold(outcomes, draws, y)
    assert not outcomes.impossible(draws).any() and not outcomes.impossible(1.0 * y).any()
    draws[:, 0] += 10 * y[:, 0].std() + 1e4
    assert outcomes.impossible(draws).all()


@pytest.mark.parametrize("kind", ["sum", "units", "duplicates", "margins", "votes", "capped"])
def test_known_cells_stay_and_fix_the_last_one(kind):
    y, rng = tables(120)[kind][0], np.random.default_rng(0)
    outcomes, points = outcomes_of(y), rng.normal(0, 2, y.shape)
    known = np.where(rng.random(y.shape) < 0.4, y, np.nan)
    draws = outcomes.decode(points, known)
    assert_hold(outcomes, draws, y)
    assert (draws == known)[~np.isnan(known)].all()
    known = np.where(np.arange(y.shape[1]) == 0, np.nan, y)
    np.testing.assert_allclose(outcomes.decode(points, known), y, atol=1e-9)


def test_wide_counts_are_rounded_at_once_though_some_have_levels(monkeypatch):
    monkeypatch.delattr(Projection, "_rounded_in_turn")
    kinds = {"low": 0.0, "whole": True}, {"levels": [0.0, 1, 3]}
    columns = [y_column(f"y{at}", **kinds[at % 2]) for at in range(300)]
    relation = Relation(columns=list(range(300)), coefficients=[1] * 300, total=500)
    outcomes = Outcomes(columns, [relation])
    draws = outcomes.decode(np.random.default_rng(0).normal(1, 2, (200, 300)))
    assert (draws == draws.round()).all() and not outcomes.impossible(draws).any()


def test_rounding_favours_no_column():
    columns = [y_column(name, low=0.0, whole=True) for name in "abcd"]
    outcomes = Outcomes(columns, [Relation(columns=[0, 1, 2, 3], coefficients=[1] * 4, total=5)])
    draws = outcomes.decode(np.random.default_rng(0).normal(1, 0.2, (20_000, 4)))
    np.testing.assert_allclose(draws.mean(axis=0), 1.25, atol=0.015)


def test_shares_of_format_2_are_rescaled_and_not_rounded():
    [fields] = with_upgraded_columns({"shares": [{"columns": [0, 1], "total": 100}]})["relations"]
    columns = [y_column(name, low=0.0, high=100.0, whole=True) for name in "ab"]
    outcomes = Outcomes(columns, [Relation(**fields)])
    draws = outcomes.decode(np.array([[10.2, 19.9], [-1, -2]]))
    np.testing.assert_allclose(draws, [[100 / 3, 200 / 3], [50, 50]])
    assert outcomes.impossible(np.array([[50.0, 52], [50, 53]])).tolist() == [False, True]


@pytest.mark.parametrize(
    ("columns", "coefficients"), [([0, 0], [1, 1]), ([0, 1], [1]), ([0, 1], [1, 0])]
)
def test_a_malformed_relation_is_refused(columns, coefficients):
    with pytest.raises(ValidationError):
        Relation(columns=columns, coefficients=coefficients, total=1.0)


def test_the_hours_of_a_day_sum_to_24():
    rng = np.random.default_rng(107)
    x = rng.normal(size=(80, 2))
    weights = 4 * np.exp(np.c_[1.5 * x[:, 0], -x[:, 1], np.full(80, 0.5), x[:, 1] - 1])
    hours = (24 * np.array([rng.dirichlet(each) for each in weights])).round(2)
    draws = fewpair.fit(paired_x=x, paired_y=hours).conditional(x).sample(200, seed=0)
    assert draws.min() >= 0 and draws.max() <= 24
    np.testing.assert_allclose(draws.sum(axis=2), 24)


@pytest.mark.slow
def test_a_cell_that_its_row_fixes_is_imputed_exactly():
    rng = np.random.default_rng(4)
    table = pd.DataFrame({"age": rng.uniform(20, 65, 300).round(), "c": rng.normal(12, 7, 300)})
    table["wage"] = np.exp(rng.normal(7 + table.age / 50, 0.5)).round()
    table["other"] = np.exp(rng.normal(6, 0.8, 300)).round()
    table["total"], table["f"] = table.wage + table.other, 1.8 * table.c + 32
    holed = table.assign(other=table.other.mask(rng.random(300) < 0.25))
    holed.loc[:29, "c"], holed.loc[30:59, "f"] = np.nan, np.nan
    names = ["wage", "other", "total", "c", "f"]
    filled = fewpair.fit(holed, x="age", y=names).impute(holed, seed=0)
    np.testing.assert_allclose(filled[names], table[names], rtol=0, atol=1e-9)
