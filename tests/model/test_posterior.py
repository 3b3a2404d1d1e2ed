"""One variance flags, widens, fades and suggests, for a far known cell as for a far x."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp
from scipy.stats import norm

from fewpair.model.model import Model
from tests.model.handmade import RADIUS, archive_of, stretch_of, varied

X = [0.7, -1.1]
OWN = np.vecdot(X, X) / RADIUS**2
Y = np.array([0.3, -0.5])
SCATTER = np.array([[-1.0, 0.5], [1.5, 1.0]])
# The offsets are 0, and the scales 1 + variance.
WIDENING = 0 * stretch_of(0)


def model_with(stretch=WIDENING, **thresholds):
    archive = archive_of(varied(), stretch=stretch, scatter=SCATTER, widening=1.0)
    posterior = archive.manifest.posterior.model_copy(update=thresholds)
    manifest = archive.manifest.model_copy(update={"posterior": posterior})
    return Model(replace(archive, manifest=manifest))


def expected_log_prob(x, y, variance, fade):
    """The unwidened and unfaded density, widened and then mixed with the marginal."""
    plain, y = model_with(None, fade_start=1e20, fade_end=1e21), np.array(y, float)
    near = plain.conditional([x]).log_prob([y / (1 + variance)]).item()
    near -= np.isfinite(y).sum() * np.log1p(variance)
    return logsumexp([near, np.nansum(norm.logpdf(y, scale=3))], b=[1 - fade, fade])


@pytest.mark.parametrize(
    ("limit", "start", "end"), [(1.0, 2.0, 16.0), (0.3, 0.3, 5.0), (3.0, 0.5, 8.1)]
)
@pytest.mark.parametrize("variance", [0.0, 0.29, 0.31, 0.99, 1.01, 2.5, 7.0, 15.0, 40.0])
def test_flag_width_and_fade_follow_the_manifest(limit, start, end, variance):
    model = model_with(limit=limit, fade_start=start, fade_end=end)
    x = RADIUS * np.sqrt(variance) * np.array([0.6, -0.8])
    held, fade = min(variance, end), np.clip((variance - start) / (end - start), 0, 1)
    for rows in ([x], [x, [1e9, 0.0], [np.nan, 1.0]]):
        conditional = model.conditional(np.array(rows))
        assert conditional.unfamiliar[0] == (variance > limit)
        assert conditional.encoded.given.variance[0] == pytest.approx(held, rel=1e-6)
        assert conditional.encoded.given.fade[0] == pytest.approx(fade, abs=1e-6)
        found = conditional.log_prob([Y] * len(rows))[0]
        assert found == pytest.approx(expected_log_prob(x, Y, held, fade), abs=1e-4)


def test_a_cell_beyond_the_features_limit_gets_the_marginal_whatever_its_variance():
    model = model_with(limit=1e6, fade_start=1e6, fade_end=1e7)
    conditional = model.conditional([[49.0, 0.0], [51.0, 0.0]])
    assert conditional.unfamiliar.tolist() == [False, True]
    assert conditional.encoded.given.fade.tolist() == [0, 1]


@pytest.mark.parametrize("x", [X, [None, 0.4], [9.0, 0.0]], ids=str)
@pytest.mark.parametrize("cell", [0.3, -4.0, 9.99])
def test_an_ordinary_known_cell_gives_the_joint_over_the_marginal(x, cell):
    model = model_with(stretch_of(0))
    plain, rest = model.conditional([x]), model.conditional([x], known=[[cell, None]])
    expected = plain.log_prob([[cell, 0.5]]) - plain.log_prob([[cell, None]])
    # Sums of exponentials are taken in float32.
    assert rest.log_prob([[None, 0.5]]) == pytest.approx(expected, abs=1e-6)
    assert rest.unfamiliar == plain.unfamiliar


@pytest.mark.parametrize("cell", [10.1, -15.0, 30.0])
def test_a_far_known_cell_is_flagged_widened_and_faded(cell):
    variance = OWN + (cell / 10) ** 2 - 1
    fade = max(variance - 2, 0) / 14
    rest = model_with().conditional([X, X], known=[[cell, None], [0.3, None]])
    assert rest.unfamiliar.tolist() == [True, False]
    np.testing.assert_allclose(rest.encoded.given.variance, [variance, OWN], rtol=1e-6)
    joint, alone = (expected_log_prob(X, [cell, y], variance, fade) for y in (0.5, np.nan))
    assert rest.log_prob([[None, 0.5]] * 2)[0] == pytest.approx(joint - alone, abs=1e-4)


@pytest.mark.parametrize("x", [X, [None, 0.4], [None, None], [1e9, 0.0]], ids=str)
@pytest.mark.parametrize("cell", [42.0, -1e12])
def test_beyond_the_fade_a_known_cell_is_ignored_and_comes_back_as_given(x, cell):
    """This marginal's columns are correlated, so a cell that counted would move the other."""
    archive = model_with().archive
    rotation = {"marginal/rotation.npy": archive.entry("potentials/0/rotation.npy")}
    model = Model(replace(archive, entries=archive.entries | rotation))
    rest, marginal = model.conditional([x], known=[[cell, None]]), model.conditional([[None] * 2])
    assert rest.unfamiliar.item()
    np.testing.assert_allclose(rest.mean()[0], [cell, marginal.mean()[0, 1]], atol=1e-9)
    np.testing.assert_allclose(rest.std()[0], [0, marginal.std()[0, 1]])
    np.testing.assert_allclose(*(each.log_prob([[None, 0.5]]) for each in (rest, marginal)))
    assert (rest.sample(5, seed=0)[..., 0] == cell).all()


@pytest.mark.parametrize("pairs", [0, 6])
@pytest.mark.parametrize("seed", range(3))
def test_each_suggestion_leaves_the_least_posterior_variance(pairs, seed):
    x = np.random.default_rng(seed).normal(size=(40, 5))
    table = pd.DataFrame(x).add_prefix("x").assign(y0=np.where(np.arange(40) < pairs, 1, np.nan))
    basis, others = x / RADIUS, range(pairs, 40)

    def variances(paired):
        precision = np.eye(5) + basis[paired].T @ basis[paired]
        return np.vecdot(basis[others] @ np.linalg.inv(precision), basis[others])

    paired = list(range(pairs))
    # No row counts for more than the 95th percentile of the variances at the start.
    weights = np.minimum(1, np.quantile(variances(paired), 0.95) / variances(paired))
    for found in Model(archive_of(varied(features=5))).suggest(table, 10).tolist():
        left = {row: weights @ variances([*paired, row]) for row in others if row not in paired}
        assert found == min(left, key=left.get)
        paired.append(found)
