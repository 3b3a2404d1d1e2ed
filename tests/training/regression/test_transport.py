"""The entropic plan, and the regressors that come from it."""

from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.optimize import linear_sum_assignment, minimize
from scipy.special import logsumexp, softmax
from sklearn.linear_model import RidgeCV

import fewpair
from fewpair.model.model import read
from fewpair.training.regression.transport import Alignment, PlanMean, polar, unpaired_y
from fewpair.training.stats.scores import score
from fewpair.training.stats.sinkhorn import sinkhorn
from tests.training.planted import rotations, top1

QUICK = {"preset": "quick", "steps": 10}


@pytest.mark.parametrize("library", [np, torch])
def test_sinkhorn_gives_the_plan_of_the_duals_optimum(library):
    scores = 3 * np.random.default_rng(0).standard_normal((7, 5))
    dual = minimize(
        lambda f: logsumexp(scores + f, axis=1).mean() - f.mean(), np.zeros(5), tol=1e-9
    )
    expected = softmax(scores + dual.x, axis=1)
    plan = sinkhorn(library.asarray(scores.copy()), 500, library)
    found = plan.barycentres(library.asarray(np.eye(5)))
    np.testing.assert_allclose(found, expected, atol=1e-5)
    np.testing.assert_allclose(softmax(scores + np.asarray(plan.potential), 1), expected, atol=1e-5)


def test_a_sharp_plan_is_the_best_assignment():
    scores = np.random.default_rng(1).random((8, 8))
    plan = sinkhorn((300 * scores).astype(np.float32), 2000).barycentres(np.eye(8))
    assert plan.argmax(axis=1).tolist() == linear_sum_assignment(-scores)[1].tolist()


def test_the_polar_factor_leaves_out_null_directions():
    rng = np.random.default_rng(0)
    found = polar(rng.standard_normal((6, 2)) @ rng.standard_normal((2, 5)))
    np.testing.assert_allclose(np.linalg.svdvals(found), [1, 1, 0, 0, 0], atol=1e-9)


def test_the_plans_mean_finds_a_curve_from_three_pairs():
    x = np.linspace(-1, 1, 1000)[:, None]
    paired, asked = np.array([[-0.7], [0.1], [0.8]]), np.linspace(-0.8, 0.8, 9)[:, None]
    fitted = PlanMean(x, x + x**3).fit(paired, 5 * paired)
    np.testing.assert_allclose(fitted.predict(asked), asked + asked**3, atol=0.12)


def test_torch_gives_the_same_alignment_as_numpy():
    x, y = rotations(620, (30, 50), rank=20)
    alignment = Alignment.of(x[20:320], y[320:], 0)
    ours, theirs = (replace(alignment, device=e).fit(x[:20], y[:20]) for e in (None, "cpu"))
    np.testing.assert_allclose(ours.weights, theirs.weights, atol=2e-3)


@cache
def planted(widths, related=True):
    x, y = rotations(1915, widths)
    others = y if related else rotations(1915, widths, seed=1)[1]
    unpaired = {"unpaired_x": x[15:815], "unpaired_y": others[815:1615]}
    model = fewpair.fit(paired_x=x[:8], paired_y=y[:8], **unpaired)
    ridge = RidgeCV(np.logspace(-3, 3, 13)).fit(x[:8], y[:8]).predict(x[1615:])
    return read(model.archive.pack()), x[1615:], y[1615:], ridge


@pytest.mark.slow
@pytest.mark.parametrize("widths", [(140, 160), (140, 48), (48, 160), (48, 40)])
def test_a_rotation_is_recovered_from_pairs_that_do_not_span_it(widths):
    model, x, y, ridge = planted(widths)
    given = model.conditional(x)
    assert top1(ridge, y) < 0.3 and top1(given.mean(), y) > 0.8
    low, high = given.quantiles([0.05, 0.95]).swapaxes(0, 1)
    assert ((low < y) & (y < high)).mean() > 0.86
    np.testing.assert_allclose(np.linalg.norm(given.sample(3, 0), axis=2), 1)
    gain = model.report["unpaired_gain"]
    assert gain["energy"] > 0.2 and gain["nll"] > 3 * gain["nll_error"]


@pytest.mark.slow
def test_a_wide_ys_intervals_are_no_wider_than_they_need_be():
    model, x, y, _ = planted((140, 160))
    low, high = model.conditional(x).quantiles([0.05, 0.95]).swapaxes(0, 1)
    assert ((low < y) & (y < high)).mean() < 0.97


@pytest.mark.slow
def test_the_report_gives_held_out_retrieval():
    found = planted((140, 160))[0].report["retrieval"]
    assert found["top1"] > 0.7 and found["pairs_alone"] < 0.3 and found["candidates"] > 800


@pytest.mark.slow
def test_the_mean_is_that_of_the_summary_and_points_as_the_draws_do():
    model, x, _, _ = planted((140, 160))
    x = np.r_[x[:3], 30 * x[3:4], [np.where(np.arange(140) < 2, np.nan, x[4])], [x[5] * np.nan]]
    given = model.conditional(x)
    assert given.unfamiliar.tolist() == [False] * 3 + [True, False, True]
    np.testing.assert_allclose(given.mean(), given.summary().mean, atol=1e-6)
    # Draws are rescaled to length 1, which keeps their direction.
    drawn, mean = given.sample(2000, 0).mean(axis=1)[:3], given.mean()[:3]
    lengths = np.linalg.norm(drawn, axis=1) * np.linalg.norm(mean, axis=1)
    assert (np.vecdot(drawn, mean) / lengths > 0.999).all()


@pytest.mark.slow
def test_unpaired_rows_of_another_shape_do_no_harm_and_get_no_false_credit():
    model, x, y, ridge = planted((140, 160), related=False)
    errors = [np.square(each - y).mean() for each in (model.conditional(x).mean(), ridge)]
    assert errors[0] < 1.05 * errors[1]
    # They still show where y's centre is, so the claim is held to the gain on new rows.
    paired_x, paired_y = (each[:8] for each in rotations(1915, (140, 160)))
    alone = fewpair.fit(paired_x=paired_x, paired_y=paired_y)
    ours, theirs = (score(m.conditional(x).sample(40, 0), y, None).energy for m in (model, alone))
    assert model.report["unpaired_gain"]["energy"] < max(1 - ours / theirs, 0) + 0.03


def test_a_line_gains_nothing_from_noise_with_no_unpaired_rows():
    # Centred on all the pairs, a held-out one would be minus the sum of the others on both sides.
    x, y = np.random.default_rng(0).standard_normal((2, 20, 200))
    report = fewpair.fit(paired_x=x, paired_y=y[:, :150], **QUICK).report
    assert not report["skill"]["learned"] and report["skill"]["gain"] < 0.02


def test_a_wide_mean_has_the_full_rank():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((500, 130))
    mean = x @ rng.standard_normal((130, 150)) / 11 + 1e6
    y = mean + 0.1 * rng.standard_normal(mean.shape)
    given = fewpair.fit(paired_x=x[:400], paired_y=y[:400], **QUICK).conditional(x[400:])
    assert (given.mean() - mean[400:]).std() < 0.12
    assert 0.8 < ((y[400:] - given.mean()) / given.std()).std() < 1.1


@pytest.mark.parametrize("width", [2, 5])
def test_directions_keep_their_length_in_every_answer(width):
    x, y = rotations(200, (4, width), rank=2)
    model = fewpair.fit(paired_x=x[:60], paired_y=y[:60], unpaired_y=y[60:], **QUICK)
    known = np.where(np.arange(width) == 0, y[:4], np.nan)
    for given in (model.conditional(x[:4]), model.conditional(x[:4], known=known)):
        draws = given.sample(4000, 0)
        np.testing.assert_allclose(np.linalg.norm(draws, axis=2), 1)
        np.testing.assert_allclose(given.mean(), draws.mean(axis=1), atol=0.05)
    assert (draws[..., 0] == y[:4, :1]).all()


@pytest.mark.parametrize("constant", [False, True])
def test_length_1_gives_way_to_bounds_and_constants(constant):
    angles = np.random.default_rng(0).uniform(0.5, 1, 80)
    y = np.c_[np.cos(angles), np.sin(angles)]
    y, bounds = (np.c_[0.8 * y, np.full(80, 0.6)], {}) if constant else (y, {"0": (0.54, 0.88)})
    model = fewpair.fit(paired_x=angles.round(1), paired_y=y, bounds=bounds, **QUICK)
    draws = model.conditional([[1.0]]).sample(3000, 0)[0]
    assert (draws[:, 2] == 0.6).all() if constant else (abs(draws[:, 0] - 0.71) < 0.1701).all()


@cache
def low_rank():
    rng = np.random.default_rng(0)
    factors = rng.standard_normal((600, 6))
    x, y = (factors @ rng.normal(0, 0.4, (6, n)) + rng.normal(0, 0.3, (600, n)) for n in (140, 135))
    unpaired = {"unpaired_x": x[20:260], "unpaired_y": y[260:500]}
    return fewpair.fit(paired_x=x[:20], paired_y=y[:20], **unpaired, **QUICK), x[500:], y[500:]


def test_the_line_adds_no_noise_beyond_a_low_rank():
    model, x, y = low_rank()
    _, beyond = model.distribution.low_rank.split(
        model.outcomes.encode(y - model.conditional(x).mean() + y.mean(axis=0))
    )
    _, blind = model.distribution.low_rank.split(model.outcomes.encode(y))
    assert beyond.mean() < 1.05 * blind.mean()


def test_an_answer_does_not_change_with_the_callers_array():
    model, x, _ = low_rank()
    given = model.conditional(buffer := x.copy())
    buffer[:] = 0
    np.testing.assert_array_equal(given.mean(), model.conditional(x).mean())


def test_copies_of_a_pairs_y_are_not_transported():
    y = np.random.default_rng(0).standard_normal((100, 30))
    rows = np.r_[y, y[:10], y[:20].astype(np.float32)]
    found = unpaired_y(SimpleNamespace(transformed=rows, pairs=20))
    np.testing.assert_array_equal(found, y[20:])


def test_a_constant_wide_x_is_refused():
    with pytest.raises(fewpair.InputError, match="every x column is constant"):
        fewpair.fit(paired_x=np.ones((20, 140)), paired_y=np.arange(20.0), **QUICK)
