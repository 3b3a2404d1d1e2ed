"""Each regression learns what it is there for, and its graph computes the same."""

from functools import partial

import numpy as np
import pytest

from fewpair.model.file.graph import Graph
from fewpair.model.file.network import Network
from fewpair.training.starts.blend import blend
from fewpair.training.starts.forest import fit_forest
from fewpair.training.starts.process import ProcessFitter
from fewpair.training.starts.regression import Start, cross_fit
from fewpair.training.starts.ridge import Linear, fit_ridge
from fewpair.training.starts.straight import StraightView
from tests.training.examples import columns, problem_of

PAIRS = 80


def problem_with(relation, draw="standard_normal"):
    rng = np.random.default_rng(0)
    x = getattr(rng, draw)(size=(280, 3))
    y = relation(x)
    return problem_of(columns(x, y + 0.02 * rng.standard_normal(y.shape), PAIRS))


def error(start, problem):
    return np.sqrt(((start.held_out - problem.transformed[:PAIRS]) ** 2).mean())


def assert_graph_agrees(start, problem):
    features = np.r_[problem.features, 50 * np.eye(3), -50 * np.eye(3)].astype(np.float32)
    expected, graph = start.regression.predict(features.astype(float)), Graph()
    content = graph.finish({"y": start.regression.emit(graph, graph.input("x", ["row", 3]))})
    network = Network(content, {"x": (None, 3)}, {"y": (None, expected.shape[1])}, "cpu")
    np.testing.assert_allclose(network({"x": features})[0], expected, atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize("axes", [None, np.array([[0.6, 0.8], [-0.8, 0.6]])])
def test_process_learns_a_smooth_curve_without_storing_a_row(axes):
    problem = problem_with(lambda x: np.c_[np.sin(2 * x[:, 0]), x[:, 1] + np.cos(x[:, 0])])
    fitter = ProcessFitter(problem, np.random.default_rng(0), axes=axes)
    start = cross_fit(fitter, problem)
    assert error(start, problem) < error(cross_fit(fit_ridge, problem), problem) / 3
    assert abs(start.regression.centres[:, None] - problem.features).max(axis=2).min() > 1e-3
    assert_graph_agrees(start, problem)


def test_forest_learns_a_step_without_storing_a_row():
    problem = problem_with(lambda x: np.c_[x[:, 0] > 0, abs(x[:, 0]) > 1])
    start = cross_fit(partial(fit_forest, rng=np.random.default_rng(0)), problem)
    assert error(start, problem) < error(cross_fit(fit_ridge, problem), problem) / 2
    forest = start.regression
    leaves = forest.values @ forest.axes + forest.mean
    assert abs(leaves[:, None] - problem.transformed[:PAIRS]).max(axis=2).min() > 1e-7
    assert not np.isin(forest.thresholds, problem.features).any()
    assert_graph_agrees(start, problem)


def test_straight_view_recovers_a_sum_of_skewed_columns():
    problem = problem_with(lambda x: np.c_[x[:, 0] + x[:, 1], -x[:, 2] - x[:, 0]], "lognormal")
    assert all(each.transform.bent for each in [*problem.x.columns, *problem.y.columns])
    view = StraightView(problem)
    bent, straight = cross_fit(fit_ridge, problem), view.bent(cross_fit(fit_ridge, view.problem))
    assert error(straight, problem) < error(bent, problem) / 4
    blended = blend([bent, straight], problem.transformed[:PAIRS])
    assert error(blended, problem) < 1.2 * error(straight, problem)
    assert_graph_agrees(blended, problem)


def test_held_out_predictions_never_saw_their_pair():
    problem = problem_with(lambda x: x[:, :1])

    def memorise(features, targets):
        class Seen:
            def predict(self, rows):
                return np.isin(rows[:, :1], features).astype(float)

        return Seen()

    assert not cross_fit(memorise, problem).held_out.any()


def test_blend_weighs_each_column_and_drops_a_useless_part():
    rng = np.random.default_rng(0)
    parts = [
        Start(Linear(np.zeros((1, 2)), np.zeros(2)), rng.normal(size=(4000, 2)) * deviations)
        for deviations in ([1, 6], [2, 3], [90, 90])
    ]
    weights = [weight for _, weight in blend(parts, np.zeros((4000, 2))).regression.parts]
    np.testing.assert_allclose(weights, [np.diag([0.8, 0.2]), np.diag([0.2, 0.8])], atol=0.04)
    np.testing.assert_allclose(sum(weights), np.eye(2), atol=1e-9)
