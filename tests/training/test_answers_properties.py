"""What holds for every answer, on generated problems with columns of mixed kinds."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tests.training.examples import fitted

DRAWS, LEVELS = 40_000, np.array([0.05, 0.5, 0.9])
X_KINDS = [
    lambda rng, cause: cause * 10.0 ** rng.integers(-6, 6),
    lambda rng, cause: np.exp(cause),
    lambda rng, cause: (3 * cause).round(),
    lambda rng, cause: np.where(rng.random(len(cause)) < 0.1, np.nan, cause),
    lambda rng, cause: np.array(list("abc"))[np.digitize(cause, [-0.5, 0.5])],
]
Y_KINDS = {
    "line": lambda rng, signal: 1e4 - 30 * signal,
    "positive line": lambda rng, signal: signal - signal.min() + 0.01,
    "amount": lambda rng, signal: np.exp(signal) * 1e-6,
    "decades": lambda rng, signal: 10 ** (1.5 * signal),
    "count": lambda rng, signal: rng.poisson(np.exp(1 + signal / 2)) * 1.0,
    "score": lambda rng, signal: (3 + signal).round().clip(1, 5),
    "rain": lambda rng, signal: signal.clip(min=0),
    "proportion": lambda rng, signal: expit(2 * signal),
    "rounded": lambda rng, signal: signal.round(1),
    "two modes": lambda rng, signal: signal + rng.choice([-4, 4], len(signal)),
    "constant": lambda rng, signal: np.full(len(signal), -2.5),
}


@pytest.fixture(scope="module", params=range(6))
def case(request):
    """The y of the table, and the answers for rows inside the pairs and ever farther out."""
    rng = np.random.default_rng(request.param)
    pairs, unpaired = [12, 40, 150][request.param % 3], [0, 300][request.param % 2]
    rows = pairs + unpaired
    causes = rng.normal(size=(rng.integers(1, 4), rows + 12))
    causes[0, -6:] = [-4, 4, -7, 7, -30, 30]
    kinds = [rng.integers(3), *rng.integers(len(X_KINDS), size=len(causes) - 1)]
    x = pd.DataFrame({f"x{at}": X_KINDS[kind](rng, causes[at]) for at, kind in enumerate(kinds)})
    y = pd.DataFrame()
    for name in np.roll(list(Y_KINDS), 4 * request.param)[:4]:
        noise = rng.choice([0.02, 0.5]) * rng.normal(size=rows)
        y[f"y {name}"] = Y_KINDS[name](rng, causes[:, :rows].sum(axis=0) / len(causes) + noise)
    middle = pairs + unpaired // 2
    parts = [x[:pairs].join(y), x[pairs:middle], y[middle:]]
    given = fitted(pd.concat([part for part in parts if len(part)])).model.conditional(x[rows:])
    return y.drop(range(pairs, middle)), given.summary(LEVELS), given.sample(DRAWS, seed=0)


def test_no_answer_has_zero_width_but_on_a_pile(case):
    y, summary, draws = case
    for at, (name, values) in enumerate(y.items()):
        piles = [end for end in (values.min(), values.max()) if (values == end).sum() > 1]
        certain = (summary.std[:, at] <= 1e-9 * abs(summary.mean[:, at])) | (
            np.ptp(draws[..., at], axis=1) == 0
        )
        assert np.isin(draws[certain, 0, at], piles).all(), (name, np.flatnonzero(certain))
        assert np.isfinite(summary.std[:, at]).all(), name


def test_draws_agree_with_the_mean_and_the_deviation(case):
    y, summary, draws = case
    for at, name in enumerate(y):
        mean, std, own = summary.mean[:, at], summary.std[:, at], draws[..., at]
        slack = 1e-9 * abs(mean)
        assert (abs(own.mean(axis=1) - mean) <= 5 * std / np.sqrt(DRAWS) + slack).all(), name
        # A sample's variance is as unsure as its tails are heavy.
        squares = (own - mean[:, None]) ** 2
        error = squares.std(axis=1) / np.sqrt(DRAWS) + 3 * y[name].var() / DRAWS
        agree = abs(squares.mean(axis=1) - std**2) <= 6 * error + 0.05 * std**2 + slack**2
        # Where a few draws make most of it, those still to come may make far more.
        heavy = error > 0.15 * squares.mean(axis=1)
        agree |= heavy & (std**2 > squares.mean(axis=1))
        assert agree.all(), f"{name}: std {std[~agree]}, of draws {own.std(axis=1)[~agree]}"


def test_draws_agree_with_the_quantiles(case):
    y, summary, draws = case
    quantiles, draws = summary.quantiles[:, :, None], draws[:, None]
    below, up_to = (draws < quantiles).mean(axis=2), (draws <= quantiles).mean(axis=2)
    slack = 4.5 * np.sqrt(LEVELS * (1 - LEVELS) / DRAWS)[:, None]
    agree = (below <= LEVELS[:, None] + slack) & (up_to >= LEVELS[:, None] - slack)
    assert agree.all(), y.columns[~agree.all(axis=(0, 1))]
