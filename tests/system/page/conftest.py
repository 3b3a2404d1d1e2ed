import pytest
from playwright.sync_api import expect, sync_playwright

from tests.app.live import Server
from tests.system.backends import program


@pytest.fixture(scope="session")
def server(tmp_path_factory, plain):
    with Server(tmp_path_factory.mktemp("page") / "data") as running:
        running.publish("plain", plain)
        yield running


@pytest.fixture(scope="module")
def browser():
    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=program("chromium"), args=flags)
        yield launched
        launched.close()


@pytest.fixture
def page(browser):
    """In a laptop's window. No script may fail, and nothing may be asked of another host."""
    faults, addresses = [], set()
    with browser.new_context(viewport={"width": 1280, "height": 640}) as context:
        context.set_default_timeout(120_000)
        context.on("weberror", lambda fault: faults.append(fault.error))
        context.on("request", lambda sent: addresses.add(sent.url))
        yield context.new_page()
    assert not faults
    assert all(each.startswith(("http://127.0.0.1:", "data:")) for each in addresses)
