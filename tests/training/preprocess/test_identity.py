"""Pairs that agree in x and y are copies only if they agree in every other column too."""

import numpy as np
import pandas as pd
import pytest

from fewpair.training.data.options import Options
from fewpair.training.data.request import Request
from fewpair.training.preprocess import repeats
from fewpair.training.tables import open_table, table_from


def alike():
    """50 rows, of which the last 10 repeat the x and y of the first 10."""
    x, y = np.random.default_rng(0).normal(size=(2, 40))[:, np.arange(50) % 40]
    return pd.DataFrame({"x": x, "y": y})


def counted(*tables, on=(), **sides):
    def opened(given, name):
        return table_from(given, name=name) if hasattr(given, "index") else open_table(given)

    request = Request(Options(on=list(on)), tables, ["x"], ["y"], **sides)
    data = repeats.without_copies(request.read(opened))
    return data.pairs, data.copies


IDS = {
    "numbers": np.arange(50),
    "text": [f"p{at}" for at in range(50)],
    "long numbers": 2**60 + np.arange(50),
    "dates": pd.date_range("2024-01-01", periods=50),
    "infinite": np.r_[np.inf, 1:50],
    "empty in some": np.r_[np.full(40, np.nan), np.ones(10)],
}


@pytest.mark.parametrize("kind", IDS)
@pytest.mark.parametrize("in_a_file", [False, True])
def test_only_rows_equal_in_every_column_are_copies(kind, in_a_file, tmp_path):
    table = alike().assign(other=IDS[kind], same="a")
    for rows, copies in ((range(50), 0), ([*range(50), 0, 0, 20, 45], 4), ([*range(50)] * 3, 100)):
        given = table.iloc[list(rows)]
        if in_a_file:
            given.to_csv(given := tmp_path / f"{copies}.csv", index=False)
        assert counted(given) == (50, copies)


def test_other_columns_that_agree_leave_them_copies():
    table = alike().assign(id=np.arange(50) % 40, site="a", note=np.nan)
    assert counted(table) == (40, 10)
    assert counted(table[:40], table[40:]) == (40, 10)


@pytest.mark.parametrize("cut", [40, 45])
def test_stacked_tables_are_compared_with_each_other(cut):
    table = alike().assign(id=IDS["text"], batch=1.0)
    assert counted(table[:cut], table[cut:]) == (50, 0)
    assert counted(table, table[cut:]) == (50, 50 - cut)
    assert counted(table, table[cut:], table[-1:]) == (50, 51 - cut)


@pytest.mark.parametrize("side", ["x", "y"])
def test_an_id_in_either_side_counts(side):
    sides = {f"paired_{name}": alike()[[name]] for name in "xy"}
    assert counted(**sides) == (40, 10)
    sides[f"paired_{side}"] = sides[f"paired_{side}"].assign(id=range(50))
    assert counted(**sides) == (50, 0)


def test_the_key_of_a_join_counts():
    table = alike().assign(id=IDS["text"])
    x, y = table[["id", "x"]], table[["id", "y"]][::-1]
    assert counted(x, y, on=["id"]) == counted(paired_x=x, paired_y=y, on=["id"]) == (50, 0)


@pytest.mark.parametrize(
    ("index", "pairs"),
    [
        (pd.RangeIndex(50), 40),
        (pd.Index(np.random.default_rng(0).permutation(90)[:50]), 40),
        (pd.RangeIndex(50, name="id"), 50),
        (pd.Index(np.arange(50) % 40, name="id"), 40),
        (pd.Index(IDS["text"]), 50),
        (IDS["dates"], 50),
        (pd.MultiIndex.from_product([["a", "b"], range(25)]), 50),
    ],
)
def test_an_index_counts_unless_it_is_row_numbers(index, pairs):
    table = alike().set_axis(index)
    assert counted(table)[0] == counted(paired_x=table[["x"]], paired_y=table["y"])[0] == pairs


def test_other_columns_are_not_read_unless_a_row_would_be_dropped(monkeypatch):
    monkeypatch.delattr(repeats, "identities")
    assert counted(alike()[:40].assign(id=range(40))) == (40, 0)
