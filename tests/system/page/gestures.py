"""What a user does on the page."""

from playwright.sync_api import expect

_DROP = """(target, [name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    target.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""


def drop(page, name, text, card="#train-card"):
    page.locator(card).evaluate(_DROP, [name, text if isinstance(text, str) else text.decode()])


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def enter(field, text):
    field.fill(text)
    field.blur()


def saved(page, button):
    """The name and the bytes of the file that the button gives."""
    with page.expect_download() as download:
        press(page, button)
    return download.value.suggested_filename, download.value.path().read_bytes()


def answered(page):
    expect(page.locator("#answer[aria-busy=false]")).to_be_visible()


def open_model(page, server, name):
    page.goto(f"{server.url}/#{name}")
    answered(page)


def figures(page):
    """[y column]: the median, and the ends of the interval."""
    answered(page)
    rows = page.locator("#numbers tr").all_inner_texts()
    return [[float(each) for each in row.replace(" to ", "\t").split("\t")[1:]] for row in rows]
