"""What earlier releases stored opens whole, and answers as it did then."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

import fewpair
from tests.app.live import Server

HERE = Path(__file__).parent
PAIRS = {"format-1": 100, "format-2": 120}
ANSWERS = {
    release: json.loads((HERE / release / "answers.json").read_text("utf-8"))
    for release in ("format-1", "format-2")
}


def cases(answer):
    return [
        (release, name) for release, own in ANSWERS.items() for name in own if answer in own[name]
    ]


def opened(release, name, folder):
    """As released, and again after this release has saved it."""
    model = fewpair.load(HERE / release / f"{name.split(',')[0]}.fewpair")
    model.save(folder / "again.fewpair")
    return model, fewpair.load(folder / "again.fewpair")


@pytest.mark.parametrize(("release", "name"), cases("mean"))
def test_a_mixture_gives_its_recorded_answers(release, name, tmp_path):
    recorded = ANSWERS[release][name]
    for model in opened(release, name, tmp_path):
        given = model.conditional(recorded["x"], known=recorded.get("known"))
        found = {"mean": given.mean(), "std": given.std(), "median": given.quantiles(0.5)[:, 0]}
        if "y" in recorded:
            found["log_prob"] = given.log_prob(recorded["y"])
        for answer, values in found.items():
            np.testing.assert_allclose(values, recorded[answer], rtol=1e-4, atol=1e-4)
        assert given.unfamiliar.tolist() == recorded["unfamiliar"]
        errors = given.sample(4000, seed=0).mean(axis=1) - recorded["mean"]
        assert (abs(errors) <= 0.07 * np.array(recorded["std"])).all()
        assert model.report["rows"]["pairs"] > 0


@pytest.mark.parametrize(("release", "name"), cases("draw_mean"))
def test_a_neural_model_draws_from_its_recorded_distribution(release, name, tmp_path):
    recorded = ANSWERS[release][name]
    for model in opened(release, name, tmp_path):
        draws = model.conditional(recorded["x"]).sample(1000, seed=0)
        errors = (draws.mean(axis=1) - recorded["draw_mean"]) / recorded["draw_std"]
        assert abs(errors).max() < 0.2
        np.testing.assert_allclose(draws.std(axis=1), recorded["draw_std"], rtol=0.2)


@pytest.mark.parametrize("release", ANSWERS)
@pytest.mark.slow
def test_the_data_folder_keeps_its_versions_and_finishes_its_job(release, tmp_path):
    recorded = ANSWERS[release]["data_folder"]
    with tarfile.open(HERE / release / "data-folder.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    with Server(tmp_path / "data") as server:
        path = f"/v1/models/{recorded['model']}"
        model = server.get(path)
        assert [each["version"] for each in model["versions"]][:2] == recorded["versions"]
        assert model["default_version"] == recorded["pinned"]
        for version in recorded["versions"]:
            stored = tmp_path / f"{version}.fewpair"
            stored.write_bytes(server.http.get(f"{path}/versions/{version}/file").content)
            x = [ANSWERS[release]["default"]["x"][0][: len(fewpair.load(stored).x_columns)]]
            reply = server.post(f"{path}/predict", json={"x": x, "version": version})
            np.testing.assert_allclose(reply["mean"], fewpair.load(stored).conditional(x).mean())
            assert (
                server.get(f"{path}/versions/{version}")["report"]["rows"]["pairs"]
                == PAIRS[release]
            )
        assert server.get(f"/v1/datasets/{recorded['dataset']}")["rows"] == 700
        finished = server.job(recorded["succeeded_job"])
        assert (finished["state"], finished["held_back"]) == ("succeeded", None)
        assert "cdf" in model["capabilities"] and model["versions"][0]["promoted"]
        assert "<svg" in server.http.get(f"{path}/versions/{finished['version']}/report").text
        assert server.ended(recorded["unfinished_job"])["state"] == "succeeded"
