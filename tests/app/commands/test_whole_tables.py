"""What `impute` and `predict` write is the user's table, whole, and can be read again."""

import csv
import io
import random
import re
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fewpair as package
from fewpair.model.answers.style import Style
from fewpair.model.cells import Spelling
from fewpair.training.tables import open_table
from tests.model.handmade import y_column
from tests.training.surveys import fused, people

UNITS = ["{}", "{} °C", "{}kg", "${}"]
NOTES = [
    "-ve",
    "+ve",
    "-1 to 1",
    "-1.8 °C",
    "a, b; c",
    'a "b"',
    "x\ny",
    "007",
    "trailing ",
    "+/-",
    "été",
    "-",
    "",
]
ADDED = 4 + 6 + 2  # the absent columns of y, a mark for each, and the flags


def grid(path, delimiter, encoding="utf-8-sig"):
    with Path(path).open(encoding=encoding, newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))


def random_file(pick):
    """Its rows, which of them are data, and how its masses are written."""
    delimiter = pick.choice(",;\t|")
    mark, unit, decimals = pick.choice(".,"), pick.choice(UNITS), pick.choice([1, 2])
    people_ = people(pick.randint(25, 40), pick.randrange(99))
    first = pick.choice(["", "id", "Unnamed: 0"])
    titles = pick.choice(
        [[], [["Readings, spring"], []], [["Site", "Hill"], ["Exported", "2024-05-01"]]]
    )
    rows = [*titles, [first, "x", "Mass", "kind", "note"]]
    rows += [["", "[m]", "[g]", "", ""]] * pick.randint(0, 1)
    body = []
    for at, person in enumerate(people_.itertuples()):
        rows += pick.choice([[[]], [[""] * 5]]) if at and pick.random() < 0.1 else []
        mass = unit.format(f"{person.mass:.{decimals}f}".replace(".", mark))
        gaps = [
            pick.choice(["", "NA"]) if at % 3 == n else each
            for n, each in enumerate([mass, person.kind])
        ]
        body.append(len(rows))
        rows.append([f"s{at:03}", f"{person.x:.2f}".replace(".", mark), *gaps, pick.choice(NOTES)])
    rows += pick.choice(
        [[], [["Total", "", "999", "", ""]], [["Mean", "0", "25", "", ""], ["* our lab"]]]
    )
    rows += pick.choice([[], [[], ["Source: a survey, 2024"], ["x: height"]]])
    shape = re.escape(unit).replace(r"\{\}", rf"\d+\{mark}\d{{{decimals}}}")
    return rows, body, delimiter, shape


@pytest.mark.parametrize("seed", range(25))
def test_a_table_in_any_dialect_comes_back_whole_and_reads_again(fewpair, monkeypatch, seed):
    pick = random.Random(seed)
    monkeypatch.setattr("fewpair.app.tabular.answers._CHUNK_NUMBERS", pick.choice([400, 10**6]))
    rows, body, delimiter, shape = random_file(pick)
    dialect = {"quoting": pick.choice([0, 1]), "lineterminator": pick.choice(["\n", "\r\n"])}
    csv.writer(text := io.StringIO(), delimiter=delimiter, **dialect).writerows(rows)
    Path("t.csv").write_bytes(
        text.getvalue().encode(pick.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    )
    fused()[0].save("m.fewpair")
    assert f"in {len(body)} rows" in fewpair("impute", "m.fewpair", "t.csv", "--out", "f.csv")
    found = grid("f.csv", delimiter)
    assert len(found) == len(rows)
    for at, (before, after) in enumerate(zip(rows, found, strict=True)):
        if at not in body:
            assert after[: len(before)] == before
            assert "x" in before or not any(after[len(before) :])
            continue
        assert len(after) == 5 + ADDED and all(after[5:])
        for old, new, form in zip(before, after, [0, 0, shape, "[abc]", 0], strict=False):
            assert re.fullmatch(form, new) if form and old in ("", "NA") else new == old
    given, again = open_table(Path("t.csv")), open_table(Path("f.csv"))
    np.testing.assert_array_equal(again.column("x"), given.column("x"))
    known = ~np.isnan(masses := given.column("Mass"))
    np.testing.assert_array_equal(again.column("Mass")[known], masses[known])
    assert np.nanmax(abs(again.column("income"))) < 10
    assert "0 cells filled" in fewpair("impute", "m.fewpair", "f.csv", "--out", "g.csv")
    assert grid("g.csv", delimiter) == found


def test_the_command_and_python_fill_a_table_alike(fewpair):
    (model := fused()[0]).save("m.fewpair")
    table = people(40, 5).round({"x": 2, "mass": 1}).drop(columns="income")
    table.loc[::3, ["mass", "kind"]] = None
    table.to_csv("t.csv", index=False)
    fewpair("impute", "m.fewpair", "t.csv", "--out", "f.csv", "--samples", 2, "--seed", 4)
    filled = model.impute(table, 2, seed=4).reset_index(drop=True)
    pd.testing.assert_frame_equal(pd.read_csv("f.csv"), filled, check_dtype=False)
    pd.testing.assert_frame_equal(
        model.impute(filled).filter(like="_imputed"), filled.filter(like="_imputed")
    )


@pytest.mark.parametrize(
    ("cells", "new"),
    [
        (["1,5", "2,5"], "-1,2"),
        (["<0,50", "1,17"], "-1,23"),
        (["-$270.53", "$1,400.10"], "-$1.23"),
        (["12.5 %", "7.0 %"], "-123.5 %"),
        ([*(f"{n}.25" for n in range(30)), "0.30000000000000004"], "-1.23"),
        ([], "-1.23456"),
    ],
)
def test_a_new_cell_is_written_as_the_others_are(cells, new):
    style = Style.of(y_column(), cells, Spelling())
    assert style.texts(style.rounded(np.array([-1.23456]))) == [new]


def test_formulas_stay_text_and_a_users_own_column_is_never_replaced(fewpair):
    fused()[0].save("m.fewpair")
    notes = ["=1+1", "-2+cmd|' /C calc'!A0", "@SUM(A1)", "+A1", "-$270.53", "-5%"]
    pd.DataFrame({"x": range(6), "note": notes, "row": 7}).to_csv("t.csv", index=False)
    fewpair("impute", "m.fewpair", "t.csv", "--out", "f.csv")
    assert pd.read_csv("f.csv")["note"].tolist() == [f"'{n}" for n in notes[:4]] + notes[4:]
    again = ["impute", "m.fewpair", "f.csv", "--out", "g.csv", "--samples", 2]
    assert "two columns named 'row'" in fewpair(*again, fails=True)
    fewpair("predict", "m.fewpair", "f.csv", "--out", "p.csv", "--keep", "*")
    assert grid("p.csv", ",")[0].count("unfamiliar") == 1


@pytest.mark.parametrize("form", ["parquet", "xlsx", "r"])
def test_ids_with_no_name_come_back(fewpair, form):
    fused()[0].save("m.fewpair")
    table = pd.DataFrame({"x": [0.5, 1.5, -1.0], "mass": [20.5, None, 21.0]}, ["p", "q", "r"])
    with Path("t").open("wb") as file:
        if form == "r":
            table.to_csv(file, index_label=False, quoting=csv.QUOTE_NONNUMERIC)
        else:
            table.to_parquet(file) if form == "parquet" else table.to_excel(file)
    fewpair("impute", "m.fewpair", "t", "--out", "f.csv")
    found = pd.read_csv("f.csv", index_col=0)
    assert found["x"].equals(table["x"]) and found["mass"].notna().all()
    assert "0 cells filled" in fewpair("impute", "m.fewpair", "f.csv", "--out", "g.csv")


def test_na_as_a_label_survives_training_and_imputing(fewpair):
    rng = np.random.default_rng(2)
    table = pd.DataFrame({"land": rng.choice(["NA", "ZA", "BW"], 60), "u": rng.normal(size=60)})
    table.to_csv("t.csv", index=False)
    train = ["train", "t.csv", "--x", "u", "--y", "land", "--preset", "quick", "--steps", 5]
    fewpair(*train, "--not-missing", "NA", "--out", "m.fewpair")
    assert "0 cells filled" in fewpair("impute", "m.fewpair", "t.csv", "--out", "f.csv")
    assert package.load("m.fewpair").impute(table)["land"].equals(table["land"])


def test_answers_go_back_into_anndata_that_lacks_a_few_genes(fewpair):
    rng = np.random.default_rng(0)
    kinds = rng.integers(2, size=60)
    rates = np.exp(rng.normal(0, 1, (2, 200)))[kinds]
    data = anndata.AnnData(sparse.csr_matrix(rng.poisson(rates).astype("f4")))
    data.obs["type"] = np.array(["B", "T/NK"])[kinds]
    data.obsm["protein"] = pd.DataFrame({"CD3": 9.0 * kinds + rng.random(60)}, data.obs_names)
    lacking = data[:, 3:].copy()
    options = {"preset": "quick", "steps": 20, "progress": False}
    model = package.fit(
        data,
        anndata.AnnData(lacking.X, var=lacking.var),
        x="X/*",
        y=["protein/*", "type"],
        **options,
    )
    assert any("lacks" in note for note in model.report["notes"])
    model.save("m.fewpair")
    lacking.write_h5ad("in.h5ad")
    fewpair("predict", "m.fewpair", "in.h5ad", "--out", "out.h5ad")
    with pytest.warns(UserWarning, match="lacks as missing values: 'X/0', 'X/1', 'X/2'"):
        answers = [anndata.read_h5ad("out.h5ad"), model.predict(lacking)]
    assert "protein_mean" not in lacking.obsm
    for found in answers:
        assert (found.X != lacking.X).nnz == 0 and not found.obs["unfamiliar"].any()
        assert (found.obs["type_label"].astype(str) == data.obs["type"]).all()
        assert ((found.obs["type_p_T_NK"] > 0.5) == kinds).all()
        np.testing.assert_allclose(found.obsm["protein_mean"]["CD3"], 9 * kinds + 0.5, atol=1.5)
    with pytest.raises(package.InputError, match="no column 'X/0'"):
        model.predict(data[:, 20:])


def test_a_statistic_takes_a_table_whose_names_only_impute_would_need():
    table = people(30, 5).assign(mass_imputed=7)
    found = fused()[0].estimate(table, statistic=lambda rows: rows["mass_imputed"].mean())
    assert found["estimate"].tolist() == pytest.approx([7])
    with pytest.raises(package.InputError, match="two columns named 'mass_imputed'"):
        fused()[0].impute(table)
