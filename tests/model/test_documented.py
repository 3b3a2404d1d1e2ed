"""docs/model-file.md is enough to use a model: a reader that follows it agrees with the package."""

import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import fewpair
from tests.model.documented import Reader

PAGE = (Path(__file__).parents[2] / "docs/model-file.md").read_text("utf-8")
ROWS = [
    [0.3, "red", 2.0, 1.0],
    [-1.0, "blue", None, 1.0],
    [None, "never seen", 0.5, None],
    [9.0, "red", 1.0, 1.0],
    [None, None, None, None],
]


@pytest.fixture(scope="module", params=["quick", "published"])
def path(request, tmp_path_factory):
    rng = np.random.default_rng(0)
    x, colour = rng.normal(size=400), rng.choice(["red", "green", "blue"], 400)
    table = {
        "x_plain": x,
        "x_colour": colour,
        "x_gappy": np.where(rng.random(400) < 0.2, np.nan, np.exp(x + rng.normal(size=400))),
        "x_constant": np.ones(400),
        "y_skewed": np.exp(x + (colour == "red") + rng.normal(size=400) / 2),
        "y_count": rng.poisson(8 * np.exp(x / 2)),
        "y_levels": np.digitize(x + rng.normal(size=400), [-1, 0, 1]) * 2.5,
    }
    options = {"preset": request.param, "steps": 20, "epsilon": 0.5, "gates": 3, "components": 4}
    path = tmp_path_factory.mktemp("documented") / "model.fewpair"
    fewpair.fit(table, x="x_*", y="y_*", **options).save(path)
    return path


@pytest.mark.parametrize("row", ROWS)
def test_the_reader_gives_the_same_density_and_draws(path, row):
    reader, conditional = Reader(path, row), fewpair.load(path).conditional([row])
    ours, theirs = conditional.sample(5000, 0)[0], reader.sample(5000, np.random.default_rng(1))
    assert stats.ks_2samp(ours, theirs, method="asymp").pvalue.min() > 1e-4
    for y in ours[:5]:
        assert conditional.log_prob([y]) == pytest.approx(np.log(reader.density(y)), abs=1e-4)


def test_the_page_names_every_entry_and_field(path):
    with zipfile.ZipFile(path) as file:
        words = {Path(name).name for name in file.namelist()}
        manifest = json.loads(file.read("manifest.json")) | {"options": {}, "report": {}}
    words |= set(re.findall(r'"(\w+)":', json.dumps(manifest)))
    assert not {word for word in words if not re.search(rf"\b{word}\b", PAGE)}
