"""Faults on PostgreSQL and S3."""

import signal

import pytest

from tests.app.live import line_csv, wait_for
from tests.system import faults
from tests.system.deployment import Deployment, open_folder

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with open_folder() as disk, Deployment("cluster", disk, tmp_path_factory.mktemp("logs")) as up:
        yield up


def test_replicas_agree(cluster, plain):
    faults.replicas_agree(cluster, plain)


def test_a_frozen_worker_loses_its_job_and_publishes_nothing(cluster):
    server = cluster.servers[0]
    job = server.submit("frozen", server.upload(), faults.OPTIONS)
    server.job_when(job, lambda job: job["progress"] > 0)
    [frozen] = [each for each in cluster.workers if each.descendants("fewpair.app.jobs.trainer")]
    frozen.process.send_signal(signal.SIGSTOP)
    try:
        server.job_when(job, lambda job: job["attempts"] == 2)
    finally:
        frozen.process.send_signal(signal.SIGCONT)
    faults.check_versions(cluster, "frozen", [job])


def test_a_database_restart(cluster, plain):
    server = cluster.servers[0]
    server.publish("cached", plain)
    sample = {"path": "/v1/models/cached/sample", "json": {"x": [[0, 0]], "seed": 0}}
    before, dataset = server.post(**sample), server.upload()
    jobs = [server.submit("restarted", dataset, faults.OPTIONS) for _ in range(3)]
    server.job_when(jobs[1], lambda job: job["progress"] > 0)
    cluster.postgres.stop()
    try:
        for path in ("/health/ready", "/v1/jobs"):
            assert server.http.get(path).status_code == 503
        # Down until the running jobs have trained, and wait to publish.
        wait_for(
            lambda: (
                not any(each.descendants("fewpair.app.jobs.trainer") for each in cluster.workers)
            )
        )
        assert server.post(**sample) == before
    finally:
        cluster.postgres.start()
    faults.check_versions(cluster, "restarted", jobs)


def test_a_storage_restart(cluster):
    server = cluster.servers[0]
    job = server.submit("stored", server.upload(), faults.OPTIONS)
    server.job_when(job, lambda job: job["progress"] > 0)
    cluster.s3.stop()
    try:
        refused = server.http.post("/v1/datasets", files={"file": ("t.csv", line_csv())})
        assert (refused.status_code, refused.json()["code"]) == (503, "unavailable")
    finally:
        cluster.s3.start()
    faults.check_versions(cluster, "stored", [job])


def test_kills(cluster):
    faults.kills(cluster)


def test_a_full_disk(tmp_path, plain):
    faults.full_disk("cluster", tmp_path, plain)
