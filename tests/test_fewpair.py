"""The Python interface, end to end."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fewpair

QUICK = {"preset": "quick", "steps": 20}
SLOPES = np.array([[2.0, 0.0], [-1.0, 1.0]])
ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def sides():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 2))
    y = x @ SLOPES + 0.3 * rng.normal(size=x.shape)
    return {
        "paired_x": x[:100],
        "paired_y": y[:100],
        "unpaired_x": x[100:300],
        "unpaired_y": y[300:],
    }


@pytest.fixture(scope="module")
def table(sides):
    x, y = ["x_a", "x_b"], ["y_a", "y_b"]
    parts = [
        pd.DataFrame(np.c_[sides["paired_x"], sides["paired_y"]], columns=x + y),
        pd.DataFrame(sides["unpaired_x"], columns=x),
        pd.DataFrame(sides["unpaired_y"], columns=y),
    ]
    return pd.concat(parts, ignore_index=True)


@pytest.fixture(scope="module")
def model(table):
    return fewpair.fit(table, x="x_*", y=["y_a", "y_b"], **QUICK)


def run_python(code: str, folder: Path) -> subprocess.CompletedProcess:
    code = f"import sys; sys.path.append({str(ROOT)!r}); {code}"
    return subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)


def test_a_frame_gives_the_linear_gaussian_answer(model):
    conditional = model.conditional(pd.DataFrame({"x_b": [0.5], "id": ["new"], "x_a": [1.0]}))
    np.testing.assert_allclose(conditional.mean()[0], [1.0, 0.5] @ SLOPES, atol=0.15)
    np.testing.assert_allclose(conditional.std(), 0.3, rtol=0.35)
    assert model.y_columns == ["y_a", "y_b"]
    assert model.report["rows"]["pairs"] == 100


def test_arrays_and_several_tables_give_the_same_model(model, table, sides, tmp_path):
    table[100:].to_parquet(tmp_path / "rest.parquet")
    expected = model.conditional([[1.0, 0.5]]).sample(5, seed=0)
    for other in (
        fewpair.fit(**sides, **QUICK),
        fewpair.fit(table[:100], tmp_path / "rest.parquet", x="x_*", y="y_*", **QUICK),
    ):
        np.testing.assert_allclose(other.conditional([[1.0, 0.5]]).sample(5, seed=0), expected)


def test_categories_missing_values_and_the_report(tmp_path):
    rng = np.random.default_rng(0)
    kind = rng.choice(["low", "high"], 80)
    y = np.r_[-200, (10 * (kind == "high") + rng.normal(size=80))[1:]]
    frame, page = pd.DataFrame({"kind": pd.Categorical(kind), "y": y}), tmp_path / "report.html"
    model = fewpair.fit(frame, x="kind", y="y", missing=-200, report=page, **QUICK)
    conditional = model.conditional(pd.DataFrame({"kind": ["low", "high", "other"]}))
    np.testing.assert_allclose(conditional.mean()[:2, 0], [0, 10], atol=0.7)
    assert conditional.unseen.tolist() == [False, False, True]
    assert model.report["rows"]["pairs"] == 79
    assert "<svg" in page.read_text("utf-8")


def test_loading_and_sampling_never_import_torch(model, tmp_path):
    model.save(tmp_path / "saved.fewpair")
    result = run_python(
        "import fewpair; rows = fewpair.load('saved.fewpair').conditional([[1, 0.5]]); "
        "print(rows.sample(1, 0).tolist(), 'torch' in sys.modules)",
        tmp_path,
    )
    assert result.stdout == f"{model.conditional([[1, 0.5]]).sample(1, 0).tolist()} False\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "give either tables and their columns"),
        ({"x": "x_*", "y": "y_*", "unpaired_y": [[1.0, 2.0]]}, "give either"),
        ({"x": "x_*", "y": "y_aa"}, "did you mean 'y_a'"),
        ({"x": "x_*", "y": "y_*", "sed": 1}, "sed"),
        ({"x": "x_*", "y": "y_*", "seed": -1}, "seed"),
        ({"x": "x_*", "y": "y_*", "report": "no/such/folder.html"}, "can't write"),
    ],
)
def test_bad_arguments_are_explained(table, arguments, message):
    with pytest.raises(fewpair.InputError, match=message):
        fewpair.fit(table, **arguments)


def test_data_given_as_column_names_is_explained(sides):
    with pytest.raises(fewpair.InputError, match="paired_x="):
        fewpair.fit(x=sides["paired_x"], y=sides["paired_y"])
