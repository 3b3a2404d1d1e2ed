"""Choosing, pinning and deleting versions, and a service that comes and goes."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

import fewpair
from tests.app.live import Server
from tests.model.handmade import model_of, number, varied
from tests.system.backends import free_ports
from tests.system.page.gestures import answered, open_model, press, saved

pytestmark = pytest.mark.system
KEY = "a-key-for-the-tests"


def test_versions_are_pinned_and_deleted_and_outlive_a_reload(server, page, plain):
    for _ in range(3):
        server.publish("zebra", plain)
    open_model(page, server, "plain")
    page.locator("#model").select_option("zebra")
    page.locator("#version").select_option("2")
    page.reload()
    expect(page.locator("#model")).to_have_value("zebra")
    expect(page.locator("#version")).to_have_value("2")

    press(page, "Pin as default")
    expect(page.locator("#version option")).to_have_text(["1", "2 (pinned)", "3"])
    assert server.get("/v1/models/zebra")["default_version"] == 2
    expect(page.locator("#delete")).to_be_disabled()
    press(page, "Unpin")
    expect(page.locator("#version option")).to_have_text(["1", "2", "3 (default)"])

    page.once("dialog", lambda dialog: dialog.dismiss())
    press(page, "Delete version")
    assert len(server.get("/v1/models/zebra")["versions"]) == 3
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Delete version")
    expect(page.locator("#version option")).to_have_text(["1", "3 (default)"])
    expect(page.locator("#version")).to_have_value("3")
    server.http.delete("/v1/models/zebra")
    expect(page.locator("#model")).not_to_contain_text("zebra")


def test_an_older_model_claims_no_gain_that_its_report_may_deny(server, page):
    model = fewpair.load(Path(__file__).parents[2] / "released/format-1/default.fewpair")
    assert model.report["unpaired_gain"]
    server.publish("older", model)
    open_model(page, server, "older")
    expect(page.locator("#verdict")).to_contain_text("100 pairs")
    expect(page.locator("#verdict")).not_to_contain_text("gain")


def test_the_service_goes_and_comes_back_with_a_key(page, plain, tmp_path):
    other = model_of(varied(1), x_columns=[number("length"), number("width")])
    with Server(tmp_path / "data", "--no-train", "--port", str(*free_ports(1))) as server:
        page.goto(server.url)
        expect(page.get_by_text("No model yet")).to_be_visible()
        server.publish("first", plain)
        server.publish("second", other)
        expect(page.locator("#model option")).to_have_count(2)
        answered(page)

        server.stop()
        page.locator("#model").select_option("second")
        expect(page.locator("#model-error")).to_have_text("The service does not answer.")
        expect(page.locator("#download")).to_be_hidden()
        expect(page.locator("#plot")).to_be_hidden()

        server.environment["FEWPAIR_API_KEY"] = KEY
        server.start()
        page.get_by_label("API key").fill("wrong")
        press(page, "Use key")
        expect(page.locator("#key-error")).to_have_text("That key was not accepted.")
        page.get_by_label("API key").fill(KEY)
        press(page, "Use key")
        expect(page.locator("#inputs")).to_contain_text("length")
        answered(page)
        content = server.http.get("/v1/models/second/versions/1/file").content
        assert saved(page, "Download model") == ("second-1.fewpair", content)
        expect(page.locator(".error:visible")).to_have_count(0)


def test_the_api_has_its_own_page(server, page):
    page.goto(server.url)
    page.get_by_role("link", name="API").click()
    expect(page.get_by_text("Draw y given x")).to_be_visible()
