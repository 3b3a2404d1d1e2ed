"""Rows from outside: every spelling of a row gives one answer, and a fault names its cell."""

import datetime
import itertools

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from fewpair.model.cells import (
    UNSEEN,
    CellError,
    Missing,
    RowReader,
    Spelling,
    parse_numbers,
    parse_times,
)
from fewpair.model.columns import CategoryColumn, IgnoredColumn
from fewpair.model.errors import InputError
from tests.model.handmade import model_of, number, varied

NUMBERS = RowReader([number("a"), number("b"), number("c")], "x")
KIND = CategoryColumn(name="kind", categories=["red", "3", "true", None], shares=[0.4, 0.3])
MIXED = RowReader([number("a"), KIND, IgnoredColumn(name="id")], "x")


@pytest.mark.parametrize(
    "rows",
    [
        [[1, 2.5, None]],
        [(1, 2.5, np.nan)],
        [["1", " 2.5", ""]],
        [np.array([1, 2.5, np.nan])],
        np.array([[1, 2.5, np.nan]], np.float32),
        np.array([[True, 2.5, None]], object),
        np.ma.masked_equal([[1, 2.5, -200]], -200),
        pd.DataFrame({"c": [np.nan], "other": ["text"], "b": [2.5], "a": [1]}),
        pd.DataFrame({"a": [1], "b": [2.5], "c": pd.array([None], "Int64")}),
    ],
)
def test_spellings_of_one_row(rows):
    np.testing.assert_array_equal(NUMBERS(rows), [[1, 2.5, np.nan]])


@pytest.mark.parametrize(
    ("reader", "row"), [(NUMBERS, [1.0, 2.0, 3.0]), (MIXED, [1.0, "red", "no. 7"])]
)
def test_columns_may_come_in_any_order(reader, row):
    for order in itertools.permutations(range(3)):
        found = reader([[row[i] for i in order]], [reader.names[i] for i in order])
        np.testing.assert_array_equal(found, reader([row]))


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_of_every_library_are_read_by_name(make):
    frame = make({"ID": [[1], [2]], "Kind": ["red", None], "a": [1.5, None], "other": ["x", "y"]})
    np.testing.assert_array_equal(MIXED(frame), [[1.5, 0, 0], [np.nan, 3, 0]])
    days = make({"a": [1.0], "b": [datetime.datetime(2024, 1, 2)], "c": [2.0]})
    with pytest.raises(InputError, match="column 'b' must be a number, not '2024-01-02'"):
        NUMBERS(days)


@pytest.mark.parametrize(
    ("cell", "spelling", "expected"),
    [
        ("1,234.5", {}, 1234.5),
        ("1,5", {}, 1.5),
        ("1.234", {}, 1.234),
        ("1.234", {"decimal": ","}, 1234),
        ("1,234", {"decimal": "."}, 1234),
        ("1,234", {}, "could be 1.234 or 1234"),
        ("12.3 %", {"unit": "%"}, 0.123),
        ("12%", {}, "must be a number, not '12%'"),
        ("3 lb", {"unit": "kg"}, "must be a number in kg"),
        ("NA", {}, np.nan),
        ("-200,0", {}, np.nan),
    ],
)
def test_text_is_read_as_training_spelled_it(cell, spelling, expected):
    if isinstance(expected, str):
        with pytest.raises(CellError, match=expected):
            parse_numbers([cell], Spelling(**spelling), Missing([-200]))
    else:
        np.testing.assert_equal(
            parse_numbers([cell], Spelling(**spelling), Missing([-200])), expected
        )


def test_categories_are_matched_by_their_text():
    cells = ["red", " red ", 3, 3.0, "3", True, None, "", "blue"]
    codes = MIXED([[0, cell, None] for cell in cells])[:, 1]
    assert codes.tolist() == [0, 0, 1, 1, 1, 2, 3, 3, UNSEEN]


@pytest.mark.parametrize(
    "cell", [np.inf, -np.inf, "1e999", "NaN", "Infinity", 10**400, "tall", [1.0], {}, 1j]
)
def test_a_bad_cell_is_named(cell):
    with pytest.raises(InputError, match="x row 1, column 'b' must be") as caught:
        NUMBERS([[1, 2, 3], [1, cell, 3]], ["c", "b", "a"])
    assert (caught.value.field, caught.value.row, caught.value.column) == ("x", 1, "b")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "x has no rows"),
        (np.empty((0, 3)), "x has no rows"),
        ([[1, 2, 3], [1, 2]], "row 1 has 2 cells, but the model takes rows of 3 cells: a, b, c"),
        (np.zeros((2, 4)), "row 0 has 4 cells"),
        ([1, 2, 3], "row 0 is not a list"),
        (np.zeros((1, 3, 2)), "column 'a' must be a number"),
        (np.ones((1, 3), complex), "column 'a' must be a number"),
        (3.0, "must be a list of rows"),
        ({"a": [1], "b": [2], "c": [3]}, "must be a list of rows"),
        (pd.DataFrame({"a": [1], "b": [2]}), "column 'c' is missing"),
        (pd.DataFrame([[1, 2, 3, 4]], columns=[*"abca"]), "two columns called 'a'"),
    ],
)
def test_a_bad_shape_is_explained(rows, message):
    with pytest.raises(InputError, match=message):
        NUMBERS(rows)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a", "kinds", "id"], "did you mean 'kind'"),
        (["a", "a", "id"], "'a' is named twice"),
        (["a", "id"], "column 'kind' is missing"),
    ],
)
def test_bad_names_are_explained(names, message):
    with pytest.raises(InputError, match=message):
        MIXED([[1, "red", 3]], names)


def test_a_frame_of_y_is_read_by_name():
    conditional = model_of(varied()).conditional([[0.0, 1.0]])
    frame = pd.DataFrame({"y1": [2.0], "x0": [9.0], "y0": [-1.0]})
    assert conditional.log_prob(frame) == conditional.log_prob([[-1.0, 2.0]])


@pytest.mark.parametrize(
    ("y", "message"),
    [([[1.0, "high"]], "y row 0, column 'y1'"), ([[1, 2], [3, 4]], "y has 2 rows, but x has 1")],
)
def test_y_must_be_numbers_and_match_x(y, message):
    with pytest.raises(InputError, match=message):
        model_of(varied()).conditional([[0.0, 1.0]]).log_prob(y)


def test_a_remembered_label_reads_as_a_new_one():
    kind = CategoryColumn(name="kind", categories=["red", "1", "true"], shares=[0.4])
    # The marker is also the code of "true".
    reader = RowReader([number("a"), kind], "x", [2])
    cells = ["red", "1", 1, True, "true", "new", None, "2"]
    expected = [[np.nan, code] for code in (0, 1, 1, 2, 2, UNSEEN, np.nan, np.nan)]
    for _ in range(2):
        np.testing.assert_array_equal([reader([[2, cell]])[0] for cell in cells], expected)


@pytest.mark.parametrize(
    "text",
    [
        "Wed, 31 Jan 2024 14:30:00 GMT",
        "31st January 2024 2:30 p.m.",
        "31 Jan. 2024 14:30",
        "31.01.24 14:30",
        "31/01/2024 14.30.00",
        "2024-01-31_14:30",
        "2024年1月31日 14:30",
    ],
)
def test_spellings_of_one_time(text):
    moment = datetime.datetime(2024, 1, 31, 14, 30, tzinfo=datetime.UTC)
    assert parse_times([text], Missing()).tolist() == [moment.timestamp()]
