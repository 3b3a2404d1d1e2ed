"""Data in, model and report out. The command, the job and `fewpair.fit` all call this.

torch takes seconds to load, so it is imported only once the regressors are under way.
"""

from importlib import import_module

import numpy as np
from threadpoolctl import threadpool_limits

from fewpair.training.data.options import Options
from fewpair.training.data.rows import Data
from fewpair.training.joint.joint import fit_joint
from fewpair.training.preprocess.steps import encoded, preprocess
from fewpair.training.regression.full_line import narrowed
from fewpair.training.regression.mean import fit_mean
from fewpair.training.report.assess import assess
from fewpair.training.report.result import Fit
from fewpair.training.runtime.device import choose_device, one_torch_thread
from fewpair.training.runtime.monitor import Monitor, Progress
from fewpair.training.runtime.stages import Stage, stages
from fewpair.training.scale.scale import fit_scale

_STAGES = (("line", 5), ("regressions", 25), ("settings", 45), ("compact model", 20), ("report", 5))


def fit(data: Data, options: Options, monitor: Monitor | None = None) -> Fit:
    """The same data and options give the same model on the same kind of machine."""
    monitor = monitor or Monitor()
    if options.device == "cuda":
        choose_device("cuda")
    monitor.progress(Progress("preparing", 0.0))
    method = _published if options.preset == "published" else _default
    # The arrays are small: more threads only spin, and make the result depend on their number.
    with threadpool_limits(1):
        result = (_neural if options.method == "neural" else method)(data, options, monitor)
    monitor.progress(Progress("exporting", 1.0))
    return result


def _default(data: Data, options: Options, monitor: Monitor) -> Fit:
    bar = stages(monitor, _STAGES)
    problem = narrowed(preprocess(data, options), next(bar))
    mean = fit_mean(problem, next(bar), meanwhile=lambda: import_module("torch"))
    scale = fit_scale(problem, mean)

    from fewpair.training.distil.distil import distil
    from fewpair.training.mixture.ensemble import fit_ensemble

    with one_torch_thread():
        ensemble = fit_ensemble(problem, mean, scale, next(bar))
        solution = distil(ensemble, problem, next(bar))
    next(bar)
    return assess(problem, fit_joint(problem, solution))


def _published(data: Data, options: Options, monitor: Monitor) -> Fit:
    from fewpair.training.mixture.published import fit_published

    problem = encoded(data, options, np.random.default_rng(options.seed), plain=True)
    with one_torch_thread():
        solution = fit_published(problem, Stage(monitor, "published"))
    return assess(problem, fit_joint(problem, solution))


def _neural(data: Data, options: Options, monitor: Monitor) -> Fit:
    from fewpair.training.neural.images import prepare_images
    from fewpair.training.neural.solve import fit_neural

    prepared = prepare_images(data, options)
    with one_torch_thread():
        solution = fit_neural(prepared, options, choose_device(options.device), monitor)
    return prepared.assessed(solution)
