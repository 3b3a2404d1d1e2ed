"""Draws, in requests of every shape, against the mixture's own CDF."""

import numpy as np
import pytest
from scipy import stats

from fewpair.model.errors import InputError
from tests.model.handmade import model_of, varied

ROWS = np.array([[1.5, -2.0], [-2.0, 1.0], [12.0, 0.0]])  # the last is half the marginal
DIRECTIONS = np.array([[1.0, 0.0], [0.0, 1.0], [1.0, 1.0], [1.0, -1.0]])


@pytest.fixture(scope="module")
def model():
    return model_of(varied(), epsilon=0.4)


def assert_drawn_from(model, x, draws):
    members = model.conditional([x]).mixture()
    for direction in DIRECTIONS:
        cdf = np.zeros(len(draws))
        for member in members:
            deviations = np.sqrt(
                member.variances @ np.linalg.solve(member.rotation, direction) ** 2
            )
            scores = ((draws @ direction)[:, None] - member.means[0] @ direction) / deviations
            cdf += stats.norm.cdf(scores) @ member.weights[0]
        assert stats.kstest(cdf, "uniform").pvalue > 1e-4


@pytest.mark.parametrize("row", range(len(ROWS)))
def test_single_draws(model, row):
    conditional, rng = model.conditional(ROWS[[row]]), np.random.default_rng(0)
    draws = np.array([conditional.sample(1, rng)[0, 0] for _ in range(3000)])
    assert_drawn_from(model, ROWS[row], draws)


@pytest.mark.parametrize(
    ("copies", "n", "calls"), [(10, 1, 800), (1, 20, 400), (100, 1, 80), (8000, 1, 1), (1, 8000, 1)]
)
def test_each_row_gets_its_own_draws(model, copies, n, calls):
    conditional, rng = model.conditional(np.tile(ROWS, (copies, 1))), np.random.default_rng(0)
    draws = np.array([conditional.sample(n, rng) for _ in range(calls)])
    assert draws.shape == (calls, copies * len(ROWS), n, 2)
    for row, x in enumerate(ROWS):
        assert_drawn_from(model, x, draws[:, row :: len(ROWS)].reshape(-1, 2))


@pytest.mark.parametrize("n", [100, 5000])
def test_draws_do_not_come_sorted_by_member(model, n):
    conditional, rng = model.conditional(ROWS[:1]), np.random.default_rng(0)
    draws = np.concatenate([conditional.sample(n, rng)[0] for _ in range(20_000 // n)])
    assert abs(np.corrcoef(draws[1:].T, draws[:-1].T)[:2, 2:]).max() < 0.03


@pytest.mark.parametrize("n", [1, 30, 1000])
def test_the_seed_fixes_the_draws(model, n):
    first, again, other, *unseeded = (
        model.conditional(ROWS[:1]).sample(n, seed) for seed in (7, 7, 8, None, None)
    )
    np.testing.assert_array_equal(first, again)
    assert (first != other).all()
    assert (unseeded[0] != unseeded[1]).all()


@pytest.mark.parametrize(("n", "seed", "field"), [(0, 0, "n"), (1.5, 0, "n"), (1, -1, "seed")])
def test_a_bad_count_or_seed_is_refused(model, n, seed, field):
    with pytest.raises(InputError) as caught:
        model.conditional(ROWS).sample(n, seed)
    assert caught.value.field == field


def test_draws_keep_their_rows_across_chunks(monkeypatch):
    monkeypatch.setattr("fewpair.model.mixture.distribution._CHUNK_NUMBERS", 200)
    monkeypatch.setattr("fewpair.model.mixture.mixture._CACHED_NUMBERS", 2000)
    model = model_of(varied(), epsilon=0.4)
    draws = model.conditional(np.tile(ROWS, (100, 1))).sample(20, seed=0)
    for row, x in enumerate(ROWS):
        assert_drawn_from(model, x, draws[row :: len(ROWS)].reshape(-1, 2))
