"""The model file: it round-trips, and a damaged or hostile one is refused in one line."""

import io
import json
import zipfile

import numpy as np
import onnx
import pytest

from fewpair.model.errors import InputError, ModelFileError
from fewpair.model.file import archive
from fewpair.model.file.graph import Graph
from fewpair.model.loading import reading
from fewpair.model.model import load, read
from tests.model.handmade import archive_of, known, model_of, network_of, varied

X = [[0.3, -0.8], [1.0, 2.0]]
NETWORK, POSTERIOR = "network.onnx", "posterior.onnx"
PACKED = archive_of([known(0)]).pack()


def entries() -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(PACKED)) as file:
        return {name: file.read(name) for name in file.namelist()}


def zipped(contents: dict[str, bytes | None], method: int = zipfile.ZIP_DEFLATED) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as file:
        for name, content in contents.items():
            if content is not None:
                file.writestr(name, content)
    return buffer.getvalue()


def npy(array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def assert_refused(content: bytes, reason: str) -> None:
    with pytest.raises(ModelFileError, match=f"not a usable fewpair model: .*{reason}") as caught:
        read(content)
    assert "\n" not in str(caught.value)


def test_a_saved_model_is_the_same_model(tmp_path):
    model = model_of(varied(), epsilon=0.5)
    model.save(tmp_path / "first.fewpair")
    loaded = load(tmp_path / "first.fewpair")
    loaded.save(str(tmp_path / "second.fewpair"))
    np.testing.assert_array_equal(*(each.conditional(X).sample(5, 0) for each in (model, loaded)))
    assert (tmp_path / "first.fewpair").read_bytes() == (tmp_path / "second.fewpair").read_bytes()


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "model.fewpair"
    path.write_bytes(b"old")
    with pytest.raises(OSError, match="disk full"), archive.replacing(path) as file:
        file.write(b"half of the new")
        raise OSError("disk full")
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]


def test_a_path_that_is_no_file_is_named(tmp_path):
    for path in (tmp_path / "absent.fewpair", tmp_path):
        with pytest.raises(InputError, match=f"can't read .*{path.name}"):
            load(path)


def test_every_truncation_is_refused():
    for size in [*range(0, len(PACKED), 37), len(PACKED) - 1]:
        assert_refused(PACKED[:size], "cut short")


def test_a_damaged_byte_is_refused_or_harmless():
    rng, expected = np.random.default_rng(0), read(PACKED).conditional(X).sample(3, 0)
    refused = 0
    for _ in range(600):
        damaged = bytearray(PACKED)
        damaged[rng.integers(len(damaged))] ^= int(rng.integers(1, 256))
        try:
            model = read(bytes(damaged))
        except ModelFileError:
            refused += 1
        else:
            np.testing.assert_array_equal(model.conditional(X).sample(3, 0), expected)
    assert refused > 400


def test_foreign_files_are_refused():
    assert_refused(b"x,y\n1,2\n", "not a zip file")
    assert_refused(entries()[NETWORK], "not a zip file")
    assert_refused(zipped({"word/document.xml": b"<p/>"}), "no manifest.json")
    assert_refused(zipped(entries(), zipfile.ZIP_LZMA), "another method")


def test_a_file_that_unpacks_too_far_is_refused(monkeypatch):
    monkeypatch.setattr(reading, "MAX_BYTES", 2**20)
    assert_refused(zipped(entries() | {"padding": bytes(2**20)}), "more than 1 MiB")


def test_too_many_entries_are_refused():
    assert_refused(
        zipped(entries() | {str(i): b"" for i in range(12_000)}), "more than 12000 entries"
    )


def test_an_entry_that_understates_its_size_is_refused():
    packed = bytearray(zipped(entries() | {"padding": bytes(2**20)}))
    size_at = packed.rindex(b"PK\x01\x02") + 24
    packed[size_at : size_at + 4] = (10).to_bytes(4, "little")
    assert_refused(bytes(packed), "damaged")


def posterior_with(**operators: str) -> bytes:
    """Each of these outputs goes through one more operator."""
    graph = Graph()
    features = graph.input("features", ["row", 2])
    outputs = {"variance": graph.squares(features), "basis": features}
    return graph.finish(outputs | {k: graph(v, outputs[k]) for k, v in operators.items()})


HUGE_HEADER = npy(np.zeros((1, 4, 2))).replace(b"(1, 4, 2), }" + b" " * 9, b"(1, 4, 2000000000), }")


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("manifest.json", b"{", "not JSON"),
        ("manifest.json", b"[" * 5000 + b"]" * 5000, "not JSON"),
        ("manifest.json", b"[]", "no format version"),
        ("manifest.json", b'{"format": 4}', "has format 4, and this fewpair reads up to 3"),
        ("manifest.json", b'{"format": 2}', "does not follow its format"),
        ("manifest.json", b'{"format": 1}', "does not follow format 1"),
        ("potentials/0/means.npy", None, "has no potentials/0/means.npy"),
        ("potentials/0/means.npy", b"text", "not a plain .npy"),
        ("potentials/0/means.npy", npy(np.array([{}], object)), "not a plain .npy"),
        ("potentials/0/means.npy", HUGE_HEADER, "not a plain .npy"),
        ("potentials/0/means.npy", npy(np.zeros((1, 4, 3))), "does not fit"),
        ("potentials/0/means.npy", npy(np.zeros((1, 4, 2), int)), "does not fit"),
        ("potentials/0/means.npy", npy(np.full((1, 4, 2), np.nan)), "not finite"),
        ("potentials/0/means.npy", npy(np.full((1, 4, 2), 1e300)), "too large"),
        ("potentials/0/covariances.npy", npy(np.zeros((1, 4, 2))), "not positive definite"),
        ("potentials/0/rotation.npy", npy(np.ones((2, 2))), "not positive definite"),
        ("potentials/0/rotation.npy", npy(1e-310 * np.eye(2)), "can't be inverted"),
        ("factors.npy", npy(np.ones((2, 1))), "not a valid set of factors"),
        (NETWORK, None, "has no network.onnx"),
        (NETWORK, b"\xff" * 50, "not a valid ONNX graph"),
        (NETWORK, network_of([known(0, gates=5)]), "does not fit the manifest"),
        (NETWORK, network_of([known(0, features=3)]), "not a valid ONNX graph"),
        (POSTERIOR, None, "has no posterior.onnx"),
        (POSTERIOR, b"\xff" * 50, "not a valid ONNX graph"),
        (POSTERIOR, network_of([known(0)]), "'variance' does not fit the manifest"),
        (POSTERIOR, posterior_with(basis="Transpose"), "'basis' does not fit the manifest"),
        (POSTERIOR, posterior_with(basis="Sin"), "uses the operator 'Sin'"),
        (POSTERIOR, posterior_with(basis="Log"), "not finite"),
        (POSTERIOR, posterior_with(variance="Log"), "not finite"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_entry_is_refused(name, content, reason):
    assert_refused(zipped(entries() | {name: content}), reason)


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (["x_columns"], []),
        (["x_columns", 1, "name"], "x0"),
        (["y_columns", 0, "transform", "scale"], 0),
        (["y_columns", 0, "levels"], [2, 1]),
        (["y_shape"], [1, 3, 3]),
        (["distribution", "epsilon"], -1),
        (["distribution", "potentials", 0, "gates"], 10**9),
        (["distribution", "potentials", 0, "spreads", 0, "weight"], 1e308),
        (["posterior"], None),
        (["posterior", "basis"], 0),
        (["posterior", "limit"], 0),
        (["posterior", "fade_start"], 16.0),
        (["posterior", "fade_end"], 1e31),
        (["posterior", "known"], -1),
        (["run\nthis"], "code"),
    ],
)
def test_a_bad_manifest_is_refused(path, value):
    place = manifest = json.loads(entries()["manifest.json"])
    for key in path[:-1]:
        place = place[key]
    place[path[-1]] = value
    changed = {"manifest.json": json.dumps(manifest).encode()}
    assert_refused(zipped(entries() | changed), "manifest is wrong")


def with_network(graph: onnx.ModelProto) -> bytes:
    return zipped(entries() | {NETWORK: graph.SerializeToString()})


@pytest.fixture
def network():
    return onnx.load_model_from_string(entries()[NETWORK])


@pytest.mark.parametrize(("operator", "domain"), [("Loop", ""), ("Add", "com.microsoft")])
def test_an_operator_that_is_never_exported_is_refused(network, operator, domain):
    network.graph.node[-1].op_type, network.graph.node[-1].domain = operator, domain
    assert_refused(with_network(network), f"uses the operator '{operator}'")


def test_external_data_is_refused(network, tmp_path, monkeypatch):
    tensor = network.graph.initializer[0]
    (tmp_path / "weights.bin").write_bytes(tensor.raw_data)
    monkeypatch.chdir(tmp_path)
    onnx.external_data_helper.set_external_data(tensor, "weights.bin")
    tensor.ClearField("raw_data")
    assert_refused(with_network(network), "external data")


def test_weights_that_are_not_finite_are_refused(network):
    tensor = network.graph.initializer[0]
    tensor.raw_data = np.full(tensor.dims, np.inf, np.float32).tobytes()
    assert_refused(with_network(network), "not finite")


def test_a_small_network_that_computes_a_huge_value_is_refused(network):
    for name, shape in (("tall", (30_000, 1)), ("wide", (1, 30_000))):
        zeros = np.zeros(shape, np.float32)
        network.graph.initializer.append(onnx.numpy_helper.from_array(zeros, name))
    network.graph.node.append(onnx.helper.make_node("Add", ["tall", "wide"], ["huge"]))
    assert_refused(with_network(network), "too much memory")
