"""The first guess of a category."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit

from fewpair.training.regression.classifier import classify
from tests.training.examples import columns, problem_of

X = np.random.default_rng(0).normal(size=(600, 2))
UNIFORM = np.random.default_rng(1).random(600)


def chances(labels, pairs, *, flexible=False):
    preset = "default" if flexible else "quick"
    problem = problem_of(columns(X, labels[:, None], pairs), categories=["y0"], preset=preset)
    classifier, held_out = classify(problem, 0, problem.sampled_x[pairs:])
    return SimpleNamespace(held_out=held_out, predicted=classifier.predict(problem.sampled_x))


def test_held_out_chances_are_those_of_a_logistic_relation():
    truth = expit(2 * X[:, 0])
    assert abs(chances(truth > UNIFORM, 200).held_out[:, 1] - truth[:200]).mean() < 0.07


def test_the_forest_follows_a_relation_that_is_not_straight():
    labels = X.prod(axis=1) > 0
    assert (
        chances(labels, 200, flexible=True).held_out.argmax(axis=1) == labels[:200]
    ).mean() > 0.8


def test_unpaired_y_moves_the_shares_towards_its_own():
    labels = np.where(np.arange(600) < 40, 0.5, 0.1) > UNIFORM
    assert chances(labels, 40).predicted[:, 1].mean() == pytest.approx(0.15, abs=0.07)
