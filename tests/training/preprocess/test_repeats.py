"""Copies count once, replicates stay together, and repeats that are real stay."""

import numpy as np
import pytest

from fewpair.training.preprocess.repeats import samples_of, without_copies
from tests.training.examples import data_of, problem_of


def table_of(kind, rng, rows=40):
    x, site = rng.normal(size=rows), rng.integers(4, size=rows)
    y = x + site + rng.normal(size=rows)
    return {
        "measured": {"x": x, "y": y},
        "rounded": {"x": x.round(1), "x_other": rng.normal(size=rows).round(1), "y": y.round(1)},
        "count y": {"x": x, "y": rng.poisson(np.exp(x))},
        "category x": {"x": np.array(list("abcd"))[site], "y": y},
        "gaps": {"x": x, "x_other": np.where(site == 0, np.nan, site), "y": y},
        "many scores": {f"x{at}": rng.integers(1, 8, rows) for at in range(8)} | {"y": site},
    }[kind]


@pytest.mark.parametrize(
    "kind", ["measured", "rounded", "count y", "category x", "gaps", "many scores"]
)
@pytest.mark.parametrize("copies", [(2, 2), (6, 6), (50, 50), (2, 12), (1, 12)])
def test_copies_count_once(kind, copies):
    rng = np.random.default_rng(0)
    table = table_of(kind, rng)
    rows = rng.permutation(np.arange(40).repeat(rng.integers(copies[0], copies[1] + 1, 40)))
    data = without_copies(data_of({name: cells[rows] for name, cells in table.items()}))
    assert (data.pairs, data.copies) == (40, len(rows) - 40)


def real_repeats(kind, rng, rows):
    site, dose = rng.integers(4, size=rows), rng.integers(1, 6, rows)
    label = np.array(list("abcd"))[site]
    return {
        "scores": {"x": dose, "x_site": label, "y": (dose + rng.integers(-1, 2, rows)).clip(1, 5)},
        "zeros": {"x": label, "y": rng.exponential(size=rows) * (rng.random(rows) < 0.5)},
        "capped": {"x": dose, "y": (dose + rng.normal(size=rows)).clip(max=4.5)},
        "rounded": {"x": dose, "y": (dose + rng.normal(size=rows)).round(1)},
        "ages": {"x": rng.integers(18, 80, rows), "y": rng.random(rows) < 0.1},
        "idle": {"x": (x := rng.exponential(size=rows) * (site > 1)), "y": x * (2 + site / 9)},
    }[kind]


@pytest.mark.parametrize("kind", ["scores", "zeros", "capped", "rounded", "ages", "idle"])
@pytest.mark.parametrize("rows", [30, 100, 1000])
def test_repeats_that_chance_gives_are_kept(kind, rows):
    for seed in range(5):
        table = real_repeats(kind, np.random.default_rng(seed), rows)
        table["y"] = table["y"] * 1.0
        assert without_copies(data_of(table)).pairs >= 0.9 * rows, seed


def test_a_join_leaves_each_categorys_share_of_zeros():
    table = real_repeats("zeros", np.random.default_rng(0), 200)
    data = without_copies(data_of({name: cells.repeat(5) for name, cells in table.items()}))
    assert (data.pairs, (data.y.cells == 0).sum()) == (200, (table["y"] == 0).sum())


@pytest.mark.parametrize("replicates", [2, 6, 15])
@pytest.mark.parametrize(
    ("columns", "jitter", "same_y"),
    [
        (1, 0, False),
        (3, 0, False),
        (3, 0.01, False),
        (20, 0.1, False),
        (1, 0.02, True),
        (3, 0.2, True),
    ],
)
def test_replicates_are_held_out_together(replicates, columns, jitter, same_y):
    rng = np.random.default_rng(0)
    sample = rng.permutation(np.arange(40).repeat(replicates))
    centres = rng.normal(size=(40, columns))
    x = centres[sample] + jitter * rng.normal(size=(len(sample), columns))
    y = (centres[:, 0] + rng.normal(size=40))[sample]
    y += 0 if same_y else 0.05 * rng.normal(size=len(sample))
    folds = problem_of({f"x{at}": cells for at, cells in enumerate(x.T)} | {"y": y}).folds.of_pair
    assert all(len(set(folds[sample == each])) == 1 for each in range(40))
    assert np.bincount(folds).min() >= len(sample) / 8


def test_samples_that_lie_close_by_chance_do_not_hide_the_replicates():
    for seed in range(30):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(40, 3)).repeat(10, axis=0) + rng.normal(0, 0.01, (400, 3))
        data = data_of({f"x{at}": cells for at, cells in enumerate(x.T)} | {"y": x[:, 0]})
        samples = samples_of(data).reshape(40, 10)
        assert (samples == samples[:, :1]).all() and len(set(samples[:, 0])) >= 35, seed


@pytest.mark.parametrize("columns", [1, 2, 10])
def test_separate_rows_are_not_replicates(columns):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(columns, 100))
        y = (x[0] + rng.normal(size=100)).round(seed % 3)
        data = data_of({f"x{at}": cells for at, cells in enumerate(x)} | {"y": y})
        assert len(set(samples_of(data))) >= 95, seed


def test_rounded_readings_that_give_away_their_site_are_not_copies():
    rng = np.random.default_rng(0)
    site = rng.integers(2, size=2000)
    y = (10 * site + rng.normal(size=2000)).round(2)
    assert without_copies(data_of({"x_site": np.array(["a", "b"])[site], "y": y})).copies == 0
