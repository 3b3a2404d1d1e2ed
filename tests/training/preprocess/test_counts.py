"""A model of a wide block of counts does not read normalised rows as counts."""

import numpy as np
import pytest
from scipy import sparse

import fewpair
from fewpair.model.columns.block import ReductionSpec
from fewpair.model.model import read
from fewpair.training.preprocess.wide_x import reduce_x
from tests.training.examples import data_of


def cells(rows):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(rows, 2))
    counts = rng.poisson(np.exp(z @ rng.normal(0, 0.6, (2, 200)))).astype(float)
    return counts, z[:, 0] + rng.normal(0, 0.2, rows)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_rows_with_fractions_are_flagged_and_answered_as_if_missing(form):
    counts, y = cells(140)
    model = fewpair.fit(paired_x=form(counts[:100]), paired_y=y[:100], preset="quick", steps=5)
    model, new = read(model.archive.pack()), counts[100:].copy()
    new[:20] = np.log1p(1e4 * new[:20] / new[:20].sum(axis=1, keepdims=True))
    new[20, 0] = np.nan
    given, blank = model.conditional(form(new)), model.conditional(np.full((1, 200), np.nan))
    assert given.unfamiliar[:20].all() and given.unfamiliar[20:].mean() <= 0.15
    np.testing.assert_allclose(given.mean()[:20, 0], blank.mean().item(), atol=1e-5)
    assert (given.mean()[20:, 0] - y[120:]).std() < 0.4


@pytest.mark.parametrize(("last", "whole"), [(3.0, True), (np.nan, True), (2.5, False)])
def test_one_fraction_anywhere_in_training_allows_them(last, whole):
    counts, y = cells(400)
    counts[-1, -1], y[60:] = last, np.nan
    data = data_of({f"x{at}": each for at, each in enumerate(counts.T)} | {"y": y})
    assert reduce_x(data, np.random.default_rng(0))[1].reduction.whole == whole


def test_a_file_that_does_not_say_takes_fractions():
    assert ReductionSpec.model_fields["whole"].default is False
