"""The paper's eleven baselines for the Swiss roll, and the settings that each is tried at."""

from functools import partial

from benchmarks.baselines.base import Build, fit
from benchmarks.baselines.dcpeme import Dcpeme, StochasticDcpeme
from benchmarks.baselines.fsbm import Fsbm
from benchmarks.baselines.gnot import Gnot, StochasticGnot
from benchmarks.baselines.otcs import Otcs, OtcsPlan
from benchmarks.baselines.parot import ParOT, StochasticParOT
from benchmarks.baselines.standard import Adversarial, Density, Mixture, Regression, spline_flow
from benchmarks.trials import Method

STANDARD: dict[str, list[Build]] = {
    "regression": [partial(Regression, rate) for rate in (1e-3, 3e-3, 1e-2)],
    "UGAN + l2": [partial(Adversarial, squared_error=weight) for weight in (0.03, 0.2, 1.0)],
    "CGAN": [
        partial(Adversarial, rate, blur=blur) for rate in (1e-3, 4e-3) for blur in (0, 0.1, 0.25)
    ],
    "CondNF": [partial(Density, spline_flow, rate) for rate in (3e-4, 1e-3, 3e-3)],
    "CondNF (SS)": [partial(Density, spline_flow, 3e-3, kappa) for kappa in (1, 4, 16)],
    "CGMM (SS)": [
        partial(Density, partial(Mixture, freedom), 1e-2, kappa)
        for freedom in (0, 0.1, 1)
        for kappa in (2, 8)
    ],
}
_COUPLINGS, _WEIGHTS, _RATES = (4, 2, 0), (10, 1, 0.1), (1e-3, 3e-4, 3e-3)
# (τ, ε). At the original's ε of 1e-4, the plan gives each x just one of its modes.
_PLANS = (0.1, 1e-4), (0.5, 0.01), (0.02, 0.03), (0.1, 0.03), (0.5, 0.03), (0.1, 0.1)
TRANSPORT: dict[str, list[Build]] = {
    "DCPEME": [partial(Dcpeme, count) for count in _COUPLINGS],
    "DCPEME, stochastic": [partial(StochasticDcpeme, count) for count in _COUPLINGS],
    "parOT-style": [partial(ParOT, weight) for weight in _WEIGHTS],
    "parOT-style, stochastic": [partial(StochasticParOT, weight) for weight in _WEIGHTS],
    "GNOT": [partial(Gnot, rate) for rate in _RATES],
    "GNOT, stochastic": [partial(StochasticGnot, rate) for rate in _RATES],
    "OTCS": [partial(Otcs, *plan) for plan in _PLANS],
    "OTCS, plan alone": [partial(OtcsPlan, *plan) for plan in _PLANS],
    "FSBM": [partial(Fsbm, sigma, share) for share in (0.9, 0) for sigma in (0.3, 1, 2)],
}
BASELINES: dict[str, Method] = {
    name: partial(fit, settings) for name, settings in (STANDARD | TRANSPORT).items()
}
