"""Densities, moments and quantiles in the user's units, for each kind of y column."""

import numpy as np
import pytest
from scipy.integrate import cumulative_trapezoid, trapezoid

from fewpair.model.columns import Transform
from fewpair.model.errors import InputError
from tests.model.handmade import BENT, KINDS, SHIFTED, model_of, number, varied, y_column

X = [[0.7, -1.1]]
LEVELS = [0.05, 0.3, 0.5, 0.95]


def one_column(**fields):
    return model_of(varied(width=1), y_columns=[y_column(**fields)])


@pytest.mark.parametrize("transform", [SHIFTED, BENT])
def test_the_summary_is_that_of_the_integrated_density(transform):
    model, y = one_column(transform=transform), 3 + np.sinh(np.linspace(-9, 9, 8001))
    density = np.exp(model.conditional(X * len(y)).log_prob(y[:, None]))
    summary = model.conditional(X).summary(LEVELS)
    mean = trapezoid(density * y, y)
    assert trapezoid(density, y) == pytest.approx(1, abs=1e-5)
    assert summary.mean.item() == pytest.approx(mean, rel=1e-4)
    assert summary.std.item() ** 2 == pytest.approx(trapezoid(density * (y - mean) ** 2, y), 1e-3)
    cdf = cumulative_trapezoid(density, y, initial=0)
    np.testing.assert_allclose(np.interp(summary.quantiles.ravel(), y, cdf), LEVELS, atol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_the_summary_is_that_of_the_draws(kind):
    conditional = one_column(**KINDS[kind]).conditional(X)
    draws, summary = conditional.sample(200_000, seed=0).ravel(), conditional.summary(LEVELS)
    assert summary.mean.item() == pytest.approx(draws.mean(), abs=0.012 * draws.std())
    squares = (draws - draws.mean()) ** 2
    error = squares.std() / np.sqrt(len(draws))
    assert summary.std.item() ** 2 == pytest.approx(squares.mean(), abs=4 * error)
    for level, quantile in zip(LEVELS, summary.quantiles.ravel(), strict=True):
        assert (draws < quantile).mean() - 0.005 <= level <= (draws <= quantile).mean() + 0.005


def test_draws_take_only_the_values_that_the_column_can():
    def draws(kind):
        return one_column(**KINDS[kind]).conditional(X).sample(5000, seed=0).ravel()

    assert set(draws("levels")) == {0, 4, 5, 7.5}
    assert set(draws("bounded count")) == {3, 4, 5, 6, 7}
    zeros, counts = draws("mostly zero"), draws("count")
    assert (zeros == 0).mean() > 0.7
    assert not np.signbit([zeros, counts]).any()
    assert (counts == counts.round()).all()


def test_a_constant_column_comes_back_as_that_constant():
    conditional = one_column(levels=[0.1]).conditional(X)
    assert (conditional.sample(50, seed=0) == 0.1).all()
    assert (conditional.quantiles(LEVELS) == 0.1).all()
    assert (conditional.mean().item(), conditional.std().item()) == (0.1, 0.0)


@pytest.mark.parametrize(("factor", "offset"), [(1000.0, 0.0), (1e-9, 0.0), (1.0, 1e8)])
def test_answers_move_with_the_units_of_y(factor, offset):
    moved = BENT.model_copy(update={"centre": 3 * factor + offset, "scale": 1.5 * factor})
    before, after = (one_column(transform=each).conditional(X) for each in (BENT, moved))
    for answer in (lambda c: c.sample(9, 0), lambda c: c.mean(), lambda c: c.quantiles(LEVELS)):
        np.testing.assert_allclose((answer(after) - offset) / factor, answer(before), atol=1e-6)
    np.testing.assert_allclose(after.std() / factor, before.std())
    expected = before.log_prob([[4.0]]) - np.log(factor)
    np.testing.assert_allclose(after.log_prob([[4 * factor + offset]]), expected)


@pytest.mark.parametrize("seed", range(4))
def test_rows_together_and_one_by_one_agree(seed):
    rng, model = np.random.default_rng(seed), model_of(varied(seed, width=3))
    x, y = rng.normal(size=(9, 2)) * rng.choice([1, 1, 10], (9, 1)), rng.normal(size=(9, 3))
    x[4, seed % 2] = np.nan
    together = model.conditional(x)
    summary, log_prob = together.summary(LEVELS), together.log_prob(y)
    for row in range(9):
        alone = model.conditional([x[row].tolist()])
        assert alone.log_prob(y[[row]]) == pytest.approx(log_prob[row], abs=1e-4)
        for part, values in vars(alone.summary(LEVELS)).items():
            np.testing.assert_allclose(values[0], getattr(summary, part)[row], atol=1e-4)


def test_chunks_of_rows_change_nothing(monkeypatch):
    x, y = np.random.default_rng(0).normal(size=(2, 50, 2))
    whole = model_of(varied()).conditional(x)
    expected = whole.log_prob(y), whole.quantiles([0.2]), whole.mixture()[0].means
    monkeypatch.setattr("fewpair.model.mixture.distribution._CHUNK_NUMBERS", 100)
    monkeypatch.setattr("fewpair.model.mixture.distribution._CACHED_NUMBERS", 1000)
    parts = model_of(varied()).conditional(x)
    found = parts.log_prob(y), parts.quantiles([0.2]), parts.mixture()[0].means
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize("far", [1e3, -1e30, 1.7e308])
def test_far_from_the_data_the_answer_is_the_marginal(far):
    columns = [number("x0", transform=Transform(centre=0.0, scale=0.5)), number("x1")]
    conditional = model_of(varied(), x_columns=columns).conditional([[far, 0.0], [0.5, 0.0]])
    assert conditional.unfamiliar.tolist() == [True, False]
    np.testing.assert_allclose(conditional.std()[0], 3.0)
    np.testing.assert_allclose(conditional.sample(5000, seed=0)[0].std(axis=0), 3.0, rtol=0.05)
    assert conditional.log_prob(np.zeros((2, 2)))[0] == pytest.approx(-np.log(18 * np.pi))


def test_extreme_quantiles_are_finite_and_ordered():
    levels = [5e-324, 1e-100, 1e-12, 0.5, 1 - 1e-12, np.nextafter(1, 0)]
    quantiles = model_of(varied()).conditional(X).quantiles(levels)
    assert np.isfinite(quantiles).all()
    assert (np.diff(quantiles, axis=1) >= 0).all()


@pytest.mark.parametrize("level", [0.0, 1.0, -0.1, np.nan])
def test_a_level_outside_zero_and_one_is_refused(level):
    with pytest.raises(InputError, match="above 0 and below 1"):
        one_column().conditional(X).quantiles([0.5, level])
