"""Joint draws and imputations of fitted models."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.signal import lfilter

import fewpair
from fewpair.model.file.archive import Archive, array_bytes
from fewpair.model.joint.draws import JointDraws
from fewpair.model.model import Model, read
from tests.training.examples import columns, default_fit, fitted


@pytest.fixture(scope="module")
def curved():
    """Six numbers, two of them on a ring, and a label that goes with its side."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((900, 2))
    angle = x[:, 0] + rng.choice([0, 2.5], 900) + 0.3 * rng.standard_normal(900)
    ring = np.c_[np.cos(angle), np.sin(angle)] + 0.05 * rng.standard_normal((900, 2))
    rest = ring @ rng.standard_normal((2, 4)) + 0.3 * rng.standard_normal((900, 4))
    label = (ring[:, 0] > 0) + (ring[:, 1] > 0.5) * 1.0
    return fitted(columns(x, np.c_[ring, rest, label], 40), categories=["y6"], steps=90).model


NONE = [np.nan] * 7


@pytest.mark.parametrize(
    ("x", "known"),
    [
        ([0.3, 0.0], NONE),
        ([None, 1.0], NONE),
        ([9.0, -9.0], NONE),
        ([0.3, 0.0], [np.nan, 0.4, *NONE[2:]]),
        ([0.3, 0.0], [*NONE[1:], 1.0]),
    ],
    ids=["whole", "missing x", "far", "known number", "known label"],
)
def test_a_rows_own_distribution_is_the_same_with_joint(curved, x, known):
    row = curved.conditional([x], known=np.array([known]))
    plain, joint = row.sample(6000, 0)[0], row.sample(6000, 1, joint=True)[0]
    directions = np.random.default_rng(0).standard_normal((7, 5))
    views = (np.c_[y, y @ directions, np.hypot(y[:, 0], y[:, 1])] for y in (plain, joint))
    assert stats.ks_2samp(*views).pvalue.min() > 1e-3


def test_a_seed_gives_the_same_draws_from_the_saved_file(curved):
    x = np.random.default_rng(0).standard_normal((5, 2))
    found = [
        each.conditional(x).sample(3, 4, joint=True)
        for each in (curved, read(curved.archive.pack()))
    ]
    np.testing.assert_array_equal(*found)


def test_chunks_of_a_table_share_their_errors(curved):
    rows, draws = (
        curved.conditional(np.zeros((400, 2))),
        JointDraws(curved.joint, 60, np.random.default_rng(0)),
    )
    first, second = (rows.continued(draws)[..., 0].mean(axis=0) for _ in range(2))
    assert np.corrcoef(first, second)[0, 1] > 0.8


@pytest.mark.parametrize("name", ["covariance", "correlations", "overlaps", "information"])
def test_a_file_with_a_negative_variance_or_count_is_refused(curved, name):
    entries, path = curved.archive.entries, f"joint/{name}.npy"
    wrong = -curved.archive.array(path, (None,) * (1 + (name != "information")))
    with pytest.raises(fewpair.InputError, match="joint arrays are not valid"):
        Model(Archive({**entries, path: array_bytes(wrong)}, curved.manifest))


@pytest.mark.slow
def test_imputations_are_those_of_least_squares_and_its_errors():
    rng, pairs = np.random.default_rng(0), 80
    x = rng.standard_normal((3000, 4))
    y = x @ [0.3, 0.15, 0, 0] + rng.standard_normal(3000)
    table = pd.DataFrame(columns(x, y[:, None], pairs, x_only=3000 - pairs))
    filled = default_fit(table).model.impute(table, 300, seed=0)["y0"].to_numpy().reshape(-1, 300)
    design = np.c_[np.ones(3000), x]
    slopes, squares = np.linalg.lstsq(design[:pairs], y[:pairs])[:2]
    errors = np.sqrt(
        squares / (pairs - 5) * np.linalg.inv(design[:pairs].T @ design[:pairs]).diagonal()
    )
    found = np.linalg.lstsq(design, filled)[0]
    assert (abs(found.mean(axis=1) - slopes) < errors / 3).all()
    np.testing.assert_allclose(found.std(axis=1), errors, rtol=0.2)
    # The noise's size is as uncertain as so many rows make it.
    sizes = (filled - design @ found).std(axis=0)
    assert np.log(sizes).std() == pytest.approx(1 / np.sqrt(2 * pairs), rel=0.3)


@pytest.mark.slow
def test_each_labels_share_is_as_uncertain_as_the_pairs_make_it():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.standard_normal(4000)})
    table["y"] = pd.Series(rng.choice(list("abcd"), 120, p=[0.5, 0.25, 0.15, 0.1]))
    model = fewpair.fit(table, x="x", y="y")
    found = model.estimate(table, share=[f"y={each}" for each in "abcd"])
    shares = table["y"].value_counts(normalize=True).sort_index().to_numpy()
    errors = np.sqrt(shares * (1 - shares) / 120)
    # They differ a little, by the regression on x.
    assert (abs(found["estimate"] - shares) < errors / 2).all()
    np.testing.assert_allclose(found["error"], errors, rtol=0.2)


@pytest.mark.slow
def test_a_relation_is_as_uncertain_as_the_rows_in_which_its_columns_meet():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((1200, 1))
    y = 0.3 * x + rng.multivariate_normal([0, 0], [[1, 0.3], [0.3, 1]], 1200)
    both = stats.linregress(*y[:73].T)
    y[73:600, 1] = y[600:, 0] = np.nan
    table = pd.DataFrame(columns(x, y, 1200))
    model = default_fit(table).model
    assert any("meet in only 73 rows" in each for each in model.report["warnings"])
    slope = model.estimate(
        table[:600], statistic=lambda t: stats.linregress(t["y0"], t["y1"]).slope
    )
    assert slope["estimate"][0] == pytest.approx(both.slope, abs=both.stderr / 2)
    assert slope["error"][0] == pytest.approx(both.stderr, rel=0.25)


@pytest.mark.slow
def test_a_days_mean_counts_the_errors_that_last_whatever_the_rows_order():
    rng, hours = np.random.default_rng(0), 24 * 100
    errors = lfilter([0.6], [1, -0.8], rng.standard_normal(hours))
    log = pd.DataFrame({"time": pd.date_range("2024-01-01", periods=hours, freq="h")})
    log["x"] = rng.standard_normal(hours)
    log["y"] = (2 * log["x"] + errors)[: 24 * 30]
    model, later = fewpair.fit(log, x="x", y="y"), log[24 * 30 :]
    lags = abs(np.subtract.outer(range(24), range(24)))
    for rows in (later, later.sample(frac=1, random_state=0)):
        days = model.estimate(rows, mean="y", every="1d")
        assert days["error"].median() == pytest.approx(np.sqrt((0.8**lags).mean()), rel=0.3)
    # Without the time, rows follow each other.
    draws = model.conditional(later[["x"]][:24]).sample(1000, 0, joint=True)
    assert draws.mean(axis=0).std() == pytest.approx(days["error"][0], rel=0.2)


@pytest.mark.slow
def test_missing_cells_in_training_keep_the_relations_among_many_columns():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((1400, 3))
    factors = np.tanh(x) @ rng.standard_normal((3, 2)) + 0.7 * rng.standard_normal((1400, 2))
    y = factors @ rng.standard_normal((2, 8)) + 0.05 * rng.standard_normal((1400, 8))
    gapped = y[:1000].copy()
    gapped[:100][rng.random((100, 8)) < 1 / 3] = np.nan
    model, known = default_fit(columns(x[:1000], gapped, 100)).model, y[1000:].copy()
    known[:, 4:] = np.nan
    ours = model.conditional(x[1000:], known=known).mean()[:, 4:] - y[1000:, 4:]
    inputs = np.c_[np.ones(1400), x, y[:, :4]]
    whole = inputs[1000:] @ np.linalg.lstsq(inputs[:100], y[:100, 4:])[0] - y[1000:, 4:]
    assert ours.std() < 1.25 * whole.std()
