"""Jobs through the API, on a live server and its worker."""

import io
import json
from contextlib import suppress

import numpy as np
import psutil
import pytest

from fewpair.training.runtime.tasks import cores
from tests.app.live import ENDLESS, QUICK, is_gone, line_csv, wait_for

forking = pytest.mark.skipif(cores() == 1, reason="a fit forks only on several cores")


@pytest.fixture(scope="module")
def dataset(server):
    return server.upload()


def request(dataset, **more):
    return {
        "model": "m",
        "datasets": [dataset],
        "x": ["x_a"],
        "y": ["y_b"],
        "options": QUICK,
    } | more


def test_upload_train_watch_and_sample(server, dataset):
    job_id = server.submit("line", dataset)
    with server.http.stream("GET", f"/v1/jobs/{job_id}/events") as stream:
        events = [json.loads(line[5:]) for line in stream.iter_lines() if line.startswith("data:")]
    progress = [event["progress"] for event in events]
    assert progress == sorted(progress) and len(events) > 2
    assert (events[-1]["state"], events[-1]["version"], progress[-1]) == ("succeeded", 1, 1)
    mean = server.post("/v1/models/line/predict", json={"x": [[-1], [1]]})["mean"]
    np.testing.assert_allclose(mean, [[-2], [2]], atol=0.15)
    assert server.get("/v1/models/line")["report"]["rows"]["pairs"] == 60
    page = server.http.get("/v1/models/line/versions/1/report")
    assert "y_b" in page.text and "sandbox" in page.headers["Content-Security-Policy"]
    assert server.http.post(f"/v1/jobs/{job_id}/cancel").status_code == 409
    for process in (server.process, *server.descendants("fewpair.app.jobs.worker")):
        mapped = [each.path for each in psutil.Process(process.pid).memory_maps()]
        assert "onnxruntime" in str(mapped) and "libtorch" not in str(mapped)


@pytest.mark.slow
def test_images_in_arrays_train_a_neural_model(server):
    def upload(array):
        np.save(buffer := io.BytesIO(), array)
        return server.upload(buffer.getvalue(), "images.npy")

    rng = np.random.default_rng(0)
    sides = {
        "paired_x": upload(rng.random((12, 1, 8, 8))),
        "paired_y": upload(rng.random((12, 3, 4, 6))),
    }
    options = {"method": "neural", "preset": "quick", "steps": 3}
    # There is nothing to learn in them.
    asked = {"model": "pictures", **sides, "options": options, "promote": True}
    job = server.post("/v1/jobs", json=asked)
    assert server.ended(job["id"])["failure"] is None
    x = rng.random((2, 64)).tolist()
    first, again = (
        server.post("/v1/models/pictures/sample", json={"x": x, "n": 3, "seed": 1}) for _ in "12"
    )
    assert first == again and np.shape(first["samples"]) == (2, 3, 72)
    assert np.shape(server.post("/v1/models/pictures/predict", json={"x": x})["mean"]) == (2, 72)
    assert server.get("/v1/models/pictures")["capabilities"] == ["sample", "predict", "cdf"]
    for route, more in (("log-prob", {"y": [[0] * 72] * 2}), ("mixture", {})):
        reply = server.http.post(f"/v1/models/pictures/{route}", json={"x": x, **more})
        assert (reply.status_code, reply.json()["code"]) == (409, "unsupported")


@pytest.mark.parametrize(
    ("change", "status", "cause"),
    [
        ({"x": ["x_aa"]}, 422, "did you mean 'x_a'"),
        ({"y": []}, 422, "at least one column"),
        ({"datasets": ["absent"]}, 404, "no dataset"),
        ({"paired_x": "also"}, 422, "either"),
        ({"model": "../up"}, 422, "model"),
        ({"options": {"steps": 10**9}}, 422, "options.steps"),
        ({"options": {"step": 10}}, 422, "no such field"),
        ({"options": {"group": "day"}}, 422, "no column 'day'"),
        ({"time_limit": 1e9}, 422, "limit"),
    ],
)
def test_a_request_that_cannot_work_is_not_queued(server, dataset, change, status, cause):
    before = len(server.get("/v1/jobs")["jobs"])
    reply = server.http.post("/v1/jobs", json=request(dataset, **change))
    assert reply.status_code == status and cause in reply.json()["error"]
    assert len(server.get("/v1/jobs")["jobs"]) == before


def test_cuda_is_accepted_only_where_a_worker_has_it(server, dataset):
    has_gpu = "cuda" in server.get("/health/ready")["training_devices"]
    reply = server.http.post("/v1/jobs", json=request(dataset, options=QUICK | {"device": "cuda"}))
    assert reply.status_code == (202 if has_gpu else 422)


@pytest.mark.parametrize(
    ("content", "cause"), [(line_csv(pairs=0), "no pairs"), (line_csv() + b"\n1,high", "'high'")]
)
def test_cells_that_cannot_work_are_found_before_the_queue(server, content, cause):
    reply = server.http.post("/v1/jobs", json=request(server.upload(content)))
    assert reply.status_code == 422 and cause in reply.json()["error"]


def test_idempotency_and_cancelling(server, dataset):
    body, headers = request(dataset, options=ENDLESS), {"Idempotency-Key": "once"}
    first, again = (server.post("/v1/jobs", json=body, headers=headers)["id"] for _ in "12")
    assert first == again
    assert server.http.post("/v1/jobs", json=request(dataset), headers=headers).status_code == 409
    waiting = server.submit("m", dataset)
    [trainer] = wait_for(server.trainers)
    assert [job["id"] for job in server.get("/v1/jobs?state=queued")["jobs"]] == [waiting]
    assert server.http.delete(f"/v1/datasets/{dataset}").status_code == 409
    for job_id in (waiting, first):
        assert server.post(f"/v1/jobs/{job_id}/cancel")["state"] == "cancelled"
    wait_for(lambda: is_gone(trainer))
    assert server.job(waiting)["attempts"] == 0
    assert server.http.get("/v1/models/m").status_code == 404


def test_a_job_past_its_time_limit_fails_and_says_so(server, dataset):
    job = server.ended(server.submit("m", dataset, ENDLESS, time_limit=0.5))
    assert job["state"] == "failed" and "time limit of 0.5 s" in job["failure"]["error"]


def test_a_job_that_keeps_dying_fails_with_the_reason(server, dataset):
    job_id = server.submit("m", dataset, ENDLESS)

    def kill_and_look():
        for trainer in server.trainers():
            trainer.kill()
        return server.job(job_id)["finished_at"]

    wait_for(kill_and_look)
    job = server.job(job_id)
    assert (job["state"], job["attempts"]) == ("failed", 5) and "memory" in job["failure"]["error"]


@forking
@pytest.mark.slow
def test_a_job_whose_task_is_killed_is_tried_again_and_cancelling_ends_its_tasks(server, dataset):
    job_id = server.submit("m", dataset, {"steps": 200_000})

    def kill_and_look():
        for task in server.tasks():
            with suppress(psutil.NoSuchProcess):
                task.kill()
        job = server.job(job_id)
        return (job["finished_at"] or job["attempts"] > 1) and job

    assert wait_for(kill_and_look)["failure"] is None
    processes = wait_for(server.tasks) + server.trainers()
    assert server.post(f"/v1/jobs/{job_id}/cancel")["state"] == "cancelled"
    wait_for(lambda: all(map(is_gone, processes)))
