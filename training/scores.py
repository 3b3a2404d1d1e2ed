"""Scores of draws [row, draw, y] against the true y [row, y]."""

import numpy as np

from fewpair.model.arrays import Flags, Floats
from fewpair.training.report.contents import Scores


def column_scale(y: Floats) -> Floats:
    return np.where(np.ptp(y, axis=0) > 0, y.std(axis=0), 1.0)


def energy_by_row(draws: Floats, y: Floats, scale: Floats) -> Floats:
    """E|Y − y| − ½ E|Y − Y'|. The draws must be in random order."""
    errors = (draws - y[:, None]) / scale
    spread = np.linalg.norm(errors - np.roll(errors, 1, axis=1), axis=2).mean(axis=1)
    return np.linalg.norm(errors, axis=2).mean(axis=1) - spread / 2


def covered(draws: Floats, y: Floats) -> Flags:
    """[row, y]: whether each cell is inside the central 90% of its draws."""
    low, high = np.quantile(draws, [0.05, 0.95], axis=1, method="weibull")
    return (y >= low) & (y <= high)


def score(draws: Floats, y: Floats, log_prob: Floats | None) -> Scores:
    return Scores(
        nll=None if log_prob is None else -float(log_prob.mean()),
        energy=float(energy_by_row(draws, y, column_scale(y)).mean()),
        coverage90=float(covered(draws, y).mean()),
    )
