"""Rough seconds of one CPU core for a request, from the model's own sizes.

The rates were measured on a server core. They are meant to be right within a few times.
"""

from typing import NamedTuple

from model.mixture import Ensemble

CELL = 3e-8  # to read or decode one cell
PRODUCT = 5e-11  # one multiply-add of a matrix product
_TERM = 1.5e-8  # one term of a log-sum-exp
_CDF = 8e-7  # one Gaussian's part in a column's moments and three quantiles


class Rate(NamedTuple):
    fixed: float
    row: float
    draw: float = 0.0

    def seconds(self, rows: int, n: int) -> float:
        return self.fixed + rows * (self.row + n * self.draw)


def mixture_rates(ensemble: Ensemble, x_row: float, width: int) -> dict[str, Rate]:
    """`x_row` is the cost of encoding a row of x, and `width` the number of y columns."""
    calls, rows, draws = [], [], []
    for family, _ in ensemble.members:
        spec = family.spec
        call, row = getattr(family.network, "seconds", (0.0, 0.0))
        terms = spec.components * (_TERM + 2 * width * PRODUCT)
        calls.append(call + 1e-4)
        rows.append(row + spec.gates * (terms + width * _TERM))
        draws.append(row + (spec.gates if spec.gate_output == "log_v" else 1) * terms)
    y_row = width * (CELL + width * PRODUCT)
    every = x_row + sum(rows) + len(rows) * y_row + ensemble.size * _TERM
    gaussians = ensemble.size * width
    return {
        # A draw runs one member, so the dearest one bounds it.
        "sample": Rate(max(calls) + 1e-4, x_row, max(draws) + y_row),
        "predict": Rate(
            sum(calls) + 5e-3 + 2e-4 * width, every + gaussians * (_CDF + width * PRODUCT)
        ),
        "log-prob": Rate(sum(calls), every),
        "mixture": Rate(sum(calls), every + ensemble.size * y_row / 3),
    }
