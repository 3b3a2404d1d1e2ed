"""The examples of the README and the reference pages that need no server."""

import io
import re
from contextlib import chdir, redirect_stdout

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import fewpair
from tests.guides import files, pages

pytestmark = pytest.mark.slow

# For the reference pages, whose commands would each take a whole default fit.
QUICK = ("--preset", "quick", "--steps", "20")


@pytest.fixture(scope="module")
def readme(tmp_path_factory):
    """The folder in which the README was followed, and what was printed."""
    folder = tmp_path_factory.mktemp("readme")
    with chdir(folder), redirect_stdout(io.StringIO()) as printed:
        pages.run("README.md")
    return folder, printed.getvalue()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def readmes_tables(readme, folder):
    for name in ("train.csv", "test.csv"):
        (folder / name).symlink_to(readme[0] / name)


def test_the_readme_has_no_example_that_is_left_out():
    """test_served.py has `make` and `curl`."""
    kinds = {kind for kind, _ in pages.examples("README.md")}
    assert kinds == {"make", "python", "text", "fewpair", "curl"}


def test_the_readme_prints_about_what_it_shows(readme):
    [shown] = pages.blocks("README.md", "text")
    printed = "".join(readme[1].splitlines(keepends=True)[: shown.count("\n")])
    assert re.sub(r"\d+", "", printed) == re.sub(r"\d+", "", shown)
    found, promised = (np.array(re.findall(r"\d+", each), float) for each in (printed, shown))
    # A fit differs between kinds of machine. y's deviation is 77.
    np.testing.assert_allclose(found, promised, atol=25)


def test_the_readmes_commands_predict_new_patients(readme):
    folder, printed = readme
    found, truth = pd.read_csv(folder / "predicted.csv"), pd.read_csv(folder / "test.csv")
    truth = truth["progression"]
    assert (found["progression_mean"] - truth).std() < 0.7 * truth.std()
    assert truth.between(found["progression_q0.05"], found["progression_q0.95"]).mean() > 0.8
    assert "50 pairs, 170 unpaired x, 170 unpaired y" in printed and "On 52 pairs" in printed
    assert "x tells about y" in (folder / "diabetes.report.html").read_text("utf-8")


def test_commands(readmes_tables):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4, 40, 2))
    y = 2 * x + rng.normal(0, 0.1, x.shape)
    arrays = {"a": x[0], "b": y[0], "c": x[1], "d": y[2], "new_a": x[3], "new_b": y[3]}
    for name, values in arrays.items():
        np.save(name, values)
    pages.run("docs/commands.md", *QUICK)
    assert {"age", "progression_q0.1"} < set(pd.read_csv("intervals.csv"))
    lengths = [len(pd.read_csv(f"{name}.csv")) for name in ("samples", "twenty", "next")]
    assert lengths == [52 * 100, 390 * 20, 25]
    assert pd.read_csv("filled.csv")["progression"].notna().all()


def test_training(readmes_tables):
    pages.run("docs/training.md")
    rows = fewpair.load("rough.fewpair").conditional(pd.read_csv("test.csv").assign(sex=3))
    assert rows.unseen.all() and rows.sample(100, seed=0).min() >= 0


def test_columns():
    found = pages.run("docs/columns.md")
    assert found["samples"].min() == 0 and (found["samples"] % 1 == 0).all()
    assert found["model"].report["rows"]["pairs"] == 199


def test_python():
    found = pages.run("docs/python.md")
    np.testing.assert_allclose(found["rows"].mean()[:, 0], np.sin([1.0, 3.0]), atol=0.35)
    assert found["above"][0, 0] > 0.5 > found["above"][1, 0]
    assert found["model"].y_categories == {"side": ["above", "below"]}
    assert found["filled"][["response", "side"]].notna().all(axis=None)
    assert found["scores"].min() > 0.8
    assert found["classifier"].score(found["x"], found["dosed"]["side"]) > 0.85


def test_tables():
    logger, analyser, whole = files.logs()
    logger.to_csv("logger.csv", index=False)
    analyser.to_csv("analyser.csv", index=False)
    table = whole[-200:].reset_index(drop=True)[:40].assign(site=range(40), day=1)
    book = table.rename(columns={"raw": "sensor_1", "NO2": "CO"})
    book.assign(CO=book["CO"].mask(book.index == 0, -200)).to_excel("book.xlsx", sheet_name="March")
    table[["site", "day", "raw"]].to_csv("a.csv", index=False)
    table[["site", "day", "NO2"]][::-1].to_csv("b.csv", index=False)
    table.to_csv("data.csv", index=False)
    assert pages.run("docs/tables.md", *QUICK)["total"] == pytest.approx(table["raw"].sum())
    reports = [fewpair.load(f"{name}.fewpair").report for name in ("air", "no2", "m")]
    assert [each["rows"]["pairs"] for each in reports] == [39, 336, 40]


@pytest.mark.system
def test_images(folder):
    rng = np.random.default_rng(0)
    for name in ("twos", "threes", "more-twos", "more-threes", "new-twos"):
        (folder / name).mkdir()
        images = rng.integers(256, size=(12, 8, 8), dtype=np.uint8)
        for at, pixels in enumerate(images):
            Image.fromarray(pixels).save(f"{name}/{at:02}.png")
    np.save("new-twos.npy", images / 255)
    assert pages.run("docs/neural.md", *QUICK)["draws"].shape == (12, 4, 1, 8, 8)
    assert len(list((folder / "results").glob("*.png"))) == 12
