"""Tables as people really have them, each with the answer that it must give."""

import numpy as np
import pytest

from fewpair.model.errors import InputError
from fewpair.training.data.selection import from_tables
from fewpair.training.tables import table_from
from tests.training.examples import WEIGHT, columns, data_of, fitted, linear

PAIRS = 80
X, Y = linear(480)
NEW_X, NEW_Y = linear(60, seed=1)


@pytest.fixture(scope="module")
def clean_fit():
    return fitted(columns(X, Y, PAIRS))


@pytest.fixture(scope="module")
def clean(clean_fit):
    return clean_fit.model.conditional(NEW_X)


def warned(result, words):
    return any(words in warning for warning in result.report.warnings)


def rmse(first, second):
    return np.sqrt(((first - second) ** 2).mean())


@pytest.mark.parametrize(("factor", "shift"), [(1000, 0), (1e-9, 0), (1, 1e8)])
def test_units_of_y_move_predictions_and_density_alike(clean, factor, shift):
    given = fitted(columns(X, Y * factor + shift, PAIRS)).model.conditional(NEW_X)
    np.testing.assert_allclose((given.mean() - shift) / factor, clean.mean(), atol=1e-3)
    log_prob = given.log_prob(NEW_Y * factor + shift) + 2 * np.log(factor)
    np.testing.assert_allclose(log_prob, clean.log_prob(NEW_Y), atol=1e-2)


def test_constant_and_duplicated_columns():
    table = columns(np.c_[X, np.ones(480)], np.c_[Y, Y[:, 0], np.full(480, 7.5)], 40)
    result = fitted(table)
    given = result.model.conditional(np.c_[NEW_X, np.ones(60)])
    draws = given.sample(20, seed=0)
    assert (draws[..., 3] == 7.5).all()
    assert (given.mean()[:, 3] == 7.5).all()
    assert rmse(draws[..., 2], draws[..., 0]) < 0.05
    assert rmse(given.mean()[:, :2], NEW_X @ WEIGHT) < 0.25
    assert warned(result, "x2")


@pytest.mark.parametrize(("name", "row"), [("x0", 3), ("y1", 3), ("x1", 100), ("y0", 400)])
def test_one_wild_value_is_named_and_barely_changes_the_fit(clean, name, row):
    table = columns(X, Y, PAIRS)
    table[name][row] = 1e9
    result = fitted(table)
    (cell,) = result.report.wild_cells
    assert (cell.column, cell.place) == (name, table_from(table, name="table").place(row))
    given = result.model.conditional(NEW_X)
    assert rmse(given.mean(), clean.mean()) < 0.06
    assert given.log_prob(NEW_Y).mean() == pytest.approx(clean.log_prob(NEW_Y).mean(), abs=0.1)


def test_categories_unseen_categories_and_empty_cells():
    rng = np.random.default_rng(0)
    kinds = rng.integers(3, size=480)
    table = columns(X, Y + 3 * kinds[:, None], PAIRS)
    table["x_kind"] = [None if i >= 280 else "abc"[kind] for i, kind in enumerate(kinds)]
    table["x1"][:280:9] = np.nan
    rows = [[0, 0, "a"], [0, 0, "c"], [0, 0, "new"], [0, None, "b"]]
    given = fitted(table).model.conditional(rows, ["x0", "x1", "x_kind"])
    np.testing.assert_allclose(given.mean()[:, 0], [0, 6, 3, 3], atol=0.7)
    assert given.unseen.tolist() == [False, False, True, False]


def test_rows_with_part_of_y_are_pairs_and_are_counted():
    table = columns(X, Y, PAIRS)
    table["y0"][:7] = np.nan
    result = fitted(table)
    rows = result.report.rows
    assert (rows.pairs, rows.unpaired_x, rows.unpaired_y, rows.partial_y) == (80, 200, 200, 7)
    assert not warned(result, "part of y")


def test_sentinel_is_read_as_empty():
    table = columns(X, Y, PAIRS)
    marked = {name: np.nan_to_num(values, nan=-200) for name, values in table.items()}
    data, expected = data_of(marked, missing=["-200"]), data_of(table)
    assert data.pairs == PAIRS
    np.testing.assert_array_equal(data.x.cells, expected.x.cells)
    np.testing.assert_array_equal(data.y.cells, expected.y.cells)


def test_text_in_y_and_an_unknown_column_are_refused_by_name():
    table = columns(X, Y, 480)
    with pytest.raises(InputError, match="did you mean 'y0'"):
        from_tables([table_from(table, name="table")], ["x*"], ["y_0"])
    table["y1"] = [*map(str, Y[:5, 1]), "high", *map(str, Y[6:, 1])]
    with pytest.raises(InputError, match=r"table.*'y1'.*high") as caught:
        data_of(table)
    assert (caught.value.row, caught.value.column) == (5, "y1")


def test_counts_levels_and_exact_zeros_come_back_as_they_are():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((1600, 2))
    latent = x[:, 0] + 0.5 * rng.standard_normal(1600)
    levels = np.array([0, 1, 3, 5])[np.digitize(latent, [-0.5, 0.3, 1])]
    y = np.c_[rng.poisson(np.exp(1 + x[:, 1] / 2)), levels, (latent - 0.586).clip(min=0)]
    given = fitted(columns(x[:1200], y[:1200], 200)).model.conditional(x[1200:])
    counts, graded, amounts = given.sample(50, seed=0).transpose(2, 0, 1)
    assert (counts == np.rint(counts)).all()
    assert counts.min() == amounts.min() == 0
    assert counts.mean() == pytest.approx(y[1200:, 0].mean(), rel=0.1)
    assert set(graded.ravel()) == {0, 1, 3, 5}
    assert (amounts == 0).mean() == pytest.approx(0.7, abs=0.05)
    assert np.corrcoef(amounts.mean(axis=1), y[1200:, 2])[0, 1] > 0.7
    assert given.log_prob(y[1200:]).max() < 3, "a component has collapsed on a repeated value"


@pytest.mark.parametrize(
    ("rows", "pairs", "x_only", "warning"),
    [
        (205, 5, 100, "Only 5 pairs"),
        (3, 3, 0, "Only 3 pairs"),
        (40, 40, 0, "No unpaired x or y rows"),
        (140, 40, 100, "No unpaired y rows"),
        (140, 40, 0, "No unpaired x rows"),
    ],
)
def test_little_data_trains_and_says_so(rows, pairs, x_only, warning):
    preset = "default" if pairs < 10 else "quick"
    result = fitted(columns(X[:rows], Y[:rows], pairs, x_only), preset=preset, steps=10)
    assert warned(result, warning)
    nll = -result.model.conditional(NEW_X).log_prob(NEW_Y).mean()
    assert nll < {3: 30, 5: 4, 40: 1.3}[pairs]


def test_no_pairs_is_refused():
    with pytest.raises(InputError, match="no pairs"):
        data_of(columns(X, Y, 0))


def test_more_columns_than_rows_has_an_honest_score_and_a_finite_density():
    rng = np.random.default_rng(0)
    latent = rng.standard_normal((260, 3))
    x, y = (
        latent @ rng.standard_normal((3, width)) + 0.05 * rng.standard_normal((260, width))
        for width in (100, 200)
    )
    result = fitted(columns(x[:60], y[:60], 40), steps=10)
    given = result.model.conditional(x[60:])
    assert -given.log_prob(y[60:]).mean() == pytest.approx(result.report.held_out.nll, abs=20)
    assert result.report.held_out.nll < -200
    assert rmse(given.sample(20, seed=0).mean(axis=1), y[60:]) < 0.15


def test_pairs_from_another_population_are_reported_by_column(clean_fit):
    assert not clean_fit.report.shifts
    table = columns(X, Y, PAIRS)
    table["x1"][:PAIRS] += 1
    result = fitted(table, steps=1)
    assert [each.column for each in result.report.shifts] == ["x1"]
    assert warned(result, "The pairs differ from the unpaired rows in x1")


def test_far_x_is_flagged_and_as_wide_as_the_marginal(clean_fit):
    given = clean_fit.model.conditional([[0, 0], [1e3, -1e6]])
    assert given.unfamiliar.tolist() == [False, True]
    np.testing.assert_allclose(given.std()[1], Y.std(axis=0), rtol=0.15)
    np.testing.assert_allclose(given.mean()[1], Y.mean(axis=0), atol=0.2)
