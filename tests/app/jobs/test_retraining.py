"""Jobs that follow earlier ones, and which of their versions go live."""

import io

import numpy as np
import pandas as pd
import pytest

from tests.app.live import QUICK, line_csv

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def first(server):
    options = QUICK | {"missing": ["-200"], "seed": 4}
    return server.ended(server.submit("grown", server.upload(), options, promote=True))


def test_a_job_adds_datasets_to_an_earlier_request(server, first):
    more = server.upload(line_csv(pairs=20, unpaired=0, seed=1))
    request = {"model": "grown", "from_version": 1, "datasets": [more], "options": {"steps": 20}}
    job, again = (
        server.post("/v1/jobs", json=request, headers={"Idempotency-Key": "grown"}) for _ in "12"
    )
    assert job["id"] == again["id"]
    assert job["request"] == first["request"] | {
        "datasets": [*first["request"]["datasets"], more],
        "options": first["request"]["options"] | {"steps": 20},
        "from_version": 1,
        "promote": None,
    }
    job = server.ended(job["id"])
    assert (job["promoted"], job["held_back"]) == (True, None)
    assert server.get("/v1/models/grown")["report"]["rows"]["pairs"] == 80


@pytest.mark.parametrize(
    ("change", "status", "words"),
    [
        ({"from_version": 99}, 404, "no version 99"),
        ({"model": "plain"}, 409, "was uploaded"),
        ({"datasets": ["none"]}, 404, "no dataset"),
        ({"unpaired_x": "some"}, 422, "either datasets"),
        ({"y": ["other"]}, 422, "no column matches"),
    ],
)
def test_a_start_that_cannot_work_is_refused(server, first, change, status, words):
    reply = server.http.post("/v1/jobs", json={"model": "grown", "from_version": 1} | change)
    assert reply.status_code == status and words in reply.json()["error"]


def test_a_model_with_no_gain_is_served_as_a_first_version_and_replaces_no_better_one(server):
    table = pd.read_csv(io.BytesIO(line_csv(unpaired=0)))
    table["y_b"] = np.random.default_rng(0).permutation(table["y_b"])
    dataset = server.upload(table.to_csv(index=False).encode())
    job = server.ended(server.submit("noise", dataset))
    assert (job["state"], job["promoted"], job["held_back"]) == ("succeeded", True, None)
    assert server.post("/v1/models/noise/sample", json={"x": [[0]]})["version"] == 1

    assert server.ended(server.submit("noise", server.upload(line_csv(unpaired=0))))["promoted"]
    path = "/v1/models/noise/versions"
    content = server.http.get(f"{path}/1/file").content
    assert "confirm no gain" in server.post(path, content=content)["held_back"]
    assert server.post("/v1/models/noise/sample", json={"x": [[0]]})["version"] == 2
    assert server.post(path, content=content, params={"promote": True})["promoted"]
    assert server.post("/v1/models/noise/sample", json={"x": [[0]]})["version"] == 4

    server.http.delete(f"/v1/datasets/{dataset}")
    reply = server.http.post("/v1/jobs", json={"model": "noise", "from_version": 1})
    assert reply.status_code == 409 and "since deleted" in reply.json()["error"]
