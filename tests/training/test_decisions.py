"""What a user does with a model: predict, copy, print, and choose what to measure next."""

import copy
import io
import pickle
import sys
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fewpair
from fewpair.app.cli import cli

QUICK = {"x": ["a", "b", "noise", "kind"], "y": "y", "preset": "quick", "steps": 5}


@cache
def fitted():
    """The 60 pairs lie where `a` is below 1. Half of the other rows lie far above that."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((400, 3)), columns=["a", "b", "noise"])
    table["a"] = table["a"] / 3 + 3 * (table.index >= 230)
    table["kind"] = rng.choice(["p", "q"], 400)
    y = 6 * table["a"] + table["b"] + (table["kind"] == "p") + rng.normal(0, 0.2, 400)
    table = table.assign(y=y.where(table.index < 60)).set_axis(range(1000, 1400))
    return fewpair.fit(table, **QUICK), table


def test_predict_gives_the_commands_columns_in_the_callers_kind_of_frame(tmp_path):
    model, table = fitted()
    model.save(tmp_path / "m.fewpair")
    table.to_csv(tmp_path / "t.csv", index=False)
    files = [str(tmp_path / name) for name in ("m.fewpair", "t.csv", "out.csv")]
    cli(["predict", *files[:2], "--out", files[2]], standalone_mode=False)
    found = model.predict(table)
    pd.testing.assert_frame_equal(found, pd.read_csv(files[2]).set_axis(table.index))
    for frame in (pl.from_pandas(table), pa.Table.from_pandas(table)):
        own = model.predict(frame, [0.25])
        assert type(own) is type(frame)
        np.testing.assert_allclose(own["y_mean"].to_numpy(), found["y_mean"])
    assert list(model.predict([[0, 0, 0, "p"]], [0.25]))[:3] == ["y_mean", "y_std", "y_q0.25"]

    cli(["suggest", *files[:2], "--count", "7", "--out", files[2]], standalone_mode=False)
    rows, written = model.suggest(table, 7), pd.read_csv(files[2])
    assert written["row"].tolist() == rows.tolist()
    np.testing.assert_allclose(written["b"], table["b"].iloc[rows])


def test_a_model_pickles_copies_and_prints_its_verdict():
    model, table = fitted()
    for other in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert other.archive.pack() == model.archive.pack()
        pd.testing.assert_frame_equal(other.predict(table), model.predict(table))
    assert repr(model).startswith("fewpair model of y given a, b, noise, kind\nx tells about y")


def test_the_report_ranks_the_columns():
    report = fitted()[0].report
    assert [each["column"] for each in report["importance"]] == ["a", "b", "kind", "noise"]
    assert abs(report["importance"][-1]["rise"]) < 0.1 and 0 < report["doubling_gain"] < 0.3


def test_suggestions_lie_where_pairs_are_lacking():
    model, table = fitted()
    for rows in (model.suggest(table, 4), 60 + model.suggest(table[60:].drop(columns="y"), 4)):
        assert (rows >= 230).sum() >= 3
    assert sorted(model.suggest(table, 340)) == list(range(60, 400))
    with pytest.raises(fewpair.InputError, match="only 340 rows have a usable x and no y"):
        model.suggest(table, 341)


@pytest.mark.parametrize(("terminal", "wanted"), [(True, True), (True, False), (False, True)])
def test_progress_shows_only_in_a_terminal(monkeypatch, terminal, wanted):
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setenv("TERM", "xterm")
    fewpair.fit(fitted()[1], progress=wanted, **QUICK)
    assert ("%" in screen.getvalue()) == (terminal and wanted)


@pytest.mark.slow
def test_a_column_matters_where_only_the_modes_follow_it():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 3, 200)
    table = {"x": x, "noise": rng.normal(size=200)}
    table["y"] = rng.choice([-1, 1], 200) * x + rng.normal(0, 0.05, 200)
    first, second = fewpair.fit(table, x=["x", "noise"], y="y").report["importance"]
    assert first["column"] == "x" and first["rise"] > 0.2 and abs(second["rise"]) < 0.05
