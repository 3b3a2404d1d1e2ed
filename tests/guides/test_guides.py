"""Every command and example of each guide, as it is written there."""

import re
import sys
from types import SimpleNamespace

import anndata
import numpy as np
import pandas as pd
import pytest

from tests.guides import files, pages

pytestmark = pytest.mark.slow

GUIDES = pages.ROOT / "docs" / "guides"


@pytest.fixture
def follow(monkeypatch, tmp_path):
    """Runs a guide among its files, and gives the variables of its Python."""
    monkeypatch.chdir(tmp_path)

    def run(name):
        getattr(files, name)()
        page = GUIDES / f"{name}.md"
        assert {kind for kind, _ in pages.examples(page)} <= {"python", "fewpair"}
        return pages.run(page)

    return run


def test_each_guide_has_a_test():
    assert all(f"test_{each.stem}" in globals() for each in GUIDES.glob("*.md"))


def test_sensors(follow, capsys):
    follow("sensors")
    later = slice(14 * 24, None)
    found, truth = pd.read_csv("calibrated.csv")[later], files.ozone()["Value"][::60]
    assert found["Time"].tolist() == [f"{each}-05:00" for each in truth.index[later]]
    # Without the hour, the error would be 4.4 times the noise, and from one minute of each 3.2.
    errors = found["Value_mean"].to_numpy() - truth[later].to_numpy()
    assert np.sqrt((errors**2).mean()) < 1.1 * np.hypot(files.NOISE, 3 / np.sqrt(60))
    days = pd.read_csv("daily.csv").query("quantity == 'mean Value'")[14:]
    means = truth[later].to_numpy().reshape(-1, 24).mean(axis=1)
    assert ((days["low"] < means) & (means < days["high"])).mean() > 0.75
    assert (days["high"] - days["low"]).median() < 1.5 * 3.29 * files.NOISE / np.sqrt(24)
    printed = capsys.readouterr().out
    assert "336 rows matched" in printed and re.search(
        r"On 200 pairs.*\n  Value: RMSE 1\.[01]", printed
    )


def test_spectra(follow):
    found, (field, master) = follow("spectra"), files.instruments()
    by_difference = field + (master - field)[:20].mean(axis=0)
    errors = [(each - master)[20:].std() for each in (np.load("transferred.npy"), by_difference)]
    assert errors[0] < 1.02 * errors[1]
    moisture = 0.01 * master.sum(axis=1)
    assert ((found["low"] < moisture) & (moisture < found["high"])).mean() > 0.7


def test_cells(follow):
    cells, truth = follow("cells")["cells"], files.counted()[60:]
    found = anndata.read_h5ad("predicted.h5ad")
    assert found.obs_names.tolist() == truth.obs_names.tolist()
    assert (
        found.obs["cell_type_label"].astype(str) == truth.obs["cell_type"].astype(str)
    ).mean() > 0.95
    assert np.corrcoef(found.obsm["protein_mean"]["CD3"], truth.obsm["protein"]["CD3"])[0, 1] > 0.95
    assert found.obs["unfamiliar"].mean() < 0.05
    np.testing.assert_allclose(cells.obs["cell_type_p_B"], found.obs["cell_type_p_B"], atol=1e-5)


def test_embeddings(follow, monkeypatch):
    # Stand-ins, since the real encoders are a large download.
    modules = {"sentence_transformers": {"SentenceTransformer": files.text_encoder}}
    for name, members in (modules | {"transformers": {"pipeline": files.image_encoder}}).items():
        monkeypatch.setitem(sys.modules, name, SimpleNamespace(**members))
    variables = follow("embeddings")
    assert (variables["found"] == np.arange(25, 525)).mean() > 0.9
    assert ((variables["chances"][:, 0] > 0.5) == (files.VECTORS[0][:200, 0] > 0)).mean() > 0.7


def test_labels(follow, capsys):
    follow("labels")
    [found] = pd.read_csv("overall.csv").to_dict("records")
    assert found["low"] < 0.3 < found["high"] < 0.39
    assert found["high"] - found["low"] < 0.8 * (found["pairs_high"] - found["pairs_low"])
    assert "\nlamp,share gold=complaint," in capsys.readouterr().out


def test_surveys(follow):
    variables = follow("surveys")
    completed, [slope] = variables["completed"], variables["slope"].to_dict("records")
    assert slope["low"] < 0.7 < slope["high"]
    assert pd.read_csv("figures.csv")["error"].gt(0).tolist() == [True] * 6
    assert len(completed) == 20 * 120 and completed.notna().all(axis=None)
    assert np.corrcoef(completed["income"], completed["spending"])[0, 1] > 0.75
