"""A hand-made neural model whose answer is known: no cost but the tilt, and f = −‖y‖²/2."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from fewpair.model.columns import NumberColumn, Transform
from fewpair.model.errors import ModelFileError, UnsupportedError
from fewpair.model.file.archive import Archive, array_bytes
from fewpair.model.file.graph import Graph
from fewpair.model.file.manifest import Chain, Manifest, NeuralSpec, PosteriorSpec
from fewpair.model.model import Model, read
from fewpair.model.neural.proposal import Proposal, ProposalParameters
from tests.model.handmade import THRESHOLDS, posterior_of

PLAIN = Transform(centre=0, scale=1)


def graph_of(inputs, outputs):
    graph = Graph()
    names = [graph.input(name, ["row", 1]) for name in inputs]
    return graph.finish(outputs(graph, *names))


def archive(**chain):
    """y | x is N(x / 2, 1 / 2), both at the start and under the dynamics."""
    chain = {
        "candidates": 4,
        "steps": 10,
        "step_size": 0.01,
        "noise": 0.02**0.5,
        "bound": 50,
    } | chain
    manifest = Manifest(
        x_columns=[NumberColumn(name="x", transform=PLAIN, span=(-5, 5))],
        y_columns=[NumberColumn(name="y", transform=PLAIN)],
        posterior=PosteriorSpec(basis=1, **THRESHOLDS),
        distribution=NeuralSpec(chain=Chain(**chain), components=1, axes=1, targets=1, embedding=1),
    )
    start = ProposalParameters([0.0], [[1.0]], [0.0], [[0.0]], [[[1.0]]], [[1.0]])
    entries = {f"start/{name}.npy": array_bytes(value) for name, value in vars(start).items()}
    entries["factors.npy"] = array_bytes(np.zeros((1, 0)))
    entries["scatter.npy"] = array_bytes(np.zeros((1, 1)))
    entries["posterior.onnx"] = posterior_of(1)
    entries["context.onnx"] = graph_of(
        ["features"], lambda g, x: {"targets": g("Mul", x, 1.0), "query": g("Mul", x, 0.0)}
    )
    entries["key.onnx"] = graph_of(["y"], lambda g, y: {"key": g("Mul", y, 1.0)})
    entries["gradient.onnx"] = graph_of(
        ["y", "targets", "query"],
        lambda g, y, t, q: {"gradient": g("Sub", g("Sub", g("Mul", y, 2.0), t), q)},
    )
    return Archive(entries, manifest)


@pytest.fixture(scope="module")
def model():
    return read(archive().pack())


def test_draws_follow_the_known_distribution_and_their_seed(model):
    given = model.conditional([[2.0], [-4.0]])
    draws = given.sample(20_000, seed=1)
    np.testing.assert_allclose(draws.mean(axis=1), [[1], [-2]], atol=0.02)
    np.testing.assert_allclose(draws.var(axis=1), 0.5, rtol=0.04)
    np.testing.assert_array_equal(given.sample(5, seed=2), given.sample(5, seed=2))
    assert not np.array_equal(given.sample(5, seed=2), given.sample(5, seed=3))


def test_the_pick_weighs_candidates_by_the_cost():
    made = archive(candidates=256, steps=1, step_size=1e-6, noise=0, sharpness=2)
    context = graph_of(
        ["features"], lambda g, x: {"targets": g("Mul", x, 0.0), "query": g("Mul", x, 1.0)}
    )
    model = Model(replace(made, entries=made.entries | {"context.onnx": context}))
    # N(0, 1/2) times exp(2 · 0.5 · y)
    assert model.conditional([[0.5]]).sample(4000, seed=0).mean() == pytest.approx(0.5, abs=0.04)


def test_a_rows_summary_does_not_depend_on_the_other_rows(model):
    together = model.conditional([[2.0], [-4.0]]).summary([0.5, 0.9])
    alone = model.conditional([[-4.0]]).summary([0.5, 0.9])
    np.testing.assert_allclose(together.quantiles[1:], alone.quantiles)
    np.testing.assert_allclose(alone.quantiles[0, :, 0], [-2, -2 + 1.28 * 0.707], atol=0.15)
    np.testing.assert_allclose([alone.mean[0, 0], alone.std[0, 0]], [-2, 0.707], atol=0.1)


def test_far_from_the_data_it_gives_the_marginal(model):
    given = model.conditional([[1e6], [None]])
    draws = given.sample(4000, seed=0)
    assert given.unfamiliar.all()
    np.testing.assert_allclose(draws.mean(axis=1), 0, atol=0.06)
    np.testing.assert_allclose(draws.std(axis=1), 1, atol=0.05)


def test_within_the_fade_its_share_of_the_draws_is_the_marginal(model):
    """x = 15 has a variance of 9, half way from 2 to 16."""
    draws = model.conditional([[15.0]]).sample(4000, seed=0)
    assert (draws < 4.4).mean() == pytest.approx(0.5, abs=0.03)


def test_it_says_that_it_has_no_density(model):
    assert (model.method, model.capabilities) == ("neural", ["sample", "predict", "cdf"])
    given = model.conditional([[0.0]])
    for ask in (
        given.mixture,
        lambda: given.log_prob([[0.0]]),
        lambda: model.seconds("log-prob", 1),
        lambda: model.seconds("mixture", 1),
    ):
        with pytest.raises(UnsupportedError, match="no density"):
            ask()


def test_its_cost_grows_with_the_draws_and_the_chain(model):
    assert model.seconds("sample", 100, 1000) > 50 * model.seconds("sample", 1, 1000)
    assert model.seconds("predict", 100) > model.seconds("sample", 100, 200)
    longer = Model(archive(steps=100, candidates=1024))
    assert longer.seconds("sample", 100, 100) > 10 * model.seconds("sample", 100, 100)


def test_the_start_is_the_mixture_times_the_tilt():
    rng = np.random.default_rng(0)
    means = np.array([[-1.0, 0.0], [1.5, 1.0]])
    covariances = np.array([[[1.0, 0.6], [0.6, 0.8]], [[0.3, -0.2], [-0.2, 1.0]]])
    directions, targets = np.array([[1.0, 0.3], [-0.5, 0.8]]), np.array([[0.4, 1.0]])
    parameters = np.zeros(2), np.eye(2), np.log([0.3, 0.7]), means, covariances, directions
    noise = rng.random((1, 50_000)), rng.standard_normal((1, 50_000, 2), np.float32)
    drawn = Proposal(ProposalParameters(*parameters)).draw(targets, *noise)[0]
    grid = np.mgrid[-6:6:0.05, -6:6:0.05].reshape(2, -1).T
    first, second = (
        multivariate_normal(*each).pdf(grid) for each in zip(means, covariances, strict=True)
    )
    mass = (0.3 * first + 0.7 * second) * np.exp(-((targets - grid @ directions) ** 2).sum(1) / 2)
    np.testing.assert_allclose(drawn.mean(axis=0), np.average(grid, 0, mass), atol=0.02)
    np.testing.assert_allclose(np.cov(drawn.T), np.cov(grid.T, aweights=mass), atol=0.02)


def convolving(**geometry):
    def outputs(g, y):
        image = g("Conv", g("Reshape", y, [-1, 1, 1, 1]), np.ones((1, 1, 1, 1)), **geometry)
        return {"key": g("Reshape", g("ReduceMean", image, [2, 3]), [-1, 1])}

    return graph_of(["y"], outputs)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("start/covariances.npy", array_bytes([[[-1.0]]]), "not positive definite"),
        ("start/means.npy", array_bytes([[0.0, 0.0]]), "does not fit the manifest"),
        ("key.onnx", graph_of(["y"], lambda g, y: {"key": g("Sin", y)}), "operator 'Sin'"),
        ("key.onnx", convolving(dilations=[2, 2]), "operator 'Conv'"),
        ("key.onnx", convolving(pads=[20_000] * 4), "too much memory"),
        ("gradient.onnx", convolving(), "documented inputs"),
        (
            "gradient.onnx",
            graph_of(["y", "targets", "query"], lambda g, y, t, q: {"gradient": g("Div", t, q)}),
            "not finite",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_file_is_refused(name, content, message):
    made = archive()
    with pytest.raises(ModelFileError, match=message):
        read(replace(made, entries=made.entries | {name: content}).pack())
