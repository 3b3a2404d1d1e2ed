"""Joint draws and estimates over HTTP."""

import numpy as np
import pytest

from fewpair.app.commands.estimate import estimate
from tests.training.examples import columns, fitted, linear

TABLE = b"x0;x1;y0;part\n0,5;-1;2,5;=a\n1;0,25;;=a\n-1;1;;b\n0;1;-1;b\n"


@pytest.fixture(scope="module")
def model(server):
    found = fitted(columns(*linear(200), 40)).model
    server.publish("joint", found)
    return found


def test_joint_draws_are_pythons(server, model):
    x = [[0.5, -1.0], [0.0, 0.3]]
    reply = server.post("/v1/models/joint/sample", json={"x": x, "n": 3, "seed": 1, "joint": True})
    np.testing.assert_allclose(reply["samples"], model.conditional(x).sample(3, 1, joint=True))


def test_an_estimate_is_the_commands_file(server, model, tmp_path):
    paths = [tmp_path / name for name in ("m.fewpair", "mine.csv", "out.csv")]
    model.save(paths[0])
    paths[1].write_bytes(TABLE)
    asked = {"mean": ["y0"], "quantile": ["y1:0.5"], "by": ["part"], "level": 0.9}
    estimate(*paths[:2], out=paths[2], **asked)
    request = {"dataset": server.upload(TABLE, "mine.csv"), "action": "estimate"}
    reply = server.http.post("/v1/models/joint/table", json=request | asked)
    assert reply.content == paths[2].read_bytes() and reply.headers["x-rows"] == "4"
    assert reply.text.splitlines()[1].startswith("'=a,mean y0,")
    reply = server.http.post("/v1/models/joint/table", json=request | {"mean": ["y2"]})
    assert reply.status_code == 422 and "y has no column 'y2'" in reply.text


def test_a_model_that_cannot_draw_jointly_says_so(server):
    reply = server.http.post("/v1/models/plain/sample", json={"x": [[0, 0]], "joint": True})
    assert reply.status_code == 409 and "train it again" in reply.text
