"""The store's own promises, on a real SQLite file and folder."""

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from fewpair.app.errors import QueueFullError
from fewpair.app.store.attempts import MAX_DEATHS, SupersededError, claim
from fewpair.app.store.descriptions import describe
from fewpair.app.store.jobs import JobRequest
from fewpair.app.store.schema import metadata
from fewpair.model.errors import FewpairError

REQUEST = JobRequest(model="m", datasets=["d"], x=["a"], y=["b"])


def test_the_migrations_give_the_schema(store):
    with store.database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "fewpair_schema"})
        assert compare_metadata(context, metadata) == []


def test_a_newer_database_is_left_alone(store):
    with store.database.writing() as connection:
        connection.exec_driver_sql("UPDATE fewpair_schema SET version_num = '999'")
    with pytest.raises(FewpairError, match="newer fewpair"):
        store.prepare()


def test_the_queue_has_a_limit_that_a_repeat_does_not_meet(store):
    first, _ = store.jobs.add(REQUEST, "key"), store.jobs.add(REQUEST)
    with pytest.raises(QueueFullError):
        store.jobs.add(REQUEST)
    assert store.jobs.add(REQUEST, "key").id == first.id


def test_only_the_latest_attempt_publishes_and_only_once(store, plain):
    job = store.jobs.add(REQUEST)
    stale, latest = (claim(store, job.id, worker, "") for worker in ("one", "two"))
    result = plain.archive.pack(), describe(plain), b"page", "cpu"
    with pytest.raises(SupersededError):
        stale.succeed(*result)
    latest.succeed(*result)
    with pytest.raises(SupersededError):
        latest.succeed(*result)
    assert [version.version for version in store.models.summary("m").versions] == [1]
    assert len(store.files.keys("models")) == 2


def test_a_cancelled_job_publishes_nothing(store, plain):
    attempt = claim(store, store.jobs.add(REQUEST).id, "one", "")
    store.jobs.cancel(attempt.job.id)
    with pytest.raises(SupersededError):
        attempt.succeed(plain.archive.pack(), describe(plain), b"", "cpu")
    assert store.models.catalogue() == {}


def test_a_live_workers_job_is_not_taken(store):
    job = store.jobs.add(REQUEST)
    store.workers.beat("one", 1, "cpu", 600)
    assert claim(store, job.id, "one", "") and not claim(store, job.id, "two", "")
    store.workers.bury(1)
    assert claim(store, job.id, "two", "")


def test_deaths_count_only_while_the_job_gets_no_further(store):
    job = store.jobs.add(REQUEST)
    for step in range(1, 10):
        claim(store, job.id, "one", "").checkpointed(step / 10)
    for _ in range(MAX_DEATHS - 1):
        claim(store, job.id, "one", "").checkpointed(0.9)
    assert claim(store, job.id, "one", "the cause") is None
    assert "the cause" in store.jobs.get(job.id).failure.error


def test_a_sweep_leaves_what_it_was_not_told_to_delete(store):
    store.files.put("models/someone-elses/model.fewpair", b"kept")
    store.datasets.delete("d")
    assert store.files.keys("datasets") == []
    assert store.files.get("models/someone-elses/model.fewpair") == b"kept"
