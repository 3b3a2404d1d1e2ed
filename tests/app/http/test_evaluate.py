"""Versions' scores on a dataset."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fewpair.app.commands.evaluate import evaluate
from fewpair.model.model import Model
from tests.model.handmade import model_of, varied

PATH = "/v1/models/rivals/evaluate"
X = np.random.default_rng(0).normal(size=(200, 2))


@pytest.fixture(scope="module")
def rivals(server, plain):
    """The truth, another model that takes −200 for empty, and one with other columns."""
    other = model_of(varied(1)).archive
    other = Model(replace(other, manifest=other.manifest.model_copy(update={"missing": [-200.0]})))
    for model in (plain, other, model_of(varied(width=3))):
        server.publish("rivals", model, promote=model is plain)
    return plain, other


@pytest.fixture(scope="module")
def pairs(plain):
    y = plain.conditional(X).sample(1, seed=0)[:, 0]
    return pd.DataFrame(np.c_[X, y], columns=["x0", "x1", "y0", "y1"])


def upload(server, frame):
    return server.upload(frame.to_csv(index=False).encode(), "pairs.csv")


def test_scores_are_the_commands(server, rivals, pairs, tmp_path, capsys):
    rivals[0].save(tmp_path / "m.fewpair")
    pairs.to_csv(tmp_path / "pairs.csv", index=False)
    evaluate(tmp_path / "m.fewpair", tmp_path / "pairs.csv", draws=50, seed=2, as_json=True)
    printed = json.loads(capsys.readouterr().out)
    x, y = upload(server, pairs[["x0", "x1"]]), upload(server, pairs[["y1", "y0"]])
    reply = server.post(PATH, json={"dataset": x, "paired_y": y, "draws": 50, "seed": 2})
    [scores] = reply["scores"]
    assert (scores.pop("version"), reply["differences"]) == (1, [])
    assert scores == {key: printed[key] for key in scores}


def test_differences_are_paired_and_on_the_rows_that_all_read_alike(server, rivals, pairs):
    odd = pd.DataFrame([[0, 0, None, None], [0, 0, -200, 1]], columns=pairs.columns, dtype=float)
    asked = {"dataset": upload(server, pd.concat([odd, pairs])), "versions": [2, 1, 2]}
    reply = server.post(PATH, json=asked)
    assert (reply["pairs"], reply["other_rows"]) == (200, 2)
    assert [each["version"] for each in reply["scores"]] == [2, 1, 2]
    true, other = (-model.conditional(X).log_prob(pairs) for model in rivals)
    better, same = reply["differences"]
    assert (better["version"], better["against"]) == (1, 2)
    assert better["nll"] == pytest.approx((true - other).mean())
    assert better["nll_error"] == pytest.approx(stats.sem(true - other))
    energies = [each["energy"] for each in reply["scores"]]
    assert better["energy"] == pytest.approx(energies[1] - energies[0])
    assert better["energy"] < -3 * better["energy_error"] < 0
    assert same["energy"] == same["energy_error"] == 0


@pytest.mark.parametrize(
    ("versions", "status", "words"), [([1, 3], 422, "different y"), ([1, 9], 404, "no version")]
)
def test_versions_that_cannot_be_compared_are_refused(
    server, rivals, pairs, versions, status, words
):
    reply = server.http.post(PATH, json={"dataset": upload(server, pairs), "versions": versions})
    assert reply.status_code == status and words in reply.json()["error"]
