"""Time as a column of x."""

import numpy as np
import pandas as pd
import pytest

import fewpair
from fewpair.training.prepare.cycles import DAY, periods_of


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
