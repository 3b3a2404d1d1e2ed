"""Values beyond a detection limit."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import fewpair
from fewpair.app.tabular.scoring import evaluated
from fewpair.model.errors import InputError
from fewpair.training.preprocess.detection import within_limits
from fewpair.training.tables import table_from
from tests.model.handmade import model_of, varied, y_column
from tests.training.examples import data_of


def reported(values, low, high, below="<{}", above=">{}"):
    cells = np.where(values > high, above.format(high), values.round(3).astype(str))
    return np.where(values < low, below.format(low), cells).astype(object)


@pytest.mark.parametrize(("below", "above"), [("<{}", ">{}"), ("< {}", "≥{}"), ("<={}", ">= {}")])
@pytest.mark.parametrize(("scale", "inverse"), [(np.exp, np.log), (np.positive, np.positive)])
def test_cells_are_drawn_as_the_hidden_values_were(below, above, scale, inverse):
    rng = np.random.default_rng(0)
    x = rng.normal(size=1500)
    latent = 0.8 * x + rng.normal(0, 0.6, 1500)
    low, high = scale([-0.3, 1.2]).round(2)
    data = data_of({"x": x, "y": reported(scale(latent), low, high, below, above)})
    found = within_limits(data, rng).y.cells[:, 0]
    assert (found[scale(latent) < low] < low).all() and (found[scale(latent) > high] > high).all()
    slope, intercept = np.polyfit(x, inverse(found), 1)
    assert (slope, intercept) == pytest.approx((0.8, 0), abs=0.06)
    assert np.std(inverse(found) - slope * x) == pytest.approx(0.6, abs=0.04)


def test_a_result_with_no_limit_is_not_to_be_called_missing():
    with pytest.raises(InputError, match=r"'ND' is not a number: write the limit") as caught:
        data_of({"x": range(20), "y": ["ND", *np.linspace(1, 2, 19).astype(str)]})
    assert caught.value.field is None


@pytest.fixture(scope="module")
def two():
    """A handmade model, and very many of its draws at one row."""
    model = model_of(varied(), y_columns=[y_column("a"), y_column("b")])
    return model, model.conditional([[0.3, -0.2]]).sample(400_000, 0)[0]


def test_a_limit_is_scored_and_conditioned_on_as_an_interval(two):
    (model, draws), x = two, [[0.3, -0.2]]
    low, high = np.quantile(draws[:, 0], 0.3).round(2), np.quantile(draws[:, 1], 0.6).round(2)
    is_low, plain = draws[:, 0] < low, model.conditional(x)
    assert np.exp(plain.log_prob([[f"<{low}", None]])) == pytest.approx(is_low.mean(), rel=0.02)
    both = is_low & (draws[:, 1] > high)
    assert np.exp(plain.log_prob([[f"<{low}", f">{high}"]])) == pytest.approx(both.mean(), rel=0.08)
    near = is_low & (abs(draws[:, 1] - high) < 0.05)
    assert np.exp(plain.log_prob([[f"<{low}", high]])) == pytest.approx(near.mean() / 0.1, rel=0.08)
    given = model.conditional(x, known=pd.DataFrame({"a": [f"<{low}"]}))
    found = given.sample(20_000, 0)[0]
    assert found[:, 0].max() < low
    for means in (found.mean(axis=0), given.mean()[0]):
        assert (abs(means - draws[is_low].mean(axis=0)) < 0.12 * draws.std(axis=0)).all()


def test_evaluate_scores_what_the_instrument_could_report(two):
    model, draws = two
    low = np.quantile(draws[:, 0], 0.4).round(2)
    x = dict(zip(model.x_columns, np.repeat([[0.3], [-0.2]], 500, axis=1), strict=True))
    table = table_from(x | {"a": reported(draws[:500, 0], low, 99)}, name="t")
    found = evaluated(model, table, table, 200, 0)
    assert found.columns["a"]["rmse"] == pytest.approx(draws[:500, 0].clip(low).std(), rel=0.03)
    assert abs(found.columns["a"]["bias"]) < 0.1 * draws[:, 0].std()
    np.testing.assert_allclose(found.nll[draws[:500, 0] < low], -np.log(0.4), atol=0.02)


@pytest.mark.slow
def test_the_default_fit_has_the_share_and_the_mean_that_the_limit_hides():
    rng = np.random.default_rng(1)
    x = rng.normal(size=300)
    lead = np.exp(0.6 * x + rng.normal(0, 0.8, 300))
    table = pd.DataFrame({"x": x, "lead": reported(lead, 0.6, 1e3)})
    model = fewpair.fit(table, x="x", y="lead", progress=False)
    assert model.conditional([[-1.0]]).cdf([[0.6]]) == pytest.approx(norm.cdf(0.09 / 0.8), abs=0.07)
    filled = model.impute(table, 20, seed=0)
    assert (
        filled["lead"][::20].tolist() == table["lead"].tolist() and not filled["lead_imputed"].any()
    )
    hidden = filled["lead_value"][filled["lead"] == "<0.6"]
    assert hidden.min() >= 0 and hidden.max() <= 0.6
    assert hidden.mean() == pytest.approx(lead[lead < 0.6].mean(), abs=0.05)
    found = model.estimate(table, share="lead<0.3", statistic=lambda rows: rows["lead"].mean())
    assert found["estimate"].tolist() == pytest.approx([np.mean(lead < 0.3), lead.mean()], abs=0.04)
