"""The pieces of a joint draw, each against an answer found another way."""

import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter

from fewpair.model.joint.persistence import process
from fewpair.model.joint.shapes import TERMS, Warps, polynomials
from fewpair.training.joint.persistence import fit_persistence
from fewpair.training.joint.weights import balancing_weights
from fewpair.training.preprocess.folds import Folds
from fewpair.training.stats.covariance import fit_gaussian


@pytest.mark.parametrize("pairs", [4, 100])
def test_warped_scores_are_still_normal_over_all_draws(pairs):
    rng = np.random.default_rng(0)
    warps = Warps(rng.standard_normal((1, 20_000, TERMS)) / np.sqrt(pairs))
    scores = warps(rng.standard_normal((1, 1, 20_000), np.float32))
    assert stats.kstest(scores.ravel(), "norm").pvalue > 0.01


def test_a_warp_gives_the_moments_that_it_was_given():
    wanted = np.array([0.1, -0.08, 0.0, 0.05, 0.0])
    scores = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000).astype(np.float32)
    warped = Warps(wanted[None, None])(scores[None, :, None]).ravel()
    np.testing.assert_allclose(polynomials(stats.norm.cdf(warped)).mean(axis=0), wanted, atol=0.01)


def test_a_lasting_error_depends_only_on_its_time():
    steps, order = np.arange(-300.0, 300), np.random.default_rng(0).permutation(600)
    whole = process(steps, 9.0, [1], (1, 2000))
    np.testing.assert_array_equal(
        process(steps[order[:50]], 9.0, [1], (1, 2000)), whole[:, order[:50]]
    )
    np.testing.assert_allclose(whole.var(axis=2), 1, atol=0.15)
    assert (whole[0, 1:] * whole[0, :-1]).mean() > 0.95
    assert abs((whole[0, 18:] * whole[0, :-18]).mean()) < 0.02


@pytest.mark.parametrize("kept", [0.0, 0.6, 0.9])
def test_persistence_gives_a_days_mean_the_variance_of_an_autoregression(kept):
    rng, steps = np.random.default_rng(0), np.arange(4000.0)
    errors = lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.standard_normal(len(steps)))
    lifetimes, [shares] = fit_persistence(steps, errors[:, None])
    assert bool(lifetimes) == bool(kept)
    days = [process(steps[:2400], each, [0], (1, 40)).reshape(-1, 24, 40) for each in lifetimes]
    found = (1 - shares.sum()) / 24 + shares @ [each.mean(axis=1).var() for each in days]
    lags = abs(np.subtract.outer(range(24), range(24)))
    assert found == pytest.approx((kept**lags).mean(), rel=0.25)


def test_weights_undo_a_choice_by_x_and_leave_a_random_one_alone():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((5000, 3))
    assert sum((balancing_weights(rng.permutation(x), 400) == 1).all() for _ in range(20)) >= 17
    chosen = x[np.argsort(-0.8 * x[:, 0] - rng.gumbel(size=len(x)))]
    assert chosen[:400, 0].mean() > 0.6
    assert abs(balancing_weights(chosen, 400) @ chosen[:400, 0] / 400) < 0.15


def test_columns_that_meet_in_few_rows_get_the_relation_of_those_rows():
    rows = np.random.default_rng(0).multivariate_normal([0, 3], [[1, 0.6], [0.6, 1]], 4000)
    rows[75:, 1] = np.nan
    # With one column whole, the likelihood factors into its moments and a regression on it.
    line = stats.linregress(*rows[:75].T)
    mean, covariance = fit_gaussian(rows, np.zeros(2))
    assert covariance[0, 1] / covariance[0, 0] == pytest.approx(line.slope, abs=0.01)
    assert mean[1] == pytest.approx(line.intercept + line.slope * rows[:, 0].mean(), abs=0.01)


@pytest.mark.parametrize(("alike", "share"), [(1.0, 1 / 5), (0.25, 1 / 2), (0.0, 1.0)])
def test_replicates_count_for_less_the_more_alike_their_errors_are(alike, share):
    rng, samples = np.random.default_rng(0), np.arange(1000).repeat(5)
    errors = np.sqrt(alike) * rng.standard_normal(1000)[samples]
    errors += np.sqrt(1 - alike) * rng.standard_normal(5000)
    folds = Folds(samples % 10, samples, None)
    assert folds.effective_share(errors[:, None]) == pytest.approx(share, rel=0.1)
