"""Scores of draws [row, draw, y] against the true y [row, y], over its filled cells."""

import numpy as np
from pydantic import Field

from fewpair.model.arrays import Flags, Floats
from fewpair.training.stats.part import ReportPart

_LEAST_CHANCE = 1e-3


class Scores(ReportPart):
    nll: float | None = Field(description="Mean negative log-density, in nats, in y's own units.")
    energy: float = Field(description="Energy score, with y columns divided by their deviation.")
    coverage90: float | None = Field(
        description="Share of y's numbers inside their central 90% interval; null if it has none."
    )


def column_scale(y: Floats, is_label: Flags | bool = False) -> Floats:
    """Each column's deviation. That of a category is 0, as it has none."""
    filled = ~np.isnan(y)
    counts = np.maximum(filled.sum(axis=0), 1)
    offsets = y - np.fmin.reduce(y)
    deviations = np.sqrt(np.nansum((offsets - np.nansum(offsets, 0) / counts) ** 2, 0) / counts)
    return np.where(is_label, 0.0, np.where(deviations > 0, deviations, 1.0))


def distances(one: Floats, other: Floats, y: Floats, scale: Floats) -> Floats:
    """[row, draw], over the columns filled in y. Labels are as far apart as their indicators."""
    steps = (one - other) / np.where(scale > 0, scale, 1.0)
    if not scale.all():
        steps[..., scale == 0] = np.sqrt(2) * (steps[..., scale == 0] != 0)
    if (empty := np.isnan(y)).any():
        steps = np.where(empty[:, None], 0.0, steps)
    return np.sqrt(np.einsum("rdy,rdy->rd", steps, steps))


def energy_by_row(draws: Floats, y: Floats, scale: Floats) -> Floats:
    """E|Y − y| − ½ E|Y − Y'|. The draws must be in random order."""
    spread = distances(draws, np.roll(draws, 1, axis=1), y, scale).mean(axis=1)
    return distances(draws, y[:, None], y, scale).mean(axis=1) - spread / 2


def energy_by_cell(draws: Floats, y: Floats, is_label: Flags) -> Floats:
    """[row, y]: the same for each column by itself, in its own units, and 0 for an empty cell."""

    def apart(one: Floats, other: Floats) -> Floats:
        return np.where(is_label, one != other, abs(one - other)).mean(axis=1)

    found = apart(draws, y[:, None]) - apart(draws, np.roll(draws, 1, axis=1)) / 2
    return np.where(np.isnan(y), 0.0, found)


def covered(draws: Floats, y: Floats) -> Flags:
    """[row, y]: whether each cell is inside the central 90% of its draws."""
    low, high = np.quantile(draws, [0.05, 0.95], axis=1, method="weibull")
    return (y >= low) & (y <= high)


def coverage(inside: Flags, y: Floats, is_label: Flags | bool) -> float | None:
    """The share of the filled numbers that are `inside`."""
    counted = ~np.isnan(y) & np.logical_not(is_label)
    return float(inside[counted].mean()) if counted.any() else None


def log_losses(probabilities: Floats, codes: Floats) -> Floats:
    """[filled row]: −log of its label's probability [row, label]. A new label's is the least."""
    filled = np.flatnonzero(~np.isnan(codes))
    own = np.where(codes[filled] < 0, 0.0, probabilities[filled, codes[filled].astype(int)])
    return -np.log(own.clip(min=_LEAST_CHANCE))


def score(
    draws: Floats, y: Floats, log_prob: Floats | None, is_label: Flags | bool = False
) -> Scores:
    return Scores(
        nll=None if log_prob is None else -float(log_prob.mean()),
        energy=float(energy_by_row(draws, y, column_scale(y, is_label)).mean()),
        coverage90=coverage(covered(draws, y), y, is_label),
    )
