"""Categories and gaps in y, from Python."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fewpair
from tests.training.surveys import Y, fused, people

EMPTY = np.arange(12)[:, None] % 6 == np.arange(6)


@pytest.fixture
def model():
    return fused()[0]


def gapped(**types):
    """Each row lacks one cell of y."""
    table = people(12, 5).convert_dtypes().astype(types)
    for name, own in zip(Y, EMPTY.T, strict=True):
        table[name] = table[name].mask(own)
    table["note"] = pd.array(["007", None, "=1"] * 4, "string")
    return table.set_axis(pd.Index(list("zyxwvutsrqpp"), name="id"))


def test_fused_surveys_say_what_rests_on_an_assumption(model):
    assert model.y_categories == {
        "kind": ["a", "b", "c"],
        "ill": ["false", "true"],
        "grade": ["10", "20"],
    }
    assert (model.report["rows"]["pairs"], model.report["rows"]["unpaired_y"]) == (180, 60)
    [warning] = [each for each in model.report["warnings"] if "assumption" in each]
    assert "'kind' and 'income' are never filled in one row" in warning
    assert "rests on the assumption" in fused()[1]
    means = model.conditional([[-1.0], [1.0]]).mean()
    np.testing.assert_allclose(means[:, Y.index("income")], [-1, 1], atol=0.3)
    np.testing.assert_allclose(means[:, Y.index("count")], [42, 58], atol=2.5)


def test_the_report_has_confusion_and_calibration(model):
    kind, ill, _ = model.report["categories"]
    assert np.sum(kind["confusion"], axis=1)[2] == 0 and np.sum(kind["confusion"]) == 120
    assert ill["accuracy"] == pytest.approx(np.trace(ill["confusion"]) / 120)
    assert ill["log_loss"] < 0.8 * ill["blind_log_loss"]
    assert sum(each["count"] for each in ill["calibration"]) == 2 * 120
    assert [each["name"] for each in model.report["columns"]] == ["mass", "count", "income"]


def test_a_label_that_only_unpaired_rows_have_is_drawn(model):
    rows = model.conditional(people(50))
    share = (rows.sample(400, seed=0)[..., 0] == 2).mean()
    assert share > 0.002
    assert share == pytest.approx(rows.probabilities("kind")[:, 2].mean(), abs=0.01)


@pytest.mark.slow
def test_known_cells_come_back_and_tell_of_the_rest():
    model = fewpair.fit(people(300), x="x", y=Y, categories="grade")
    rows = model.conditional([[0.0]] * 2, known=pd.DataFrame({"kind": ["a", "b"]}))
    assert (rows.sample(20, seed=0)[..., 0].T == [0, 1]).all()
    np.testing.assert_allclose(rows.mean()[:, 1], [20, 30], atol=1.5)
    with pytest.raises(fewpair.InputError, match="'kind' has a new label"):
        model.conditional([[0.0]], known=pd.DataFrame({"kind": ["d"]}))
    with pytest.raises(fewpair.InputError, match="no column of y; did you mean 'kind'"):
        model.conditional([[0.0]], known=pd.DataFrame({"kinds": ["a"]}))


@pytest.mark.parametrize("n", [1, 3])
@pytest.mark.parametrize(
    "types",
    [
        {},
        {"ill": "category", "grade": "category", "mass": "Float32"},
        {"kind": object, "ill": object, "grade": float, "count": float, "mass": "float32"},
        {"kind": pd.CategoricalDtype(list("cbaz"), ordered=True), "grade": "string"},
        {"kind": "string[pyarrow]", "ill": "bool[pyarrow]", "count": "int16[pyarrow]"},
    ],
)
def test_impute_gives_a_pandas_frame_back_as_it_was(model, types, n):
    table = gapped(**types)
    before = table.copy(deep=True)
    filled = model.impute(table, n, seed=0)
    pd.testing.assert_frame_equal(table, before)
    expected, empty = table.iloc[np.arange(12).repeat(n)], EMPTY.repeat(n, axis=0)
    assert list(filled)[: table.shape[1]] == list(table) and filled[Y].notna().all(axis=None)
    assert (filled[[f"{name}_imputed" for name in Y]].to_numpy() == empty).all()
    assert set(map(float, filled["grade"])) == {10, 20} and set(filled["ill"]) == {False, True}
    pd.testing.assert_frame_equal(filled[["x", "note"]], expected[["x", "note"]])
    for name, own in zip(Y, empty.T, strict=True):
        pd.testing.assert_series_equal(filled[name][~own], expected[name][~own], check_exact=True)


@pytest.mark.parametrize("n", [1, 2])
@pytest.mark.parametrize("kind", ["string", "category", pd.CategoricalDtype(list("abc"))])
@pytest.mark.parametrize("library", ["polars", "arrow"])
def test_impute_gives_polars_and_arrow_back_as_they_were(model, library, kind, n):
    table = pa.Table.from_pandas(gapped(kind=kind, mass="Float32"), preserve_index=False)
    table = pl.from_arrow(table) if library == "polars" else table
    filled = model.impute(table, n, seed=0)
    assert type(filled) is type(table)
    table, filled = pa.table(table), pa.table(filled)
    for name in table.column_names:
        assert filled[name].type == table[name].type
        old, new = np.repeat(table[name].to_pylist(), n), filled[name].to_pylist()
        assert all(a is None or a == b for a, b in zip(old, new, strict=True))
        assert name == "note" or None not in new


def test_impute_keeps_the_type_of_a_column_that_is_all_empty(model):
    table = gapped(kind=pd.CategoricalDtype(list("abc")))
    for name in Y:
        table[name] = table[name].mask(np.ones(12, bool))
    filled = model.impute(table, seed=0)
    assert filled[Y].notna().all(axis=None)
    assert filled.dtypes[Y].tolist() == table.dtypes[Y].tolist()


def test_impute_widens_only_a_type_that_cannot_hold_its_draws(model):
    table = pd.DataFrame(
        {
            "x": [-2.0, 2.0],
            "kind": pd.Categorical(["a", None]),
            "count": pd.array([30, None], "Int64"),
            "mass": [20.0, 30.0],
            "income": pd.array([-2, None], "Int64"),
        }
    )
    filled = model.impute(table, 10, seed=0)
    assert isinstance(filled["kind"].dtype, pd.CategoricalDtype) and "b" in set(filled["kind"])
    assert filled["income"].tolist()[:10] == [-2] * 10 and filled["income"].nunique() == 11
    assert filled["ill_imputed"].all() and filled["draw"].tolist() == [*range(10)] * 2


@pytest.mark.parametrize("dtype", [pl.Enum(["a"]), pl.Categorical])
def test_impute_adds_the_categories_that_a_polars_type_lacks(model, dtype):
    cells = {"x": [-2.0, 2.0], "kind": ["a", None], "grade": [10, None], "income": [0, None]}
    table = pl.DataFrame(cells, schema_overrides={"kind": dtype, "grade": pl.Int8})
    filled = model.impute(table, 10, seed=0)
    assert filled["kind"].dtype == dtype.base_type() and "b" in filled["kind"].to_list()
    assert (filled["grade"].dtype, filled["income"].dtype) == (pl.Int8, pl.Float64)


def test_impute_spells_a_label_as_its_column_does(model):
    table = pd.DataFrame({"x": [2.0, -2.0, 0.0], "ill": ["TRUE", "FALSE", None]})
    assert set(model.impute(table, 20, seed=0)["ill"]) == {"TRUE", "FALSE"}


def test_impute_keeps_a_new_label_and_flags_its_row(model):
    filled = model.impute(pd.DataFrame({"x": [0.0, 0.0], "kind": ["new", "a"]}), seed=0)
    assert filled["kind"].tolist() == ["new", "a"]
    assert filled["unseen_category"].tolist() == [1, 0]


def test_the_neural_method_refuses_categories_in_one_line():
    with pytest.raises(fewpair.InputError, match=r"^column 'kind' of y holds labels.*method$"):
        fewpair.fit(people(20), x="x", y=["kind", "mass"], method="neural")


def test_a_neural_model_refuses_known_cells_in_one_line(request):
    model = fewpair.load(request.config.rootpath / "tests/released/format-1/neural_table.fewpair")
    x, known = [[None] * len(model.x_columns)], [[1.0] * len(model.y_columns)]
    with pytest.raises(Exception, match=r"^[^\n]*neural[^\n]*$"):
        model.conditional(x, known=known).sample()


def test_knowing_that_a_rare_count_is_zero_says_next_to_nothing():
    """Most of such a column's latent mass lies dozens of deviations below its first step."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=400), "rare": np.arange(400) % 100 == 0})
    table = table.assign(rare=table["rare"].astype(int), other=rng.poisson(0.2, 400))
    table.loc[0, "rare"] = 2
    model = fewpair.fit(table, x="x", y=["rare", "other"], preset="quick", steps=20)
    plain = model.conditional([[0.0]]).summary()
    told = model.conditional([[0.0]], known=[[0, None]]).summary()
    assert told.mean[0, 1] == pytest.approx(plain.mean[0, 1], rel=0.1)
    assert told.std[0, 1] == pytest.approx(plain.std[0, 1], rel=0.1)
