"""A row with gaps gets the mixture of the answers for its fillings."""

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import cumulative_trapezoid, trapezoid

from fewpair.model.columns import CategoryColumn, Layout
from fewpair.model.inputs.encoding import Encoder
from tests.model.handmade import (
    BENT,
    KINDS,
    SHIFTED,
    known,
    model_of,
    number,
    stretch_of,
    varied,
    y_column,
)

LEVELS = [0.05, 0.3, 0.5, 0.95]
SCATTER = np.array([[-1.0, 0.5], [0.0, -2.0], [1.5, 1.0]])
ROWS = [[0.3, 0.4], [None, 0.4], [0.3, None]]
FILLINGS = [[[0.3, 0.4]], [[e, 0.4] for e in SCATTER[:, 0]], [[0.3, e] for e in SCATTER[:, 1]]]


@pytest.mark.parametrize("row", range(3))
def test_every_answer_is_the_average_over_the_fillings(row):
    model = model_of([known(0), known(1)], scatter=SCATTER)
    given, parts = model.conditional(ROWS), model.conditional(FILLINGS[row])
    assert given.fillings.tolist() == [1, 3, 3]
    density = np.exp(parts.log_prob([[0.1, 0.2]] * len(parts))).mean()
    assert given.log_prob([[0.1, 0.2]] * 3)[row] == pytest.approx(np.log(density), abs=1e-5)
    mean = parts.mean().mean(axis=0)
    variance = (parts.std() ** 2).mean(axis=0) + parts.mean().var(axis=0)
    np.testing.assert_allclose(given.mean()[row], mean, atol=1e-6)
    np.testing.assert_allclose(given.std()[row] ** 2, variance, atol=1e-6)
    listed = sum(each.weights[row] @ each.means[row] for each in given.mixture())
    np.testing.assert_allclose(listed, mean, atol=1e-6)
    pooled = np.concatenate(parts.sample(3000, seed=0))
    assert stats.ks_2samp(given.sample(5000, seed=1)[row], pooled).pvalue.min() > 1e-3
    below = (pooled < given.quantiles(0.2)[row]).mean(axis=0)
    np.testing.assert_allclose(below, 0.2, atol=0.025)


def with_16_fillings(stretched, seed=0, **fields):
    """A stretched model merges its fillings' Gaussians for a summary, and another pools them."""
    scores = stats.norm.ppf((np.arange(16) + 0.5) / 16)
    return model_of(
        varied(seed, width=1),
        y_columns=[y_column(**fields)],
        scatter=np.c_[scores, np.random.default_rng(0).permutation(scores)],
        stretch=stretch_of(seed, width=1) if stretched else None,
    )


@pytest.mark.parametrize("stretched", [False, True])
@pytest.mark.parametrize("transform", [SHIFTED, BENT], ids=["plain", "bent"])
@pytest.mark.parametrize("row", [[None, 0.4], [0.3, None], [9.0, None]], ids=str)
def test_the_summary_is_that_of_the_integrated_density(stretched, transform, row):
    model, y = (
        with_16_fillings(stretched, transform=transform),
        np.sinh(np.linspace(-24, 24, 12001)),
    )
    density = np.exp(model.conditional([row] * len(y)).log_prob(y[:, None]))
    summary = model.conditional([row]).summary(LEVELS)
    mean = trapezoid(density * y, y)
    deviation = np.sqrt(trapezoid(density * (y - mean) ** 2, y))
    assert trapezoid(density, y) == pytest.approx(1, abs=1e-4)
    assert summary.mean.item() == pytest.approx(mean, abs=2e-3 * deviation)
    assert summary.std.item() == pytest.approx(deviation, rel=2e-3)
    masses = np.interp(summary.quantiles.ravel(), y, cumulative_trapezoid(density, y, initial=0))
    np.testing.assert_allclose(masses, LEVELS, atol=0.01 if stretched else 1e-4)


@pytest.mark.parametrize("stretched", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_the_summary_is_that_of_the_draws(stretched, kind):
    conditional = with_16_fillings(stretched, **KINDS[kind]).conditional([[None, 0.4]])
    draws, summary = conditional.sample(60_000, seed=0).ravel(), conditional.summary(LEVELS)
    squares = (draws - draws.mean()) ** 2
    errors = np.array([draws.std(), squares.std()]) / np.sqrt(len(draws))
    assert summary.mean.item() == pytest.approx(draws.mean(), abs=4 * errors[0])
    assert summary.std.item() ** 2 == pytest.approx(squares.mean(), abs=4 * errors[1])
    for level, quantile in zip(LEVELS, summary.quantiles.ravel(), strict=True):
        assert (draws < quantile).mean() - 0.01 <= level <= (draws <= quantile).mean() + 0.01


@pytest.mark.parametrize("stretched", [False, True])
def test_a_summary_does_not_depend_on_the_other_rows(stretched):
    model = with_16_fillings(stretched)
    rows = [[None, 0.4], [0.3, 0.4], [9.0, None], [None, None], [-2.0, None]]
    together, slack = model.conditional(rows).summary(LEVELS), 1e-3
    for at, row in enumerate(rows):
        alone = model.conditional([row]).summary(LEVELS)
        for part, values in vars(alone).items():
            found = getattr(together, part)[at]
            np.testing.assert_allclose(found, values[0], atol=slack * alone.std.item())


def every_filling(encoder, given):
    return encoder.imputations(given.features, given.missing, np.arange(len(encoder.scatter))[None])


def test_fillings_have_the_gaussian_conditional_covariance():
    rng = np.random.default_rng(0)
    factors = np.linalg.qr(rng.normal(size=(5, 2)))[0] * [0.99, 0.8]
    columns = [number(f"x{i}", span=(-40.0, 40.0)) for i in range(5)]
    encoder = Encoder(Layout(columns), factors, np.sqrt(5) * np.eye(5))
    encoded = encoder(np.array([[np.nan, 1.0, np.nan, np.nan, -1.0]]))
    offsets = every_filling(encoder, encoded.given) - encoded.given.features
    gaps, expected = np.ix_([0, 2, 3], [0, 2, 3]), np.zeros((5, 5))
    expected[gaps] = np.linalg.inv((np.eye(5) - factors @ factors.T)[gaps])
    np.testing.assert_allclose(offsets.T @ offsets / 5, expected, atol=1e-4)


def test_an_unknown_category_is_filled_with_real_ones_by_their_shares():
    kind = CategoryColumn(name="kind", categories=["a", "b", "rare"], shares=[0.6, 0.3])
    scatter = np.random.default_rng(0).normal(size=(10, 3))
    encoder = Encoder(Layout([number("x"), kind]), np.zeros((3, 0)), scatter)
    encoded = encoder(np.array([[0.0, np.nan]]))
    indicators = every_filling(encoder, encoded.given)[:, 1:] + kind.shares
    np.testing.assert_allclose(indicators, indicators.round(), atol=1e-6)
    assert indicators.round().sum(axis=0).tolist() == [6, 3]
    assert encoded.unfamiliar.item()
