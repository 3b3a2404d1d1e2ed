import numpy as np
import pandas as pd
import pytest

import fewpair
from fewpair.model.errors import InputError
from fewpair.training.data.options import Options
from fewpair.training.data.request import Request
from fewpair.training.tables import table_from
from tests.guides.files import logs

QUICK = {"preset": "quick", "steps": 5}
TIMES = pd.date_range("2024-01-10", periods=120, freq="h")
VALUES = np.arange(120.0)


def joined(left, right, on="key", **options):
    """Each side's value is its row, so right partners are equal."""
    tables = {"key": left, "x": VALUES[: len(left)]}, {"key": right, "y": VALUES[: len(right)]}
    tables = [tables[0], pd.DataFrame(tables[1]).sample(frac=1, random_state=0)]
    request = Request(Options(on=[on] if on else [], **options), tables, ["x"], ["y"])
    return request.read(lambda table, name: table_from(table, name=name))


def test_shuffled_logs_give_the_model_of_the_joined_table():
    sensor, reference, whole = logs(20)
    whole.loc[len(reference) :, "NO2"] = np.nan
    shuffled = (each.sample(frac=1, random_state=0) for each in (sensor, reference))
    sides = {"x": ["time", "raw"], "y": "NO2"} | QUICK
    one, two = fewpair.fit(whole, **sides), fewpair.fit(*shuffled, on="time=Date", **sides)
    assert one.archive.entries == two.archive.entries
    assert two.report["join"]["matched"] == 336
    assert [each["rows"] for each in two.report["join"]["unmatched"]] == [144, 0]


@pytest.mark.parametrize(
    "right",
    [
        TIMES,
        TIMES.tz_localize("UTC").tz_convert("Europe/Rome"),
        TIMES.strftime("%d.%m.%Y %H:%M"),
        TIMES.strftime("%m/%d/%y %I:%M %p"),
        TIMES.strftime("%d %b %Y %H:%M:%S"),
        TIMES.tz_localize("UTC").tz_convert("Asia/Kolkata").strftime("%Y-%m-%dT%H:%M%z"),
        (TIMES - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1),
        (TIMES - pd.Timestamp("1970-01-01")) // pd.Timedelta(seconds=1),
        (TIMES - pd.Timestamp("1970-01-01")) // pd.Timedelta(milliseconds=1),
    ],
)
def test_stamps_meet_however_they_are_spelled(right):
    data = joined(list(TIMES.strftime("%Y-%m-%dT%H:%M:%SZ")), right[:100], zone="UTC")
    assert data.pairs == 100 and len(data.x.cells) == 120
    np.testing.assert_array_equal(data.x.cells[:100], data.y.cells)


def test_keys_meet_whatever_their_case_and_padding():
    data = joined(["007", "Ab ", "9", None, "k"], [7, "ab", 9.0, None, "other"])
    np.testing.assert_array_equal(data.x.cells[: data.pairs], data.y.cells[: data.pairs])
    assert (data.pairs, len(data.x.cells), len(data.y.cells)) == (3, 5, 5)


@pytest.mark.parametrize(
    ("left", "right", "on", "message"),
    [
        (
            [1, 2, 3, 3],
            [1, 2, 3, 3],
            "key",
            "index 2, column 'key': this key is repeated here and in",
        ),
        (TIMES, TIMES + pd.Timedelta(days=90), "key", "share no values"),
        (*[TIMES[:40].strftime("%d/%m/%Y %H:%M")] * 2, "key", "day or month first"),
        (TIMES, TIMES.strftime("%Y-%m-%d %H:%M+02:00"), "key", "has a time zone, but.*--zone"),
        (TIMES, TIMES.tz_localize("Europe/Rome"), "key", "has a time zone, but.*--zone"),
        ([1, 2, 3], [1, 2, 3], "kee", "no column 'kee'; did you mean 'key'"),
        ([1, 2, 3], [1, 2, 3], None, "no pairs.*--on 'key'"),
    ],
)
def test_a_join_that_cannot_work_says_what_to_do(left, right, on, message):
    with pytest.raises(InputError, match=message):
        joined(left, right, on)


def read(*tables, x, on):
    request = Request(Options(on=[on]), tables, x, ["y"])
    return request.read(lambda table, name: table_from(table, name=name))


@pytest.mark.parametrize("on", ["day,hour", "stamp=day+hour", "day+hour"])
@pytest.mark.parametrize("hours", ["%H.%M.%S", "%H:%M"])
def test_a_date_and_a_time_of_day_make_a_key(on, hours):
    left = {"day": TIMES.strftime("%d/%m/%Y"), "hour": TIMES.strftime(hours), "x": VALUES}
    right = {"stamp": TIMES} if "=" in on else {"day": TIMES.date, "hour": TIMES.time}
    data = read(pd.DataFrame(left), pd.DataFrame(right | {"y": VALUES})[:19:-1], x=["x"], on=on)
    assert data.pairs == 100 and data.clock.dated
    np.testing.assert_array_equal(data.x.cells[:100], data.y.cells)


def test_a_key_in_x_has_the_name_and_the_order_of_days_of_its_own_table():
    sensor = pd.DataFrame({"time": TIMES.strftime("%d/%m/%Y %H:%M"), "x": VALUES})
    reference = pd.DataFrame({"Date": TIMES.strftime("%m/%d/%Y %H:%M"), "y": VALUES})
    data = read(reference, sensor, x=["time", "x"], on="time=Date")
    assert data.x.names == ["time", "x"] and data.x.times == {0: True}


def test_a_key_in_x_does_not_pair_a_row_that_has_no_partner():
    left, right = {"id": VALUES[:10], "x": VALUES[:10]}, {"id": VALUES[:30], "y": VALUES[:30]}
    assert read(left, right, x=["id", "x"], on="id").pairs == 10


@pytest.mark.parametrize("others", [list("edcba"), list("bcdef")])
def test_ids_that_have_moved_are_seen_behind_other_shared_columns(others):
    channels = {str(at): VALUES[:5] for at in range(9)}
    x, y = (
        {**channels, "id": ids, **{f"{k}b": v for k, v in channels.items()}}
        for ids in (list("abcde"), others)
    )
    with pytest.raises(InputError, match=r"'id' in different orders.*`on`"):
        fewpair.fit(paired_x=x, paired_y=y)
