"""Whole fits, against known answers and against each other."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import multivariate_normal

from fewpair.model.errors import InputError
from fewpair.model.mixture.entries import mixture_entries
from fewpair.model.model import load
from fewpair.training import swiss_roll
from fewpair.training.distil import distil
from fewpair.training.export.solution import ExportError
from fewpair.training.mixture import published
from fewpair.training.runtime.monitor import Monitor
from tests.training.examples import (
    COVARIANCE,
    WEIGHT,
    columns,
    default_fit,
    fitted,
    linear,
    problem_of,
)

TABLE = columns(*linear(260), pairs=60)
X, Y = linear(500, seed=1)
BEST_NLL = -multivariate_normal(cov=COVARIANCE).logpdf(Y - X @ WEIGHT).mean()


def log_prob(result):
    return result.model.conditional(X).log_prob(Y)


@pytest.fixture(scope="module")
def default():
    return default_fit(columns(*linear(900), pairs=300))


@pytest.fixture(scope="module")
def quick():
    return fitted(TABLE)


def test_linear_gaussian_problem_gives_its_analytic_answer(default):
    given, few = default.model.conditional(X), default.model.conditional(X[:100])
    assert np.sqrt(((few.mean() - X[:100] @ WEIGHT) ** 2).mean()) < 0.12
    assert -given.log_prob(Y).mean() == pytest.approx(BEST_NLL, abs=0.05)
    errors = (given.sample(40, seed=0) - (X @ WEIGHT)[:, None]).reshape(-1, 2)
    # By quantiles, since the fit keeps a little weight far out on purpose.
    deviations = np.sqrt(np.diag(COVARIANCE))
    np.testing.assert_allclose(np.quantile(abs(errors), 0.683, axis=0), deviations, rtol=0.1)
    assert np.corrcoef(errors.T)[0, 1] == pytest.approx(0.15 / deviations.prod(), abs=0.05)


def test_report_is_borne_out_by_new_pairs(default):
    report = default.report
    assert report.held_out.nll == pytest.approx(BEST_NLL, abs=0.15)
    assert 0.88 < report.held_out.coverage90 < 0.93
    assert sum(each.weight for each in report.settings) == pytest.approx(1)
    assert {each.objective for each in report.settings} == {"likelihood", "inverse-ot"}
    assert report.unpaired_gain.nll == pytest.approx(0, abs=0.05)


def test_saved_model_gives_the_same_answers(default, tmp_path):
    default.model.save(tmp_path / "m.fewpair")
    np.testing.assert_array_equal(
        load(tmp_path / "m.fewpair").conditional(X).log_prob(Y), log_prob(default)
    )


@pytest.mark.slow
def test_unpaired_rows_find_the_swiss_roll():
    table = swiss_roll.table()
    result = default_fit(table)
    alone = default_fit({name: column[:128] for name, column in table.items()})
    x, y = swiss_roll.draw_pairs(600, np.random.default_rng(1))
    nll, nll_alone = (-each.model.conditional(x).log_prob(y).mean() for each in (result, alone))
    # A Gaussian process scores 2.7.
    assert nll < 0.4 and nll < nll_alone
    assert result.report.unpaired_gain.nll == pytest.approx(nll_alone - nll, abs=0.3)


@pytest.mark.parametrize("objective", ["likelihood", "inverse-ot"])
def test_each_objective_fits(objective):
    result = fitted(TABLE, objective=objective, hidden=[8], gates=2, components=3)
    assert {each.objective for each in result.report.settings} == {objective}
    assert -log_prob(result).mean() < BEST_NLL + 0.25


@pytest.mark.parametrize("objective", ["likelihood", "inverse-ot"])
def test_each_objective_fits_a_category_alone(objective):
    chances = expit(2 * X[:, 0])
    labels = np.random.default_rng(0).random(len(X)) < chances
    table = columns(X, labels[:, None], pairs=150)
    result = fitted(table, objective=objective, categories=["y0"])
    assert abs(result.model.conditional(X).probabilities("y0")[:, 1] - chances).mean() < 0.08


def test_an_x_column_that_is_constant_in_the_pairs_leaves_answers_near_the_width_of_y():
    x, y = linear(260)
    moved = np.where(np.arange(260) < 60, 0.0, np.random.default_rng(1).normal(size=260))
    model = fitted(columns(np.c_[x, moved], y, pairs=60)).model
    usual, remote = (model.conditional(np.c_[X[:50], np.full(50, each)]) for each in (0.0, 1.5))
    assert remote.unfamiliar.all() and (remote.std() > usual.std()).all()
    assert (remote.std() < 3 * y.std(axis=0)).all()


def test_epsilon_rescales_the_parameters_and_leaves_the_density(quick):
    one, small = quick, fitted(TABLE, epsilon=0.05)
    np.testing.assert_allclose(log_prob(small), log_prob(one), atol=1e-3)
    variances = [
        each.model.archive.array("potentials/0/covariances.npy", (None, None, 2))
        for each in (one, small)
    ]
    np.testing.assert_allclose(variances[1] * 0.05, variances[0])


def test_same_seed_gives_the_same_file_and_another_seed_does_not(quick):
    """test_tasks.py shows the first for the default preset."""
    assert fitted(TABLE).model.archive.pack() == quick.model.archive.pack()
    assert not np.allclose(log_prob(quick), log_prob(fitted(TABLE, seed=1)))


@pytest.mark.parametrize("preset", ["quick", "published"])
@pytest.mark.slow
def test_unpaired_x_changes_an_inverse_ot_fit(preset):
    """Only the order of the unpaired x differs, so scaling and the start stay as they are."""
    table = swiss_roll.table(60, 300)
    rows = np.r_[np.arange(60), np.arange(359, 59, -1), np.arange(360, 660)]
    reordered = {name: values[rows] for name, values in table.items()}
    results = [fitted(each, preset=preset, objective="inverse-ot") for each in (table, reordered)]
    if preset == "published":
        assert abs(log_prob(results[0]) - log_prob(results[1])).max() > 1e-3
    else:
        first, second = (np.diff(each.report.settings[-1].curve, axis=0) for each in results)
        assert abs(first - second).max() > 1e-5


@pytest.mark.parametrize("epsilon", [1.0, 0.3])
@pytest.mark.slow
def test_published_preset_is_one_model_on_all_pairs(epsilon):
    before = fitted(TABLE, preset="published", steps=1, epsilon=epsilon)
    after = fitted(TABLE, preset="published", steps=200, epsilon=epsilon, learning_rate=2e-2)
    (potential,) = after.model.manifest.distribution.potentials
    assert (potential.gates, potential.components) == (25, 50)
    assert log_prob(after).mean() > log_prob(before).mean() + 0.5
    assert after.report.held_out is None
    assert "No pairs were held out" in after.report.verdict


@pytest.mark.parametrize("epsilon", [1.0, 0.3])
def test_published_preset_learns_a_correlation_only_with_full_covariances(epsilon):
    """With one Gaussian, B is the covariance of y given x."""
    rng, truth = np.random.default_rng(0), multivariate_normal(cov=[[1, 0.8], [0.8, 1]])
    x, noise = rng.standard_normal((2000, 1)), truth.rvs(2000, rng)
    y, best = x + noise, truth.logpdf(noise[1000:]).mean()
    options = {"preset": "published", "gates": 1, "components": 1, "steps": 400, "epsilon": epsilon}
    options |= {"learning_rate": 0.02 * epsilon, "potential_learning_rate": 0.05}
    full, diagonal = (
        fitted(columns(x[:1000], y[:1000], 1000), covariance=each, **options)
        .model.conditional(x[1000:])
        .log_prob(y[1000:])
        .mean()
        for each in ("full", "auto")
    )
    # Ignoring the correlation costs 0.51 nats.
    assert full > best - 0.1 and diagonal < best - 0.4


def test_a_full_covariance_that_becomes_singular_is_reported_as_divergence(monkeypatch):
    monkeypatch.setattr(published, "_FIRST_VARIANCE", 1e-320)
    with pytest.raises(InputError, match="the published loss diverged"):
        fitted(TABLE, preset="published", covariance="full", epsilon=1e-3, steps=2, components=2)


@pytest.mark.parametrize("preset", ["quick", "published"])
@pytest.mark.parametrize("covariance", ["diagonal", "full"])
def test_the_file_has_the_covariance_that_was_asked_for(preset, covariance, tmp_path):
    result = fitted(TABLE, preset=preset, covariance=covariance)
    result.model.save(tmp_path / "m.fewpair")
    model = load(tmp_path / "m.fewpair")
    assert [each.covariance for each in model.manifest.distribution.potentials] == [covariance]
    np.testing.assert_array_equal(model.conditional(X).log_prob(Y), log_prob(result))


def test_export_that_differs_from_the_torch_model_is_refused(monkeypatch):
    def shifted(network, tilted, *rest, **more):
        moved = [(replace(each, means=each.means + 0.2), gates) for each, gates in tilted]
        return mixture_entries(network, moved, *rest, **more)

    monkeypatch.setattr(distil, "mixture_entries", shifted)
    with pytest.raises(ExportError, match="differs from the trained"):
        fitted(TABLE)


class Crashing(Monitor):
    """Keeps every checkpoint, and dies just after the given number of them."""

    interval = 0.0

    def __init__(self, saves):
        self.saves, self.kept, self.fractions = saves, {}, []

    def progress(self, progress):
        self.fractions.append(progress.fraction)

    def save(self, name, content):
        self.kept[name] = content
        self.saves -= 1
        if self.saves == 0:
            raise KeyboardInterrupt

    def load(self, name):
        return self.kept.get(name)


@pytest.mark.parametrize(("preset", "steps", "saves"), [("quick", 30, 6), ("published", 120, 1)])
def test_fit_resumed_from_a_checkpoint_gives_the_same_model(preset, steps, saves):
    table = swiss_roll.table(40, 100)
    whole, broken = Crashing(-1), Crashing(saves)
    expected = fitted(table, whole, preset=preset, steps=steps)
    with pytest.raises(KeyboardInterrupt):
        fitted(table, broken, preset=preset, steps=steps)
    resumed = fitted(table, broken, preset=preset, steps=steps)
    assert resumed.model.archive.pack() == expected.model.archive.pack()
    assert -broken.saves < -whole.saves - 1, "it started again from the beginning"
    assert whole.fractions == sorted(whole.fractions)
    assert (whole.fractions[0], whole.fractions[-1]) == (0, 1)


class Stopping(Crashing):
    """Dies at its first news of one stage that is past a fraction of the whole."""

    def __init__(self, stage, fraction):
        super().__init__(-1)
        self.stop = stage, fraction

    def progress(self, progress):
        if self.stop and progress.stage == self.stop[0] and progress.fraction >= self.stop[1]:
            self.stop = None
            raise KeyboardInterrupt


STOPS = [
    ("preparing", 0.0),
    ("regressions", 0.1),
    ("settings", 0.3),
    ("settings", 0.65),
    ("compact model", 0.85),
    ("report", 0.0),
    ("exporting", 1.0),
]


@pytest.mark.slow
def test_a_default_fit_that_is_stopped_in_each_stage_ends_with_the_same_model():
    table, monitor = columns(*linear(140), pairs=40), Stopping("", 0)
    for stop in STOPS:
        monitor.stop = stop
        with pytest.raises(KeyboardInterrupt):
            default_fit(table, monitor=monitor)
    saves = monitor.saves
    resumed = default_fit(table, monitor=monitor)
    assert monitor.saves == saves, "a finished configuration was trained again"
    assert resumed.model.archive.pack() == default_fit(table).model.archive.pack()


@pytest.mark.parametrize("damage", ["cut short", "from another release"])
def test_a_checkpoint_that_cannot_be_used_means_a_fresh_start(quick, damage):
    monitor = Crashing(-1)
    fitted(TABLE, monitor, seed=int(damage != "cut short"))
    monitor.kept = {
        name: content[:200] if damage == "cut short" else b"x" + content[1:]
        for name, content in monitor.kept.items()
    }
    assert fitted(TABLE, monitor).model.archive.pack() == quick.model.archive.pack()


def test_groups_stay_whole_and_keep_the_score_honest():
    """Rows of one group are near copies, and x says nothing about y.

    With ten groups or more they would be found as replicates, without being named.
    """
    rng = np.random.default_rng(0)
    day = rng.permutation(np.arange(9).repeat(10))
    x, y = (
        rng.normal(size=(9, width))[day] + 0.05 * rng.normal(size=(90, width)) for width in (20, 1)
    )
    table = columns(x, y, 90) | {"day": day}
    folds = problem_of(table, group="day").folds.of_pair
    assert all(len(set(folds[day == each])) == 1 for each in range(9))
    assert fitted(table).report.columns[0].explained > 0.9
    assert fitted(table, group="day").report.columns[0].explained < 0.4
    with pytest.raises(InputError, match="no group can be held out"):
        fitted(table | {"day": np.zeros(90)}, group="day")
