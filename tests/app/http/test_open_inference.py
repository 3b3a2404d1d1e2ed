"""The Open Inference Protocol, through Triton's own client."""

import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.training.surveys import fused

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


def tensor_of(name, datatype, data, width=1, **parameters):
    shape = [len(data) // width, width]
    head = {"name": name, "shape": shape, "datatype": datatype, "parameters": parameters or None}
    return head | {"data": data}


def outputs_of(server, model, inputs, **fields):
    reply = server.post(f"/v2/models/{model}/infer", json={"inputs": inputs, **fields})
    return {each["name"]: np.reshape(each["data"], each["shape"]) for each in reply["outputs"]}


@pytest.mark.parametrize(
    "fields", [{}, {"id": None, "parameters": None, "outputs": None}, {"parameters": {"n": None}}]
)
def test_every_output_is_given_when_none_is_named(server, client, fields):
    found = outputs_of(server, "plain", [tensor_of("x", "FP64", X.ravel().tolist(), 2)], **fields)
    assert list(found) == [each["name"] for each in client.get_model_metadata("plain")["outputs"]]
    assert found["unfamiliar"].tolist() == [False, True]


def test_the_mean_is_given_when_it_is_named(client, plain):
    tensor = triton.InferInput("x", X.shape, "FP64").set_data_from_numpy(X)
    for names in (["mean"], ["samples", "mean", "unfamiliar"]):
        outputs = list(map(triton.InferRequestedOutput, names))
        found = client.infer("plain", [tensor], outputs=outputs, parameters={"n": 2, "seed": 1})
        assert [each["name"] for each in found.get_response()["outputs"]] == names
        np.testing.assert_array_equal(found.as_numpy("mean"), plain.conditional(X).mean())
    np.testing.assert_array_equal(found.as_numpy("samples"), plain.conditional(X).sample(2, 1))


def test_an_array_as_mlservers_codec_writes_it_gets_one_array(server, plain):
    inputs = [tensor_of("input-1", "FP64", [0.5, None, 1, 2], 2, content_type="np")]
    found = outputs_of(server, "plain", inputs, parameters={"content_type": "np", "seed": 1})
    assert list(found) == ["samples"]
    expected = plain.conditional([[0.5, None], [1, 2]]).sample(1, 1)
    np.testing.assert_array_equal(found["samples"], expected)


@pytest.mark.parametrize("repeats", [1, 3000])
@pytest.mark.parametrize(("kinds", "form"), [(["b", "a"], "str"), (['"b"', '"a"'], "pd_json")])
def test_a_frame_as_mlservers_codec_writes_it_gets_a_frame(
    server, with_category, kinds, form, repeats
):
    inputs = [
        tensor_of("kind", "BYTES", kinds * repeats, content_type=form),
        tensor_of("id", "INT64", [7, 8] * repeats),
        tensor_of("size", "FP64", [0.5, None] * repeats),
    ]
    parameters = {"content_type": "pd", "n": 2, "seed": 1}
    found = outputs_of(server, "with_category", inputs, parameters=parameters)
    rows = with_category.conditional([[0.5, "b"], [None, "a"]] * repeats)
    expected = rows.sample(2, 1)
    assert list(found) == ["y0", "y1", "unfamiliar", "unseen"]
    np.testing.assert_array_equal(np.hstack([found["y0"], found["y1"]]), expected.reshape(-1, 2))
    assert found["unfamiliar"].reshape(-1, 2).T.tolist() == [rows.unfamiliar.tolist()] * 2


@pytest.mark.parametrize("binary", [False, True])
def test_a_frames_reply_has_labels(server, binary):
    model = fused()[0]
    server.publish("labelled", model)
    parameters = {"content_type": "pd", "n": 9, "seed": 1, "binary_data_output": binary}
    body = {"inputs": [tensor_of(model.x_columns[0], "FP64", [0.5])], "parameters": parameters}
    reply = server.http.post("/v2/models/labelled/infer", json=body)
    length = int(reply.headers["Inference-Header-Content-Length"]) if binary else None
    result = triton.InferenceServerClient.parse_response_body(reply.content, header_length=length)
    drawn = model.conditional([[0.5]]).sample(9, 1)[0, :, model.y_columns.index("kind")]
    expected = [model.y_categories["kind"][int(index)] for index in drawn]
    assert result.as_numpy("kind").astype(str).ravel().tolist() == expected


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ([("x0", [1]), ("other", [1])], "'x1' is missing"),
        ([("x0", [1]), ("x1", [1, 2])], "one cell for each"),
        ([("x0", [1]), ("x0", [1])], "same name"),
        ([("x", [1]), ("knwon", [1])], "x and known"),
        ([("known", [1])], "must be x"),
    ],
)
def test_columns_that_make_no_frame_are_refused(server, columns, cause):
    inputs = [tensor_of(name, "FP64", data) for name, data in columns]
    reply = server.http.post("/v2/models/plain/infer", json={"inputs": inputs})
    assert reply.status_code == 422 and cause in reply.json()["error"]
