"""The default fit: several settings, five members each, stacked by their held-out scores."""

from dataclasses import replace

import numpy as np
import torch

from fewpair.model.arrays import Floats, log_sum_exp
from fewpair.model.file.graph import Graph
from fewpair.model.mixture.emission import log_masses
from fewpair.model.mixture.mixture import Mixture
from fewpair.training.export import Solution
from fewpair.training.mixture.candidates import Candidate, assess, parts_at
from fewpair.training.mixture.coordinates import Coordinates, fit_coordinates
from fewpair.training.mixture.descent import train_setting
from fewpair.training.mixture.export import solution
from fewpair.training.mixture.settings import Setting, settings_for
from fewpair.training.mixture.stacking import Stack, stack
from fewpair.training.monitor import Monitor
from fewpair.training.options import Options
from fewpair.training.prepare.problem import Problem
from fewpair.training.report.contents import SettingReport
from fewpair.training.stages import Stage, stages
from fewpair.training.starts.choice import fit_starts
from fewpair.training.starts.regression import Start

_X_POOL = 20_000


def fit_stacked(
    problem: Problem, options: Options, device: torch.device, monitor: Monitor
) -> Solution:
    settings = settings_for(options)
    rng = np.random.default_rng([options.seed, 1])
    shares = [(each.name, 100 + each.steps * (1 + bool(each.marginal_weight))) for each in settings]
    twins = {
        each.name: replace(each, name=f"{each.name} on the pairs alone", uses_unpaired=False)
        for each in settings
        if each.uses_unpaired
        and len(problem.transformed) + len(problem.features) > 2 * problem.pairs
    }
    twin_shares = [(each.name, each.steps / 4) for each in twins.values()]
    bar = stages(monitor, [("regressions", 600), *shares, ("stacking", 100), *twin_shares])
    starts = fit_starts(problem, {each.start for each in settings}, rng, next(bar).report)
    inputs = {name: _inputs(problem, start) for name, start in starts.items()}
    coordinates: dict[tuple[str, bool], Coordinates] = {}

    def candidate(index: int, setting: Setting, stage: Stage) -> Candidate:
        start = starts[setting.start]
        key = setting.start, setting.uses_unpaired
        if key not in coordinates:
            u = problem.transformed[: None if setting.uses_unpaired else problem.pairs]
            residuals = u[: problem.pairs] - start.held_out
            coordinates[key] = fit_coordinates(u, residuals, problem.folds)
        given = inputs[setting.start], coordinates[key]
        seed = options.seed * 100 + index
        trained = train_setting(setting, problem, *given, seed=seed, device=device, stage=stage)
        return assess(trained, start, *given, problem)

    candidates = [candidate(index, each, next(bar)) for index, each in enumerate(settings)]
    next(bar)
    stacked = stack(candidates, problem)
    weights = dict(zip([each.name for each in stacked.candidates], stacked.weights, strict=True))
    # What a setting owes to its own design must not be credited to the unpaired rows.
    alone = [each for each in candidates if not each.uses_unpaired]
    for index, ((name, twin), stage) in enumerate(zip(twins.items(), bar, strict=True)):
        if name in weights:
            alone.append(candidate(len(settings) + index, twin, stage))
    widest = coordinates[max(coordinates, key=lambda key: key[1])]
    return replace(
        _export(stacked, problem, widest.floor, options.epsilon),
        settings=[_describe(each, weights.get(each.name, 0.0)) for each in candidates],
        held_out=stacked.held_out,
        held_out_pairs_alone=stack(alone, problem).held_out if alone else None,
    )


def _inputs(problem: Problem, start: Start) -> Floats:
    features = problem.features[: problem.pairs + _X_POOL]
    predictions = start.regression.predict(features[problem.pairs :].astype(float))
    return np.c_[features, np.r_[start.held_out, predictions]].astype(np.float32)


def _export(stacked: Stack, problem: Problem, floor: float, epsilon: float) -> Solution:
    graph, gates, slopes, tilted = Graph(), [], [], []
    features = graph.input("features", ["row", problem.x.width])
    for candidate, weight in zip(stacked.candidates, stacked.weights, strict=True):
        members, start = candidate.trained.members, candidate.start.regression.emit(graph, features)
        outputs, setting = members.emit(graph, features, start, epsilon), members.setting
        for member, potential in enumerate(candidate.potentials):
            logits, flat = (graph("Gather", each, member) for each in outputs)
            slopes.append(graph("Reshape", flat, [0, setting.gates, problem.y.width]))
            if setting.objective == "inverse-ot":
                logits = log_masses(graph, logits, slopes[-1], potential, epsilon)
            gates.append(graph("Add", graph("LogSoftmax", logits), np.log(weight)))
            tilted.append((potential, setting.gates))

    def log_prob(rows: Floats, u: Floats) -> Floats:
        terms = []
        for each, weight in zip(stacked.candidates, stacked.weights, strict=True):
            inputs = np.c_[rows, each.start.regression.predict(rows.astype(float))]
            for part in parts_at(each.trained.members, each.potentials, inputs):
                terms.append(Mixture((part,)).log_prob(u) + np.log(weight / problem.members))
        return log_sum_exp(np.array(terms), 0)

    joined = {"gates": graph("Concat", *gates, axis=1), "slopes": graph("Concat", *slopes, axis=1)}
    return solution(graph.finish(joined), tilted, log_prob, problem, floor, epsilon)


def _describe(candidate: Candidate, weight: float) -> SettingReport:
    setting, curve = candidate.trained.members.setting, candidate.trained.curve
    nll = -float(candidate.log_prob.mean())
    best_step, best = min(curve, key=lambda point: point[1], default=(0, 0.0))
    return SettingReport(
        name=setting.name,
        objective=setting.objective,
        uses_unpaired=setting.uses_unpaired,
        weight=weight,
        nll=nll,
        steps=best_step,
        curve=[(step, value - best + nll) for step, value in curve],
    )
