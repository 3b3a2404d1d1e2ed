"""Columns of dates and time stamps in x."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field, PositiveFloat

from fewpair.model.arrays import Floats, Integers
from fewpair.model.cells import Cells, Missing, parse_times
from fewpair.model.cells.zones import Zone, wall_clock
from fewpair.model.columns.base import Coder, Column


class TimeColumn(Column):
    """A cell is its seconds since 1970 on the zone's clock. Only its place in cycles counts."""

    kind: Literal["time"] = "time"
    periods: list[PositiveFloat] = Field(min_length=1, max_length=64, description="In seconds.")
    day_first: bool | None = Field(None, description="How 1/2/2024 was meant in training.")
    zone: Zone | None = None

    @property
    def in_context(self) -> bool:
        """1/2/2024 is read as the dates beside it are."""
        return True

    def parse(self, cells: Cells, missing: Missing) -> Floats:
        return wall_clock(parse_times(cells, missing, self.day_first, self.zone), self.zone)


def waves(seconds: Floats, periods: Floats) -> Floats:
    """[row, period or 1] → [row, 2 · period]: the cosines, and then the sines."""
    angles = 2 * np.pi * (seconds % periods / periods)
    return np.c_[np.cos(angles), np.sin(angles)]


class Cycles(Coder):
    """Two coordinates for each period."""

    def __init__(self, columns: Sequence[Column]) -> None:
        own = {at: each for at, each in enumerate(columns) if isinstance(each, TimeColumn)}
        self._periods = np.array([period for each in own.values() for period in each.periods])
        self._owners = np.arange(len(own)).repeat([len(each.periods) for each in own.values()])
        self.at, self.width = np.array(list(own), np.intp), 2 * len(self._periods)

    @property
    def owners(self) -> Integers:
        return np.tile(self.at[self._owners], 2)

    def encode(self, values: Floats) -> Floats:
        return waves(values[:, self._owners], self._periods)

    def possible(self, coordinates: Floats, expected: Floats, ranks: Floats) -> Floats:
        """One moment for each column, so that its cycles agree."""
        longest = np.array([self._periods[self._owners == at].max() for at in range(len(self.at))])
        moments = ranks[:, : len(self.at)] * longest
        # Each imputation also gets a time of day of its own.
        return self.encode(moments + ranks[:, -len(self.at) :] * self._periods.min())
