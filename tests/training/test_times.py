"""Time as a column of x."""

import numpy as np
import pandas as pd
import pytest

import fewpair
from fewpair.app.tabular.reading import open_for, x_chunks
from fewpair.model.cells import RowReader
from fewpair.training.preprocess.cycles import DAY, periods_of


@pytest.mark.parametrize(
    ("days", "period", "found"),
    [(10, 1, [1]), (40, 7, [7]), (700, 365.2425, [365.2425]), (1, 1, []), (60, 365.2425, [])],
)
def test_a_cycle_is_used_once_the_pairs_have_gone_round_it(days, period, found):
    rng = np.random.default_rng(0)
    seconds = 1.7e9 + rng.uniform(0, days * DAY, 300)
    y = np.sin(2 * np.pi * seconds / (period * DAY)) + 0.3 * rng.standard_normal(300)
    periods = periods_of(seconds, np.zeros((300, 0)), y[:, None])
    np.testing.assert_allclose(np.array(periods[:1]) / DAY, found)


def test_no_trend_is_carried_on_and_any_spelling_is_one_moment():
    rng, times = np.random.default_rng(0), pd.date_range("2024-01-10", periods=200, freq="h")
    y = np.arange(200) / 100 + np.sin(2 * np.pi * times.hour / 24) + rng.normal(0, 0.1, 200)
    table = {"when": times.strftime("%d/%m/%Y %H:%M").to_numpy(object), "y": y.to_numpy()}
    model = fewpair.fit(table, x="when", y="y", preset="quick", steps=5)
    asked = ["2024-01-12 06:00", "2034-01-12 06:00", "2024-01-12T08:00+02:00", "12/01/2024 06:00"]
    means = model.conditional([[each] for each in [*asked, 45303.25, 1705039200]]).mean()
    np.testing.assert_allclose(means, means[0, 0], atol=1e-4)
    assert 1.5 < means[0, 0] < 2.5
    zoned = pd.DataFrame({"when": pd.to_datetime(asked[2:3])})
    np.testing.assert_allclose(model.conditional(zoned).mean(), means[0, 0], atol=1e-4)
    unknown = model.conditional([[None], [asked[0]]])
    assert unknown.unfamiliar.tolist() == [True, False]
    assert unknown.mean()[0, 0] == pytest.approx(y.to_numpy().mean(), abs=0.1)
    with pytest.raises(fewpair.InputError, match="column 'when' must be a date"):
        model.conditional([["soon"]])


@pytest.fixture(scope="module")
def daily():
    """A log that has its dates, with the day first, apart from its hours; and its model."""
    times = pd.date_range("2024-01-10", periods=120, freq="h")
    y = np.sin(2 * np.pi * times.hour / 24) + np.random.default_rng(0).normal(0, 0.1, 120)
    log = pd.DataFrame({"Date": times.strftime("%d/%m/%Y"), "Hour": times.hour, "y": y})
    return log, fewpair.fit(log, x="Date+Hour", y="y", preset="quick", steps=5)


def test_a_date_and_an_hour_in_two_columns_are_one_time(daily, tmp_path):
    log, model = daily
    means = model.conditional(log[:24]).mean()
    assert (means[:, 0] - log["y"][:24]).std() < 0.2
    log[:24].to_csv(tmp_path / "log.csv", index=False)
    [cells] = x_chunks(model, open_for(model, tmp_path / "log.csv", [], None), 24)
    np.testing.assert_array_equal(model.conditional(cells).mean(), means)


def test_a_file_is_read_in_one_order_of_days_whatever_its_chunks(daily, tmp_path):
    (path := tmp_path / "log.csv").write_text(
        "Date,Hour\n01/02/2024,6\n01/13/2024,6\n01/14/2024,99"
    )
    chunks = x_chunks(daily[1], open_for(daily[1], path, [], None), 1)
    with pytest.raises(fewpair.InputError, match=r"log\.csv, row 4, column"):
        next(chunks)
    path.write_text("Date,Hour\n01/02/2024,6\n01/13/2024,6")
    assert [each.item() for each in x_chunks(daily[1], open_for(daily[1], path, [], None), 1)] == [
        "2024-01-02 06:00:00+00:00",
        "2024-01-13 06:00:00+00:00",
    ]


def test_one_request_does_not_settle_the_dates_of_the_next(daily):
    reader = RowReader(daily[1].manifest.x_columns, "x")
    assert reader([["01/02/2024"], ["01/13/2024"]])[0, 0] == pd.Timestamp("2024-01-02").timestamp()
    assert reader([["01/02/2024"]])[0, 0] == pd.Timestamp("2024-02-01").timestamp()


def test_a_time_of_two_columns_that_shows_no_effect_is_still_found(daily, tmp_path):
    log = daily[0][70:90].assign(x=range(20))
    model = fewpair.fit(log, x=["Date+Hour", "x"], y="y", preset="quick", steps=1)
    assert model.manifest.x_columns[0].kind == "ignored"
    log.to_csv(path := tmp_path / "log.csv", index=False)
    [cells] = x_chunks(model, open_for(model, path, [], None), 20)
    np.testing.assert_array_equal(model.conditional(cells).mean(), model.conditional(log).mean())
