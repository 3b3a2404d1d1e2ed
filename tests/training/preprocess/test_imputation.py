"""Empty cells of y in training, against the conditionals of a known Gaussian."""

from types import SimpleNamespace

import numpy as np
import pytest

from fewpair.training.mixture.completion import completed
from fewpair.training.stats.em import Imputer
from tests.training.examples import columns, linear, problem_of

COVARIANCE = np.array([[1.0, 0.8], [0.8, 1.0]])


def test_em_finds_the_gaussian_though_the_gaps_depend_on_the_other_column():
    rows = np.random.default_rng(0).multivariate_normal([1, -1], COVARIANCE, 1500)
    rows[rows[:, 0] > 1.5, 1] = np.nan
    fitted = Imputer.fit(rows, np.zeros(2))
    np.testing.assert_allclose(fitted.means[0], [1, -1], atol=0.08)
    np.testing.assert_allclose(fitted.covariances[0], COVARIANCE, atol=0.1)


def test_gaps_are_drawn_from_the_conditional_about_their_offsets():
    imputer = Imputer(np.zeros(1), np.zeros((1, 2)), COVARIANCE[None])
    rows = np.tile([2.0, np.nan], (5000, 1))
    np.testing.assert_allclose(imputer.expected(rows[:1]), [[2.0, 1.6]])
    drawn = imputer.drawn(rows, np.full_like(rows, 10), [], np.random.default_rng(0))
    assert (drawn[:, 0] == 12).all()
    assert (drawn[:, 1].mean(), drawn[:, 1].std()) == pytest.approx((11.6, 0.6), abs=0.03)


def test_completed_rows_keep_the_tie_between_a_label_and_a_number():
    x, y = linear(400)
    table = columns(x, np.c_[y[:, 0], y[:, 0] > 0], pairs=200, x_only=0)
    table["y1"][::3] = np.nan
    problem = problem_of(table, categories=["y1"])
    blind = SimpleNamespace(
        out_of_fold=np.zeros((200, 1)), out_of_fold_probabilities=np.full((200, 2), 0.5)
    )
    points = completed(problem, blind).points
    numbers, labels = problem.observed.T
    empty, right = np.isnan(labels), points[:, 1] == (numbers > 0)
    assert right[~empty].all() and right[empty].mean() > 0.75
