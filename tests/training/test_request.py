"""From what a user asked to data: stacking, keys, bounds, and the faults that are named."""

import numpy as np
import pytest

from fewpair.model.cells import Spelling
from fewpair.model.errors import InputError
from fewpair.training.data.options import options_from
from fewpair.training.data.request import Request
from fewpair.training.tables import outline, table_from

BASE = {"x": [1, 2, 3], "y": [0.1, 0.5, 0.9]}
DAY = 86_400


def opened(data, name):
    return table_from(data, name=name)


def read(*tables, x=("x",), y=("y",), **options):
    return Request(options_from(options), tables, x, y).read(opened)


def read_sides(paired_x, paired_y, x=(), y=(), **options):
    return Request(options_from(options), (), x, y, paired_x, paired_y).read(opened)


def test_pairs_come_first_and_rows_keep_their_order():
    data = read({"x": [9, 1, None, 2], "y": [None, 1, 7, 2]}, {"x": [8]}, {"x": [3], "y": [3]})
    assert (data.x.cells[:, 0].tolist(), data.y.cells[:, 0].tolist()) == (
        [1, 2, 3, 9, 8],
        [1, 2, 3, 7],
    )
    assert data.x.take(np.array([4])).place(0) == "table 2, index 0"


def test_names_match_whatever_their_case_unless_a_table_has_both():
    assert read(BASE, {"X": [4], "Y": [1]}).pairs == 4
    assert read(BASE | {"Y": [7, 8, 9]}, {"x": [4], "Y": [1]}).pairs == 3


def test_labels_that_differ_by_case_are_one_unless_named_as_categories():
    table = BASE | {"x": ["male", "Male", "Male"]}
    data = read(table)
    assert (data.x.labels, data.x.cells[:, 0].tolist()) == ({0: ["Male"]}, [0, 0, 0])
    assert "'Male' and 'male' are one category" in data.notes[0]
    assert read(BASE | {"x": ["Male", "Ｍａｌｅ", "Male."]}).x.labels == {0: ["Male"]}
    assert read(table, categories=["x"]).x.labels == {0: ["male", "Male"]}


def test_a_shared_unit_is_kept_and_must_agree_between_tables():
    dollars = BASE | {"x": ["$1,400", "$5.50", "-$3"]}
    data = read(dollars, BASE)
    assert data.x.cells[:3, 0].tolist() == [1400, 5.5, -3]
    assert data.x.spellings == {0: Spelling(decimal=".", unit="$")}
    with pytest.raises(InputError, match=r"in '\$' in table 1, but not in table 2"):
        read(dollars, {"x": ["5 €"]})
    with pytest.raises(InputError, match="in '%' in table 2, but not in table 1"):
        read(BASE, {"x": ["5%"]})


def test_a_group_is_one_however_it_is_spelled_and_is_no_feature():
    data = read(BASE | {"g": ["1", "2", "NA"]}, BASE | {"G": ["1.0", "2.0", "2"]}, group="g")
    assert data.groups.tolist() == [0, 1, 2, 0, 1, 1]
    sides = {"x": [1, 2, 3], "xg": [1, 1, 2]}, {"y": [1, 2, 3]}
    assert read_sides(*sides, x=["x*"], group="xg").x.names == ["x"]
    assert read_sides(*sides, x=["x,xg"], group="xg").x.names == ["x", "xg"]


@pytest.mark.parametrize(
    "days",
    [
        ["1970-01-02", "1970-01-14", "1970-01-03"],
        ["1970-01-02T03:00+03:00", "1970-01-14T00:00:00Z", "1970-01-03 00:00:00.0"],
        ["2/1/1970", "14/1/1970", "03/01/70"],
        ["1/2/1970 12:00 AM", "1/14/1970 0:00", "1/3/1970"],
        ["02.01.1970", "14 Jan 1970", "January 3, 1970"],
        np.array([1, 13, 2], "M8[D]"),
    ],
)
def test_the_only_column_of_dates_is_the_time(days):
    data = read(BASE | {"when": days})
    assert (data.clock.column, data.clock.dated) == ("when", True)
    assert data.times.tolist() == [DAY, 13 * DAY, 2 * DAY]


def test_without_one_clear_column_of_dates_the_time_must_be_named():
    days = ["2024-01-01", "2024-01-02", "2024-01-03"]
    assert read(BASE | {"a": days, "b": days}).times is None
    assert read(BASE | {"a": ["1/2/2024"] * 3}).times is None
    data = read(BASE | {"a": days, "step": [5, 3, 4]}, time="step")
    assert (data.times.tolist(), data.clock.dated) == ([5, 3, 4], False)


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        ([1, 2, 3], {"time": "tt"}, "no column 'tt'; did you mean 't'"),
        (["1/2/2024"] * 3, {"time": "t"}, "index 0, column 't'.* day or month first"),
        (["2024-01-01", "2024-02-30", "x"], {"time": "t"}, "index 1, column 't'.* '2024-02-30'"),
        ([1, None, 3], {"time": "t"}, "index 1, column 't': every pair needs a time"),
        ([1, 2, 3], {"bounds": {"y": [0, 0.6]}}, "index 2, column 'y': 0.9 is above the bound"),
        ([1, 2, 3], {"bounds": {"t": [0, 1]}}, "bounds: no column matches 't'"),
        ([1, 2, 3], {"bounds": {"y": [1, 0]}}, "must be below the upper"),
        ([1, 2, 3], {"method": "neural", "covariance": "full"}, "covariance does not apply"),
    ],
)
def test_faults_are_named(cells, options, message):
    with pytest.raises(InputError, match=message):
        read(BASE | {"t": cells}, **options)


def test_bounds_are_given_by_column():
    data = read(BASE | {"z": [1, 2, 3]}, y=["y", "z"], bounds={"z": [1, None]})
    assert data.bounds == {1: (1, None)}


@pytest.mark.parametrize(
    ("same", "later"),
    [
        (["2024-01-01T03:00+03:00", "2024-01-01 01:00", "2024-01-01 02:00"], "2024-01-01 05:00"),
        ([0, 3600, 7200], 18_000),
    ],
)
def test_sides_paired_by_position_must_have_the_same_times(same, later):
    ours = same if later == 18_000 else [f"2024-01-01 0{hour}:00" for hour in range(3)]
    x = {"ts": ours, "x": [1, 2, 3]}
    assert read_sides(x, {"ts": same, "y": [1, 2, 3]}, ["x"], ["y"]).pairs == 3
    with pytest.raises(InputError, match=r"paired_x, index 2, column 'ts'.* paired by position"):
        read_sides(x, {"ts": [*same[:2], later], "y": [1, 2, 3]}, ["x"], ["y"])


def test_outlines_of_sides_that_share_a_name_can_be_checked():
    def outlined(rows, role):
        return outline(role, ["id", "v"], rows, named=True, image_shape=None)

    Request(options_from({}), paired_x=5, paired_y=5).check(outlined)
    with pytest.raises(InputError, match="paired_x has 5 rows and paired_y has 4"):
        Request(options_from({}), paired_x=5, paired_y=4).check(outlined)
