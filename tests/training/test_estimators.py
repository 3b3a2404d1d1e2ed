"""The estimators, as scikit-learn uses them."""

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from fewpair import Classifier, Regressor
from tests.training.examples import WEIGHT, linear

QUICK = {"preset": "quick", "steps": 1}


@pytest.mark.system
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [Regressor, Classifier])
def test_scikit_learns_own_checks(kind):
    found = check_estimator(kind(**QUICK), on_fail=None)
    failed = {e["check_name"]: e["exception"] for e in found if e["status"] == "failed"}
    assert not failed and len(found) > 40


def test_a_regressor_in_a_pipeline_a_search_and_joblib(tmp_path):
    x, y = linear(300)
    y[60:] = np.nan
    pipeline = make_pipeline(StandardScaler(), Regressor(**QUICK))
    folds, grid = KFold(2, shuffle=True, random_state=0), {"regressor__gates": [1, 2]}
    search = GridSearchCV(pipeline, grid, cv=folds, error_score="raise")
    search.fit(x, y, regressor__unpaired_y=linear(100, 1)[1])
    assert search.best_score_ > 0.7
    rows = search.best_estimator_[-1].model_.report["rows"]
    assert (rows["pairs"], rows["unpaired_x"], rows["unpaired_y"]) == (60, 240, 100)
    joblib.dump(search, tmp_path / "search")
    found = joblib.load(tmp_path / "search").predict(x)
    np.testing.assert_array_equal(found, search.predict(x))
    assert (found - x @ WEIGHT).std() < 0.2


def test_frames_keep_their_labels_and_names():
    x, y = linear(80)
    frame = pd.DataFrame({"size": x[:, 0], "kind": np.where(x[:, 1] > 0, "a", "b")})
    mass = pd.Series(10 + x[:, 0] + 3 * (x[:, 1] > 0) + y[:, 0] / 10, name="mass")
    fitted = Regressor(**QUICK, options={"bounds": {"mass": [0, None]}}).fit(frame, mass)
    mean, std = fitted.predict(frame, return_std=True)
    assert mean.shape == std.shape == (80,) and fitted.score(frame, mass) > 0.95
    with pytest.raises(ValueError, match="feature names"):
        fitted.predict(frame[["kind", "size"]])


@pytest.mark.parametrize(
    ("labels", "dtype"),
    [(["NA", "no", "b"], "string"), ([-1, 10, 2], "Int64"), ([3, 1, 2], object)],
)
def test_a_classifier_takes_empty_labels_and_labels_that_no_pair_has(labels, dtype):
    x, _ = linear(200)
    truth = pd.Series(np.where(x[:, 0] > 0, *labels[:2]).tolist(), dtype=dtype)
    y = truth.where(np.arange(200) < 50, None)
    fitted = Classifier(**QUICK).fit(x, y, unpaired_y=[*truth[:60], labels[2]])
    assert fitted.classes_.tolist() == sorted(labels)
    assert fitted.score(x, truth) > 0.9 and fitted.score(x, y) > 0.9
    np.testing.assert_allclose(fitted.predict_proba(x).sum(axis=1), 1, atol=1e-6)


def test_a_frame_with_no_names_keeps_its_labels_and_pandas_na_is_an_empty_label():
    kinds = np.tile(["a", "b"], 20)
    frame = pd.DataFrame({7: kinds, 3: linear(40)[0][:, 0]})
    y = pd.array([*kinds[:30], *[None] * 10], "string")
    fitted = Classifier(**QUICK).fit(frame, y)
    assert fitted.predict(frame.set_axis([0, 1], axis=1)).tolist() == kinds.tolist()
