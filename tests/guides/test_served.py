"""The manual's requests, sent to what `make serve` starts."""

import json
import os
import shlex
import subprocess

import pandas as pd
import pytest

from tests.app.live import Server
from tests.guides import pages

pytestmark = pytest.mark.system
ADDRESS = "127.0.0.1:8000"


def recipe(target):
    """The last command that `make` would run for it."""
    command = ["make", "--dry-run", target]
    plan = subprocess.check_output(command, cwd=pages.ROOT, env={"PATH": os.environ["PATH"]})
    return shlex.split(plan.decode().splitlines()[-1])


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    program, command, *arguments = recipe("serve")
    assert (program, command) == (".venv/bin/fewpair", "serve")
    with Server(tmp_path_factory.mktemp("served") / "data", *arguments) as running:
        yield running


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def code_for(server, page, kind):
    code = "".join(pages.blocks(page, kind))
    assert ADDRESS in code
    return code.replace(ADDRESS, server.url.removeprefix("http://"))


def last_reply(server, page):
    """Runs the page's curl lines in one shell."""
    command = ["bash", "-euo", "pipefail", "-c", code_for(server, page, "curl")]
    printed = subprocess.check_output(command, env={"PATH": os.environ["PATH"]}, text=True)
    return json.loads(printed.splitlines()[-1])


def test_the_readme_starts_with_what_is_run_here_and_in_ci():
    [code] = pages.blocks("README.md", "make")
    assert pages.commands(code) == [["make", "serve"], ["make", "test"]]
    assert "make test" in (pages.ROOT / ".ci/run").read_text("utf-8").splitlines()


def test_the_readmes_requests(server):
    # They write train.csv.
    exec("".join(pages.blocks("README.md", "python")), {})
    [[[low], _, [high]]] = last_reply(server, "README.md")["quantiles"]
    # The request's x is the first patient's.
    assert 25 < low < pd.read_csv("train.csv")["progression"][0] < high < 400


def test_predicting(server):
    assert len(last_reply(server, "docs/api.md")["samples"][0]) == 2
    assert {"x_1", "y_2_q0.9"} < set(pd.read_csv("answers.csv"))
    exec(code_for(server, "docs/api.md", "python"), variables := {})
    assert variables["samples"].shape == (100_000, 3, 2)


def test_training(server):
    assert last_reply(server, "docs/jobs.md")["version"] == 2
