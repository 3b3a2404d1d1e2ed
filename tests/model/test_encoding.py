"""Features, the filling of gaps, and which rows are flagged."""

import numpy as np
import pytest

from fewpair.model.columns import CategoryColumn, IgnoredColumn, Layout, Transform
from fewpair.model.inputs.encoding import Encoder
from tests.model.handmade import known, model_of, number

COLUMNS = [
    CategoryColumn(name="kind", categories=["a", "b", "rare"], shares=[0.6, 0.3]),
    number("size", transform=Transform(centre=1.0, scale=2.0), had_empty=True),
    IgnoredColumn(name="id"),
    number("age"),
]


@pytest.fixture(scope="module")
def model():
    return model_of([known(0, features=5)], x_columns=COLUMNS)


def test_features_are_numbers_then_indicators_then_marks(model):
    features = model.conditional([["b", 2, "x", -1], ["rare", None, 7, 0]]).encoded.given.features
    np.testing.assert_allclose(features, [[0.5, -1, -0.6, 0.7, 0], [0, 0, -0.6, -0.3, 1]], 1e-6)


@pytest.mark.parametrize(
    ("row", "unfamiliar", "unseen"),
    [
        (["a", 1, None, 0], False, False),
        (["a", None, None, 0], False, False),
        (["a", 1, None, None], True, False),
        (["new", 1, None, 0], True, True),
        # With the indicators' 0.4 and −0.3, the features' length passes 5 at an age of 4.975.
        (["a", 1, None, 4.97], False, False),
        (["a", 1, None, 4.98], True, False),
        ([None, None, "id", None], True, False),
    ],
)
def test_rows_are_flagged_alone_and_in_company(model, row, unfamiliar, unseen):
    for rows in ([row], [row, ["new", 1e9, None, None]]):
        conditional = model.conditional(rows)
        assert (conditional.unfamiliar[0], conditional.unseen[0]) == (unfamiliar, unseen)
        assert np.isfinite(conditional.sample(3, seed=0)).all()


def test_a_blank_row_gets_the_marginal(model):
    np.testing.assert_allclose(model.conditional([[None] * 4]).std(), 3.0)


@pytest.mark.parametrize("seed", range(5))
def test_a_gap_is_filled_with_its_gaussian_conditional_mean(seed):
    rng = np.random.default_rng(seed)
    factors = np.linalg.qr(rng.normal(size=(6, 3)))[0] * [0.99, 0.9, 0.5]
    covariance = np.linalg.inv(np.eye(6) - factors @ factors.T)
    cells = np.where(rng.random((20, 6)) < 0.3, np.nan, rng.normal(size=(20, 6)))
    filled = Encoder(Layout([number(f"x{i}") for i in range(6)]), factors)(cells).given.features
    for row, found in zip(cells, filled, strict=True):
        seen = ~np.isnan(row)
        expected = covariance[:, seen] @ np.linalg.solve(covariance[seen][:, seen], row[seen])
        np.testing.assert_allclose(found, expected, atol=1e-5)
