"""The cycles of a time column that the pairs have seen enough of, and that show in y."""

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.columns.time import waves
from fewpair.training.stats.ridge import left_out_errors

DAY = 86400.0
# Each cycle's period, how many times the pairs must have gone round it, and its most harmonics.
_CYCLES = ((DAY, 1.5, 4), (7 * DAY, 2.0, 3), (365.2425 * DAY, 0.9, 2))
_PAIRS_PER_WAVE = 8
# In nats over all the pairs, since chance alone gains some: for a cycle, and for each wave.
_CYCLE_PENALTY, _WAVE_PENALTY = 3.0, 0.5


def periods_of(seconds: Floats, others: Floats, y: Floats) -> list[float]:
    """`others` are the pairs' other features, and `y` is standardised."""
    filled = ~np.isnan(seconds)
    seconds, others, y = seconds[filled], others[filled], y[filled]
    chosen: list[float] = []

    def loss(periods: list[float]) -> float:
        features = np.c_[np.zeros(len(y)), others, waves(seconds[:, None], np.array(periods))]
        squares = (left_out_errors(features, y) ** 2).mean(axis=0) + 1e-12
        return float(len(y) / 2 * np.log(squares).sum() / np.sqrt(y.shape[1]))

    for period, rounds, harmonics in _CYCLES if len(y) >= _PAIRS_PER_WAVE else ():
        if np.ptp(seconds) < rounds * period:
            continue
        phases = np.unique(seconds % period / period)
        gap = np.diff(phases, append=phases[0] + 1).max()
        # Nyquist's limit: a wave can't be followed across a gap of more than half its length.
        most = min(harmonics, len(y) // _PAIRS_PER_WAVE, int(0.5 / gap + 1e-9))
        # A log that stops at night has a wide gap, but its daytime hours still fix one wave.
        most = max(most, len(phases) > 3 and period == DAY)
        tries = [chosen + [period / n for n in range(1, count + 1)] for count in range(most + 1)]
        penalties = [_CYCLE_PENALTY * (n > 0) + _WAVE_PENALTY * n for n in range(most + 1)]
        chosen = tries[np.add(list(map(loss, tries)), penalties).argmin()]
    return chosen
