"""The default fit: several settings, five members each, stacked by their held-out scores."""

from dataclasses import replace

import numpy as np
import torch

from fewpair.model.arrays import Floats, log_sum_exp
from fewpair.model.file.graph import Graph
from fewpair.model.mixture.emission import log_masses
from fewpair.model.mixture.mixture import Mixture, Stretch
from fewpair.training.export import Solution
from fewpair.training.mixture.candidates import Candidate, scored_pairs
from fewpair.training.mixture.coordinates import Coordinates, fit_coordinates
from fewpair.training.mixture.descent import train_setting
from fewpair.training.mixture.export import solution
from fewpair.training.mixture.noise import Guess
from fewpair.training.mixture.settings import Setting, settings_for
from fewpair.training.mixture.stacking import Stack, stack
from fewpair.training.monitor import Monitor
from fewpair.training.options import Options
from fewpair.training.prepare.problem import Problem
from fewpair.training.report.contents import SettingReport
from fewpair.training.stages import Stage, stages
from fewpair.training.starts.choice import StartName, fit_starts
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
    best = starts.get("blend", starts["ridge"])
    guess = Guess(best.held_out, starts["ridge"].held_out)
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
        return Candidate(trained, coordinates[key], given[0][scored_pairs(problem)])

    candidates = [candidate(index, each, next(bar)) for index, each in enumerate(settings)]
    next(bar)
    stacked = stack(candidates, guess, problem)
    weights = dict(
        zip([each.candidate.name for each in stacked.scored], stacked.weights, strict=True)
    )
    # What a setting owes to its own design must not be credited to the unpaired rows.
    alone = [each for each in candidates if not each.trained.members.setting.uses_unpaired]
    for index, ((name, twin), stage) in enumerate(zip(twins.items(), bar, strict=True)):
        if name in weights:
            alone.append(candidate(len(settings) + index, twin, stage))
    widest = coordinates[max(coordinates, key=lambda key: key[1])]
    return replace(
        _export(stacked, starts, problem, widest.floor, options.epsilon),
        settings=[_describe(each, weights.get(each.name, 0.0), problem) for each in candidates],
        held_out=stacked.held_out,
        held_out_pairs_alone=stack(alone, guess, problem).held_out if alone else None,
    )


def _inputs(problem: Problem, start: Start) -> Floats:
    features = problem.features[: problem.pairs + _X_POOL]
    predictions = start.regression.predict(features[problem.pairs :].astype(float))
    return np.c_[features, np.r_[start.held_out, predictions]].astype(np.float32)


def _export(
    stacked: Stack, starts: dict[StartName, Start], problem: Problem, floor: float, epsilon: float
) -> Solution:
    graph, gates, slopes, tilted = Graph(), [], [], []
    features = graph.input("features", ["row", problem.x.width])
    candidates = [each.candidate for each in stacked.scored]
    for candidate, weight in zip(candidates, stacked.weights, strict=True):
        members = candidate.trained.members
        start = starts[members.setting.start].regression.emit(graph, features)
        outputs, setting = members.emit(graph, features, start, epsilon), members.setting
        for member, potential in enumerate(
            part.potential for part in candidate.parts(candidate.inputs[:1])
        ):
            logits, flat = (graph("Gather", each, member) for each in outputs)
            slopes.append(graph("Reshape", flat, [0, setting.gates, problem.y.width]))
            if setting.objective == "inverse-ot":
                logits = log_masses(graph, logits, slopes[-1], potential, epsilon)
            gates.append(graph("Add", graph("LogSoftmax", logits), np.log(weight)))
            tilted.append((potential, setting.gates))

    best = starts.get("blend", starts["ridge"]).regression

    def log_prob(rows: Floats, u: Floats) -> Floats:
        terms = []
        centres = best.predict(rows.astype(float))
        stretch = Stretch(centres, stacked.noise.scales(np.c_[rows, centres], np.zeros(len(rows))))
        for each, weight in zip(candidates, stacked.weights, strict=True):
            start = starts[each.trained.members.setting.start].regression
            for part in each.parts(np.c_[rows, start.predict(rows.astype(float))]):
                terms.append(
                    Mixture((replace(part, stretch=stretch),)).log_prob(u)
                    + np.log(weight / problem.members)
                )
        return log_sum_exp(np.array(terms), 0)

    joined = {"gates": graph("Concat", *gates, axis=1), "slopes": graph("Concat", *slopes, axis=1)}
    joined["pivots"] = best.emit(graph, features)
    inputs = graph("Concat", features, joined["pivots"], axis=1)
    joined["scales"] = stacked.noise.emit(graph, inputs, graph.input("remoteness", ["row", 1]))
    return solution(graph.finish(joined), tilted, log_prob, problem, floor, epsilon, True)


def _describe(candidate: Candidate, weight: float, problem: Problem) -> SettingReport:
    setting, curve = candidate.trained.members.setting, candidate.trained.curve
    # The curve is of the transformed y.
    offset = -problem.y.numbers.transforms.log_jacobian(problem.observed[: problem.pairs]).mean()
    curve = [(step, nll + offset) for step, nll in curve]
    best_step, nll = min(curve, key=lambda point: point[1], default=(0, None))
    return SettingReport(
        name=setting.name,
        objective=setting.objective,
        uses_unpaired=setting.uses_unpaired,
        weight=weight,
        nll=nll,
        steps=best_step,
        curve=curve,
    )
