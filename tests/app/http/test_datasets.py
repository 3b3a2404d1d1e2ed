import io

import numpy as np
import pandas as pd
import pytest

from tests.app.live import QUICK, line_csv


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def test_the_reply_shows_what_was_read_and_delete_removes_the_file(server):
    content = "\ufeffWeek 1\n\nsize;kind\n1,5;a\n;b\n2,25;a\n".encode()
    before = set(server.folder.glob("files/datasets/*"))
    dataset = server.post("/v1/datasets", files={"file": ("../../my table.csv", content)})
    assert (dataset["name"], dataset["rows"], dataset["size"]) == ("my table.csv", 3, len(content))
    columns = [(column["name"], column["type"], column["empty"]) for column in dataset["columns"]]
    assert columns == [("size", "number", 1), ("kind", "text", 0)]
    assert server.get("/v1/datasets")["datasets"][0] == dataset
    path = f"/v1/datasets/{dataset['id']}"
    assert [server.http.delete(path).status_code, server.http.get(path).status_code] == [204, 404]
    assert set(server.folder.glob("files/datasets/*")) == before


@pytest.mark.slow
def test_a_job_reads_the_sheets_that_the_uploads_named(server):
    rows = np.arange(30)
    with pd.ExcelWriter(buffer := io.BytesIO(), engine="openpyxl") as book:
        pd.DataFrame({"id": rows, "a": np.sin(rows)}).to_excel(book, sheet_name="x", index=False)
        pd.DataFrame({"id": rows, "b": np.cos(rows)}).to_excel(book, sheet_name="y", index=False)
    files = {"file": ("book.xlsx", buffer.getvalue())}
    assert server.http.post("/v1/datasets", files=files).json()["field"] == "sheet"
    x, y = (server.post("/v1/datasets", files=files, params={"sheet": each}) for each in "xy")
    sides = {"paired_x": x["id"], "paired_y": y["id"], "x": ["a"], "y": ["b"]}
    job = server.post("/v1/jobs", json={"model": "sheets", "options": QUICK} | sides)
    assert server.ended(job["id"])["state"] == "succeeded"
    for dataset in (x, y):
        server.http.delete(f"/v1/datasets/{dataset['id']}").raise_for_status()


def test_a_second_file_is_not_dropped_in_silence(server):
    reply = server.http.post("/v1/datasets", files=[("file", line_csv()), ("file", line_csv())])
    assert reply.status_code == 422 and "one file" in reply.text


def test_images_are_shown_by_their_shape(server):
    dataset = server.get(f"/v1/datasets/{server.upload(npy(np.zeros((5, 1, 8, 6), np.uint8)))}")
    assert (dataset["rows"], dataset["image_shape"]) == (5, [1, 8, 6])


@pytest.mark.parametrize("content", [b"", npy(np.ones((9, 9)))[:-8], line_csv() + b"\n1,2,3"])
def test_an_unreadable_file_is_refused_by_its_own_name(server, content):
    reply = server.http.post("/v1/datasets", files={"file": ("mine.csv", content)})
    assert reply.status_code == 422 and "mine.csv" in reply.json()["error"]
    assert str(server.folder) not in reply.text
    assert not list(server.folder.glob("scratch/*"))


def test_a_survey_counts_as_a_job_with_those_markers_would(server):
    dataset = server.upload(b"a,b\n1,2\n-200.0,lost\n3,4\n5,NA\n")
    asked = {"missing": ["-200", "lost", "NA", "7"]}
    found = server.post(f"/v1/datasets/{dataset}/survey", json=asked)
    columns = [(each["type"], each["numbers"], each["empty"]) for each in found["columns"]]
    assert (columns, found["unmatched"]) == ([("number", 3, 1), ("number", 2, 2)], ["7"])
    assert server.get(f"/v1/datasets/{dataset}")["columns"][0]["empty"] == 0
    server.http.delete(f"/v1/datasets/{dataset}")
