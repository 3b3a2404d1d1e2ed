"""Joins on time: periods, clocks, many units, and models of means."""

import re
import zoneinfo

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fewpair
from fewpair.app.tabular.reading import open_for
from fewpair.model.cells import CellError, Missing, parse_times
from fewpair.model.cells.periods import MONTH, Periods
from fewpair.model.errors import InputError
from fewpair.training.data.options import Options
from fewpair.training.data.request import Request
from fewpair.training.preprocess.steps import preprocess
from fewpair.training.tables import open_table, table_from
from tests.training.logs import NOISE, air, reference, sensor

TRUTH = air()
SENSOR, REFERENCE = sensor(TRUTH), reference(TRUTH)
QUICK = {"preset": "quick", "steps": 20, "progress": False}


def opened(table, name):
    return open_table(table) if hasattr(table, "suffix") else table_from(table, name=name)


def read(*tables, x=("raw",), on=("time",), **options):
    return Request(Options(on=list(on), **options), tables, x, ["y"]).read(opened)


def later(table, hours):
    return table.assign(time=table["time"] + pd.Timedelta(hours=hours))


def means_of(table, period="h", **labelling):
    return table.resample(period, on="time", **labelling)["raw"].mean().dropna().to_numpy()


def seconds(times):
    return (pd.DatetimeIndex(times) - pd.Timestamp("1970", tz=times.tz)).total_seconds().to_numpy()


@pytest.mark.parametrize(
    ("days", "step", "period", "labelling", "words"),
    [
        (8, "5min", "h", {}, "1 h that start"),
        (8, "5min", "h", {"label": "right"}, "1 h that end"),
        (8, "20min", "h", {"label": "right", "closed": "right"}, "1 h that end"),
        (8, "5min", "h", {"offset": "30min"}, "1 h that start"),
        (1, "10s", "15min", {}, "15 min that start"),
        (60, "2h", "D", {}, "1 d that start"),
        (60, "2h", "24h", {"offset": "9h", "label": "right"}, "1 d that end"),
        (200, "6h", "W", {}, "7 d that end"),
        (900, "D", "MS", {}, "1 mo that start"),
        (900, "D", "ME", {}, "1 mo that end"),
    ],
)
def test_the_finer_log_is_averaged_over_the_coarser_periods(days, step, period, labelling, words):
    truth = air("2021-01-01", days, step)
    fine = sensor(truth)
    data = read(fine, reference(truth, period, **labelling)[1:-1])
    np.testing.assert_allclose(
        data.x.cells[: data.pairs, 0], means_of(fine, period, **labelling)[1:-1]
    )
    assert any(words in note for note in data.notes) and data.clock.periods


def test_a_finer_reference_is_averaged_and_the_model_takes_rows_as_they_are():
    hourly = SENSOR.resample("h", on="time").mean().reset_index()
    data = read(hourly, reference(TRUTH, "5min"))
    expected = reference(TRUTH, "5min").resample("h", on="time")["y"].mean()
    np.testing.assert_allclose(data.y.cells[:, 0], expected)
    assert data.clock.periods is None


def test_spot_readings_are_not_taken_for_means():
    for rows in (slice(None, None, 24), np.random.default_rng(0).random(len(TRUTH)) < 0.05):
        data = read(SENSOR, reference(TRUTH, "5min")[rows])
        np.testing.assert_array_equal(data.x.cells[: data.pairs, 0], SENSOR["raw"][rows])


def test_a_days_sample_every_third_day_gets_that_days_mean():
    truth = air(days=120, step="2h")
    data = read(fine := sensor(truth), reference(truth, "D")[::3])
    np.testing.assert_allclose(data.x.cells[: data.pairs, 0], means_of(fine, "D")[::3])


@pytest.mark.parametrize("relation", [np.square, lambda raw: np.where(raw > 0, "a", "b"), np.cos])
@pytest.mark.parametrize("every", [5, 7])
def test_every_so_many_rows_with_a_y_are_joined_as_they_are(relation, every):
    days, raw = pd.date_range("2021-01-01", periods=600), np.random.default_rng(0).normal(size=600)
    data = read({"time": days, "raw": raw}, {"time": days[::every], "y": relation(raw[::every])})
    np.testing.assert_array_equal(data.x.cells[: data.pairs, 0], raw[::every])


def test_days_that_are_sampled_unevenly_and_columns_that_go_round():
    truth = air(days=120, step="2h")
    fine, days = sensor(truth), reference(truth, "D")
    days["day"], kept = days["time"].dt.day_name(), days["time"].dt.dayofweek.isin([0, 3])
    for rows in (kept, kept | True):
        data = read(fine.assign(hour=fine["time"].dt.strftime("%Hh")), days[rows])
        np.testing.assert_allclose(data.x.cells[: data.pairs, 0], means_of(fine, "D")[rows])


@pytest.mark.parametrize("other", [slice(500), slice(None, None, 3), np.arange(2304) % 7 > 1])
def test_units_that_log_unequally_are_averaged_apart(other):
    second = sensor(TRUTH, 5)[other]
    data = read(pd.concat([SENSOR.assign(u=1), second.assign(u=2)], ignore_index=True), REFERENCE)
    assert set(data.x.cells[:, 0].round(6)) >= set(means_of(SENSOR).round(6))
    assert data.pairs >= len(REFERENCE) + len(means_of(second)) - 1


def test_a_logger_that_slows_down_keeps_its_hours_and_a_daily_table_does_not_coarsen_them():
    slower = SENSOR[(SENSOR.index < 1500) | (SENSOR.index % 3 == 0)]
    truth = air(days=40, step="h")
    daily = pd.DataFrame({"time": truth.index[::24], "rain": np.random.default_rng(0).random(40)})
    assert read(slower, REFERENCE).pairs == len(REFERENCE)
    assert read(sensor(truth), reference(truth), daily, x=["raw", "rain"]).pairs == len(truth)


def test_unpaired_sides_are_averaged_as_the_paired_ones():
    hourly, fine = SENSOR.resample("h", on="time").mean().reset_index(), reference(TRUTH, "5min")
    for sides in (
        {"paired_x": SENSOR, "paired_y": REFERENCE, "unpaired_x": later(SENSOR, 480)},
        {"paired_x": hourly, "paired_y": fine, "unpaired_y": later(fine, 480)},
    ):
        data = Request(Options(on=["time"]), **sides).read(opened)
        assert len(data.x.cells) + len(data.y.cells) == 3 * len(REFERENCE)


@pytest.mark.parametrize("off", [7, -7, None])
def test_stamps_that_miss_by_seconds_meet(off):
    slips = np.random.default_rng(0).integers(-9, 9, len(SENSOR)) if off is None else off
    late = SENSOR.assign(time=SENSOR["time"] + pd.to_timedelta(slips, "s"))
    data = read(late, reference(TRUTH, "5min"))
    np.testing.assert_array_equal(data.x.cells[: data.pairs, 0], SENSOR["raw"])


def test_codes_and_part_periods_do_not_spoil_the_means():
    gappy = SENSOR.assign(raw=SENSOR["raw"].mask(SENSOR.index % 50 == 3, -999)).drop(range(24, 34))
    data = read(gappy, REFERENCE)
    expected = np.delete(means_of(gappy[gappy["raw"] > 0]), 2)
    np.testing.assert_allclose(data.x.cells[:, 0], expected)
    assert data.x.sentinels == {0: [-999]}


@pytest.mark.parametrize("hours", [5, -8, 5.5, 2])
@pytest.mark.parametrize("fine", [SENSOR, SENSOR.resample("h", on="time").mean().reset_index()])
def test_a_wrong_clock_is_refused_with_the_zones_that_mend_it(hours, fine):
    words = f"{abs(hours)} h {'behind' if hours > 0 else 'ahead of'} that of table 2"
    with pytest.raises(InputError, match=words) as caught:
        read(fine, later(REFERENCE, hours))
    data = read(fine, later(REFERENCE, hours), zone=re.findall(r"table \d=\S+", str(caught.value)))
    np.testing.assert_allclose(data.x.cells[:, 0], means_of(SENSOR))


def test_a_wrong_zone_is_refused_too_but_one_that_is_named_for_each_table_is_believed():
    for zone in ("-05:00", {"table 1": "+05:00", "table 2": "UTC"}):
        with pytest.raises(InputError, match=r"--zone table 1=-05:00 table 2=\+00:00"):
            read(SENSOR, later(REFERENCE, 5), zone=zone)
    with pytest.raises(InputError, match="5 h behind"):
        read(SENSOR, later(REFERENCE, 5).assign(y=np.where(REFERENCE["y"] > 30, "high", "low")))
    data = read(SENSOR, later(REFERENCE, 5), zone={"table 1": "UTC", "table 2": "UTC"})
    assert any("5 h behind" in note for note in data.notes)


@pytest.mark.parametrize("seed", range(10))
def test_logs_that_have_nothing_to_do_with_each_other_show_no_shift(seed):
    rng, rows = np.random.default_rng(seed), [15, 40, 150][seed % 3]
    walks, times = rng.normal(size=(2, rows)).cumsum(axis=1), REFERENCE["time"][:rows]
    assert read({"time": times, "raw": walks[0]}, {"time": times, "y": walks[1]}).pairs == rows


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York", "Asia/Kolkata"])
def test_stamps_with_no_zone_beside_stamps_with_one(tmp_path, zone):
    SENSOR.assign(time=SENSOR["time"].dt.tz_localize(zone)).to_parquet(path := tmp_path / "a")
    with pytest.raises(InputError, match="--zone"):
        read(path, REFERENCE)
    np.testing.assert_allclose(read(path, REFERENCE, zone=zone).x.cells[:, 0], means_of(SENSOR))
    in_utc = REFERENCE["time"].dt.tz_localize(zone).dt.tz_convert(None)
    data = read(path, REFERENCE.assign(time=in_utc))
    assert data.pairs == len(REFERENCE) and any("show that it is in UTC" in n for n in data.notes)


def test_days_follow_the_clock_of_their_zone_when_it_changes():
    truth = air("2024-03-10", 40, "h").tz_localize("UTC").tz_convert("Europe/Rome")
    days = reference(truth, "D")[1:-1]
    days["time"] = days["time"].dt.strftime("%Y-%m-%d")
    data = read(fine := sensor(truth), days, zone="Europe/Rome")
    np.testing.assert_allclose(data.x.cells[: data.pairs, 0], means_of(fine, "D")[1:-1])


@pytest.mark.parametrize("form", ["files", "one table", "interleaved", "numbered"])
def test_many_units_join_one_reference_and_stay_in_one_fold(form):
    units = [sensor(TRUTH, seed) for seed in range(3)]
    expected = np.sort([means_of(each) for each in units], axis=0).T
    if form != "files":
        lag, names = (
            pd.Timedelta(seconds=20 * (form == "interleaved")),
            "123" if form == "numbered" else "abc",
        )
        own = (
            each.assign(unit=names[n], time=each["time"] + n * lag) for n, each in enumerate(units)
        )
        units = [pd.concat(own, ignore_index=True)]
    data = read(REFERENCE, *units)
    np.testing.assert_allclose(np.sort(data.x.cells.reshape(-1, 3)), expected)
    np.testing.assert_array_equal(data.y.cells[::3, 0], REFERENCE["y"])
    folds = preprocess(data, Options()).folds
    assert folds.time_ordered and not np.ptp(folds.blocks.reshape(-1, 3), axis=1).any()


def test_rows_that_share_an_id_stay_in_one_fold_and_replicates_of_y_all_count():
    rng = np.random.default_rng(0)
    many = {"id": np.arange(60) // 3, "try": np.arange(60) % 3}
    one = {"id": range(20)}
    for x, y in ((many, one), (one, many)):
        data = read(
            x | {"raw": rng.random(len(x["id"]))}, y | {"y": rng.random(len(y["id"]))}, on=["id"]
        )
        assert data.pairs == 60
        assert not np.ptp(preprocess(data, Options()).folds.blocks.reshape(-1, 3), axis=1).any()


def test_where_picks_the_pollutant_and_without_it_the_mix_is_refused():
    other = REFERENCE.assign(y=np.random.default_rng(0).permutation(REFERENCE["y"]))
    long = pd.concat([other.assign(Param="NO2"), REFERENCE.assign(Param="O3")], ignore_index=True)
    with pytest.raises(InputError, match=r"a row for each 'Param'.*--where 'Param=NO2'"):
        read(SENSOR, long)
    with pytest.raises(InputError, match="share keys, and differ in 'y'"):
        read(SENSOR, REFERENCE, other)
    for where in ("Param=O3", {"param": "o3"}):
        np.testing.assert_array_equal(read(SENSOR, long, where=where).y.cells[:, 0], REFERENCE["y"])
    with pytest.raises(InputError, match="no 'O33' in 'Param'; did you mean 'O3'"):
        read(SENSOR, long, where=["Param=NO2", "Param=O33"])
    long["y"] = long["y"].astype(object).mask(long.index == 200, "oops")
    with pytest.raises(InputError, match="table 2, index 200, column 'y'"):
        read(SENSOR, long, where="Param=O3")


@pytest.mark.parametrize("on", [["time=Date+Hour"], ["Date", "Hour"]])
def test_a_time_key_of_two_columns_orders_the_rows(on):
    def apart(table):
        times = table.pop("time").dt
        return table.assign(Date=times.strftime("%d/%m/%Y"), Hour=times.strftime("%H:%M"))

    fine = SENSOR if len(on) == 1 else apart(SENSOR.copy())
    data = read(apart(REFERENCE.copy()).sample(frac=1, random_state=0), fine, on=on)
    assert data.clock.column == ("time" if len(on) == 1 else "Date+Hour")
    np.testing.assert_allclose(data.x.cells[:, 0], means_of(SENSOR))
    assert preprocess(data, Options()).folds.time_ordered


def test_a_short_log_has_its_days_first_if_it_then_meets_the_other():
    short = REFERENCE.assign(
        time=(REFERENCE["time"] - pd.Timedelta(days=10)).dt.strftime("%d/%m/%Y %H:%M")
    )
    assert read(later(SENSOR, -240), short).pairs == len(REFERENCE)


@pytest.mark.parametrize(
    "form",
    ["%Y%m%d%H%M", "%Y%m%d%H", "%Y%m%d%H%M%S", "%Y%m%d:%H%M", "%Y%m%dT%H%M%SZ", "%b %d, %Y %I %p"],
)
def test_compact_stamps(form):
    times = pd.date_range("2022-06-01", periods=50, freq="h")
    np.testing.assert_array_equal(
        parse_times(times.strftime(form).tolist(), Missing()), seconds(times)
    )
    table = {"raw": range(50), "y": range(50), "t": times.strftime(form).tolist()}
    np.testing.assert_array_equal(read(table, on=[], time="t").times, seconds(times))


def test_a_spreadsheets_days_are_dates_in_a_column_that_is_called_so():
    table = {"raw": range(5), "y": range(5), "cost": range(45292, 45297)}
    assert read(table, on=[]).times is None
    assert read(table | {"Date": table["cost"]}, on=[]).times[0] == 1704067200


def test_midnight_as_24_and_fractions_of_a_second():
    cells = ["31/12/2023 24:00", "2023-12-31T24:00:00", "2024-01-01", "1704067200250"]
    assert (parse_times(cells, Missing()) - 1704067200).tolist() == [0, 0, 0, 0.25]
    with pytest.raises(CellError, match="must be a date"):
        parse_times(["2023-12-31 24:30"], Missing())
    times, values = pd.date_range("2024-01-01", periods=40, freq="250ms"), np.arange(40.0)
    counted = {"time": (1000 * seconds(times)).astype(int), "y": values}
    data = read({"time": times.strftime("%Y-%m-%dT%H:%M:%S.%f"), "raw": values}, counted)
    assert data.pairs == 40 and (data.x.cells == data.y.cells).all()


def test_keys_match_as_numbers_and_differ_where_a_table_tells_them_apart():
    x = {"id": ["1.50", "aa", "aA", "2", "1.1", "1.10"], "raw": range(6)}
    y = {"id": ["1.10", "1.1", "2.0", "aA", "aa", 1.5], "y": range(5, -1, -1)}
    data = read(x, y, on=["id"])
    assert data.pairs == 6 and (data.x.cells == data.y.cells).all()


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Lord_Howe", "+05:45"])
def test_zones_and_periods_agree_with_pandas(zone):
    wall = pd.date_range("2024-01-01 12:00", periods=400, freq="23h59min")
    times = wall.tz_localize(zone)
    moments = seconds(times.tz_convert("UTC"))
    np.testing.assert_array_equal(
        parse_times(wall.astype(str).tolist(), Missing(), zone=zone), moments
    )
    for length, name in ((86400, "D"), (3 * MONTH, "Q")):
        starts = wall.to_period(name).start_time.tz_localize(zone).tz_convert("UTC")
        np.testing.assert_array_equal(
            Periods(seconds=length, zone=zone).stamps(moments), seconds(starts)
        )


@pytest.fixture(scope="module")
def model():
    """The sensor is in New York, and the reference in UTC."""
    in_utc = later(REFERENCE, 4)[:120]
    zone = {"table 1": zoneinfo.ZoneInfo("America/New_York")}
    return fewpair.fit(SENSOR, in_utc, on="time", x="raw", y="y", zone=zone, **QUICK)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas])
def test_a_model_of_hourly_means_averages_minutes(model, kind):
    found = pd.DataFrame(
        dict(
            model.predict(kind(SENSOR)).to_dict(
                **{"orient": "list"} if kind is pd.DataFrame else {}
            )
        )
    )
    assert found["time"].tolist() == REFERENCE["time"].tolist()
    assert np.sqrt(np.mean((found["y_mean"] - REFERENCE["y"])[120:] ** 2)) < 1.3 * NOISE
    hourly = SENSOR.resample("h", on="time").mean().reset_index()
    np.testing.assert_allclose(found["y_mean"], model.predict(hourly)["y_mean"], rtol=1e-5)
    days = model.estimate(kind(SENSOR), mean="y", every="1d")
    assert list(days["rows"]) == [24] * 8 and str(days["time"][0]).startswith("2024-03-13 00")
    np.testing.assert_allclose(days["estimate"], TRUTH.resample("D").mean(), atol=0.3)


def test_an_answer_with_a_line_for_each_row_refuses_minutes(model, tmp_path):
    SENSOR.to_csv(path := tmp_path / "log.csv", index=False)
    for ask in (
        model.conditional,
        model.impute,
        lambda _: open_for(model, path, [], None, action="impute"),
    ):
        with pytest.raises(InputError, match="5 min apart, but the model takes means over 1 h"):
            ask(SENSOR)


def test_a_model_of_means_says_when_it_cannot_see_the_rows_times(model):
    with pytest.warns(UserWarning, match="taken to be means over 1 h"):
        model.predict(SENSOR.set_index("time"))


def test_a_model_of_means_made_by_hand_says_that_minutes_are_finer(tmp_path):
    table = SENSOR.resample("h", on="time").mean().reset_index().assign(y=REFERENCE["y"])
    model = fewpair.fit(table[:40], x="raw", y="y", **QUICK)
    with pytest.warns(UserWarning, match="5 min apart, but the model's were 1 h apart"):
        model.predict(SENSOR)
    SENSOR.to_csv(path := tmp_path / "log.csv", index=False)
    assert "5 min apart" in open_for(model, path, [], None).notes[-1]


def test_cycles_follow_the_models_clock_through_daylight_saving():
    wall = pd.date_range("2024-01-10", periods=96, freq="h")
    table = {
        "time": wall,
        "y": np.sin(2 * np.pi * wall.hour / 24) + np.random.default_rng(0).normal(0, 0.1, 96),
    }
    model = fewpair.fit(pd.DataFrame(table), x="time", y="y", zone="Europe/Rome", **QUICK)
    asked = [
        ["2024-01-12 12:00"],
        ["2024-07-12 12:00"],
        ["2024-07-12T10:00Z"],
        ["2024-01-12T11:00Z"],
    ]
    assert np.ptp(model.conditional(asked).mean()) < 1e-4
