"""Rough seconds of one CPU core for a request, from the model's own sizes.

The rates were measured on a server core. They are meant to be right within a few times.
"""

from typing import NamedTuple

from fewpair.model.mixture.distribution import Ensemble
from fewpair.model.neural.distribution import summary_draws
from fewpair.model.neural.langevin import Sampler

CELL = 3e-8  # to read or decode one cell
PRODUCT = 5e-11  # one multiply-add of a matrix product
_TERM = 1.5e-8  # one term of a log-sum-exp
_NORMAL = 6e-9  # one normal random number
_PASS = 3e-9  # a few passes of NumPy over one float32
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


def neural_rates(sampler: Sampler, x_row: float) -> dict[str, Rate]:
    spec, chain, width = sampler.spec, sampler.chain, sampler.width
    context, key, gradient = (
        network.seconds
        for network in (sampler.context_network, sampler.key_network, sampler.gradient_network)
    )
    call = 3e-4 + 1e-5 * spec.components + context[0] + key[0] + chain.steps * (gradient[0] + 2e-5)
    candidate = key[1] + spec.axes * (_NORMAL + (spec.axes + width) * PRODUCT)
    candidate += (width / 4 + spec.components + spec.embedding + 30) * _PASS
    tilt = spec.components * spec.targets * (spec.targets + spec.axes) * 4 * PRODUCT
    step = gradient[1] + width * (_NORMAL + _PASS)
    draw = (call + context[1]) / sampler.chunk + tilt + width * CELL
    draw += chain.candidates * candidate + chain.steps * step
    return {
        "sample": Rate(call, x_row + context[1], draw),
        "predict": Rate(call, x_row + context[1] + call + summary_draws(width) * draw),
    }
