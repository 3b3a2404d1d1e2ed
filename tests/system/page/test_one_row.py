"""A typed x, and its answer."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.model.handmade import model_of, number, varied
from tests.system.page.gestures import answered, enter, figures, open_model, press
from tests.training.surveys import fused

pytestmark = pytest.mark.system


def assert_figures(page, model, x):
    numbers = ~model.outcomes.is_label
    right = model.conditional([x]).quantiles([0.5, 0.05, 0.95])[0].T[numbers]
    assert (abs(figures(page) - right) <= 0.02 * np.ptp(right, axis=1, keepdims=True)).all()


def test_numbers_are_read_as_people_type_them(server, page, plain):
    open_model(page, server, "plain")
    first, second = page.locator("#inputs input").all()
    enter(first, "2,5")
    assert_figures(page, plain, [2.5, 0])
    for text, message in {"abc": "must be a number", "1,234": "1.234 or 1234"}.items():
        enter(second, text)
        expect(page.locator("#inputs label", has_text="x1")).to_contain_text(message)
        expect(page.locator("#answer")).to_be_hidden()
    enter(second, "")
    assert_figures(page, plain, [2.5, None])
    expect(page.locator("#inputs .fault")).to_have_text(["", ""])


def test_the_axes_hold_still_while_the_samples_move(server, page):
    open_model(page, server, "plain")
    seen = []
    for x in ("-1", "1"):
        enter(page.locator("#inputs input").first, x)
        answered(page)
        median = page.locator("#plot .median").get_attribute("d")
        seen.append((page.locator("#plot text").all_text_contents(), median))
        assert page.locator("#plot circle").count() > 1400
    assert seen[0][0] == seen[1][0] and seen[0][1] != seen[1][1]


def test_a_failed_draw_leaves_no_old_plot(server, page):
    open_model(page, server, "plain")
    page.context.set_offline(True)
    enter(page.locator("#inputs input").first, "1")
    expect(page.locator("#row-error")).to_have_text("The service does not answer.")
    expect(page.locator("#answer")).to_be_hidden()
    page.context.set_offline(False)
    press(page, "Predict")
    answered(page)


def test_a_category_shows_its_probabilities(server, page):
    model = fused()[0]
    server.publish("surveys", model)
    open_model(page, server, "surveys")
    enter(page.locator("#inputs input"), "0.5")
    assert_figures(page, model, [0.5])
    table = page.locator("#chances table", has_text="kind")
    expect(table.locator("td:first-child")).to_have_text(model.y_categories["kind"])
    shown = [
        float(each.strip("<>%")) for each in table.locator("td:nth-child(2)").all_inner_texts()
    ]
    assert shown == pytest.approx(100 * model.conditional([[0.5]]).probabilities("kind")[0], abs=1)
    expect(page.locator("#across option")).to_have_text(["mass", "count", "income"])


def test_a_wide_model_has_no_fields_and_takes_a_table(server, page):
    columns = [number(f"gene{at}") for at in range(1000)]
    server.publish("wide", model_of(varied(features=1000), x_columns=columns))
    page.goto(f"{server.url}/#wide")
    expect(page.locator("#no-fields")).to_contain_text("1,000 x columns")
    expect(page.locator("#inputs input")).to_have_count(0)
    expect(page.get_by_text("Drop a table to get answers for")).to_be_visible()
