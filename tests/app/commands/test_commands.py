"""train, evaluate and predict, as typed."""

import html
import json
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from fewpair.app.cli import spread_lists
from fewpair.model.model import load
from tests.app.live import line_csv
from tests.model.handmade import model_of, varied, y_column
from tests.training.surveys import fused, people

QUICK = ["--preset", "quick", "--steps", "30"]
COLUMNS = ["--x", "x_a", "--y", "y_b"]


def test_a_sheet_bounds_and_the_spelling_of_training_carry_through(fewpair, tmp_path):
    x = np.linspace(-900, 1900, 40)
    table = pd.DataFrame({"mass": [f"{each:.1f} kg".replace(".", ",") for each in x], "y": x / 100})
    with pd.ExcelWriter("book.xlsx") as book:
        table.to_excel(book, sheet_name="all", index=False)
        table[:5].to_excel(book, sheet_name="few", index=False)
    train = ["train", "book.xlsx", "--x", "mass", "--y", "y", "--out", "m.fewpair", *QUICK]
    assert "--sheet NAME" in fewpair(*train, fails=True)
    train += ["--sheet", "all"]
    assert "row 2, column 'y': -9.0 is below" in fewpair(*train, "--bounds", "y=0:", fails=True)
    assert "COLUMN=LOW:HIGH" in fewpair(*train, "--bounds", "y=0", fails=True)
    assert "40 pairs" in fewpair(*train, "--bounds", "y=-10:")
    assert "On 5 pairs" in fewpair("evaluate", "m.fewpair", "book.xlsx", "--sheet", "few")

    (tmp_path / "new.csv").write_text('id,Mass\na,"1,500 kg"\n')
    fewpair("predict", "m.fewpair", "new.csv", "--out", "p.csv")
    expected = load("m.fewpair").conditional([[1.5]]).mean()[0]
    np.testing.assert_allclose(pd.read_csv("p.csv")["y_mean"], expected)
    (tmp_path / "new.csv").write_text("mass\n3 lb\n")
    assert "on 'kg'" in fewpair("predict", "m.fewpair", "new.csv", "--out", "p.csv", fails=True)


def test_train_evaluate_and_predict(fewpair, tmp_path):
    (tmp_path / "train.csv").write_bytes(line_csv() + b"\n-200,1")
    (tmp_path / "test.csv").write_bytes(line_csv(300, 5, seed=1))
    columns = ["--x", "x_*", "--y", "y_b", "--missing", "-200"]
    printed = fewpair("train", "train.csv", *columns, "--out", "out/m.fewpair", *QUICK)
    assert "60 pairs, 60 unpaired x, 61 unpaired y" in printed
    assert json.loads((tmp_path / "out/m.report.json").read_text())["rows"]["pairs"] == 60
    assert "<svg" in (page := (tmp_path / "out/m.report.html").read_text())
    verdict = load("out/m.fewpair").report["verdict"]
    assert verdict.startswith("x tells about y") and printed.splitlines()[0] == verdict
    assert html.unescape(re.search("<p[^>]*>(.*?)</p>", page.partition("<body>")[2])[1]) == verdict
    totals = json.loads((tmp_path / "out/m.report.json").read_text())
    assert next(iter(totals.items())) == ("verdict", verdict)

    scores = json.loads(fewpair("evaluate", "out/m.fewpair", "test.csv", "--json"))
    assert (scores["pairs"], scores["other_rows"]) == (300, 10)
    entropy = np.log(0.1 * np.sqrt(2 * np.pi * np.e))
    assert scores["nll"] == pytest.approx(entropy, abs=0.3) and 0.8 < scores["coverage90"] <= 1

    (tmp_path / "new.csv").write_text("id,x_a\n007,1\n=1+1,-200\nfar,1e6\n")
    fewpair("predict", "out/m.fewpair", "new.csv", "--out", "p.csv", "--keep", "id")
    result = pd.read_csv("p.csv", dtype={"id": str})
    assert result["id"].tolist() == ["007", "'=1+1", "far"]
    expected = load("out/m.fewpair").conditional([[1], [None], [1e6]]).summary([0.95])
    for marked in ([[-200]], [["-200.0"]], np.float32([[-200]])):
        np.testing.assert_allclose(
            load("out/m.fewpair").conditional(marked).mean(), expected.mean[1:2]
        )
    np.testing.assert_allclose(result["y_b_mean"], expected.mean[:, 0])
    np.testing.assert_allclose(result["y_b_q0.95"], expected.quantiles[:, 0, 0])
    assert result["unfamiliar"].tolist()[::2] == [0, 1]


def test_predictions_line_up_across_chunks_and_columns(fewpair, plain, monkeypatch):
    monkeypatch.setattr("fewpair.app.tabular.answers._CHUNK_NUMBERS", 90)
    plain.save("m.fewpair")
    x = np.random.default_rng(0).normal(size=(31, 2))
    pd.DataFrame({"x1": x[:, 1], "id": range(31), "x0": x[:, 0]}).to_csv("x.csv", index=False)
    np.save("x.npy", x)
    expected = plain.conditional(x).summary([0.1, 0.8])
    fewpair("predict", "m.fewpair", "x.csv", "--out", "p.csv", "--quantiles", "0.1", "0.8")
    table = pd.read_csv("p.csv")
    np.testing.assert_allclose(table[["y0_std", "y1_std"]], expected.std, rtol=1e-4)
    np.testing.assert_allclose(table[["y1_q0.1", "y1_q0.8"]], expected.quantiles[..., 1], atol=1e-4)
    fewpair("predict", "m.fewpair", "x.npy", "--out", "means.npy")
    np.testing.assert_allclose(np.load("means.npy"), expected.mean, atol=1e-4)

    fewpair("predict", "m.fewpair", "x.csv", "--out", "s.csv", "--samples", 3, "--keep", "id")
    fewpair("predict", "m.fewpair", "x.npy", "--out", "s.npy", "--samples", 3)
    table = pd.read_csv("s.csv")
    assert table["id"].tolist() == table["row"].tolist() == np.arange(31).repeat(3).tolist()
    np.testing.assert_allclose(table[["y0", "y1"]], np.load("s.npy").reshape(-1, 2), atol=1e-4)


def test_folders_of_images_in_and_out(fewpair, tmp_path):
    rng = np.random.default_rng(0)
    for folder, shape in (("x", (8, 8)), ("y", (4, 6, 3))):
        (tmp_path / folder).mkdir()
        for index in range(8):
            pixels = rng.integers(0, 256, shape, np.uint8)
            Image.fromarray(pixels).save(tmp_path / folder / f"v1.{index}.png")
    sides = ["--paired-x", "x", "--paired-y", "y", "--method", "neural"]
    fewpair("train", *sides, "--preset", "quick", "--steps", 3, "--out", "m.fewpair")
    fewpair("predict", "m.fewpair", "x", "--out", "drawn", "--samples", 2)
    assert len(list((tmp_path / "drawn").iterdir())) == 16
    with Image.open("drawn/v1.7-1.png") as image:
        assert (image.size, image.mode) == ((6, 4), "RGB")
    fewpair("predict", "m.fewpair", "x", "--out", "drawn.csv", "--samples", 2)
    names = [line.split(",")[0] for line in (tmp_path / "drawn.csv").read_text().splitlines()]
    assert names[1:] == [f"v1.{row // 2}.png" for row in range(16)]
    assert (
        json.loads(fewpair("evaluate", "m.fewpair", "x", "--paired-y", "y", "--json"))["nll"]
        is None
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train t.csv --x x_c --y y_b --out m2.fewpair", "did you mean"),
        ("train t.csv --x x_a --out m2.fewpair", "--x and --y"),
        ("train absent.csv --x x_a --y y_b --out m2.fewpair", "absent.csv"),
        ("train t.csv --x x_a --y y_b --out t.csv", "names the model file"),
        ("train t.csv --x x_a --y y_b --out m2.fewpair --hidden wide", "hidden"),
        ("train t.csv --x x_a --y y_b --out t.csv/m2.fewpair", "can't write"),
        ("train t.csv --x x_* --y y_b --group x_a --out m2.fewpair", "is the group"),
        ("train --x x_a --y y_b absent.csv --out m2.fewpair", "absent.csv"),
        ("key --data-dir .", "no service has run"),
        ("evaluate m.fewpair x.npy", "--paired-y"),
        ("evaluate t.csv t.csv", "not a usable fewpair model"),
        ("evaluate m.fewpair t.csv", "no column 'y0'"),
        ("predict m.fewpair t.csv --out p.csv", "no column 'x0'"),
        ("predict m.fewpair t.csv --out t.csv", "is an input"),
        ("predict m.fewpair t.csv --out p.xlsx", ".csv, .npy or .h5ad"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(fewpair, tmp_path, plain, line, cause):
    (tmp_path / "t.csv").write_bytes(line_csv())
    plain.save("m.fewpair")
    np.save("x.npy", np.ones((5, 2)))
    [message] = fewpair(*line.split(), fails=True).splitlines()
    assert cause in message
    assert {path.name for path in tmp_path.iterdir()} == {"t.csv", "m.fewpair", "x.npy"}
    assert (tmp_path / "t.csv").read_bytes() == line_csv()


@pytest.mark.parametrize("name", ["notes.txt", "thesis.fewpair", "bundle.zip"])
def test_train_replaces_no_file_of_another_kind(fewpair, tmp_path, name):
    (tmp_path / "t.csv").write_bytes(line_csv())
    (tmp_path / name).write_text("a year's work")
    with zipfile.ZipFile(tmp_path / "bundle.zip", "w") as bundle:
        bundle.writestr("manifest.json", '{"name": "an extension"}')
    before = (tmp_path / name).read_bytes()
    train = ["train", "t.csv", *COLUMNS, "--out", name]
    assert f"{name} exists and is not a model" in fewpair(*train, fails=True)
    assert (tmp_path / name).read_bytes() == before


def test_replaced_files_keep_their_permissions(fewpair, tmp_path, plain):
    (tmp_path / "t.csv").write_bytes(line_csv())
    modes = {"m.fewpair": 0o600, "m.report.json": 0o640, "m.report.html": 0o666, "p.csv": 0o400}
    for name, mode in modes.items():
        (tmp_path / name).touch()
        (tmp_path / name).chmod(mode)
    fewpair("train", "t.csv", *COLUMNS, "--out", "m.fewpair", *QUICK)
    fewpair("predict", "m.fewpair", "t.csv", "--out", "p.csv")
    fewpair("predict", "m.fewpair", "t.csv", "--out", "new.csv")
    found = {path.name: path.stat() for path in tmp_path.iterdir()}
    assert {name: found[name].st_mode & 0o777 for name in modes if found[name].st_size} == modes
    assert found["new.csv"].st_mode == found["t.csv"].st_mode
    # It gets past the model that is now there.
    assert "absent.csv" in fewpair(
        "train", "absent.csv", *COLUMNS, "--out", "m.fewpair", fails=True
    )


def test_evaluate_names_what_no_draw_can_reach_and_leaves_out_sentinels(fewpair, tmp_path):
    columns = [y_column("a", low=0.0, sentinels=[-999.25]), y_column("b", levels=[1.0, 2.0])]
    model_of(varied(), y_columns=columns).save("m.fewpair")
    rows = ["1,1", "-999.25,2", "-3,1", "0,2", "2,1.5", "-999.25,"]
    (tmp_path / "t.csv").write_text("\n0,0,".join(["x0,x1,a,b", *rows]))
    printed = fewpair("evaluate", "m.fewpair", "t.csv")
    assert "On 5 pairs" in printed
    assert "no draw can reach: 2 (t.csv, row 4; t.csv, row 6)" in printed
    scores = json.loads(fewpair("evaluate", "m.fewpair", "t.csv", "--json"))
    assert (scores["pairs"], scores["other_rows"], scores["impossible_rows"]) == (5, 1, 2)
    assert scores["nll"] > 12


def test_lists_may_be_typed_with_spaces(tmp_path):
    (table := tmp_path / "t.csv").touch()
    typed = ["train", "--x", "a", "b.c", "--y", "d", str(table), "--seed", "1"]
    assert spread_lists(typed) == [*typed[:3], "--x", *typed[3:]]


@pytest.mark.parametrize("samples", [1, 3])
def test_impute_keeps_every_cell_and_its_spelling(fewpair, tmp_path, monkeypatch, samples):
    monkeypatch.setattr("fewpair.app.tabular.answers._CHUNK_NUMBERS", 20)
    fused()[0].save("m.fewpair")
    lines = ["id;x;Kind;mass;count;ill;grade;note", "007;0,50;b;NA;52;TRUE;10;NA"]
    lines += ["008;-1,0;;19,50;;FALSE;;a, b", "009;1,25;B;30,10;60;;20;", "010;0;new;;50;TRUE;10;-"]
    (tmp_path / "t.csv").write_text("\n".join(lines))
    printed = fewpair("impute", "m.fewpair", "t.csv", "--out", "f.csv", "--samples", samples)
    assert "10 cells filled in 4 rows" in printed
    text = {"dtype": str, "keep_default_na": False}
    given, filled = pd.read_csv("t.csv", sep=";", **text), pd.read_csv("f.csv", sep=";", **text)
    assert list(filled)[:9] == [*given, "income"]
    for name in given:
        marks = filled.get(f"{name.lower()}_imputed", pd.Series("0", filled.index)) == "1"
        old = given[name].repeat(samples).to_numpy()
        assert filled[name][~marks].tolist() == old[~marks].tolist()
        assert set(old[marks]) <= {"", "NA"} and all(filled[name][marks])
    assert 26 < float(filled["mass"][0].replace(",", ".")) < 34 and "." not in filled["mass"][0]
    assert set(filled["ill"]) == {"TRUE", "FALSE"}
    assert filled["unseen_category"].tolist()[::samples] == ["0", "0", "0", "1"]
    assert f"On {4 * samples} pairs" in fewpair("evaluate", "m.fewpair", "f.csv")


def test_categories_are_predicted_and_scored_by_label(fewpair):
    (model := fused()[0]).save("m.fewpair")
    table = people(100, 7)
    table.loc[::2, "mass"] = None
    table.to_csv("t.csv", index=False)
    fewpair("predict", "m.fewpair", "t.csv", "--out", "p.csv", "--known", "mass")
    result = pd.read_csv("p.csv")
    expected = model.conditional(table, known=table[["mass"]]).probabilities("kind")
    np.testing.assert_allclose(result[["kind_p_a", "kind_p_b", "kind_p_c"]], expected, atol=1e-5)
    assert result["kind_label"].tolist() == ["abc"[at] for at in expected.argmax(axis=1)]
    fewpair("predict", "m.fewpair", "t.csv", "--out", "s.csv", "--samples", 1, "--known", "kind")
    assert pd.read_csv("s.csv")["kind"].tolist() == table["kind"].tolist()

    scores = json.loads(fewpair("evaluate", "m.fewpair", "t.csv", "--json"))
    assert scores["nll"] == pytest.approx(-model.conditional(table).log_prob(table).mean())
    assert scores["pairs"] == 100 and scores["columns"]["ill"]["accuracy"] > 0.7
    # One survey alone lacks some columns.
    table[["x", "income"]].to_csv("t.csv", index=False)
    assert "income: RMSE" in fewpair("evaluate", "m.fewpair", "t.csv")
