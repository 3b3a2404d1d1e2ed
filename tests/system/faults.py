"""What must hold through each fault. The two test files run these on the two deployments."""

import random
import subprocess
import time
from contextlib import suppress

import pytest

from fewpair.model.model import read
from tests.app.live import ENDLESS, line_csv, wait_for
from tests.system.deployment import Deployment, open_folder

OPTIONS = ENDLESS | {"steps": 600}
MOMENTS = 20


def check_versions(deployment, name, jobs):
    """Each job made one whole version, all alike, and both replicas say the same."""
    first, second = deployment.servers
    ended = [second.ended(job) for job in jobs]
    assert [job["failure"] for job in ended] == [None] * len(jobs)
    model = first.get(f"/v1/models/{name}")
    assert model == second.get(f"/v1/models/{name}")
    assert {(each["version"], each["job"]) for each in model["versions"]} == {
        (job["version"], job["id"]) for job in ended
    }
    assert [each["version"] for each in model["versions"]] == list(range(1, len(jobs) + 1))
    paths = [f"/v1/models/{name}/versions/{job['version']}/file" for job in ended]
    [content] = {first.http.get(path).content for path in paths}
    expected = read(content).conditional([[0.5]]).sample(2, 1).tolist()
    for server in deployment.servers:
        reply = server.post(f"/v1/models/{name}/sample", json={"x": [[0.5]], "n": 2, "seed": 1})
        assert (reply["version"], reply["samples"]) == (len(jobs), expected)


def kills(deployment):
    first, second = deployment.servers
    dataset, rng = first.upload(), random.Random(0)
    jobs = [first.submit("killed", dataset, OPTIONS)]
    second.ended(jobs[0])
    made = 0
    while made < MOMENTS:
        jobs.append(job_id := first.submit("killed", dataset, OPTIONS))
        # In order, at shares of the fit: before its start, within it, and as it is published.
        for share in sorted(rng.uniform(-0.15, 1.25) for _ in range(4)):
            second.job_when(job_id, lambda job, share=share: job["progress"] >= min(share, 1))
            time.sleep(rng.uniform(0, 0.6))
            part = ("trainer", "worker", "server")[made % 3]
            if made < MOMENTS and not second.job(job_id)["finished_at"]:
                made += deployment.kill(part)
        second.ended(job_id)
    check_versions(deployment, "killed", jobs)
    assert sum(second.job(job)["attempts"] for job in jobs) >= len(jobs) + 5


def replicas_agree(deployment, model):
    first, second = deployment.servers
    path, body = "/v1/models/agreed/sample", {"x": [[0, 0]]}
    for _ in range(5):
        version = first.publish("agreed", model)
        assert second.post(path, json=body)["version"] == version
        first, second = second, first
    first.http.put("/v1/models/agreed/pin", json={"version": 2})
    assert second.post(path, json=body)["version"] == 2
    second.http.delete("/v1/models/agreed")
    assert first.http.post(path, json=body).status_code == 404


def full_disk(kind, logs, model):
    with open_folder() as disk:
        if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m", "none", disk]).returncode:
            pytest.skip("a small disk can only be mounted by root")
        try:
            with Deployment(kind, disk, logs) as deployment:
                _fill_and_free(deployment, disk, model)
        finally:
            subprocess.run(["umount", "--lazy", disk], check=True)


def _fill_and_free(deployment, disk, model):
    first, second = deployment.servers
    first.publish("earlier", model)
    sample = {"path": "/v1/models/earlier/sample", "json": {"x": [[0, 0]], "seed": 0}}
    before = first.post(**sample)
    dataset = first.upload()
    caught = first.submit("filled", dataset, OPTIONS)
    second.job_when(caught, lambda job: job["progress"] > 0.1)
    with suppress(OSError), (disk / "filler").open("wb", buffering=0) as filler:
        while True:
            filler.write(bytes(2**16))
    refused = first.http.post("/v1/datasets", files={"file": ("t.csv", line_csv(5000))})
    assert (refused.status_code, refused.json()["code"]) == (503, "disk_full")
    assert first.post(**sample) == before
    workers = deployment.workers or [first]
    wait_for(lambda: not any(each.descendants("fewpair.app.jobs.trainer") for each in workers))
    (disk / "filler").unlink()
    if deployment.kind == "cluster":
        # It shuts itself down if it could not write its log.
        deployment.postgres.stop()
        deployment.postgres.start()
    wait_for(lambda: second.http.get("/health/ready").is_success)
    job = second.ended(caught)
    assert job["state"] == "succeeded" or "disk is full" in job["failure"]["error"]
    later = first.submit("filled", dataset, OPTIONS)
    check_versions(deployment, "filled", [caught, later] if job["version"] else [later])
    assert [each["id"] for each in second.get("/v1/datasets")["datasets"]] == [dataset]
