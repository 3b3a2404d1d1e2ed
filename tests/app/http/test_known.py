"""Categories in y and `known`, over both protocols."""

import numpy as np
import pytest
import tritonclient.http as triton

from tests.training.surveys import fused

X = [[0.5], [-1.0]]
KNOWN = [["b", None, None, True, None, None], [None, 19.5, None, None, "20", None]]
INDICES = np.array([[1, None, None, 1, None, None], [None, 19.5, None, None, 1, None]], float)
PATH = "/v1/models/surveys"


@pytest.fixture(scope="module")
def model(server):
    server.publish("surveys", fused()[0])
    return fused()[0]


@pytest.mark.parametrize("known", [KNOWN, np.where(np.isnan(INDICES), None, INDICES).tolist()])
def test_the_routes_answer_as_the_model_does(server, model, known):
    rows, asked = model.conditional(X, known=INDICES), {"x": X, "known": known}
    reply = server.post(f"{PATH}/sample", json=asked | {"n": 3, "seed": 1})
    np.testing.assert_allclose(reply["samples"], rows.sample(3, 1))
    assert reply["y_categories"] == model.y_categories
    reply = server.post(f"{PATH}/predict", json=asked)
    np.testing.assert_allclose(reply["probabilities"]["kind"], rows.probabilities("kind"))
    assert reply["probabilities"]["kind"][0] == [0, 1, 0]
    y = [["b", 30, None, True, None, 0.5], ["a", 19.5, 40, None, None, None]]
    reply = server.post(f"{PATH}/log-prob", json=asked | {"y": y})
    np.testing.assert_allclose(reply["log_prob"], rows.log_prob(y))


def test_the_mixture_is_over_the_numbers(server, model):
    reply = server.post(f"{PATH}/mixture", json={"x": X})
    assert [each["name"] for each in reply["transforms"]] == ["mass", "count", "income"]
    np.testing.assert_allclose(np.sum(reply["weights"], axis=1), 1, atol=1e-5)
    assert np.shape(reply["means"])[2] == 3


@pytest.mark.parametrize(
    "known",
    [[], KNOWN[:1], [[1], [2]], [["d", *[None] * 5]] * 2, [[None, "heavy", *[None] * 4]] * 2],
)
def test_bad_known_cells_are_refused(server, model, known):
    reply = server.http.post(f"{PATH}/sample", json={"x": X, "known": known})
    assert (reply.status_code, reply.json()["field"]) == (422, "known")


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("as_text", [False, True])
def test_known_is_a_second_tensor(server, model, binary, as_text):
    text = np.array([["b", "", "", "true", "", ""], ["", "19.5", "", "", "20", ""]], object)
    known = triton.InferInput("known", [2, 6], "BYTES" if as_text else "FP64")
    known.set_data_from_numpy(text if as_text else INDICES, binary)
    x = triton.InferInput("x", [2, 1], "FP64").set_data_from_numpy(np.array(X), binary)
    with triton.InferenceServerClient(server.url.removeprefix("http://")) as client:
        result = client.infer("surveys", [known, x], parameters={"n": 3, "seed": 1})
        labels = client.get_model_metadata("surveys")["parameters"]["y_categories"]
    expected = model.conditional(X, known=INDICES).sample(3, 1)
    np.testing.assert_allclose(result.as_numpy("samples"), expected)
    assert labels == model.y_categories
