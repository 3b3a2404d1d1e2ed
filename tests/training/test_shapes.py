"""Properties that hold for a column of any shape, scale and size."""

import numpy as np
import pytest
from scipy.stats import skew, truncnorm

from fewpair.model.columns import Outcomes
from fewpair.model.columns.transforms import Transforms
from fewpair.training.preprocess.ranges import shape_y, spread_ties, truncated_normal
from fewpair.training.stats.column_outliers import find_outliers
from fewpair.training.stats.transforms import fit_transform, forward
from tests.training.examples import problem_of

KINDS = {
    "normal": lambda rng, rows: rng.normal(size=rows),
    "lognormal": lambda rng, rows: rng.lognormal(0, 1.5, rows),
    "left-skewed": lambda rng, rows: -rng.exponential(size=rows),
    "counts": lambda rng, rows: rng.negative_binomial(1, 0.1, rows).astype(float),
    "levels": lambda rng, rows: rng.choice([0.0, 1, 3, 5], rows),
    "zeros": lambda rng, rows: rng.exponential(size=rows) * (rng.random(rows) < 0.3),
    "rounded": lambda rng, rows: rng.normal(size=rows).round(1),
    "capped": lambda rng, rows: rng.normal(size=rows).clip(max=0.5),
}
each_kind = pytest.mark.parametrize("kind", KINDS)


def cases(kind):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        yield rng, KINDS[kind](rng, int(rng.choice([40, 300, 3000])))


@each_kind
def test_transform_is_increasing_invertible_and_has_the_stated_jacobian(kind):
    for rng, values in cases(kind):
        values = np.unique(values * 10.0 ** rng.integers(-9, 9))[:, None]
        transforms, step = Transforms([fit_transform(values[:, 0], True)]), 1e-7 * values.std()
        points = transforms.forward(values)
        assert (np.diff(points[:, 0]) > 0).all()
        np.testing.assert_allclose(transforms.inverse(points), values, atol=step)
        slope = (transforms.forward(values + step) - points)[:, 0] / step
        np.testing.assert_allclose(transforms.log_jacobian(values), np.log(slope), atol=1e-3)


@each_kind
def test_spread_ties_decode_to_their_own_values(kind):
    for rng, values in cases(kind):
        each = shape_y(
            "y", values, fit_transform(values, True), values - values.mean(), (None, None)
        )
        points = spread_ties(each, rng.random(len(values)))
        decoded = Outcomes([each.column]).decode(points[:, None])[:, 0]
        np.testing.assert_allclose(decoded, values, atol=0.0501 if kind == "rounded" else 1e-3)
        assert len(np.unique(points)) > 0.9 * len(points)


@each_kind
def test_only_the_planted_cell_is_wild(kind):
    for rng, values in cases(kind):
        assert not find_outliers(values)[0].any()
        values[7] = rng.choice([-1e9, 1e9])
        assert np.flatnonzero(find_outliers(values)[0]).tolist() == [7]


def test_only_a_skewed_column_is_bent():
    rng = np.random.default_rng(0)
    assert not fit_transform(rng.normal(size=500), True).bent
    values = rng.lognormal(size=(500, 1))
    assert abs(skew(Transforms([fit_transform(values[:, 0], True)]).forward(values))) < 0.6


@pytest.mark.parametrize(("low", "high"), [(-np.inf, -1), (0.2, 0.4), (9, np.inf)])
def test_truncated_normal_has_the_right_mean_even_in_a_far_tail(low, high):
    uniform = (np.arange(20_000) + 0.5) / 20_000
    draws = truncated_normal(0.0, 1.0, np.array(low), np.array(high), uniform)
    assert draws.mean() == pytest.approx(truncnorm(low, high).mean(), abs=1e-3)


@pytest.mark.parametrize("rows", [12, 30, 1000])
@pytest.mark.parametrize(("least", "decades"), [(1, 6), (1e-12, 3), (-5, 4), (1e3, 20)])
@pytest.mark.parametrize("zeros", [0, 0.2])
def test_a_column_that_spans_decades_is_logarithmic(rows, least, decades, zeros):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        values = least * 10 ** (decades * (np.arange(rows) + rng.random(rows)) / rows)
        transform = fit_transform(np.r_[values, np.zeros(int(zeros * rows))], True)
        steps = np.diff(forward(transform, least * 10 ** (decades * np.linspace(0.15, 1, 6))))
        np.testing.assert_allclose(steps, steps[-1], rtol=0.1, err_msg=f"{seed}")


@pytest.mark.parametrize("rows", [25, 300])
@pytest.mark.parametrize(
    ("kind", "x_bent", "y_bent"),
    [("line", False, False), ("growth", False, True), ("power", True, True)],
)
def test_the_pairs_choose_the_scales_on_which_they_are_straight(rows, kind, x_bent, y_bent):
    rng = np.random.default_rng(0)
    even, skewed = rng.uniform(1, 3, rows), rng.lognormal(0, 1.5, rows)
    noise = rng.normal(0, 0.01, rows)
    x, y = {
        "line": (skewed, 5 + 2 * skewed + noise),
        "growth": (even, np.exp(even + noise)),
        "power": (skewed, skewed**2 * np.exp(30 * noise)),
    }[kind]
    problem = problem_of({"x": x, "y": y})
    assert problem.x.columns[0].transform.bent == x_bent
    assert problem.y.columns[0].transform.bent == y_bent
