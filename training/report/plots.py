"""Lays out the report's small charts, which the page draws as inline SVG.

The browser draws them, so a chart for each of 200 columns takes well under a second, and users'
names stay text in any script.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewpair.model.arrays import Floats

# The plotting area, within the template's 300 × 200 view box.
LEFT, RIGHT, TOP, BOTTOM = 52, 288, 8, 164
_BINS = 36


@dataclass(frozen=True)
class Axis:
    """Maps values from `low` to `high` onto positions from `start` to `end`."""

    title: str
    low: float
    high: float
    start: float
    end: float

    def __call__(self, values: Floats | Sequence[float]) -> Floats:
        share = (np.clip(values, self.low, self.high) - self.low) / (self.high - self.low)
        return (self.start + share * (self.end - self.start)).round(1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Positions and labels of round values, fewer where the labels are long."""
        for most in (5, 3, 2):
            rough = (self.high - self.low) / most
            power = 10.0 ** math.floor(math.log10(rough))
            step = next(size * power for size in (1, 2, 5, 10, 20) if size * power >= rough)
            values = np.arange(math.ceil(self.low / step), math.floor(self.high / step) + 1) * step
            digits = max(6, 2 + int(math.log10(max(abs(self.low), abs(self.high)) / step)))
            labels = [f"{value:.{digits}g}" for value in values]
            if sum(map(len, labels)) <= 26 or most == 2:
                return list(zip(self(values).tolist(), labels, strict=True))
        return []


@dataclass(frozen=True)
class Chart:
    across: Axis
    up: Axis
    paths: list[tuple[str, str]]  # each a style's name and SVG path data


def _range(values: Floats, tail: float = 0.0) -> tuple[float, float]:
    """A range of some width that holds all but each `tail` of the values."""
    low, high = np.quantile(values, [tail, 1 - tail]).tolist()
    margin = max(0.04 * (high - low), 1e-12 * abs(low)) if high > low else abs(low) / 2 or 1.0
    return low - margin, high + margin


def _line(across: Floats, up: Floats) -> str:
    return "M" + " ".join(map("{} {}".format, across.tolist(), up.tolist()))


def _dots(across: Floats, up: Floats) -> str:
    return "".join(map("M{} {}h0".format, across.tolist(), up.tolist()))


def learning_curve(curve: Sequence[tuple[int, float]], kept: int, title: str) -> Chart | None:
    """The score by step, with a dot at the step that was kept."""
    points = np.array([point for point in curve if math.isfinite(point[1])], float)
    if len(points) < 2:
        return None
    steps, scores = points.T
    across = Axis("step", *_range(steps), LEFT, RIGHT)
    up = Axis(title, *_range(scores), BOTTOM, TOP)
    at = [abs(steps - kept).argmin()]
    line, dot = _line(across(steps), up(scores)), _dots(across(steps[at]), up(scores[at]))
    return Chart(across, up, [("fitted", line), ("kept", dot)])


def predicted_against_observed(mean: Floats, low: Floats, high: Floats, observed: Floats) -> Chart:
    """A dot for each pair, on a bar from `low` to `high`."""
    ends = _range(np.r_[observed, np.quantile(mean, [0.02, 0.98])])
    across, up = Axis("observed", *ends, LEFT, RIGHT), Axis("predicted", *ends, BOTTOM, TOP)
    at = across(observed)
    bars = "".join(map("M{} {}V{}".format, at.tolist(), up(low).tolist(), up(high).tolist()))
    diagonal = _line(across(ends), up(ends))
    return Chart(across, up, [("bars", bars), ("guide", diagonal), ("dots", _dots(at, up(mean)))])


def _edges(data: Floats) -> Floats:
    low, high = _range(data, 0.002)
    gaps = np.diff(np.unique(data[(data >= low) & (data <= high)]))
    if not len(gaps) or gaps.min() < (high - low) / (10 * _BINS):
        return np.linspace(low, high, _BINS + 1)
    # Counts and rounded readings: bins that hold unequal numbers of their values would be a comb.
    width = gaps.min() * math.ceil((high - low) / _BINS / gaps.min())
    first = data[data >= low].min() - gaps.min() / 2
    return first + width * np.arange(math.ceil((high - first) / width) + 1)


def marginal(data: Floats, draws: Floats) -> Chart:
    """Histograms of the data and of the model's draws, on the same bins."""
    edges = _edges(data)
    shares = [np.histogram(values, edges)[0] / len(values) for values in (data, draws)]
    across = Axis("value", edges[0], edges[-1], LEFT, RIGHT)
    up = Axis("share of rows", 0.0, 1.05 * float(np.max(shares)), BOTTOM, TOP)
    at = across(edges.repeat(2))
    outlines = [_line(at, up(np.r_[0, share.repeat(2), 0])) for share in shares]
    return Chart(across, up, list(zip(("data", "fitted"), outlines, strict=True)))


def joint(names: Sequence[str], data: Floats, draws: Floats) -> list[Chart]:
    """Two y columns against each other: the data, and the draws on the same axes."""
    across = Axis(names[0][:40], *_range(data[:, 0], 0.001), LEFT, RIGHT)
    up = Axis(names[1][:28], *_range(data[:, 1], 0.001), BOTTOM, TOP)
    return [
        Chart(across, up, [(style, _dots(across(rows[:, 0]), up(rows[:, 1])))])
        for style, rows in (("specks seen", data), ("specks", draws))
    ]
