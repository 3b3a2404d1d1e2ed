"""Adds to a served model what its joint draws need."""

from dataclasses import replace

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.file.archive import Archive
from fewpair.model.file.manifest import JointSpec
from fewpair.model.joint.errors import FitErrors
from fewpair.model.joint.targets import Targets
from fewpair.model.model import Model
from fewpair.training.export.solution import Solution
from fewpair.training.joint.drawer import Drawer
from fewpair.training.joint.equations import Equations, Evidence
from fewpair.training.joint.persistence import clock_of, fit_persistence
from fewpair.training.joint.weights import balancing_weights
from fewpair.training.preprocess.problem import Problem


def fit_joint(problem: Problem, solution: Solution) -> Solution:
    model, held, posterior = solution.model, solution.held_out, solution.posterior
    assert posterior
    if not len(Targets(problem.y.width, problem.y)):
        return solution
    drawer, clock, pairs = Drawer(problem, model), clock_of(problem.data), problem.pairs
    residuals = held_out = drawer.observed - drawer.means
    # The published preset holds nothing out.
    scored = held.pairs if held else np.arange(pairs)
    if held:
        held_out = drawer.observed[scored] - drawer.targets_in(held.draws).mean(axis=1)

    lifetimes: list[float] = []
    persistence: Floats = np.zeros((len(drawer.order), 0))
    if problem.folds.time_ordered:
        times = problem.data.times
        steps = scored.astype(float) if times is None else times[scored] / clock.step
        white = np.where(np.isnan(held_out), np.nan, drawer.white(held_out))
        lifetimes, persistence = fit_persistence(steps, white)
    # Where errors last, the relation drifts: later rows are a population that no weights can reach.
    drift, x = (
        (solution.drift, problem.sampled_x[:pairs]) if lifetimes else (1.0, problem.sampled_x)
    )

    evidence = Evidence(
        model.posterior.basis(problem.features[:pairs]),
        residuals,
        residuals * _growth(residuals[scored], held_out),
        balancing_weights(posterior.basis.split(x)[0], pairs),
        problem.folds.effective_share(np.nan_to_num(residuals)),
    )
    equations = Equations(drawer, evidence, posterior)
    roots, correction = equations.solved(drift)

    spec = JointSpec(order=drawer.order, drift=drift, lifetimes=lifetimes)
    errors = FitErrors(spec, drawer.covariance, roots, equations.counts, persistence, correction)
    manifest = model.manifest.model_copy(update={"joint": spec, "clock": clock})
    archive = Archive({**model.archive.entries, **errors.entries()}, manifest)
    return replace(solution, model=Model(archive, "cpu"))


def _growth(fitted: Floats, held_out: Floats) -> Floats:
    """[target]: how many times larger a pair's residual is where the fit has not seen it.

    The held-out residuals are the ensemble's. The served model's own, grown by this, count the
    errors of distillation too.
    """
    products, squares = (np.nansum(fitted * each, axis=0) + 1e-300 for each in (held_out, fitted))
    return np.maximum(products / squares, 1)
