"""`estimate`. Where the table has every cell, pandas and the textbook give the answers."""

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import stats

import fewpair
from fewpair.app.commands.estimate import estimate
from fewpair.model.estimates import estimate as estimating


@pytest.fixture(scope="module")
def whole():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"time": pd.date_range("2024-01-30", periods=400, freq="h")})
    table["age"], table["w"] = rng.integers(20, 70, 400), rng.uniform(0.5, 3, 400)
    table["region"] = rng.choice(["south", "north"], 400)
    table["pay"] = 2 * table["age"] + rng.normal(0, 10, 400)
    table["home"] = np.where(table["age"] + rng.normal(0, 8, 400) > 40, "own", "rent")
    return table


@pytest.fixture(scope="module")
def partial(whole):
    return whole.assign(pay=whole["pay"][::5], home=whole["home"][::5])


@pytest.fixture(scope="module")
def model(partial):
    return fewpair.fit(partial, x="age", y=["pay", "home"], preset="quick", steps=20)


def test_a_whole_table_gives_its_own_figures_and_their_textbook_errors(model, whole):
    asked = {
        "mean": "pay",
        "total": "pay",
        "share": ["pay>90", "home=rent"],
        "quantile": "pay:0.75",
    }
    found, pay = model.estimate(whole, **asked), whole["pay"]
    assert found["quantity"].tolist()[::2] == ["mean pay", "share pay>90", "quantile pay:0.75"]
    shares = [pay > 90, whole["home"] == "rent"]
    quantile = np.quantile(pay, 0.75, method="inverted_cdf")
    expected = [pay.mean(), pay.sum(), *(each.mean() for each in shares), quantile]
    np.testing.assert_allclose(found["estimate"], expected)
    np.testing.assert_allclose(found["pairs_estimate"], expected)
    errors = [pay.sem(), 400 * pay.sem(), *(each.sem() for each in shares)]
    np.testing.assert_allclose(found["error"][:4], errors, rtol=0.1)
    np.testing.assert_allclose(
        (found["high"] - found["low"])[:4], 3.92 * np.array(errors), rtol=0.1
    )


@pytest.mark.parametrize("small", [False, True])
def test_groups_and_weights_hold_across_chunks_and_passes(model, whole, monkeypatch, small):
    if small:
        monkeypatch.setattr(estimating, "_CHUNK_NUMBERS", 150 * 140)
        monkeypatch.setattr(estimating, "_TABLE_NUMBERS", 70 * 800)
    monkeypatch.setattr(estimating, "_MOST_DRAWS", 200)
    table = whole.sort_values("region", ascending=False)
    found = model.estimate(
        table, mean="pay", total="pay", quantile="pay:0.3", by=["region", "home"], weight="w"
    )
    groups = list(whole.groupby(["region", "home"]))
    assert list(zip(found["region"], found["home"], strict=True))[::3] == [key for key, _ in groups]
    assert found["rows"].tolist()[::3] == [len(rows) for _, rows in groups]
    expected = [
        [
            np.average(pay, weights=w),
            pay @ w,
            np.quantile(pay, 0.3, weights=w, method="inverted_cdf"),
        ]
        for pay, w in (rows[["pay", "w"]].to_numpy().T for _, rows in groups)
    ]
    np.testing.assert_allclose(found["estimate"], np.ravel(expected))


@pytest.mark.parametrize(("every", "period"), [("1d", "D"), ("1w", "W-SUN"), ("1mo", "M")])
def test_a_period_is_estimated_for_its_very_rows(model, whole, every, period):
    found = model.estimate(whole, mean="pay", every=every)
    expected = whole.groupby(whole["time"].dt.to_period(period))["pay"].mean()
    assert found["time"].tolist() == expected.index.start_time.tolist()
    for name in ("estimate", "low", "high"):
        np.testing.assert_allclose(found[name], expected)


def test_the_pairs_alone_stand_beside_a_narrower_interval(model, partial, whole):
    [found] = model.estimate(pl.from_pandas(partial), mean="pay").to_dicts()
    assert (found["rows"], found["pairs"]) == (400, 80)
    assert found["pairs_estimate"] == pytest.approx(partial["pay"].mean())
    alone = found["pairs_high"] - found["pairs_low"]
    assert alone == pytest.approx(3.92 * partial["pay"].sem(), rel=0.1)
    assert found["low"] < whole["pay"].mean() < found["high"] < found["low"] + 0.7 * alone
    [bare] = model.estimate(whole[["age"]], mean="pay").to_dict("records")
    assert bare["pairs"] == 0 and np.isnan(bare["pairs_estimate"]) and bare["low"] < bare["high"]


def test_a_statistic_gives_what_the_named_quantity_does(model, partial):
    found = model.estimate(
        partial, mean="pay", statistic=lambda rows: {"mine": rows["pay"].mean()}, by="region"
    )
    named, mine = (found[found["quantity"] == each] for each in ("mean pay", "mine"))
    np.testing.assert_allclose(
        mine[["estimate", "pairs_estimate"]], named[["estimate", "pairs_estimate"]]
    )
    np.testing.assert_allclose(mine["error"], named["error"], rtol=0.2)


def test_small_groups_and_rare_shares_get_intervals_that_hold(model, whole):
    found = model.estimate(whole.assign(part=np.arange(400) // 4), mean="pay", by="part")
    assert 0.88 < ((found["low"] < 89) & (found["high"] > 89)).mean() < 1
    [never] = model.estimate(whole[:50], share="pay>500").to_dict("records")
    assert never["estimate"] == never["low"] == 0
    assert never["high"] == pytest.approx(stats.beta.ppf(0.975, 0.5, 50.5), rel=0.2)
    assert np.isnan(
        model.estimate(whole.assign(w=whole.index == 0), mean="pay", weight="w")["low"][0]
    )


@pytest.mark.parametrize("library", [lambda table: table, pl.from_pandas, pa.Table.from_pandas])
def test_a_groups_key_is_the_tables_own_cell(model, whole, library):
    table = whole[:48].assign(
        band=pd.Categorical(["(5, 9]", "(10, 20]", None] * 16, ["(5, 9]", "(10, 20]"])
    )
    table["day"] = table["time"].dt.floor("D").dt.tz_localize("Europe/Paris")
    given = nw.from_native(library(table))
    found = nw.from_native(model.estimate(given.to_native(), mean="pay", by=["day", "band"]))
    assert found.select("day", "band").schema == given.select("day", "band").schema
    assert found["day"].to_list()[::3] == table["day"].unique().tolist()
    assert found["band"].is_null().to_list() == [False, False, True] * 2
    # Only pandas keeps the categories' order.
    assert found["band"][0] == ("(5, 9]" if given.implementation.is_pandas() else "(10, 20]")


def test_a_constant_column_does_not_widen_the_others():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.standard_normal(500)})
    table[["flat", "y"]] = pd.DataFrame({"flat": 5.0, "y": rng.standard_normal(60)})
    model = fewpair.fit(table, x="x", y=["flat", "y"], preset="quick", steps=20)
    assert model.estimate(table, mean="y")["error"][0] == pytest.approx(table["y"].sem(), rel=0.25)
    with pytest.raises(fewpair.InputError, match="no rows"):
        model.estimate(table[:0], mean="y")


def test_the_command_gives_pythons_answer(model, partial, tmp_path):
    paths = [tmp_path / name for name in ("m.fewpair", "table.csv", "out.csv")]
    model.save(paths[0])
    partial.assign(time=partial["time"].dt.strftime("%d/%m/%Y %H:%M")).to_csv(paths[1], index=False)
    asked = {
        "mean": ["pay"],
        "share": ["home=rent"],
        "by": ["region"],
        "every": "1w",
        "weight": "w",
    }
    estimate(*paths[:2], out=paths[2], **asked)
    ours, expected = pd.read_csv(paths[2], parse_dates=["time"]), model.estimate(partial, **asked)
    exact = ["region", "time", "quantity", "rows", "pairs", "pairs_estimate"]
    pd.testing.assert_frame_equal(ours[exact], expected[exact], check_dtype=False)
    assert (abs(ours["estimate"] - expected["estimate"]) < expected["error"] / 4).all()


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({}, "say what to estimate"),
        ({"mean": "pai"}, "did you mean 'pay'"),
        ({"mean": "home"}, "ask for a share, such as 'home=rent'"),
        ({"share": "pay"}, "a share is a comparison"),
        ({"share": "pay>lots"}, "'lots' is no number"),
        ({"share": "home>rent"}, "by = or !="),
        ({"share": "home=rnt"}, "did you mean 'rent'"),
        ({"quantile": "pay:75"}, "such as income:0.75"),
        ({"mean": "pay", "by": "regio"}, "did you mean 'region'"),
        ({"mean": "pay", "by": "pay"}, "groups: ask for fewer"),
        ({"mean": "pay", "every": "1m"}, "15min"),
        ({"mean": "pay", "weight": "pay"}, "row 1, column 'pay': every row needs a weight"),
        ({"mean": "pay", "level": 95}, "as 0.95 is"),
        ({"quantile": 0.5}, "such as 'income:0.75'"),
        ({"mean": "pay", "weight": pd.Series([1.0])}, "the name of a column"),
        ({"statistic": lambda rows: pd.Series([1, 2], ["a", "a"])}, "one for each name"),
        ({"statistic": lambda rows: rows.loc[7, "age"]}, "drawn with replacement"),
        ({"statistic": lambda rows: "text"}, "must give numbers"),
    ],
)
def test_a_wrong_question_names_its_fault(model, partial, asked, message):
    with pytest.raises(fewpair.InputError, match=message):
        model.estimate(partial, **asked)


@pytest.mark.slow
def test_a_rare_label_that_x_nearly_gives_has_the_error_of_its_strata():
    """The fit shrinks the odds towards each other, and the error is that of the unshrunk ones."""
    rng, ratios = np.random.default_rng(0), []
    for _ in range(3):
        table = pd.DataFrame(rng.standard_normal((4000, 3)), columns=list("abc"))
        table["cheap"] = rng.random(4000) < 0.1
        gold = pd.Series(rng.random(150) < np.where(table["cheap"][:150], 0.8, 0.04))
        table["gold"] = gold.map({True: "yes", False: "no"})
        model = fewpair.fit(table, x=[*"abc", "cheap"], y="gold")
        strata, shares = gold.groupby(table["cheap"]), table["cheap"].value_counts(normalize=True)
        exact = np.sqrt((shares**2 * strata.var() / strata.size()).sum() + gold.var() / 4000)
        ratios.append(model.estimate(table, share="gold=yes")["error"][0] / exact)
    assert 0.92 < np.mean(ratios) < 1.15
