"""A model keeps each label that a pair can teach it about, and no other."""

import numpy as np
import pytest

from fewpair.model.columns import IgnoredColumn
from tests.training.examples import problem_of


def column_of(labels, effects, rng):
    """The pairs are the rows with an effect."""
    x = rng.normal(size=len(labels))
    y = np.full(len(labels), np.nan)
    y[: len(effects)] = x[: len(effects)] + effects + rng.normal(0, 0.3, len(effects))
    return problem_of({"x_label": labels, "x": x, "y": y}).x.columns[0]


@pytest.mark.parametrize(("sites", "pairs_each"), [(3, 2), (80, 8), (80, 2), (300, 3)])
def test_every_site_with_pairs_is_kept_and_no_other(sites, pairs_each):
    rng = np.random.default_rng(0)
    site = np.arange(sites).repeat(pairs_each)
    labels = [f"s{each}" for each in site] + ["unpaired"] * 500
    column = column_of(labels, rng.normal(0, 3, sites)[site], rng)
    assert sorted(column.categories) == sorted(f"s{each}" for each in range(sites))


@pytest.mark.parametrize(("names", "rows_each"), [(4, 1), (18, 1), (300, 1), (300, 2), (40, 4)])
def test_names_with_no_effect_are_not_kept(names, rows_each):
    labels = [f"Person {each}" for each in range(names)] * rows_each
    column = column_of(labels, np.zeros(len(labels)), np.random.default_rng(0))
    assert isinstance(column, IgnoredColumn)


@pytest.mark.parametrize("effect", [0, 5])
def test_a_common_label_among_many_single_ones_is_kept_if_it_matters(effect):
    labels = ["usual"] * 60 + [f"remark {each}" for each in range(60)]
    column = column_of(labels, effect * (np.arange(120) < 60), np.random.default_rng(0))
    assert isinstance(column, IgnoredColumn) == (effect == 0)


def test_one_category_with_an_effect_does_not_hide_anothers():
    rng = np.random.default_rng(0)
    site, kind = np.arange(60).repeat(3), rng.integers(2, size=180)
    y = rng.normal(size=60)[site] + 30 * kind + rng.normal(0, 0.2, 180)
    table = {"x_site": [f"s{each}" for each in site], "x_kind": ["ab"[each] for each in kind]}
    assert len(problem_of(table | {"y": y}).x.columns[0].categories) == 60


def test_names_are_not_kept_for_the_effect_of_another_category():
    rng = np.random.default_rng(0)
    person = np.arange(150).repeat(2)
    table = {"x_name": [f"p{each}" for each in person], "x_sex": ["fm"[at % 2] for at in person]}
    problem = problem_of(table | {"y": 3 * (person % 2) + rng.normal(size=300)})
    assert isinstance(problem.x.columns[0], IgnoredColumn)
