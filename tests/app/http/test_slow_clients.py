"""Clients that stall, or only watch, cost the others nothing."""

import asyncio
import json
from contextlib import ExitStack, aclosing, closing
from http.client import HTTPConnection

import pytest
from starlette.exceptions import HTTPException

from fewpair.app.errors import BusyError
from fewpair.app.http import events, exchange
from fewpair.app.serving.admission import Admission
from fewpair.app.settings import Settings
from fewpair.app.store.attempts import claim
from tests.app.store.test_store import REQUEST

SAMPLE = "/v1/models/plain/sample"


def test_bodies_that_are_declared_and_not_sent_hold_no_memory(server):
    with ExitStack() as stack:
        for _ in range(12):
            http = stack.enter_context(closing(HTTPConnection(server.url.removeprefix("http://"))))
            http.request("POST", SAMPLE, b'{"x": [', {"Content-Length": str(128 * 2**20)})
        server.get("/health/live")
        assert len(server.post(SAMPLE, json={"x": [[0.5, 1]] * 5000})["samples"]) == 5000


def test_a_body_counts_as_it_comes_and_is_dropped_when_it_stalls(monkeypatch):
    monkeypatch.setattr(exchange, "_STALL_SECONDS", 0.01)
    admission, sent = Admission(Settings(backlog_mb=1)), asyncio.Queue()
    sent.put_nowait({"type": "http.request", "body": b" " * 2**20, "more_body": True})
    stalled = exchange.Exchange({"headers": []}, sent.get, None, admission)
    with pytest.raises(HTTPException, match="408"):
        asyncio.run(stalled.body(2**30))
    with pytest.raises(BusyError):
        admission.reserve(1, 0)
    stalled.close()
    admission.reserve(2**20, 0)


def test_watchers_share_their_queries_and_each_sees_the_end(store, monkeypatch):
    monkeypatch.setattr(events, "_POLL_SECONDS", 0.01)
    jobs, queries, among = [store.jobs.add(REQUEST) for _ in range(2)], [], store.jobs.among
    changes = [
        lambda: [claim(store, job.id, "one", "") for job in jobs],
        lambda: None,
        lambda: [store.jobs.cancel(job.id) for job in jobs],
    ]

    def changing(ids):
        queries.append(ids)
        changes.pop(0)()
        return among(ids)

    monkeypatch.setattr(store.jobs, "among", changing)

    async def run():
        hub = events.JobEvents(store.jobs, asyncio.Event())

        async def states(job):
            return [json.loads(event[5:])["state"] async for event in hub.of(job)]

        return await asyncio.gather(*map(states, jobs * 250))

    assert asyncio.run(run()) == [["queued", "running", "cancelled"]] * 500
    assert queries == [[job.id for job in jobs]] * 3


def test_a_quiet_stream_is_kept_alive_and_polling_ends_with_it(store, monkeypatch):
    monkeypatch.setattr(events, "_SILENT_SECONDS", 0)

    async def run():
        hub = events.JobEvents(store.jobs, asyncio.Event())
        async with aclosing(hub.of(store.jobs.add(REQUEST))) as stream:
            seen = [await anext(stream), await anext(stream)]
        await asyncio.wait_for(asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}), 60)
        return seen

    assert [event[:1] for event in asyncio.run(run())] == [b"d", b":"]
