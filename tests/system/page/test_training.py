"""From a dropped table to a model."""

import io
import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.app.live import ENDLESS, line_csv
from tests.system.page.gestures import drop, enter, figures, press, saved

pytestmark = pytest.mark.system
MARKED = "a,b\n1,2\n-200,3\n-200,NA\n4,lost\n5,6\n6,7\n"


@pytest.fixture
def page(page, server):
    page.goto(server.url)
    return page


def filled(page):
    return page.locator("#columns td:nth-child(3)")


def test_a_table_becomes_a_model_with_a_report(server, page, tmp_path):
    (tmp_path / "sensor.csv").write_bytes(line_csv().replace(b"x_a,y_b", b"cheap,<b>true</b>"))
    page.locator("#file").set_input_files(tmp_path / "sensor.csv")
    page.get_by_label("cheap as x").check()
    page.get_by_label("<b>true</b> as y").check()
    page.locator("#preset").select_option("quick")
    press(page, "Train")
    expect(page.locator("#jobs")).to_contain_text("succeeded, as version 1")
    expect(page.locator("#plot")).to_contain_text("<b>true</b>")
    verdict = server.get("/v1/models/sensor")["report"]["verdict"]
    assert verdict.startswith("x tells about y")
    expect(page.locator("#verdict")).to_have_text(verdict)
    enter(page.locator("#inputs input"), "1")
    assert figures(page) == [pytest.approx([2, 1.84, 2.16], abs=0.08)]
    enter(page.locator("#inputs input"), "1e6")
    expect(page.locator("#flags")).to_contain_text("unlike the training data")

    press(page, "Open report")
    expect(page.frame_locator("#report").locator("body")).to_contain_text(verdict)
    expect(page.frame_locator("#report").locator("body")).to_contain_text("<b>true</b>")
    report = server.http.get("/v1/models/sensor/versions/1/report").content
    assert saved(page, "Save report") == ("sensor-1.report.html", report)
    press(page, "Close")

    page.get_by_label("<b>true</b> as y").uncheck()
    press(page, "Train")
    expect(page.locator("#train-error")).to_contain_text("Tick at least one column as y")
    expect(page.locator("#train-error")).to_be_in_viewport(ratio=1)
    expect(page.get_by_text("succeeded")).to_have_count(0)


def test_a_version_that_is_held_back_says_why(server, page, plain):
    server.publish("held", plain)
    job = server.submit("held", server.upload())
    expect(page.locator("#jobs li", has_text="held")).to_contain_text("succeeded, as version 2")
    reason = server.job(job)["held_back"]
    assert "columns differ" in reason
    expect(page.locator("#jobs")).to_contain_text(reason)
    press(page, "Show")
    expect(page.locator("#held-back")).to_contain_text(reason)
    press(page, "Pin as default")
    expect(page.locator("#held-back")).to_be_hidden()


def test_a_job_from_elsewhere_is_listed_moves_and_can_be_cancelled(server, page):
    job = server.submit("elsewhere", server.upload(), ENDLESS | {"preset": "default"})
    try:
        row = page.locator("#jobs li", has_text="elsewhere")
        expect(row).to_contain_text(re.compile(r", [1-9]\d*%"))
        press(page, "Cancel")
        expect(row).to_contain_text("cancelled")
        assert server.job(job)["state"] == "cancelled"
    finally:
        server.http.post(f"/v1/jobs/{job}/cancel")


def test_missing_values_are_a_list_that_the_counts_follow(page):
    drop(page, "marked.csv", MARKED)
    expect(filled(page)).to_have_text(["6", "5"])
    page.get_by_label("a as x").check()
    enter(page.locator("#missing"), "-200, NA,lost; -99,5")
    expect(filled(page)).to_have_text(["4", "4"])
    expect(page.locator("#columns td:nth-child(2)")).to_have_text(["number", "number"])
    expect(page.locator("#unmatched")).to_have_text("No cell holds “-99,5”.")
    page.get_by_label("b as y").check()
    page.get_by_label("b as a category").check()
    page.locator("#group").fill("c")
    with page.expect_request("**/v1/jobs") as sent:
        press(page, "Train")
    request = sent.value.post_data_json
    assert (request["x"], request["options"]["categories"]) == (["a"], ["b"])
    assert request["options"]["missing"] == ["-200", "NA", "lost", "-99,5"]
    expect(page.locator("#train-error")).to_contain_text("has no column 'c'")

    drop(page, "next.csv", "c,d\n1,-200\n")
    expect(filled(page)).to_have_text(["1", "1"])
    expect(page.locator("#missing")).to_have_value("")
    expect(page.locator("#unmatched")).to_be_hidden()


def test_a_bad_cell_names_the_field_and_no_flag(page):
    drop(page, "bad.csv", line_csv() + b"\ninf,1")
    press(page, "Train")
    expect(page.locator("#train-error")).to_contain_text("name it as a missing value")
    assert "--" not in page.locator("#train-error").inner_text()


def test_a_bad_drop_says_why_and_keeps_the_ticks(page):
    drop(page, "marked.csv", MARKED)
    page.get_by_label("a as x").check()
    for name, text in {"notes.md": '# Notes\n\n"A" is, I think\n', "list.json": '[\n"a"]'}.items():
        drop(page, name, text)
        expect(page.locator("#read-error")).to_contain_text(f"{name} is not a table")
    expect(page.get_by_label("a as x")).to_be_visible()
    expect(page.get_by_label("a as x")).to_be_checked()


def test_of_two_quick_drops_the_later_wins_whole(page):
    held = []
    page.route("**/v1/datasets", lambda route: held.append(route), times=1)
    with page.expect_request("**/v1/datasets") as first:
        drop(page, "first.csv", "p,q\n1,2\n")
    with page.expect_event("requestfailed", lambda request: request == first.value):
        drop(page, "second.csv", "r,s\n1,2\n3,4\n")
    expect(page.locator("#read")).to_have_text("second.csv: 2 rows")
    expect(page.locator("#columns td:first-child")).to_have_text(["r", "s"])
    expect(page.locator("#name")).to_have_value("second")
    expect(page.locator("#read-error")).to_be_hidden()


def test_a_workbook_with_several_sheets_asks_for_one(page):
    with pd.ExcelWriter(buffer := io.BytesIO(), engine="openpyxl") as book:
        for sheet in ("March", "April"):
            table = pd.DataFrame({sheet: range(9), "b": range(9)})
            table.to_excel(book, sheet_name=sheet, index=False)
    file = {"name": "book.xlsx", "mimeType": "", "buffer": buffer.getvalue()}
    page.locator("#file").set_input_files(file)
    expect(page.locator("#read-error")).to_have_text(re.compile("'April': name the sheet$"))
    page.locator("#sheet").fill("april")
    press(page, "Read this sheet")
    expect(page.locator("#columns td:first-child")).to_have_text(["April", "b"])


def test_thousands_of_columns_are_ticked_by_name(page):
    names = [f"gene{at}" for at in range(3000)] + [f"protein{at}" for at in range(5)]
    drop(page, "cells.csv", "\n".join([",".join(names), *[",".join(["1.5"] * len(names))] * 2]))
    page.get_by_label("All that are found, x").check()
    expect(page.locator("#columns tr")).to_have_count(200)
    page.get_by_label("Find columns").fill("PROTEIN")
    page.get_by_label("protein1 as y").check()
    page.get_by_label("protein4 as y").click(modifiers=["Shift"])
    expect(page.locator("#ticked")).to_contain_text("3,001 ticked as x, and 4 as y")
