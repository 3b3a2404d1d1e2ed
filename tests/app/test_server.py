"""`fewpair serve` as a whole: restarts, signals, several processes, overload and logs."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from fewpair.app.scheduling import TRAINING_NICE
from tests.app.live import ENDLESS, FEWPAIR, Server, clean_environment, is_gone, wait_for

pytestmark = pytest.mark.slow

SAMPLE = "/v1/models/plain/sample"


def test_a_job_goes_on_from_its_checkpoint_after_the_server_is_killed(tmp_path, plain):
    with Server(tmp_path / "data", environment={"FEWPAIR_CHECKPOINT_SECONDS": "0.2"}) as server:
        server.publish("plain", plain)
        job_id = server.submit("line", server.upload(), ENDLESS | {"steps": 2500})
        reached = server.job_when(job_id, lambda job: job["progress"] > 0.5)["progress"]
        wait_for(lambda: list(server.folder.glob("files/checkpoints/*/*")))
        children = server.descendants()
        server.kill()
        wait_for(lambda: all(map(is_gone, children)))
        server.start()
        job = server.ended(job_id)
        assert reached < 1 and (job["state"], job["attempts"], job["version"]) == (
            "succeeded",
            2,
            1,
        )
        assert server.post(SAMPLE, json={"x": [[0, 0]]})["version"] == 1


def test_a_dead_worker_shows_and_sigterm_hands_the_job_back(tmp_path):
    with Server(tmp_path / "data") as server:
        server.descendants("fewpair.app.jobs.worker")[0].kill()
        wait_for(lambda: "no training worker" in server.http.get("/health/ready").text)
        wait_for(lambda: server.http.get("/health/ready").is_success)
        job_id = server.submit("line", server.upload(), ENDLESS)
        [trainer] = wait_for(server.trainers)
        assert trainer.nice() == min(19, os.nice(0) + TRAINING_NICE)
        children = server.descendants()
        with server.http.stream("GET", f"/v1/jobs/{job_id}/events") as stream:
            server.process.terminate()
            assert b'"running"' in stream.read()
        assert server.process.wait(60) == 0 and all(map(is_gone, children))
    with Server(tmp_path / "data", "--no-train") as server:
        assert server.job(job_id)["state"] == "queued"
        assert server.get("/health/ready")["status"] == "degraded"


def test_two_processes_share_metrics_shed_load_and_log_no_data(tmp_path, plain):
    environment = {"FEWPAIR_BACKLOG_MB": "1", "FEWPAIR_CACHE_MB": "1"}
    with Server(
        tmp_path / "data", "--no-train", "--workers", "2", environment=environment
    ) as server:
        server.publish("plain", plain)

        def ask(body, **headers):
            return httpx.post(server.url + SAMPLE, json=body, headers=headers, timeout=120)

        with ThreadPoolExecutor(12) as pool:
            small = list(pool.map(ask, [{"x": [[0, 0], [1e6, 0]]}] * 30))
            large = list(pool.map(ask, [{"x": [[0, 0]], "n": 400_000}] * 12))
        assert {reply.status_code for reply in small} == {200}
        assert {reply.status_code for reply in large} == {200, 503}
        refused = [reply for reply in large if reply.status_code == 503]
        assert all(reply.headers["Retry-After"] == "1" for reply in refused)
        bad = ask({"x": [[0, "private"]]}, **{"X-Request-ID": "trace-1"})
        assert bad.headers["X-Request-ID"] == "trace-1"
        wait_for(lambda: "trace-1" in server.log)

        families = text_string_to_metric_families(server.http.get("/metrics").text)
        values = {
            (s.name, *sorted(s.labels.values())): s.value for f in families for s in f.samples
        }
        assert values["fewpair_requests_total", "200", "sample"] == 42 - len(refused)
        assert values["fewpair_requests_total", "503", "sample"] == len(refused)
        assert values["fewpair_request_seconds_count", "sample"] == 43
        assert values["fewpair_rows_total", "plain"] == 72 - len(refused)
        assert values["fewpair_unfamiliar_rows_total", "plain"] == 30
        assert values["fewpair_jobs", "queued"] == 0

        lines = [json.loads(line) for line in server.log.splitlines()[1:]]
        assert {line["status"] for line in lines} == {422, 503} and "private" not in server.log
        children = server.descendants()
        server.kill()
        wait_for(lambda: all(map(is_gone, children)))


def test_a_server_that_cannot_start_says_why_in_one_line(tmp_path, server):
    nameless = ["--database-url", "postgresql://u@127.0.0.1:1", "--storage-url", tmp_path.as_uri()]
    for arguments, cause in [
        (["--port", server.url.rpartition(":")[2]], "in use"),
        (["--port", "0", "--device", "cuda"], "CUDA"),
        (["--database-url", "postgresql://127.0.0.1/x"], "--storage-url"),
        (["--port", "0", *nameless], "a database's name"),
    ]:
        command = [FEWPAIR, "serve", "--data-dir", tmp_path, *arguments]
        environment = clean_environment() | {"CUDA_VISIBLE_DEVICES": ""}
        done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=120)
        [line] = done.stderr.splitlines()
        assert done.returncode == 1 and cause in line
