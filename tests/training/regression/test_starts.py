"""Each regression learns what it is there for."""

import numpy as np
import pytest

from fewpair.model.file.graph import Graph
from fewpair.model.file.network import Network
from fewpair.training.preprocess import straightness
from fewpair.training.regression.blend import blend
from fewpair.training.regression.choice import fit_starts
from fewpair.training.regression.forest import forest_start
from fewpair.training.regression.process import process_start
from fewpair.training.regression.start import Examples, Start, cross_fit
from fewpair.training.regression.straight import Bends, StraightView
from fewpair.training.runtime.monitor import Monitor
from fewpair.training.runtime.stages import Stage
from fewpair.training.stats.ridge import fit_ridge
from tests.training.examples import columns, problem_of

PAIRS = 80


def problem_with(relation, draw="standard_normal"):
    rng = np.random.default_rng(0)
    x = getattr(rng, draw)(size=(280, 3))
    y = relation(x)
    return problem_of(columns(x, y + 0.02 * rng.standard_normal(y.shape), PAIRS))


def examples_of(problem):
    folds, lone = problem.held_out, np.zeros(PAIRS, bool)
    rows = problem.features.astype(float)
    return Examples(rows, problem.expected, folds.blocks, folds.samples, lone)


def ridge(examples):
    return cross_fit(lambda x, y, _: fit_ridge(x, y), examples)


def error(start, examples):
    return np.sqrt(((start.held_out - examples.u) ** 2).mean())


@pytest.fixture
def skewed_sums(monkeypatch):
    # As in a wide table, where the pairs don't overrule a bend.
    monkeypatch.setattr(straightness, "_MAX_COLUMNS", 0)
    problem = problem_with(lambda x: np.c_[x[:, 0] + x[:, 1], -x[:, 2] - x[:, 0]], "lognormal")
    assert all(each.transform.bent for each in [*problem.x.columns, *problem.y.columns])
    bends = Bends.of(problem.x, problem.features), Bends.of(problem.y, problem.transformed)
    return examples_of(problem), StraightView(*bends)


@pytest.mark.parametrize("axes", [None, np.array([[0.6, 0.8], [-0.8, 0.6]])])
def test_process_learns_a_smooth_curve(axes):
    problem = problem_with(lambda x: np.c_[np.sin(2 * x[:, 0]), x[:, 1] + np.cos(x[:, 0])])
    examples = examples_of(problem)
    assert error(process_start(examples, 0, axes=axes), examples) < (
        error(ridge(examples), examples) / 3
    )


def test_forest_learns_a_step():
    examples = examples_of(problem_with(lambda x: np.c_[x[:, 0] > 0, abs(x[:, 0]) > 1]))
    assert error(forest_start(examples, 0), examples) < error(ridge(examples), examples) / 2


def test_straight_view_recovers_a_sum_of_skewed_columns(skewed_sums):
    examples, view = skewed_sums
    bent, straight = ridge(examples), view.bent(ridge(view.straight(examples)))
    assert error(straight, examples) < error(bent, examples) / 4
    assert error(blend([bent, straight], examples.u), examples) < 1.2 * error(straight, examples)


@pytest.mark.parametrize("way", ["undo", "redo"])
def test_the_graph_of_a_bend_computes_the_same(way, skewed_sums):
    (examples, view), graph = skewed_sums, Graph()
    rows = np.r_[examples.asked, 50 * np.eye(3), -50 * np.eye(3)].astype(np.float32)
    emitted = getattr(view.x, f"emit_{way}")(graph, graph.input("x", ["row", 3]))
    network = Network(graph.finish({"y": emitted}), {"x": (None, 3)}, {"y": (None, 3)}, "cpu")
    expected = getattr(view.x, way)(rows.astype(float))
    np.testing.assert_allclose(network({"x": rows})[0], expected, atol=2e-3, rtol=1e-3)


def test_held_out_predictions_never_saw_their_pair():
    def memorise(x, y, block):
        return lambda rows: np.isin(rows[:, :1], x).astype(float)

    start = cross_fit(memorise, examples_of(problem_with(lambda x: x[:, :1])))
    assert start.predicted[:PAIRS].all() and not start.held_out.any()


def test_blend_weighs_each_column_and_drops_a_useless_part():
    rng = np.random.default_rng(0)
    # Each part predicts its own two rows of an identity, so the blend predicts their weights.
    parts = [
        Start(rng.normal(size=(4000, 2)) * deviations, np.eye(6)[:, 2 * at : 2 * at + 2])
        for at, deviations in enumerate(([1, 6], [2, 3], [90, 90]))
    ]
    *weights, useless = blend(parts, np.zeros((4000, 2))).predicted.reshape(3, 2, 2)
    np.testing.assert_allclose(weights, [np.diag([0.8, 0.2]), np.diag([0.2, 0.8])], atol=0.04)
    np.testing.assert_allclose(sum(weights), np.eye(2), atol=1e-9)
    assert not useless.any()


@pytest.mark.parametrize("regression", ["forest", "process"])
def test_the_bar_moves_while_a_regression_runs(regression):
    problem, seen, monitor = problem_with(lambda x: x[:, :1]), [], Monitor()
    monitor.progress = lambda progress: seen.append(progress.fraction)
    fit_starts(problem, problem.features.astype(float), [regression], 0, Stage(monitor, "all"))
    steps = np.diff([0, *seen])
    assert seen[-1] == pytest.approx(1) and steps.min() >= 0 and steps.max() < 0.2
