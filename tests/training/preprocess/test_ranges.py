"""A bound, a level or a total holds only if the data shows it or the user gives it."""

import numpy as np
import pytest
from scipy.special import expit

from fewpair.training.preprocess.relations import find_relations
from tests.training.examples import problem_of


def column_of(x, y, **options):
    return problem_of({"x": x, "y": y}, **options).y.columns[0]


@pytest.mark.parametrize("rows", [30, 400])
@pytest.mark.parametrize(
    ("start", "slope", "noise", "digits"),
    [
        (0, 20, 0.1, 6),
        (0.3, 20, 0.1, 1),
        (0, -20, 0.1, 6),
        (1, -0.5, 0.002, 6),
        (100, -40, 0.2, 6),
        (1, 5, 0.01, 6),
        (5, 1000, 2, 0),
    ],
)
def test_a_line_that_starts_near_a_round_number_has_no_bound(rows, start, slope, noise, digits):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        x = rng.random(rows)
        column = column_of(x, (start + slope * x + rng.normal(0, noise, rows)).round(digits))
        assert (column.low, column.high, column.levels) == (None, None, None), seed


@pytest.mark.parametrize("rows", [60, 400])
@pytest.mark.parametrize(
    ("kind", "low", "high"),
    [
        ("floor", -3.5, None),
        ("ceiling", None, 250),
        ("counts", 0, None),
        ("rain", 0, None),
        ("amounts", 0, None),
        ("losses", None, 0),
        ("decades", 0, None),
        ("proportion", 0, 1),
        ("percent", 0, 100),
    ],
)
def test_piles_counts_amounts_and_proportions_have_bounds(rows, kind, low, high):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        x, noise = rng.normal(size=(2, rows))
        y = {
            "floor": (x + noise - 2.5).clip(min=-3.5),
            "ceiling": (240 + 10 * (x + noise)).clip(max=250),
            "counts": rng.poisson(np.exp(1.5 + 0.7 * x)),
            "rain": (x + noise).clip(min=0).round(1),
            "amounts": np.exp(x / 2 + noise) * 1e4,
            "losses": -np.exp(x / 2 + noise),
            "decades": 10 ** (2 * x + 0.05 * noise),
            "proportion": expit(2 * x + noise),
            "percent": 100 * expit(2 * x + noise),
        }[kind]
        column = column_of(x, y)
        assert (column.low, column.high) == (low, high), seed


@pytest.mark.parametrize("bounds", [[0, None], [None, 9.5], [-2, 30]])
@pytest.mark.parametrize("whole", [False, True])
def test_given_bounds_hold(bounds, whole):
    rng = np.random.default_rng(0)
    x = rng.uniform(3, 7, 100)
    y = x + rng.normal(0, 0.4, 100)
    layout = problem_of({"x": x, "y": y.round(0 if whole else 6)}, bounds={"y": bounds}).y
    ends = layout.decode(np.array([[-1e3], [1e3]]))[:, 0]
    assert [
        None if given is None else end for given, end in zip(bounds, ends, strict=True)
    ] == bounds


SERIES = [
    [1, 5, 10],
    [1, 2, 5, 10, 20],
    [0, 1, 2, 5, 10],
    [0, 0.25, 0.5, 1.5],
    [1, 2, 3, 4, 5],
    [0, 0.1, 1, 10, 100],
    list(range(0, 120, 10)),
]
RESPONSES = {
    "straight": lambda share: 3 * share,
    "falling": lambda share: 1 - share,
    "saturating": lambda share: share / (share + 0.5),
}


@pytest.mark.parametrize("levels", SERIES)
@pytest.mark.parametrize("replicates", [2, 20])
@pytest.mark.parametrize("response", RESPONSES)
def test_standards_are_points_on_a_scale(levels, replicates, response):
    rng = np.random.default_rng(0)
    y = np.repeat(levels, replicates) * 1.0
    clean = RESPONSES[response](y / y.max())
    x = clean + rng.normal(0, abs(np.diff(np.unique(clean))).min() / 30, len(y))
    column = column_of(x, y)
    assert (column.levels, column.whole, column.high) == (None, False, None)


@pytest.mark.parametrize("rows", [25, 60, 200])
@pytest.mark.parametrize("noise", [0, 0.05, 0.7])
def test_scores_stay_whole_and_on_their_scale(rows, noise):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        x = rng.uniform(0.5, 5.5, rows)
        y = (x + rng.normal(0, noise, rows)).round().clip(1, 5)
        decoded = problem_of({"x": x, "y": y}).y.decode(np.linspace(-9, 9, 500)[:, None])
        assert (decoded == decoded.round()).all(), seed
        assert rows < 60 or set(decoded.ravel()) == {1, 2, 3, 4, 5}, seed


def sets_of(*blocks):
    found = find_relations(np.column_stack(blocks))
    assert all(set(each.coefficients) == {1} for each in found)
    return sorted((each.columns, each.total) for each in found)


@pytest.mark.parametrize("rows", [20, 300])
@pytest.mark.parametrize("parts", [2, 3, 12])
@pytest.mark.parametrize(("total", "digits"), [(1, 12), (1, 2), (100, 1), (100, 0)])
@pytest.mark.parametrize("evenness", [0.2, 5])
def test_shares_are_found_rounded_and_beside_other_columns(rows, parts, total, digits, evenness):
    rng = np.random.default_rng(0)
    shares = (total * rng.dirichlet(np.full(parts, evenness), rows)).round(digits)
    assert sets_of(shares) == [(list(range(parts)), total)]
    others = rng.normal(size=rows), rng.random(rows)
    assert sets_of(*others, shares) == [(list(range(2, parts + 2)), total)]


@pytest.mark.parametrize("totals", [(1, 1), (1, 100), (100, 100), (1, 1, 1)])
@pytest.mark.parametrize("digits", [12, 3])
def test_several_sets_of_shares_are_told_apart(totals, digits):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        blocks = [total * rng.dirichlet([2, 2, 2], 100).round(digits) for total in totals]
        expected = [([3 * at, 3 * at + 1, 3 * at + 2], each) for at, each in enumerate(totals)]
        assert sets_of(*blocks) == expected, seed


def test_a_trace_is_one_of_the_shares():
    shares = 100 * np.random.default_rng(0).dirichlet([30, 20, 10, 0.05], 200)
    assert sets_of(shares.round(2)) == [([0, 1, 2, 3], 100)]


def test_columns_whose_sum_is_only_near_a_total_are_not_shares():
    rng = np.random.default_rng(0)
    assert sets_of(rng.normal(0.5, 0.003, (200, 2))) == []
    assert sets_of(rng.dirichlet([5, 5, 5, 1], 200)[:, :3]) == []
    assert sets_of(rng.random((200, 6))) == []


@pytest.mark.parametrize(("step", "start"), [(0.5, 20), (1, -300), (10, 1e4)])
def test_a_rounded_reading_does_not_end_where_the_pairs_do(step, start):
    rng = np.random.default_rng(0)
    x = start + step * rng.uniform(0, 6, 80)
    y = step * np.rint(x / step + rng.normal(0, 0.3, 80))
    [column] = problem_of({"x": x, "y": y}).y.columns
    assert (column.levels, column.low, column.high) == (None, None, None)


def test_scores_that_pile_on_their_ends_keep_their_levels():
    rng = np.random.default_rng(0)
    x = rng.normal(size=100)
    y = np.rint(3 + 1.5 * x + rng.normal(0, 0.3, 100)).clip(1, 5)
    assert problem_of({"x": x, "y": y}).y.columns[0].levels == [1, 2, 3, 4, 5]


def test_skewed_counts_stop_at_zero_though_none_comes_near_it():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((500, 1))
    y = np.round(50 + 20 * np.exp(x + 0.02 * rng.standard_normal(x.shape)))
    assert column_of(x[:, 0], y[:, 0]).low == 0
