"""The report's first words say how much x tells of y, and for which rows."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from fewpair.training.export.solution import HeldOut
from fewpair.training.report.contents import Skill
from fewpair.training.report.skill import skill_of
from fewpair.training.report.verdict import verdict
from fewpair.training.stats.scores import Scores, column_scale, energy_by_row
from tests.training.examples import columns, default_fit, fitted, problem_of

SKILL = Skill(gain=0.624, error=0.03, learned=True, outcome="gain", ridge_gain=-0.002)
SCORES = Scores(nll=1.0, energy=0.3, coverage90=0.88)


def verdict_on(table, **options):
    return verdict(problem_of(table, **options), SKILL, SCORES, None)


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    x = rng.uniform(10.3, 19.6, 100)
    return pd.DataFrame({"x": x, "y": x + rng.normal(size=100)})


def skill_with(y, draws):
    problem = problem_of({"x": np.random.default_rng(0).random(len(y)), "y": y})
    return skill_of(problem, HeldOut(np.arange(len(y)), draws[..., None], None), draws[..., None])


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


def test_it_gives_the_gain_its_error_ridges_gain_the_coverage_and_the_range(table):
    said = verdict_on(table)
    assert "62% lower" in said and "standard error 3.0%" in said and "cover 88%" in said
    assert "ridge regression it is under 1% higher" in said and "(x from 10 to 20)" in said
    assert "period" not in said


@pytest.mark.slow
def test_its_shares_of_the_unpaired_x_are_those_outside_the_range_and_those_flagged(table):
    x = np.r_[np.linspace(11, 19, 130), np.linspace(20.1, 20.5, 10), np.linspace(35, 45, 60)]
    result = default_fit(pd.concat([table, pd.DataFrame({"x": x})]))
    assert result.model.conditional(x[:, None]).unfamiliar.tolist() == [False] * 140 + [True] * 60
    assert "35% lies outside the named ranges, and 30% is far enough" in result.report.verdict


def test_it_names_the_pairs_period(table):
    dated = table.assign(day=pd.date_range("2024-03-01", periods=100, freq="2h"))
    assert "period only (2024-03-01 to 2024-03-09)" in verdict_on(dated)
    counted = verdict_on(table.assign(run=np.arange(100) + 3), time="run")
    assert re.search(r"period only \('run' from 0 to 110\)", counted)
    drifting = table.assign(y=table.y + 5 * np.sin(np.arange(100) / 10))
    assert "period only (the pairs look like a time series" in verdict_on(drifting)


def test_one_pairs_absurd_draws_count_in_the_gain_and_leave_it_open():
    rng = np.random.default_rng(0)
    y = rng.normal(size=200)
    draws = y[:, None] + rng.normal(0, 0.1, (200, 50))
    draws[0] += 1000
    skill = skill_with(y, draws)
    assert skill.gain < 0 and skill.outcome == "unconfirmed"


@pytest.mark.slow
def test_one_column_that_x_tells_of_is_not_lost_among_many():
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((80, 2)), rng.standard_normal((80, 40))
    assert not fitted(columns(x, y, 80)).report.skill.learned
    y[:, 7] += 2 * x[:, 0]
    report = fitted(columns(x, y, 80)).report
    assert report.skill.learned and report.verdict.startswith("x tells about")


@pytest.mark.parametrize("shift", [0, 3])
@pytest.mark.slow
def test_noise_gives_no_gain_even_beside_unpaired_y_of_another_population(shift):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(1100, 2)), rng.normal(20, 3, (1100, 1))
    y[100:] += shift
    report = default_fit(columns(x, y, 100)).report
    assert report.skill.outcome == "no gain" and report.verdict.startswith("No gain from x")
    assert abs(report.skill.gain) < 0.04


@pytest.mark.slow
def test_a_few_positives_are_too_few_to_confirm_a_real_gain():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 2))
    positive = rng.random(200) < expit(1.8 * x[:, 0] - 4.6)
    assert 3 <= positive.sum() <= 9
    report = default_fit(columns(x, positive[:, None], 200), categories=["y0"]).report
    assert report.skill.outcome == "unconfirmed"
    assert re.match(r"Too few pairs to confirm .*% (lower|higher) .*standard error", report.verdict)


@pytest.mark.slow
def test_the_gain_and_ridges_are_borne_out_by_new_rows():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, (2150, 2))
    y = x[:, :1] + 2 * np.cos(2 * x[:, 1:]) + rng.normal(0, 0.3, (2150, 1))
    result, new = default_fit(columns(x[:150], y[:150], 150)), y[150:]
    line = np.polyval(np.polyfit(x[:150, 0], y[:150, 0], 1), x[:, :1])
    draws = {
        "ours": result.model.conditional(x[150:]).sample(50, seed=0),
        "line": rng.normal(line[150:, None], (y - line)[:150].std(), (2000, 50, 1)),
        "blind": rng.choice(y[:150], (2000, 50)),
    }
    ours, by_line, blind = (energy_by_row(e, new, column_scale(new)).mean() for e in draws.values())
    skill = result.report.skill
    assert skill.gain == pytest.approx(1 - ours / blind, abs=2.5 * skill.error)
    assert skill.ridge_gain == pytest.approx(1 - by_line / blind, abs=0.08)
