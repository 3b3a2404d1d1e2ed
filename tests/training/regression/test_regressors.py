"""Each regressor learns what it is there for, and no pair sees its own y."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from fewpair.model.file.graph import Graph
from fewpair.model.file.network import Network
from fewpair.training.preprocess import transform_choice
from fewpair.training.regression.blend import blend_weights, hedged_weights
from fewpair.training.regression.choice import regressors_for
from fewpair.training.regression.mean import fit_mean
from fewpair.training.regression.raw_scale import RawScale
from fewpair.training.regression.regressor import Regressor, cross_fit
from fewpair.training.runtime.monitor import Monitor
from fewpair.training.runtime.stages import Stage
from tests.training.examples import columns, problem_of

PAIRS = 80


def problem_with(relation, draw="standard_normal", **options):
    rng = np.random.default_rng(0)
    x = getattr(rng, draw)(size=(280, 3))
    y = relation(x)
    return problem_of(columns(x, y + 0.02 * rng.standard_normal(y.shape), PAIRS), **options)


def error(name, problem):
    fit = cross_fit(regressors_for(problem)[name], problem, problem.sampled_x[:0])
    return np.sqrt(((fit.out_of_fold - problem.expected) ** 2).mean())


@pytest.fixture
def skewed_sums(monkeypatch):
    # As in a wide table, where the pairs don't overrule a transform.
    monkeypatch.setattr(transform_choice, "_MAX_COLUMNS", 0)
    sums = lambda x: np.c_[x[:, 0] + x[:, 1], -x[:, 2] - x[:, 0]]  # noqa: E731
    problem = problem_with(sums, "lognormal", preset="quick")
    assert all(each.transform.bent for each in [*problem.x.columns, *problem.y.columns])
    return problem


@pytest.mark.parametrize("name", ["process", "raw process"])
def test_a_process_learns_a_smooth_curve(name):
    problem = problem_with(lambda x: np.c_[np.sin(2 * x[:, 0]), x[:, 1] + np.cos(x[:, 0])])
    assert error(name, problem) < error("ridge", problem) / 3


def test_the_forest_learns_a_step():
    problem = problem_with(lambda x: np.c_[x[:, 0] > 0, abs(x[:, 0]) > 1])
    assert error("forest", problem) < error("ridge", problem) / 2


def test_the_raw_scale_recovers_a_sum_of_skewed_columns(skewed_sums):
    raw = error("raw ridge", skewed_sums)
    assert raw < error("ridge", skewed_sums) / 4
    assert np.sqrt((fit_mean(skewed_sums).errors(skewed_sums) ** 2).mean()) < 1.2 * raw


@pytest.mark.parametrize("way", ["raw", "transformed"])
def test_the_graph_of_a_raw_scale_computes_the_same(way, skewed_sums):
    scale, graph = RawScale.of(skewed_sums.x, skewed_sums.features), Graph()
    rows = np.r_[skewed_sums.features, 50 * np.eye(3), -50 * np.eye(3)].astype(np.float32)
    emitted = getattr(scale, f"emit_{way}")(graph, graph.input("x", ["row", 3]))
    network = Network(graph.finish({"y": emitted}), {"x": (None, 3)}, {"y": (None, 3)}, "cpu")
    expected = getattr(scale, way)(rows.astype(float))
    np.testing.assert_allclose(network({"x": rows})[0], expected, atol=2e-3, rtol=1e-3)


class Memory(Regressor):
    """Predicts whether it has seen a row, in tuning or in fitting."""

    def __init__(self, seen=()):
        self.seen = seen

    def tuned(self, x, y):
        return Memory(x[:, 0])

    def fit(self, x, y):
        seen = np.r_[self.seen, x[:, 0]]
        return SimpleNamespace(predict=lambda rows: np.isin(rows[:, :1], seen).astype(float))


def test_out_of_fold_predictions_never_saw_their_pair():
    problem = problem_with(lambda x: x[:, :1])
    fit = cross_fit(Memory(), problem, problem.sampled_x[:0])
    assert fit.predictor.predict(problem.sampled_x[:PAIRS]).all() and not fit.out_of_fold.any()


def test_out_of_fold_predictions_are_matched_to_the_unpaired_y_as_new_ones_are():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((2020, 1))
    problem = problem_of(columns(x, x + rng.standard_normal(x.shape), 20), preset="quick")
    moved = problem.transformed + 0.1 * (np.arange(len(problem.transformed)) >= 20)[:, None]
    before, after = fit_mean(problem), fit_mean(replace(problem, transformed=moved))
    paired = problem.sampled_x[:20]
    shift = (after.predict(paired) - before.predict(paired)).mean()
    assert shift > 0.03
    assert (after.out_of_fold - before.out_of_fold).mean() == pytest.approx(shift, rel=0.3)


@pytest.mark.parametrize("weigh", [lambda errors: blend_weights(errors, 1.0), hedged_weights])
def test_weights_go_by_each_columns_precision(weigh):
    errors = np.random.default_rng(0).normal(size=(4000, 2, 3)) * [[1, 2, 90], [6, 3, 90]]
    weights = weigh(errors)
    expected = [np.diag([0.8, 0.2]), np.diag([0.2, 0.8]), np.zeros((2, 2))]
    np.testing.assert_allclose(weights, expected, atol=0.04)
    np.testing.assert_allclose(weights.sum(axis=0), np.eye(2), atol=1e-9)


def test_the_bar_moves_while_the_regressors_run():
    problem, seen, monitor = problem_with(lambda x: x[:, :1]), [], Monitor()
    monitor.progress = lambda progress: seen.append(progress.fraction)
    fit_mean(problem, Stage(monitor, "all"))
    steps = np.diff([0, *seen])
    assert seen[-1] == pytest.approx(1) and steps.min() >= 0 and steps.max() < 0.2
