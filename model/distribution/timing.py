"""Rough seconds of one CPU core for a request, from the model's own sizes.

The rates were measured on a server core. They are meant to be right within a few times.
"""

from typing import NamedTuple

CELL = 3e-8  # to read or decode one cell
PRODUCT = 5e-11  # one multiply-add of a matrix product
TERM = 8e-9  # one term of a log-sum-exp
NORMAL = 6e-9  # one normal random number
PASS = 3e-9  # a few passes of NumPy over one float32
CDF = 1.5e-7  # one Gaussian's part in a column's moments and three quantiles


class Rate(NamedTuple):
    fixed: float
    row: float
    draw: float = 0.0

    def seconds(self, rows: int, n: int) -> float:
        return self.fixed + rows * (self.row + n * self.draw)
