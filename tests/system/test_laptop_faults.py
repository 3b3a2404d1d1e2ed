"""Faults on SQLite and a folder."""

import sqlite3
from contextlib import closing

import pytest

from tests.app.live import wait_for
from tests.system import faults
from tests.system.deployment import Deployment

pytestmark = pytest.mark.system


@pytest.fixture
def laptop(tmp_path):
    with Deployment("laptop", tmp_path, tmp_path) as deployment:
        yield deployment


def test_kills(laptop):
    faults.kills(laptop)


def test_replicas_agree(laptop, plain):
    faults.replicas_agree(laptop, plain)


def test_a_full_disk(tmp_path, plain):
    faults.full_disk("laptop", tmp_path, plain)


def test_a_database_that_another_program_locks(laptop):
    """SQLite has no restart, and this is its nearest kind of outage."""
    server = laptop.servers[0]
    job = server.submit("locked", server.upload(), faults.OPTIONS)
    server.job_when(job, lambda job: job["progress"] > 0)
    with closing(sqlite3.connect(server.folder / "fewpair.sqlite", timeout=60)) as other:
        other.execute("BEGIN IMMEDIATE")
        wait_for(lambda: "heartbeat failed" in server.log)
    faults.check_versions(laptop, "locked", [job])
