"""Columns of numbers."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from fewpair.model.arrays import Flags, Floats
from fewpair.model.cells import Cells, Missing, Spelling, parse_numbers
from fewpair.model.columns.base import Coder, Column
from fewpair.model.columns.transforms import Transform, Transforms


class Numeric(Column):
    """How a column's cells are read as numbers."""

    spelling: Spelling = Spelling()
    sentinels: list[float] = Field([], max_length=64, description="Values that mean empty.")

    @property
    def numeric(self) -> bool:
        return not self.sentinels

    def parse(self, cells: Cells, missing: Missing) -> Floats:
        values = parse_numbers(cells, self.spelling, missing)
        # To the digits of float32, in which an array may have them.
        for sentinel in self.sentinels:
            values = np.where(abs(values - sentinel) <= 1e-7 * abs(sentinel), np.nan, values)
        return values


class NumberColumn(Numeric):
    """One coordinate for its value, and with `had_empty` another that marks an empty cell.

    A decoded value goes to the nearest level, or is rounded if whole, and is then clipped.
    """

    kind: Literal["number"] = "number"
    transform: Transform
    span: tuple[float, float] | None = Field(None, description="The range of x in training.")
    had_empty: bool = False
    low: float | None = Field(None, description="A bound that no value passes.")
    high: float | None = None
    whole: bool = False
    levels: list[float] | None = Field(None, min_length=1, max_length=64)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.levels and self.levels != sorted(set(self.levels)):
            raise ValueError("levels must increase")
        for low, high in (self.bounds, self.span or self.bounds):
            if low > high:
                raise ValueError("low is above high")
        return self

    @property
    def bounds(self) -> tuple[float, float]:
        return -np.inf if self.low is None else self.low, np.inf if self.high is None else self.high

    @property
    def is_linear(self) -> bool:
        """Whether a value is only its coordinate, scaled and shifted."""
        bounded = self.low is not None or self.high is not None
        return not (self.transform.bent or bounded or self.whole or self.levels)

    @property
    def extremes(self) -> tuple[float, float]:
        """The least and the greatest value that a draw can take."""
        return (self.levels[0], self.levels[-1]) if self.levels else self.bounds

    @property
    def takes_every_integer(self) -> bool:
        """Whether its values are just the whole numbers between its extremes."""
        if not self.levels:
            return self.whole
        return self.levels[0].is_integer() and bool((np.diff(self.levels) == 1).all())

    def nearest(self, values: Floats) -> Floats:
        """The nearest of its levels, or else the nearest whole number within its bounds."""
        if not self.levels:
            return np.rint(values).clip(*self.bounds)
        levels = np.array(self.levels)
        return levels[_edges(levels)[1:-1].searchsorted(values)]

    def details(self) -> dict[str, Any]:
        return {"low": self.span[0], "high": self.span[1]} if self.span else {}


class Numbers(Coder):
    """A coordinate is the column's transformed value."""

    def __init__(self, columns: Sequence[Column]) -> None:
        numbers = {at: each for at, each in enumerate(columns) if isinstance(each, NumberColumn)}
        self.at, self.width = np.array(list(numbers), np.intp), len(numbers)
        self.columns = list(numbers.values())
        self.transforms = Transforms([each.transform for each in self.columns])
        self.spans = np.reshape([each.span or each.bounds for each in self.columns], (-1, 2)).T
        self._ends = self.transforms.forward(self.spans)
        self._bounds = np.reshape([each.bounds for each in self.columns], (-1, 2)).T
        self._bounded = bool(np.isfinite(self._bounds).any())
        self._whole = np.flatnonzero([each.whole for each in self.columns])
        self._levels = {
            index: np.array(each.levels) for index, each in enumerate(self.columns) if each.levels
        }

    def encode(self, values: Floats) -> Floats:
        return self.transforms.forward(values)

    def decode(self, coordinates: Floats) -> Floats:
        values = self.transforms.inverse(coordinates)
        for index in self._levels:
            values[..., index] = self.columns[index].nearest(values[..., index])
        if len(self._whole):
            # Adding zero turns a rounded -0.0 into 0.0.
            values[..., self._whole] = np.rint(values[..., self._whole]) + 0.0
        return values.clip(*self._bounds) if self._bounded else values

    def impossible(self, values: Floats) -> Flags:
        """[row]: whether a value is beyond its bounds, or is none of its levels."""
        low, high = self._bounds
        slack = 1e-6 * self.transforms.scale
        faults = ((values < low - slack) | (values > high + slack)).sum(axis=1)
        for index, levels in self._levels.items():
            on_a_level = np.isclose(values[:, index, None], levels, 1e-6, slack[index]).any(axis=1)
            faults += ~on_a_level & ~np.isnan(values[:, index])
        return faults > 0

    def intervals(self, values: Floats) -> tuple[Floats, Floats]:
        """The least and the greatest coordinate [row, column] that decode to each value."""
        lower, upper = values.copy(), values.copy()
        lower[:, self._whole] -= 0.5
        upper[:, self._whole] += 0.5
        low, high = self._bounds
        lower[values <= low], upper[values >= high] = -np.inf, np.inf
        for index, levels in self._levels.items():
            edges = _edges(levels)
            filled = ~np.isnan(values[:, index])
            level = edges[1:-1].searchsorted(values[filled, index])
            lower[filled, index], upper[filled, index] = edges[level], edges[level + 1]
        return self.encode(lower), self.encode(upper)

    def beyond(self, limits: Floats, sides: Floats) -> tuple[Floats, Floats]:
        """As `intervals`, where values on `sides` −1 and 1 only lie below or above their limits."""
        lower, upper = self.intervals(limits)
        # With nothing beyond a limit, the value is at the bound.
        below, above = self.ceilings(np.nextafter(limits, -np.inf)), self.ceilings(limits)
        below, above = (np.where(np.isinf(a), b, a) for a, b in ((below, upper), (above, lower)))
        lower = np.select([sides < 0, sides > 0], [-np.inf, above], lower)
        return lower, np.select([sides < 0, sides > 0], [below, np.inf], upper)

    def ceilings(self, values: Floats) -> Floats:
        """The greatest coordinate [row, column] that decodes to each value or less."""
        low, high = self._bounds
        limits = values.copy()
        limits[:, self._whole] = np.floor(values[:, self._whole]) + 0.5
        limits[values < low], limits[values >= high] = -np.inf, np.inf
        for index, levels in self._levels.items():
            # To the digits of float32, in which an array may have a level.
            reached = (levels - 1e-7 * abs(levels)).searchsorted(limits[:, index], "right")
            limits[:, index] = _edges(levels)[reached]
        return np.where(np.isinf(limits), limits, self.encode(limits))

    def possible(self, coordinates: Floats, expected: Floats, ranks: Floats) -> Floats:
        return coordinates.clip(*self._ends)


def _edges(levels: Floats) -> Floats:
    """Between which values each level is the nearest."""
    return np.r_[-np.inf, (levels[1:] + levels[:-1]) / 2, np.inf]


class EmptyMarks(Coder):
    """A coordinate is 1 where the cell is empty, in columns that had empty cells in training."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.at = np.flatnonzero([isinstance(c, NumberColumn) and c.had_empty for c in columns])
        self.width = len(self.at)

    def encode(self, values: Floats) -> Floats:
        return np.isnan(values).astype(float)
