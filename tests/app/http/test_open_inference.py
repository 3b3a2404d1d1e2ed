"""The Open Inference Protocol, through Triton's own client."""

import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

X = np.array([[0.5, -1.0], [1e6, 0.25]])


@pytest.fixture
def client(server):
    with triton.InferenceServerClient(server.url.removeprefix("http://")) as opened:
        yield opened


def infer(client, x, binary, model="plain", **more):
    tensor = triton.InferInput("x", list(x.shape), np_to_triton_dtype(x.dtype))
    tensor.set_data_from_numpy(x, binary_data=binary)
    outputs = [triton.InferRequestedOutput(name, binary) for name in ("samples", "unfamiliar")]
    more = {"outputs": outputs, "parameters": {"n": 3, "seed": 5}} | more
    return client.infer(model, [tensor], **more)


def test_health_and_metadata(client):
    assert client.is_server_live() and client.is_server_ready()
    assert client.is_model_ready("plain", "1") and not client.is_model_ready("absent")
    assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
    metadata = client.get_model_metadata("plain")
    assert metadata["inputs"] == [{"name": "x", "datatype": "FP64", "shape": [-1, 2]}]
    assert metadata["versions"] == ["1"]


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int32])
@pytest.mark.parametrize("repeats", [1, 5000])
def test_infer_gives_the_models_samples(client, plain, binary, dtype, repeats):
    x = np.tile(X, (repeats, 1)).astype(dtype)
    result = infer(client, x, binary, request_id="mine", model_version="1")
    np.testing.assert_array_equal(result.as_numpy("samples"), plain.conditional(x).sample(3, 5))
    assert result.as_numpy("unfamiliar").tolist() == [False, True] * repeats
    assert result.get_response()["id"] == "mine"


@pytest.mark.parametrize("binary", [False, True])
def test_categories_and_empty_cells_go_as_strings(client, with_category, binary):
    x = np.array([["0.5", "b"], ["", "a"]], object)
    expected = with_category.conditional([[0.5, "b"], [None, "a"]]).sample(3, 5)
    samples = infer(client, x, binary, "with_category").as_numpy("samples")
    np.testing.assert_array_equal(samples, expected)


def test_the_default_is_one_draw(client):
    assert infer(client, X, True, outputs=None, parameters=None).as_numpy("samples").shape == (
        2,
        1,
        2,
    )


@pytest.mark.parametrize(
    ("x", "cause"), [(X[:, :1], "rows of 2 cells"), (X * np.nan, "NaN"), (X[None], "shape")]
)
def test_a_bad_tensor_is_refused(client, x, cause):
    with pytest.raises(InferenceServerException, match=cause):
        infer(client, x, True)


@pytest.mark.parametrize(
    "tensor",
    [
        {"datatype": "FP64", "data": [1, 2, 3]},
        {"datatype": "FP64", "data": [[1], [2, 3]]},
        {"datatype": "FP64", "data": [{}, 2]},
        {"datatype": "BYTES", "data": [["1"], ["2", "3"]]},
        {"datatype": "BF16", "data": [1, 2]},
        {"datatype": "FP64", "parameters": {"binary_data_size": 16}},
    ],
)
def test_a_malformed_tensor_is_refused(server, tensor):
    body = {"inputs": [{"name": "x", "shape": [1, 2], **tensor}]}
    assert server.http.post("/v2/models/plain/infer", json=body).status_code == 422
