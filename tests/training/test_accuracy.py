"""The default preset, run to its end, on generated problems whose best answers are known."""

import numpy as np
import pytest
from scipy.stats import norm

import fewpair
from fewpair.training.data.options import Options
from fewpair.training.fit import fit
from tests.training.examples import columns, data_of, linear

pytestmark = pytest.mark.slow


def test_a_curved_relation_is_learned_nearly_as_well_as_it_can_be():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, (3100, 3))
    mean = np.c_[np.sin(2 * x[:, 0]) + x[:, 1], x[:, 0] * x[:, 1]]
    y = mean + 0.3 * rng.standard_normal(mean.shape)
    model = fewpair.fit(columns(x[:2100], y[:2100], 150), x="x*", y="y*")
    given, mean, y = model.conditional(x[2100:]), mean[2100:], y[2100:]
    best = norm.logpdf(y, mean, 0.3).sum(axis=1).mean()
    assert given.log_prob(y).mean() > best - 0.45
    low, high = given.quantiles([0.05, 0.95]).swapaxes(0, 1)
    assert ((low < y) & (y < high)).mean() == pytest.approx(0.9, abs=0.04)


def test_a_fit_leaves_its_data_as_it_was():
    table = columns(*linear(120), 60)
    table["y0"][3] = table["x1"][5] = 1e9
    data = data_of(table)
    before = data.pairs, data.x.cells.copy(), data.y.cells.copy()
    assert len(fit(data, Options(preset="quick", steps=1)).report.wild_cells) == 2
    np.testing.assert_equal((data.pairs, data.x.cells, data.y.cells), before)


def test_many_pairs_learn_a_relation_that_runs_across_the_columns():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (1300, 6))
    mean = np.tanh(4 * x.sum(axis=1, keepdims=True))
    model = fewpair.fit(
        columns(x[:800], mean[:800] + rng.normal(0, 0.1, (800, 1)), 800), x="x*", y="y*"
    )
    assert (model.conditional(x[800:]).mean() - mean[800:]).std() < 0.06
