"""Labels, empty cells and known cells, against sums and integrals of the joint density."""

from itertools import product

import numpy as np
import pytest
from scipy.special import logsumexp

from tests.model.handmade import known, label_column, model_of, stretch_of, varied, y_column

X = np.array([0.7, -1.1])
STEP = 0.1
AXIS = np.arange(-16, 16, STEP) + STEP / 2
GRID = np.stack(np.meshgrid(AXIS, AXIS, indexing="ij"), axis=-1).reshape(-1, 2)
SIZES = (2, 3)
CODES = list(product(*map(range, SIZES)))
COLUMNS = [label_column("first", 2), y_column("u"), y_column("v"), label_column("last", 3)]
VALUES = [np.arange(2), AXIS, AXIS, np.arange(3)]
STEPS = np.array([1, STEP, STEP, 1])
PLACES = np.array([1, 163, 154, 2])
Y = np.array([values[at] for values, at in zip(VALUES, PLACES, strict=True)])
PATTERNS = np.array(list(product([False, True], repeat=4)))


def as_table(logs):
    """[set of labels, point of the grid] → an axis for each column."""
    return np.moveaxis(np.reshape(logs, (*SIZES, len(AXIS), len(AXIS))), 1, 3)


def from_the_definitions(epsilon):
    part = known(3, log_v=True, sizes=SIZES)
    exponent = as_table([part.exponent(X, GRID, epsilon, codes) for codes in CODES])
    masses = np.exp(exponent - logsumexp(exponent))
    return model_of([part], epsilon=epsilon, y_columns=COLUMNS), masses


def from_the_whole_density():
    """With several potentials, spreads, full covariances and a stretch."""
    model = model_of(varied(sizes=SIZES), y_columns=COLUMNS, stretch=stretch_of(0))
    rows, ones = model.conditional(np.tile(X, (len(GRID), 1))), np.ones(len(GRID))
    logs = [rows.log_prob(np.c_[first * ones, GRID, last * ones]) for first, last in CODES]
    return model, np.exp(as_table(logs)) * STEPS.prod()


@pytest.fixture(scope="module", params=[0.4, 1.0, "varied"])
def joint(request):
    """A model, and the mass that it should give each cell of a grid over y."""
    own = request.param
    return from_the_whole_density() if own == "varied" else from_the_definitions(own)


def given(masses, pattern):
    """With all the mass gone that does not agree with Y in the columns of `pattern`."""
    index = tuple(at if own else slice(None) for at, own in zip(PLACES, pattern, strict=True))
    kept = np.zeros_like(masses)
    kept[index] = masses[index]
    return kept


def log_density(masses, pattern):
    return np.log(given(masses, pattern).sum() / STEPS[pattern].prod())


def marginal(masses, column):
    return masses.sum(axis=tuple({0, 1, 2, 3} - {column})) / masses.sum()


def cells(patterns):
    return np.where(patterns, Y, np.nan)


@pytest.mark.parametrize("epsilon", [0.4, 1.0])
def test_the_partition_function_is_the_sum_of_the_integrals(epsilon):
    part = known(3, log_v=True, sizes=SIZES)
    exponent = [part.exponent(X, GRID, epsilon, codes) for codes in CODES]
    log_z = logsumexp(exponent) + 2 * np.log(STEP) + np.linalg.slogdet(part.rotation).logabsdet
    potential = part.potential(epsilon)
    slopes, tilts = np.split(part.slopes_at(X)[..., None] / epsilon, [2], axis=1)
    # `log_masses` leaves out each column's greatest tilt.
    peaks = sum(each.max(axis=1, keepdims=True) for each in np.split(tilts, [2], axis=1))
    terms = potential.logits(slopes) + potential.labels.log_masses(tilts) + peaks
    log_v = (np.r_[X, 1] @ part.gates)[:, None, None]
    assert logsumexp(log_v + terms) == pytest.approx(log_z, abs=1e-5)


def test_the_density_of_any_cells_is_the_sum_over_the_empty_ones(joint):
    model, masses = joint
    found = model.conditional([X] * len(PATTERNS)).log_prob(cells(PATTERNS))
    np.testing.assert_allclose(found, [log_density(masses, each) for each in PATTERNS], atol=1e-4)


def test_the_density_given_known_cells_is_a_ratio_of_those_sums(joint):
    model, masses = joint
    told, asked = np.array(list(product(range(len(PATTERNS)), repeat=2))).T
    logs = np.array([log_density(masses, each) for each in PATTERNS])
    rows = model.conditional([X] * len(told), known=cells(PATTERNS[told]))
    # A pattern's place, in binary, is the pattern.
    expected = logs[told | asked] - logs[told]
    np.testing.assert_allclose(rows.log_prob(cells(PATTERNS[asked])), expected, atol=1e-4)


def test_probabilities_and_summaries_are_those_of_the_slice(joint):
    model, masses = joint
    plain = model.conditional([X])
    np.testing.assert_allclose(plain.probabilities("last")[0], marginal(masses, 3), atol=1e-4)
    rows = model.conditional([X] * len(PATTERNS), known=cells(PATTERNS))
    summary = rows.summary([0.3])
    for row, pattern in enumerate(PATTERNS):
        kept = given(masses, pattern)
        for at, (name, values) in enumerate(zip(model.y_columns, VALUES, strict=True)):
            own = marginal(kept, at)
            mean, quantile = own @ values, summary.quantiles[row, 0, at]
            assert summary.mean[row, at] == pytest.approx(mean, abs=1e-3)
            assert summary.std[row, at] == pytest.approx(
                (own @ (values - mean) ** 2) ** 0.5, abs=2e-3
            )
            assert abs(quantile - values[own.cumsum().searchsorted(0.3)]) < 0.6 * STEP
            if name in model.y_categories:
                np.testing.assert_allclose(rows.probabilities(name)[row], own, atol=1e-4)


@pytest.mark.parametrize("places", [None, [], [0], [1], [2, 3], [1, 2]])
def test_draws_fall_where_the_slice_has_its_mass(joint, places):
    (model, masses), pattern = joint, np.isin(range(4), places or [])
    told = None if places is None else cells([pattern])
    [draws] = model.conditional([X], known=told).sample(50_000, seed=0)
    assert (draws[:, pattern] == Y[pattern]).all()
    expected = given(masses, pattern)
    starts = [0, 140, 150, 160, 170, 180]
    for axis in (1, 2):
        expected = np.add.reduceat(expected, starts, axis)
    expected *= len(draws) / expected.sum()
    edges = np.r_[AXIS[starts] - STEP / 2, 16]
    counts = np.histogramdd(draws, [np.arange(3) - 0.5, edges, edges, np.arange(4) - 0.5])[0]
    assert abs((counts - expected) / np.sqrt(expected + 1)).max() < 4.5


@pytest.mark.parametrize(
    ("fields", "cell", "interval"),
    [
        ({"whole": True}, 1.0, (0.5, 1.5)),
        ({"low": 0.0}, 0.0, (-np.inf, 0.0)),
        ({"levels": [-1.0, 0.0, 2.0]}, 2.0, (1.0, np.inf)),
    ],
)
def test_a_rounded_known_cell_stands_for_its_whole_interval(fields, cell, interval):
    part, columns = known(3, log_v=True, sizes=SIZES), COLUMNS.copy()
    masses = np.exp(as_table([part.exponent(X, GRID, 1.0, codes) for codes in CODES]))
    masses = masses[:, (interval[0] < AXIS) & (interval[1] > AXIS)]
    columns[1] = y_column("u", **fields)
    rows = model_of([part], y_columns=columns).conditional([X], known=[[None, cell, None, None]])
    np.testing.assert_allclose(rows.probabilities("last")[0], marginal(masses, 3), atol=0.01)
    mean = marginal(masses, 2) @ AXIS
    assert rows.mean()[0, 2] == pytest.approx(mean, abs=0.02)
    assert rows.sample(40_000, seed=0)[0, :, 2].mean() == pytest.approx(mean, abs=0.04)


def test_labels_alone_have_probabilities_that_sum_over_the_spare_number():
    part = known(3, width=1, log_v=True, sizes=SIZES)
    logs = np.array([logsumexp(part.exponent(X, AXIS[:, None], 1.0, codes)) for codes in CODES])
    logs -= logsumexp(logs)
    model = model_of([part], y_columns=COLUMNS[::3])
    found = model.conditional([X] * len(CODES)).log_prob(np.array(CODES))
    np.testing.assert_allclose(found, logs, atol=1e-5)
    found, own = model.conditional([X], known=[["b", None]]).probabilities("last"), np.exp(logs[3:])
    np.testing.assert_allclose(found[0], own / own.sum(), atol=1e-5)


@pytest.mark.parametrize("x", [[np.nan, 0.3], [9.0, 0.0]], ids=["a gap", "fading"])
def test_known_cells_also_choose_among_fillings_and_the_marginal(x):
    scatter = np.random.default_rng(0).normal(size=(16, 2))
    model = model_of(varied(sizes=SIZES), y_columns=COLUMNS, scatter=scatter)
    plain = model.conditional([x] * len(PATTERNS))
    expected = plain.log_prob(cells(PATTERNS[[-1] * len(PATTERNS)])) - plain.log_prob(
        cells(PATTERNS)
    )
    rows = model.conditional([x] * len(PATTERNS), known=cells(PATTERNS))
    np.testing.assert_allclose(rows.log_prob(cells(~PATTERNS)), expected, atol=1e-5)
    # The last row but one knows all but its last label.
    assert np.log(rows.probabilities("last")[-2, 2]) == pytest.approx(expected[-2], abs=1e-5)
