"""The default fit: several settings, five members each, stacked by their held-out scores."""

import copy
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from fewpair.model.arrays import Floats
from fewpair.training.export import Solution
from fewpair.training.mixture.candidates import Candidate, assess
from fewpair.training.mixture.coordinates import Coordinates, fit_coordinates
from fewpair.training.mixture.descent import train_setting
from fewpair.training.mixture.export import Exported, at_epsilon, new_graph, solution
from fewpair.training.mixture.settings import Setting, settings_for
from fewpair.training.mixture.stacking import stack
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
        if each.uses_unpaired and len(problem.targets) + len(problem.features) > 2 * problem.pairs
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
            targets = problem.targets[: None if setting.uses_unpaired else problem.pairs]
            residuals = targets[: problem.pairs] - start.held_out
            coordinates[key] = fit_coordinates(targets, residuals, problem.folds)
        given = inputs[setting.start], coordinates[key]
        seed = options.seed * 100 + index
        trained = train_setting(setting, problem, *given, seed=seed, device=device, stage=stage)
        return assess(trained, start, *given, problem)

    candidates = [candidate(index, each, next(bar)) for index, each in enumerate(settings)]
    next(bar)
    stacked = stack(candidates, problem)
    weights = dict(
        zip([each.spec.name for each in stacked.candidates], stacked.weights, strict=True)
    )
    # What a setting owes to its own design must not be credited to the unpaired rows.
    alone = [each for each in candidates if not each.uses_unpaired]
    for index, ((name, twin), stage) in enumerate(zip(twins.items(), bar, strict=True)):
        if name in weights:
            alone.append(candidate(len(settings) + index, twin, stage))
    exported = [
        _export(each, weights[each.spec.name], problem, options.epsilon)
        for each in stacked.candidates
    ]
    widest = coordinates[max(coordinates, key=lambda key: key[1])]
    return replace(
        solution(exported, problem, widest, options.epsilon),
        settings=[_describe(each, weights.get(each.spec.name, 0.0)) for each in candidates],
        held_out=stacked.held_out,
        held_out_pairs_alone=stack(alone, problem).held_out if alone else None,
    )


def _inputs(problem: Problem, start: Start) -> Floats:
    features = problem.features[: problem.pairs + _X_POOL]
    predictions = start.regression.predict(features[problem.pairs :].astype(float))
    return np.c_[features, np.r_[start.held_out, predictions]].astype(np.float32)


def _export(candidate: Candidate, weight: float, problem: Problem, epsilon: float) -> Exported:
    members, regression = candidate.trained.members, candidate.start.regression
    graph, features, chosen = new_graph(problem)
    network = members.emit(graph, features, regression.emit(graph, features), chosen, epsilon)
    weights = [float(weight) / problem.members] * problem.members

    def log_prob(rows: Floats, z: Tensor) -> Tensor:
        inputs = torch.tensor(np.c_[rows, regression.predict(rows.astype(float))])
        return copy.deepcopy(members).double().log_prob(inputs.expand(len(z), -1, -1), z)

    spec = candidate.spec.model_copy(update={"weights": weights})
    return Exported(spec, at_epsilon(candidate.parameters, epsilon), network, log_prob)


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
