import base64
import io
import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from fewpair.model.errors import InputError
from fewpair.training import swiss_roll
from fewpair.training.data.options import Options
from fewpair.training.data.rows import read_data
from fewpair.training.data.selection import from_sides
from fewpair.training.export.solution import ExportError
from fewpair.training.fit import fit
from fewpair.training.neural import export, solve
from fewpair.training.report.page import render
from fewpair.training.runtime.monitor import Monitor
from fewpair.training.tables import table_from


def fitted(x, y, pairs, monitor=None, **options):
    options = Options(**{"method": "neural", "steps": 25, "batch_size": 16} | options)
    sides = [x[:pairs], y[:pairs], *([x[pairs:], y[pairs:][::-1]] if len(x) > pairs else [])]
    selection = from_sides(*(table_from(side, name="side") for side in sides))
    return fit(read_data(selection, options), options, monitor)


def draws(result, x, n=1):
    return result.model.conditional(x.reshape(len(x), -1)).sample(n, seed=0)


def bars(rows, seed):
    """A grey bar's height says which channel of a larger image has a bar, somewhere."""
    rng = np.random.default_rng(seed)
    kinds, places = rng.integers(3, size=rows), rng.integers(9, size=rows)
    x, y = rng.uniform(0, 0.1, (rows, 1, 6, 5)), np.zeros((rows, 3, 7, 10))
    for row, (kind, place) in enumerate(zip(kinds, places, strict=True)):
        x[row, 0, 2 * kind] = y[row, kind, :, place : place + 2] = rng.uniform(0.8, 1)
    return x, y, kinds


def linear(rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((rows, 3))
    mean = x[:, :2] @ [[2.0, 0.0], [1.0, -1.0]] + 100
    return x, mean + 0.3 * rng.standard_normal((rows, 2)), mean


@pytest.fixture(scope="module")
def images():
    return fitted(*bars(300, 0)[:2], 40, steps=50)


def test_it_translates_between_images_of_different_sizes(images):
    x, _, kinds = bars(50, 1)
    drawn = draws(images, x).reshape(50, *images.model.y_shape)
    assert (drawn.sum(axis=(2, 3)).argmax(axis=1) == kinds).mean() > 0.9
    assert len(set(drawn.sum(axis=(1, 2)).argmax(axis=1))) > 4
    assert 0 <= drawn.min() < drawn.max() <= 1


def test_an_image_out_of_range_is_unfamiliar(images):
    x = bars(2, 1)[0].reshape(2, -1) * [[1], [255]]
    assert images.model.conditional(x).unfamiliar.tolist() == [False, True]


def test_the_report_shows_a_grid_and_no_pixel_columns(images):
    page = render(images)
    (encoded,) = re.findall(r'src="data:image/png;base64,([^"]+)"', page)
    grid = np.asarray(Image.open(io.BytesIO(base64.b64decode(encoded))))
    assert grid.shape[0] == 8 * (7 + 2) * images.grid.zoom
    assert "Each y column" not in page
    assert not images.report.columns


def test_it_is_served_without_torch(images, tmp_path):
    images.model.save(tmp_path / "m.fewpair")
    code = (
        "import sys, fewpair; drawn = fewpair.load(sys.argv[1]).conditional([[0.1] * 30])"
        ".sample(2, 0); print(drawn.sum(), 'torch' in sys.modules)"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", code, tmp_path / "m.fewpair"], text=True
    )
    total, has_torch = output.split()
    assert float(total) == pytest.approx(draws(images, np.full((1, 30), 0.1), 2).sum(), rel=1e-4)
    assert has_torch == "False"


@pytest.mark.parametrize("data", [bars, linear])
def test_the_exported_sampler_gives_the_torch_ones_draws_from_the_same_noise(data, monkeypatch):
    compared = []
    monkeypatch.setattr(solve, "compare", lambda *given: compared.append(given))
    fitted(*data(90, 0)[:2], 30, steps=5)
    trained, served, features = compared[0]
    monkeypatch.setattr(export, "_TOLERANCE", 1e-4)
    export.compare(trained, served, features)
    trained.potential[-1].weight.data += 0.1
    with pytest.raises(ExportError):
        export.compare(trained, served, features)


def test_a_linear_gaussian_problem_recovers_its_answer():
    result = fitted(*linear(1000, 0)[:2], 150, steps=100, batch_size=64, components=2)
    x, _, mean = linear(40, 1)
    summary = result.model.conditional(x).summary()
    assert abs(summary.mean - mean).mean() < 0.1
    assert summary.std.mean() == pytest.approx(0.3, rel=0.25)
    assert "Each y column" in render(result)


@pytest.mark.slow
def test_it_finds_both_modes_of_the_swiss_roll():
    rng = np.random.default_rng(0)
    x, y = swiss_roll.draw_pairs(128, rng)
    x, y = np.r_[x, swiss_roll.draw_x(1000, rng)], np.r_[y, swiss_roll.draw_y(1000, rng)]
    new = np.array([[1.3, 0], [0, 1.3], [-1.3, 0], [0, -1.3]])
    drawn = draws(fitted(x, y, 128, steps=200), new, 300)
    along = (drawn * np.c_[-new[:, 1], new[:, 0]][:, None] / 1.3).sum(axis=2)
    assert min((along > 0.6).mean(axis=1).min(), (along < -0.6).mean(axis=1).min()) > 0.1
    # A model that ignored x would have half of its draws nearer to this axis than to the other.
    assert (along**2 > np.square(drawn).sum(axis=2) / 2).mean() > 0.7


@pytest.mark.parametrize("order", [1, -1])
def test_one_side_may_be_a_table_and_three_pairs_are_enough_to_train(order):
    x, y = (linear(3, 0)[0], bars(3, 0)[1])[::order]
    result = fitted(x, y, 3, steps=2)
    assert np.isfinite(draws(result, x)).all()
    assert "Only 3 pairs" in " ".join(result.report.warnings)


def test_a_wild_cell_sets_its_pair_aside_and_the_images_keep_their_rows():
    x, _, kinds = bars(120, 0)
    y = kinds + np.random.default_rng(0).normal(0, 0.05, 120)
    y[0] = 1e9
    result = fitted(x, y[:, None], 40, steps=2)
    new, _, kinds = bars(30, 1)
    assert result.report.rows.pairs == 39
    assert np.median(abs(draws(result, new)[:, 0, 0] - kinds)) < 0.2


def test_the_file_holds_no_training_row():
    x, y, _ = bars(12, 0)
    y = np.random.default_rng(0).random(y.shape)
    archive = fitted(x, y, 12, steps=1).model.archive
    centre, axes = (
        archive.array(f"start/{n}.npy", s) for n, s in [("centre", (None,)), ("axes", (None, None))]
    )
    centred = 2 * y.reshape(12, -1) - 1 - centre
    lost = np.linalg.norm(centred - centred @ axes.T @ axes, axis=1)
    assert (lost > 0.3 * np.linalg.norm(centred, axis=1)).all()


def test_images_that_never_vary_come_back_as_they_are():
    x = linear(20, 0)[0]
    result = fitted(x, np.full((20, 1, 4, 4), 0.25), 10, steps=5)
    np.testing.assert_allclose(draws(result, x), 0.25, atol=0.05)


def test_pixels_out_of_range_are_refused():
    x, y, _ = bars(5, 0)
    with pytest.raises(InputError, match=r"side, index 0 has a pixel of .* floats in \[0, 1\]"):
        fitted(x, y * 255, 5)


class Interrupted(Monitor):
    interval = 0.0

    def __init__(self, saved, stop_after):
        self.saved, self.stop_after, self.seen = saved, stop_after, []

    def progress(self, progress):
        self.seen.append(progress)

    def save(self, name, content):
        self.saved[name] = content
        if name == self.stop_after:
            raise KeyboardInterrupt

    def load(self, name):
        return self.saved.get(name)


def test_a_resumed_fit_gives_the_same_model():
    x, y, _ = linear(100, 0)
    saved = {}
    for stage in ("cost", "langevin"):
        with pytest.raises(KeyboardInterrupt):
            fitted(x, y, 40, Interrupted(saved, stage), steps=70)
    monitor = Interrupted(saved, None)
    resumed = fitted(x, y, 40, monitor, steps=70)
    assert resumed.model.archive.pack() == fitted(x, y, 40, steps=70).model.archive.pack()
    assert sum(each.stage == "langevin" for each in monitor.seen) == 1 + 20
    fractions = [each.fraction for each in monitor.seen]
    assert fractions == sorted(fractions)


def test_a_diverging_run_is_rolled_back_or_fails_with_a_reason(monkeypatch):
    x, y, _ = linear(100, 0)
    result = fitted(x, y, 40, potential_learning_rate=1)
    assert "rolled back" in result.report.warnings[0]
    assert draws(result, x).std() == pytest.approx(y.std(), rel=0.3)
    chain = solve._chain
    monkeypatch.setattr(
        solve, "_chain", lambda *given: chain(*given).model_copy(update={"noise": 3.0})
    )
    with pytest.raises(InputError, match="training diverged"):
        fitted(x, y, 40)
