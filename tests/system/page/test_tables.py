"""A table dropped on a model comes back as a file."""

import io

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.app.live import wait_for
from tests.model.handmade import model_of, varied
from tests.system.page.gestures import drop, open_model, press, saved

pytestmark = pytest.mark.system


def saved_table(page, button):
    name, content = saved(page, button)
    return name, pd.read_csv(io.BytesIO(content))


def test_predictions_and_a_filled_table_are_of_the_chosen_version(server, page, plain):
    server.publish("tables", plain)
    server.publish("tables", model_of(varied(1)))
    datasets = server.get("/v1/datasets")
    open_model(page, server, "tables/1")
    drop(page, "new.csv", "site,x1,x0,y0\nnorth,1,0.5,7\nsouth,-1,0,\n", "#model-card")

    name, table = saved_table(page, "Save predictions")
    assert name == "new-predictions.csv" and table["site"].tolist() == ["north", "south"]
    means = plain.conditional([[0.5, 1], [0, -1]]).mean()
    np.testing.assert_allclose(table[["y0_mean", "y1_mean"]], means, rtol=1e-5)

    name, table = saved_table(page, "Save filled table")
    assert name == "new-filled.csv" and table["y0"][0] == 7
    assert table["y0_imputed"].tolist() == [0, 1] and table.notna().all(axis=None)

    page.get_by_label("Rows to measure").fill("1")
    name, table = saved_table(page, "Save rows to measure next")
    assert name == "new-to-measure.csv" and table["site"].tolist() == ["south"]
    expect(page.locator("#train-form")).to_be_hidden()
    wait_for(lambda: server.get("/v1/datasets") == datasets)


def test_a_bad_table_says_which_field_mends_it(server, page):
    open_model(page, server, "plain")
    drop(page, "gaps.csv", "x0,x1\n1,2\nlost,1\n0,0\n", "#model-card")
    press(page, "Save predictions")
    error = page.locator("#table-error")
    expect(error).to_contain_text("row 3, column 'x0'")
    expect(error).to_contain_text("name it as a missing value")
    expect(error).to_be_in_viewport(ratio=1)
    page.locator("#table-form").get_by_label("Missing values").fill("lost")
    assert len(saved_table(page, "Save predictions")[1]) == 3
    expect(error).to_be_hidden()
