"""A column of times in x takes a typed date."""

import pytest
from playwright.sync_api import expect

from fewpair.model.columns import TimeColumn
from tests.model.handmade import model_of, varied
from tests.system.page.gestures import enter, figures, open_model

pytestmark = pytest.mark.system


def test_a_time_is_typed_as_text(server, page):
    model = model_of(varied(), x_columns=[TimeColumn(name="when", periods=[86400])])
    server.publish("timed", model)
    open_model(page, server, "timed")
    enter(page.locator("#inputs input"), "31.01.2024 18:30")
    medians = model.conditional([["2024-01-31 18:30"]]).quantiles(0.5)[0, 0]
    assert [row[0] for row in figures(page)] == pytest.approx(medians, abs=0.1)
    enter(page.locator("#inputs input"), "soon")
    expect(page.locator("#inputs .fault")).to_contain_text("must be a date")
