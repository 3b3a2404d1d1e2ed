"""A whole dataset through a model."""

import io

import httpx
import numpy as np
import pandas as pd
import pytest

from fewpair.app.commands.impute import impute
from fewpair.app.commands.predict import predict
from fewpair.app.commands.suggest import suggest
from fewpair.app.serving.apart import MAX_RUNNING
from fewpair.model.model import Model
from tests.app.live import is_gone, wait_for
from tests.model import test_neural

PATH, PROCESS = "/v1/models/plain/table", "fewpair.app.tabular.process"
TABLE = b"id;x0;x1;y0\n=1+1;0,5;-1;2,5\n007;-200;0,25;\nc;90;1;-1\n"


@pytest.fixture(scope="module")
def dataset(server):
    return server.upload(TABLE, "mine.csv")


@pytest.fixture(scope="module")
def endless(server):
    """A reply far larger than any buffer on its way."""
    return {"dataset": server.upload(b"x0,x1\n" + b"0,1\n" * 5000), "samples": 100_000}


def test_suggestions_are_the_commands_too(server, plain, dataset, tmp_path):
    model, table, out = (tmp_path / name for name in ("m.fewpair", "mine.csv", "out.csv"))
    plain.save(model)
    table.write_bytes(TABLE)
    suggest(model, table, 1, out, ["-200"])
    request = {"dataset": dataset, "action": "suggest", "missing": [-200]}
    assert server.http.post(PATH, json=request | {"count": 1}).content == out.read_bytes()
    assert out.read_text().splitlines() == ["row,id,x0,x1,y0", '1,007,-200,"0,25",']
    for count, message in ((None, "needs count"), (2, "only 1 rows")):
        reply = server.http.post(PATH, json=request | {"count": count})
        assert reply.status_code == 422 and message in reply.text


@pytest.mark.parametrize(
    ("command", "options"),
    [
        (predict, {"keep": ["i*"], "known": ["y0"], "quantiles": [0.1], "missing": ["-200"]}),
        (predict, {"samples": 2, "seed": 3}),
        (impute, {"samples": 2, "seed": 3}),
    ],
)
def test_the_reply_is_the_commands_file(server, plain, dataset, tmp_path, command, options):
    model, table, out = (tmp_path / name for name in ("m.fewpair", "mine.csv", "out.csv"))
    plain.save(model)
    table.write_bytes(TABLE)
    command(model, table, out, **options | ({"quantiles": ["0.1"]} if "known" in options else {}))
    request = {"dataset": dataset, "action": command.__name__} | options
    reply = server.http.post(PATH, json=request)
    assert reply.content == out.read_bytes()
    assert reply.headers["content-type"] == "text/csv; charset=utf-8"
    assert reply.headers["x-model-version"] == "1"
    assert int(reply.headers["x-rows"]) == len(pd.read_csv(out)) == 3 * options.get("samples", 1)
    assert not list(server.folder.glob("scratch/*"))


def test_a_workbook_is_read_at_the_uploads_sheet(server, plain):
    book = io.BytesIO()
    with pd.ExcelWriter(book) as writer:
        for sheet, x in (("one", 0.5), ("two", -1.0)):
            pd.DataFrame({"x0": [x], "x1": [x]}).to_excel(writer, sheet_name=sheet, index=False)
    files = {"file": ("book.xlsx", book.getvalue())}
    dataset = server.post("/v1/datasets", files=files, params={"sheet": "two"})["id"]
    found = pd.read_csv(io.BytesIO(server.http.post(PATH, json={"dataset": dataset}).content))
    expected = plain.conditional([[-1, -1]]).quantiles([0.05, 0.5, 0.95])[..., 1]
    np.testing.assert_allclose(found[["y1_q0.05", "y1_q0.5", "y1_q0.95"]], expected)


def test_a_bad_cell_far_down_is_an_error_and_not_a_short_file(server):
    rows = pd.DataFrame({"x0": np.r_[np.zeros(2999), np.inf], "x1": 1.0}).to_parquet()
    request = {"dataset": server.upload(rows, "late.parquet"), "samples": 1000}
    reply = server.http.post(PATH, json=request)
    assert (reply.status_code, reply.json()["row"], reply.json()["column"]) == (422, 2999, "x0")
    assert reply.json()["error"].startswith("late.parquet")


@pytest.mark.parametrize(
    ("change", "status", "words"),
    [
        ({"dataset": "none"}, 404, "no dataset"),
        ({"version": 9}, 404, "no version"),
        ({"action": "impute", "keep": ["id"]}, 422, "keep does not apply to impute"),
        ({"samples": 2, "quantiles": [0.5]}, 422, "not both"),
        ({"quantiles": [1]}, 422, "quantiles"),
        ({"quantiles": [0.5, 0.5]}, 422, "two columns named"),
    ],
)
def test_a_bad_request_is_refused(server, dataset, change, status, words):
    reply = server.http.post(PATH, json={"dataset": dataset} | change)
    assert reply.status_code == status and words in reply.json()["error"]


def test_what_a_model_cannot_do_keeps_its_status(server):
    server.publish("tabled", Model(test_neural.archive()))
    request = {"dataset": server.upload(b"x,y\n1,2\n0,\n"), "known": ["y"]}
    reply = server.http.post("/v1/models/tabled/table", json=request)
    assert (reply.status_code, reply.json()["code"]) == (409, "unsupported")


def test_a_process_that_dies_breaks_the_connection(server, endless):
    with server.http.stream("POST", PATH, json=endless) as reply:
        [process] = server.descendants(PROCESS)
        process.kill()
        with pytest.raises(httpx.RemoteProtocolError, match="incomplete"):
            reply.read()
    assert "table cut short" in server.log


def test_processes_are_few_and_end_with_their_clients(server, endless):
    request = server.http.build_request("POST", PATH, json=endless)
    replies = [server.http.send(request, stream=True) for _ in range(MAX_RUNNING)]
    processes = server.descendants(PROCESS)
    assert len(processes) == MAX_RUNNING
    assert server.http.post(PATH, json=endless).json()["code"] == "busy"
    for reply in replies:
        reply.close()
    wait_for(lambda: all(map(is_gone, processes)) and not list(server.folder.glob("scratch/*")))
