"""The report's first words say how much x tells of y, and for which rows."""

import re

import numpy as np
import pandas as pd
import pytest

from fewpair.training.export.solution import HeldOut
from fewpair.training.preprocess.problem import prepare
from fewpair.training.report.contents import Skill
from fewpair.training.report.verdict import skill_of, verdict
from fewpair.training.stats.scores import Scores
from tests.training.examples import columns, data_of, fitted, problem_of

SKILL = Skill(gain=0.624, error=0.03, learned=True)
SCORES = Scores(nll=1.0, energy=0.3, coverage90=0.88)


def verdict_on(table, **options):
    data = data_of(table, **options)
    return verdict(data, prepare(data, np.random.default_rng(0)), SKILL, SCORES)


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    x = rng.uniform(10.3, 19.6, 100)
    return pd.DataFrame({"x": x, "y": x + rng.normal(size=100)})


def skill_with(y, draws):
    problem = problem_of({"x": np.random.default_rng(0).random(len(y)), "y": y})
    return skill_of(problem, HeldOut(np.arange(len(y)), draws[..., None], None))


@pytest.mark.parametrize("rows", [15, 200])
def test_draws_that_ignore_x_have_no_skill(rows):
    rng = np.random.default_rng(0)
    for _ in range(10):
        assert not skill_with(rng.normal(size=rows), rng.normal(size=(rows, 100))).learned


def test_skill_is_by_score_and_so_counts_modes_whose_mean_tells_nothing():
    rng = np.random.default_rng(0)
    size = rng.uniform(0, 5, (400, 1))
    both = size * rng.choice([-1, 1], (400, 201)) + rng.normal(0, 0.01, (400, 201))
    skill = skill_with(both[:, 0], both[:, 1:])
    # The energy score is half the mean distance between two draws: 5/4 against 5/3.
    assert skill.learned and skill.gain == pytest.approx(0.25, abs=0.04)


def test_it_gives_the_gain_the_coverage_and_the_range(table):
    said = verdict_on(table)
    assert "62% lower" in said and "cover 88%" in said and "(x from 10 to 20)" in said
    assert "period" not in said


def test_it_gives_the_share_of_unpaired_x_beyond_the_pairs(table):
    unpaired = pd.DataFrame({"x": np.r_[np.linspace(11, 19, 140), np.linspace(30, 40, 60)]})
    assert "30% of the unpaired x lies outside" in verdict_on(pd.concat([table, unpaired]))


def test_it_names_the_pairs_period(table):
    dated = table.assign(day=pd.date_range("2024-03-01", periods=100, freq="2h"))
    assert "period only (2024-03-01 to 2024-03-09)" in verdict_on(dated)
    counted = verdict_on(table.assign(run=np.arange(100) + 3), time="run")
    assert re.search(r"period only \('run' from 0 to 110\)", counted)
    drifting = table.assign(y=table.y + 5 * np.sin(np.arange(100) / 10))
    assert "period only (the pairs come in a row" in verdict_on(drifting)


def test_one_pairs_wild_draws_do_not_hide_the_skill_on_the_others():
    rng = np.random.default_rng(0)
    y = rng.normal(size=200)
    draws = y[:, None] + rng.normal(0, 0.1, (200, 50))
    draws[0] += 1000
    assert skill_with(y, draws).learned


def test_one_column_that_x_tells_of_is_not_lost_among_many():
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((80, 2)), rng.standard_normal((80, 40))
    assert not fitted(columns(x, y, 80)).report.skill.learned
    y[:, 7] += 2 * x[:, 0]
    report = fitted(columns(x, y, 80)).report
    assert report.skill.learned and report.verdict.startswith("x tells about")
