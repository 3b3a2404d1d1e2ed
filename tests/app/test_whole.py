"""From a file to an answer, by the command and by a job. `.ci/lowest` runs this with the oldest
dependencies, so it imports no other test's."""

import json
import subprocess

import numpy as np
import pytest

from tests.app.live import FEWPAIR, Server, line_csv

pytestmark = pytest.mark.system


def test_train_and_serve(tmp_path):
    (tmp_path / "t.csv").write_bytes(line_csv())
    for command in (
        "train t.csv --x x_a --y y_b --out m.fewpair --steps 30 --device cpu",
        "evaluate m.fewpair t.csv",
        "serve --help",
    ):
        subprocess.run([FEWPAIR, *command.split()], cwd=tmp_path, check=True)
    with Server(tmp_path / "data", "--workers", "2") as server:
        server.post("/v1/models/m/versions", content=(tmp_path / "m.fewpair").read_bytes())
        events = server.http.get(f"/v1/jobs/{server.submit('m', server.upload())}/events").text
        assert json.loads(events.rpartition("data:")[2])["state"] == "succeeded", server.log
        for version, repeats in (1, 1), (2, 5000):
            body = {"x": [[-1], [1]] * repeats, "version": version}
            mean = server.post("/v1/models/m/predict", json=body)["mean"]
            np.testing.assert_allclose(mean, [[-2], [2]] * repeats, atol=0.2)
        tensor = {"name": "x", "datatype": "FP64", "shape": [1, 1], "data": [1]}
        reply = server.post("/v2/models/m/infer", json={"inputs": [tensor], "parameters": None})
        assert reply["outputs"][0]["shape"] == [1, 1, 1]
        for path in ("/", "/docs", "/openapi.json", "/metrics"):
            assert server.http.get(path).is_success
    assert server.process.returncode == 0
