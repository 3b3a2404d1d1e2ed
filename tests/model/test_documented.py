"""docs/model-file.md is enough to use a model: a reader that follows it agrees with the package."""

import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import fewpair
from fewpair.model.columns.relations import Relation
from fewpair.model.file.archive import Archive
from tests.guides.files import counted, instruments
from tests.model.documented import Reader
from tests.model.handmade import BENT, SHIFTED, archive_of, label_column, varied, y_column
from tests.training.planted import rotations

PAGE = (Path(__file__).parents[2] / "docs/model-file.md").read_text("utf-8")
ROWS = {
    "usual": [0.3, "red", 2.0, 1.0],
    "a gap": [-1.0, "blue", None, 1.0],
    "marked as missing": [-200, "blue", 1.0, 1.0],
    "unseen": [None, "never seen", 0.5, None],
    "only unseen": [None, "never seen", None, None],
    "remote": [6.0, "red", 1.0, 1.0],
    "remote with a gap": [6.0, None, None, 1.0],
    "far": [1e4, "red", 1.0, 1.0],
    "blank": [None, None, None, None],
}
FITS = {
    "diagonal": {"preset": "quick", "covariance": "diagonal"},
    "full": {"preset": "quick", "covariance": "full"},
    "published": {"preset": "published"},
}


@pytest.fixture(scope="module", params=FITS)
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def path(kind, tmp_path_factory):
    rng = np.random.default_rng(0)
    x, colour = rng.normal(size=400), rng.choice(["red", "green", "blue"], 400)
    table = {
        "x_plain": x,
        "x_colour": colour,
        "x_gappy": np.where(rng.random(400) < 0.2, np.nan, np.exp(x + rng.normal(size=400))),
        "x_constant": np.ones(400),
        "y_skewed": np.exp(2 * x + (colour == "red") + rng.normal(size=400) / 2),
        "y_count": rng.poisson(8 * np.exp(x / 2)),
        "y_levels": np.digitize(x + rng.normal(size=400), [-1, 0, 1]) * 2.5,
        "y_sign": np.where(x + rng.normal(size=400) > 0, "plus", "minus"),
    }
    options = FITS[kind] | {"steps": 20, "epsilon": 0.5, "gates": 3, "components": 4}
    path = tmp_path_factory.mktemp("documented") / "model.fewpair"
    fewpair.fit(table, x="x_*", y="y_*", missing=-200, **options).save(path)
    return path


def assert_agree(path, row, gaps=True):
    reader, conditional = Reader(path, row), fewpair.load(path).conditional([row])
    ours, theirs = conditional.sample(5000, 0)[0], reader.sample(5000, np.random.default_rng(1))
    assert stats.ks_2samp(ours, theirs, method="asymp").pvalue.min() > 1e-4
    # One is off any levels, and misses any total. The others after it lack a cell each.
    off = np.where(reader.is_label, ours[5], 1.1 * ours[5] + 0.01)
    for y in [*ours[:5], off, *np.where(np.eye(len(off))[: gaps * len(off)], np.nan, ours[6])]:
        assert conditional.log_prob(y[None]) == pytest.approx(reader.log_density(y), 1e-5, 1e-4)
    assert conditional.unfamiliar.item() == reader.unfamiliar


@pytest.mark.parametrize("row", ROWS)
def test_the_reader_gives_the_same_density_and_draws(path, row):
    assert_agree(path, ROWS[row])


def test_the_models_and_rows_reach_every_part_of_the_page(kind, path):
    readers = {name: Reader(path, row) for name, row in ROWS.items()}
    manifest, compact = readers["usual"].manifest, kind != "published"
    [potential] = manifest["distribution"]["potentials"]
    assert (potential["covariance"] == "full") == (kind == "full")
    assert manifest["distribution"]["stretched"] == compact
    skewed, count, levels, sign = manifest["y_columns"]
    assert sign["categories"] == ["minus", "plus"]
    assert [skewed["transform"]["bent"], count["whole"], bool(levels["levels"])] == [compact] * 3
    assert manifest["x_columns"][1]["kind"] == "category"
    assert [readers[name].unfamiliar for name in ("usual", "remote")] == [False, True]
    assert (readers["usual"].fade, readers["far"].fade) == (0, 1)


def test_the_reader_agrees_within_the_fade(path):
    rows = [[each, "green", 1.0, 1.0] for each in np.geomspace(1, 50, 200)]
    row = rows[abs(fewpair.load(path).conditional(rows).encoded.given.fade - 0.5).argmin()]
    assert 0.1 < Reader(path, row).fade < 0.9
    assert_agree(path, row)


@pytest.mark.parametrize("row", [[0.7, -1.1], [None, 0.2], [9.0, 0.0]])
@pytest.mark.parametrize(
    "relation",
    [
        Relation(columns=[1, 2], coefficients=[1, 1], total=4.0, tolerance=0.1),
        Relation(columns=[0, 1, 2], coefficients=[1.8, 1, -1], total=-3.0),
    ],
)
def test_the_reader_agrees_on_several_potentials_spreads_and_relations(tmp_path, row, relation):
    free = y_column("free", transform=BENT.model_copy(update={"knot": 0.5}))
    columns = [free, y_column("part", low=0.0), y_column("rest", low=0.0)]
    archive = archive_of(varied(width=3), epsilon=0.7, y_columns=columns)
    manifest = archive.manifest.model_copy(update={"relations": [relation]})
    (tmp_path / "model.fewpair").write_bytes(Archive(archive.entries, manifest).pack())
    assert_agree(tmp_path / "model.fewpair", row)


@pytest.mark.parametrize("whole", [1, 3])
def test_the_reader_agrees_on_a_relation_among_counts(tmp_path, whole):
    columns = [y_column(f"y{at}", transform=SHIFTED, low=0.0, whole=at < whole) for at in range(3)]
    archive = archive_of(varied(width=3), y_columns=columns)
    relation = Relation(columns=[0, 1, 2], coefficients=[1, 1, -1], total=4.0)
    manifest = archive.manifest.model_copy(update={"relations": [relation]})
    (tmp_path / "model.fewpair").write_bytes(Archive(archive.entries, manifest).pack())
    assert_agree(tmp_path / "model.fewpair", [0.7, -1.1])


@pytest.mark.parametrize("row", [[0.7, -1.1], [9.0, 0.0]])
@pytest.mark.parametrize("numbers", [0, 2])
def test_the_reader_agrees_on_labels_with_numbers_and_alone(tmp_path, row, numbers):
    between = [y_column(f"y{at}") for at in range(numbers)]
    columns = [label_column("first", 3), *between, label_column("last", 2)]
    parts = varied(width=max(1, numbers), sizes=(3, 2))
    (tmp_path / "model.fewpair").write_bytes(archive_of(parts, 0.7, y_columns=columns).pack())
    assert_agree(tmp_path / "model.fewpair", row)


@pytest.mark.parametrize("wide", ["counts", "spectra"])
def test_the_reader_agrees_on_wide_sides_and_times(tmp_path, wide):
    times = np.datetime64("2024-01-01T00") + np.arange(60)
    if wide == "counts":
        cells = counted(60)
        x, y = cells.X.toarray(), np.log1p(cells.obsm["protein"].to_numpy())
    else:
        x, y = instruments(60, 130)
    y = y + np.sin(np.arange(60) * np.pi / 12)[:, None] * (wide == "counts")
    table = dict(enumerate(x.T)) | {"time": times.astype("M8[s]")}
    model = fewpair.fit(paired_x=table, paired_y=y, preset="quick", steps=5)
    model.save(tmp_path / "model.fewpair")
    spec, row = model.manifest, [*x[0].tolist(), 1704103200]
    if wide == "counts":
        assert spec.reduction.total and spec.x_columns[-1].kind == "time"
        row[3] = None
    assert spec.distribution.from_x == (wide == "spectra")
    assert_agree(tmp_path / "model.fewpair", row, gaps=wide == "counts")
    assert_named(tmp_path / "model.fewpair")
    if wide == "counts":
        row[4] += 0.5
        assert Reader(tmp_path / "model.fewpair", row).unfamiliar


@pytest.mark.parametrize(("inputs", "trend"), [(130, "block"), (45, "features")])
def test_the_reader_agrees_on_a_trend_and_unit_length(tmp_path, inputs, trend):
    x, y = rotations(80, (inputs, 140))
    model = fewpair.fit(paired_x=x[1:], paired_y=y[1:], preset="quick", steps=5)
    model.save(tmp_path / "model.fewpair")
    assert model.manifest.distribution.trend == trend and model.manifest.unit_length
    assert_agree(tmp_path / "model.fewpair", x[0].tolist(), gaps=False)
    assert_named(tmp_path / "model.fewpair")


def test_the_page_names_every_entry_and_field(path):
    assert_named(path)


def assert_named(path):
    with zipfile.ZipFile(path) as file:
        words = {Path(name).name for name in file.namelist()}
        manifest = json.loads(file.read("manifest.json")) | {"options": {}, "report": {}}
    words |= set(re.findall(r'"(\w+)":', json.dumps(manifest)))
    assert not {word for word in words if not re.search(rf"\b{word}\b", PAGE)}
