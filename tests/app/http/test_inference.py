"""The four inference routes of a live server, against the model in this process."""

import asyncio
import json

import httpx
import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm

from fewpair.app.http import schemas
from fewpair.app.http.encoding import encode
from tests.model.handmade import model_of, varied

X = [[0.5, -1.0], [0.0, 0.3], [2.0, 1.0]]
Y = [[0.1, 0.2], [-1.0, 0.4], [0.0, 0.0]]


def ask(server, route, model="plain", **body):
    return server.post(f"/v1/models/{model}/{route}", json=body)


def test_samples_are_the_models_own(server, plain):
    reply = schemas.SampleReply(**ask(server, "sample", x=X, n=4, seed=7))
    assert reply.samples == plain.conditional(X).sample(4, 7).tolist()
    assert (reply.version, reply.y_columns) == (1, ["y0", "y1"])


def test_log_prob_and_predict_are_the_models_own(server, plain):
    conditional = plain.conditional(X)
    reply = schemas.LogProbReply(**ask(server, "log-prob", x=X, y=Y))
    np.testing.assert_allclose(reply.log_prob, conditional.log_prob(Y))
    reply = schemas.PredictReply(**ask(server, "predict", x=X, quantiles=[0.9, 0.2]))
    np.testing.assert_allclose(reply.mean, conditional.mean())
    np.testing.assert_allclose(reply.std, conditional.std())
    np.testing.assert_allclose(reply.quantiles, conditional.quantiles([0.9, 0.2]))
    assert ask(server, "predict", x=X, quantiles=[])["quantiles"] == [[], [], []]


@pytest.fixture(scope="module")
def gapped(server):
    model = model_of(varied(), scatter=np.random.default_rng(0).normal(size=(16, 2)))
    server.publish("gapped", model)
    return model


def test_a_gap_counts_toward_the_limit_of_an_answer(server, gapped):
    rows = X * (5_000_000 // (gapped.distribution.listed(1) * 9 * 16) + 1)
    assert len(ask(server, "mixture", "gapped", x=rows)["weights"]) == len(rows)
    reply = httpx.post(f"{server.url}/v1/models/gapped/mixture", json={"x": [*rows, [None, 0]]})
    assert (reply.status_code, reply.json()["code"]) == (413, "too_large")


@pytest.mark.parametrize("x", [X, [[None, -1.0], *X[1:]]])
def test_the_mixture_reply_gives_the_density(server, gapped, x):
    reply = schemas.MixtureReply(**ask(server, "mixture", "gapped", x=x))
    rotations = np.array(reply.rotations)[reply.members]
    z = np.einsum("rcy,cyz->rcz", np.array(Y)[:, None] - reply.means, rotations)
    terms = norm.logpdf(z, scale=np.sqrt(reply.variances)).sum(2) + np.linalg.slogdet(rotations)[1]
    expected = ask(server, "log-prob", "gapped", x=x, y=Y)["log_prob"]
    np.testing.assert_allclose(logsumexp(terms, axis=1, b=reply.weights), expected, atol=1e-5)


def test_columns_in_another_order(server):
    swapped = ask(server, "sample", x=[row[::-1] for row in X], columns=["x1", "x0"], seed=1)
    assert swapped == ask(server, "sample", x=X, seed=1)


def test_rows_are_flagged(server):
    reply = ask(
        server, "sample", "with_category", x=[[0, "a"], [0, "new"], [1e6, "b"], [None, "a"]]
    )
    assert reply["unseen_category_rows"] == [1]
    assert 2 in reply["unfamiliar_rows"] and 0 not in reply["unfamiliar_rows"]


@pytest.mark.parametrize(
    ("route", "body", "status", "place"),
    [
        ("sample", '{"x": [[1, 2], [1]]}', 422, ("x", 1, None)),
        ("sample", '{"x": [1, 2]}', 422, ("x", 0, None)),
        ("sample", '{"x": [[1, 2], [1, NaN]]}', 422, ("x", 1, "x1")),
        ("sample", '{"x": [[Infinity, 2]], "columns": ["x1", "x0"]}', 422, ("x", 0, "x1")),
        ("sample", '{"x": [[1e999, 2]]}', 422, ("x", 0, "x0")),
        ("sample", '{"x": [[1, "nan"]]}', 422, ("x", 0, "x1")),
        ("sample", '{"x": [[1, [2]]]}', 422, ("x", 0, "x1")),
        ("sample", '{"x": [[1, 2]], "columns": ["x0", "x2"]}', 422, ("columns", None, "x2")),
        ("sample", '{"x": []}', 422, ("x", None, None)),
        ("sample", '{"x": [[1, 2]], "n": 0}', 422, ("n", None, None)),
        ("sample", '{"x": [[1, 2]], "draws": 5}', 422, ("draws", None, None)),
        ("sample", '{"x": [[1, 2]], "n": 2500001}', 413, ("x", None, None)),
        ("sample", '{"x": [[1, 2]], "version": 9}', 404, ("version", None, None)),
        ("sample", '{"x": [[1, 2]', 422, (None, None, None)),
        ("sample", "[]", 422, (None, None, None)),
        ("log-prob", '{"x": [[1, 2]], "y": [[1, "high"]]}', 422, ("y", 0, "y1")),
        ("log-prob", '{"x": [[1, 2]], "y": [[-Infinity, 1]]}', 422, ("y", 0, "y0")),
        ("log-prob", '{"x": [[1, 2]], "y": [[1, 2], [1, 2]]}', 422, ("y", None, None)),
        ("predict", '{"x": [[1, 2]], "quantiles": [1]}', 422, ("quantiles", None, None)),
    ],
)
def test_a_bad_request_names_its_fault(server, route, body, status, place):
    reply = server.http.post(f"/v1/models/plain/{route}", content=body)
    error = reply.json()
    assert (reply.status_code, (error["field"], error["row"], error["column"])) == (status, place)
    assert set(error) == {"error", "code", "field", "row", "column"}


def test_other_errors_have_the_same_shape(server):
    for reply, status in [
        (server.http.post("/v1/models/absent/sample", json={"x": X}), 404),
        (server.http.get("/v1/models/plain/sample"), 405),
        (server.http.get("/v1/nothing"), 404),
        (server.http.post("/v1/jobs", content=b" " * 5_000_000), 413),
        (server.http.post("/v1/jobs", content=iter([b" " * 5_000_000])), 413),
        (server.http.post("/v1/models/plain/sample", content=b"," * 5_300_000), 413),
    ]:
        assert reply.status_code == status
        assert set(reply.json()) == {"error", "code", "field", "row", "column"}


def test_an_answer_at_the_limit_is_given(server):
    reply = server.http.post("/v1/models/plain/sample", json={"x": X[:2], "n": 1_250_000})
    assert reply.status_code == 200 and reply.content.count(b"],[") == 2_500_000 - 1


def test_a_large_body_with_no_declared_length(server, plain):
    x = np.random.default_rng(0).normal(size=(20_000, 2)).tolist()
    body = json.dumps({"x": x, "seed": 3}).encode()
    pieces = (body[start : start + 9000] for start in range(0, len(body), 9000))
    reply = server.post("/v1/models/plain/sample", content=pieces)
    assert reply["samples"] == plain.conditional(x).sample(1, 3).tolist()


@pytest.mark.parametrize("shape", [(3,), (50_001,), (1, 30_000, 2), (9000, 2, 3), (2, 1, 20_001)])
def test_arrays_written_in_pieces_read_back(shape):
    array = np.random.default_rng(0).normal(size=shape)[::-1]
    assert json.loads(b"".join(encode({"a": array, "b": 1}))) == {"a": array.tolist(), "b": 1}


def test_requests_at_once_each_get_their_own_answer(server):
    bodies = [[[0, 0]], [[1e6, 0], [0, 0]], [[0, 0], [0, 0], [0, "word"]]] * 40

    async def all_at_once():
        async with httpx.AsyncClient(base_url=server.url, timeout=60, trust_env=False) as http:
            asking = (http.post("/v1/models/plain/sample", json={"x": x}) for x in bodies)
            return [reply.json() for reply in await asyncio.gather(*asking)]

    replies = asyncio.run(all_at_once())
    assert [reply["unfamiliar_rows"] for reply in replies[::3]] == [[]] * 40
    assert [reply["unfamiliar_rows"] for reply in replies[1::3]] == [[0]] * 40
    assert [reply["row"] for reply in replies[2::3]] == [2] * 40
    assert len({str(reply["samples"]) for reply in replies[::3]}) == 40
