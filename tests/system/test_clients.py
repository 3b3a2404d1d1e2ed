"""The clients that people use, against a live server that has a key."""

import importlib
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.app.live import Server, line_csv, wait_for
from tests.system.backends import program

pytestmark = pytest.mark.system
KEY = "a-key-for-the-tests"
BIN = Path(sys.executable).parent


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clients") / "data"
    with Server(folder, "--demo", environment={"FEWPAIR_API_KEY": KEY}) as running:
        yield running


def run(*command, folder=None):
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "KEY": KEY}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_printed_curl_line(server):
    [line] = [line for line in server.log.splitlines() if line.strip().startswith("curl")]
    assert np.shape(json.loads(run("sh", "-c", line))["samples"]) == (1, 3, 2)


def test_every_example_runs_as_it_stands(server):
    document, ran = server.get("/openapi.json"), []
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            needed = [each for each in operation.get("parameters", []) if each["required"]]
            content = operation.get("requestBody", {}).get("content", {})
            if any("examples" not in each for each in needed) or set(content) - {
                "application/json"
            }:
                continue
            values = {each["name"]: each["examples"].popitem()[1]["value"] for each in needed}
            body = None
            if content:
                name = content["application/json"]["schema"]["$ref"].rpartition("/")[2]
                [body] = document["components"]["schemas"][name]["examples"]
            reply = server.http.request(method, path.format(**values), json=body)
            assert reply.is_success, reply.text
            ran.append(operation["operationId"])
    assert {"sample", "log_prob", "predict", "mixture", "create_job", "get_report"} <= set(ran)
    assert {"cdf", "answer_table", "evaluate"} <= set(ran)
    for job in server.get("/v1/jobs")["jobs"]:
        server.http.post(f"/v1/jobs/{job['id']}/cancel")


def test_a_generated_python_client(server, tmp_path, monkeypatch, plain):
    generate = ["generate", "--url", f"{server.url}/openapi.json", "--fail-on-warning"]
    run("openapi-python-client", *generate, "--meta", "none", folder=tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    def part(name):
        return importlib.import_module(f"fewpair_client{name}")

    def call(operation, *arguments, **options):
        return part(f".api.{operation}").sync(*arguments, client=client, **options)

    models, file = part(".models"), part(".types").File
    with part("").AuthenticatedClient(server.url, token=KEY) as client:
        upload = models.BodyUploadDataset(file(io.BytesIO(line_csv()), "line.csv"))
        dataset = call("datasets.upload_dataset", body=upload)
        options = models.Options(preset=models.OptionsPreset.QUICK, steps=30)
        request = models.JobRequest("from_python", [dataset.id], ["x_*"], ["y_*"], options=options)
        job = call("jobs.create_job", body=request)
        wait_for(lambda: call("jobs.get_job", job.id).finished_at)
        drawn = call("inference.sample", job.model, body=models.SampleRequest([[1]], n=200, seed=0))
        assert np.mean(drawn.samples) == pytest.approx(2, abs=0.15)
        assert call("models.get_model", job.model).report.rows.pairs == 60
        assert call("inference.sample", job.model, body=models.SampleRequest([[1, 2]])).row == 0
        record = models.CdfRequestRecordsType0Item.from_dict({"x_a": 1, "id": "a"})
        limits = models.CdfRequest(records=[record] * 2, y=[[3], [None]])
        [[below], [empty]] = call("inference.cdf", job.model, body=limits).cdf
        assert below > 0.95 and empty is None
        filling = models.TableRequest(dataset.id, action=models.TableRequestAction.IMPUTE)
        lines = call("tables.answer_table", job.model, body=filling).splitlines()
        assert lines[0].startswith("x_a,y_b,y_b_imputed") and len(lines) == 1 + dataset.rows
        scoring = models.EvaluateRequest(dataset.id, versions=[1, 1])
        assert call("tables.evaluate", job.model, body=scoring).differences[0].energy == 0
        again = call("jobs.create_job", body=models.JobRequest(job.model, from_version=1))
        assert again.request.options.steps == 30
        call("jobs.cancel_job", again.id)
        content = file(io.BytesIO(plain.archive.pack()))
        uploaded = call("models.upload_version", job.model, body=content)
        assert uploaded.version == 2 and "columns differ" in uploaded.held_back


def test_a_generated_typescript_client(server, tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("typescript"), tmp_path / "typescript")
    (folder / "line.csv").write_bytes(line_csv())
    (folder / "openapi.json").write_text(server.http.get("/openapi.json").text)
    run(program("npm"), "install", "--no-audit", "--no-fund", folder=folder)
    run("npx", "openapi-ts", "-i", "./openapi.json", "-o", "client", folder=folder)
    strict = "--noEmit --strict --skipLibCheck --target es2022 --module preserve"
    run("npx", "tsc", *strict.split(), "walk.ts", folder=folder)
    printed = json.loads(run("npx", "tsx", "walk.ts", server.url, KEY, "line.csv", folder=folder))
    assert np.mean(printed["samples"]) == pytest.approx(2, abs=0.15) and printed["row"] == 0
    assert printed["below"] > 0.95 and (printed["lines"], printed["pairs"]) == (181, 60)


def test_schemathesis_finds_no_fault(server, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance"
    run(
        *("schemathesis", "run", f"{server.url}/openapi.json", "--seed", "1"),
        *("--header", f"Authorization: Bearer {KEY}", "--max-examples", "12"),
        *("--checks", f"{checks},response_schema_conformance,ignored_auth"),
        # A stream stays open for as long as its job runs.
        *("--exclude-operation-id", "watch_job", "--request-timeout", "120"),
        *("--suppress-health-check", "all"),
        folder=tmp_path,
    )
    assert '"fault"' not in server.log
