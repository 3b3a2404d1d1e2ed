"""The default fit after its regressions: settings are trained and stacked, and teach one model."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch

from fewpair.model.arrays import Floats
from fewpair.model.mixture.mixture import Stretch
from fewpair.training.data.options import Options
from fewpair.training.distil.imitation import imitate, imitate_odds
from fewpair.training.distil.rows import UNPAIRED_ROWS
from fewpair.training.distil.teaching import Taught, teach
from fewpair.training.export.solution import HeldOut, Solution
from fewpair.training.export.summaries import SettingReport
from fewpair.training.mixture.candidates import Candidate, scored_pairs
from fewpair.training.mixture.coordinates import fit_coordinates
from fewpair.training.mixture.descent import train_setting
from fewpair.training.mixture.export import solution
from fewpair.training.mixture.settings import Setting
from fewpair.training.mixture.stacking import Stack, stack
from fewpair.training.preprocess.problem import Problem
from fewpair.training.regression.choice import Starts
from fewpair.training.runtime.monitor import Monitor
from fewpair.training.runtime.stages import Stage
from fewpair.training.runtime.tasks import Task, cores, run_tasks
from fewpair.training.scale.noise import Guess, even_noise

_FULL_STEPS_UP_TO = 60  # gates times columns
_RACED_UP_TO = 1000  # pairs: with more, a network may take long to pass the regressions
_COMPACT_FROM = 0.75  # on the progress bar


@dataclass(frozen=True)
class School:
    """All that the tasks of one fit share."""

    problem: Problem
    starts: Starts
    options: Options
    device: torch.device

    @property
    def guess(self) -> Guess:
        return Guess(
            self.starts.blend.held_out, self.starts.ridge.held_out, self.starts.chances.held_out
        )

    @cached_property
    def plain_nll(self) -> float:
        """Of one Gaussian about the blend, and of labels by themselves, held out."""
        u, folds = self.problem.transformed[: self.problem.pairs], self.problem.folds
        errors = u - self.starts.blend.held_out
        indicators = self.problem.indicated[: len(u), u.shape[1] :]
        labels = -(indicators * np.log(self.starts.chances.held_out)).sum() / len(u)
        return labels + fit_coordinates(u, errors, self.problem.held_out).gaussian_nll(
            errors, folds
        )

    def candidate(self, setting: Setting, stage: Stage) -> Candidate:
        problem, start = self.problem, self.starts[setting.start]
        rows = min(len(problem.features), problem.pairs + UNPAIRED_ROWS)
        both = start, self.starts.odds
        predicted = [np.r_[each.held_out, each.predicted[problem.pairs : rows]] for each in both]
        inputs = np.hstack([problem.features[:rows], *predicted])
        u = problem.transformed[: None if setting.uses_unpaired else problem.pairs]
        errors = u[: problem.pairs] - start.held_out
        coordinates = fit_coordinates(u, errors, problem.held_out)
        # Work grows with the columns, while each step tells more.
        columns = u.shape[1] + 2 * len(problem.y.sizes)
        affordable = setting.steps * min(1, _FULL_STEPS_UP_TO / (columns * setting.gates))
        setting = setting if self.options.steps else replace(setting, steps=int(affordable))
        rival = (
            self.plain_nll
            if setting.start == "ridge" and problem.pairs <= _RACED_UP_TO
            else math.inf
        )
        seed = int(
            np.random.default_rng([self.options.seed, *setting.name.encode()]).integers(2**62)
        )
        trained = train_setting(
            setting,
            problem,
            inputs,
            coordinates,
            seed=seed,
            device=self.device,
            stage=stage,
            rival=rival,
        )
        return Candidate(trained, coordinates, inputs[scored_pairs(problem)])

    def task(self, setting: Setting) -> Task[Any]:
        share = setting.steps * (1 + bool(setting.marginal_weight)) * setting.gates**0.5
        return Task(setting.name, 100 + share, partial(self.candidate, setting))


def fit_default(school: School, settings: list[Setting], monitor: Monitor, done: float) -> Solution:
    """`done` is the share of the progress bar that the regressions took."""
    problem, starts, options, guess = school.problem, school.starts, school.options, school.guess
    # A process that has used an accelerator can't fork.
    workers = 1 if torch.accelerator.is_available() else cores()
    widening = even_noise(guess, problem)
    tasks: list[Task[Any]] = [
        Task("mean", 700, lambda _: imitate(starts, problem, widening, options.seed))
    ]
    tasks.append(Task("odds", 300, lambda _: imitate_odds(starts, problem, options.seed)))
    stage = Stage(monitor, "settings", done, _COMPACT_FROM)
    mean, odds, *candidates = run_tasks([*tasks, *map(school.task, settings)], stage, workers)
    stacked = stack(candidates, guess, problem)
    lessons = partial(teach, stacked, starts, (mean, odds), problem, options, school.device)
    last: list[Task[Any]] = [
        Task("compact model", 3, lessons),
        Task("pairs alone", 1, partial(_pairs_alone, school, candidates, stacked)),
    ]
    taught, alone = run_tasks(last, Stage(monitor, "compact model", _COMPACT_FROM), workers)
    weights = dict(
        zip([each.candidate.name for each in stacked.scored], stacked.weights, strict=True)
    )
    floor = max(candidates, key=lambda each: each.setting.uses_unpaired).coordinates.floor
    return replace(
        _export(taught, stacked, problem, floor, options.epsilon),
        settings=[_describe(each, weights.get(each.name, 0.0), problem) for each in candidates],
        held_out=stacked.held_out,
        held_out_pairs_alone=alone,
        compact=taught.report,
    )


def _pairs_alone(
    school: School, candidates: list[Candidate], stacked: Stack, stage: Stage
) -> HeldOut | None:
    """What a setting owes to its own design must not be credited to the unpaired rows."""
    problem = school.problem
    if len(problem.transformed) + len(problem.features) == 2 * problem.pairs:
        return stacked.held_out
    alone = [each for each in candidates if not each.setting.uses_unpaired]
    ranked = [stacked.scored[at].candidate.setting for at in np.argsort(-stacked.weights)]
    for setting in [each for each in ranked if each.uses_unpaired][:1]:
        alone.append(school.candidate(replace(setting, uses_unpaired=False), stage))
    return stack(alone, school.guess, problem).held_out if alone else None


def _export(
    taught: Taught, stacked: Stack, problem: Problem, floor: float, epsilon: float
) -> Solution:
    student, terms = taught.student, taught.terms
    noise = stacked.noise.tamed(student.served(), problem)

    def log_prob(features: Floats, indicated: Floats) -> Floats:
        rows, (u, indicators) = features.astype(float), np.split(indicated, [problem.y.width], 1)
        inputs, mean = terms.inputs(rows), terms.mean(rows)
        scales = noise.scales(np.c_[rows, mean], np.zeros(len(rows)))
        unstretched = Stretch(mean - scales * inputs.start.numpy(), scales).undo(u)
        own = student.log_prob(inputs, torch.tensor(np.c_[unstretched, indicators][:, None]))[:, 0]
        return own.numpy() - np.log(scales).sum(axis=1)

    network = terms.network(student, noise, problem.x.width, epsilon)
    tilted = [(student.served(), student.gates)]
    return solution(network, tilted, log_prob, problem, floor, epsilon, stretched=True)


def _describe(candidate: Candidate, weight: float, problem: Problem) -> SettingReport:
    # The curve is of the transformed y.
    offset = -problem.y.log_jacobian(problem.observed[: problem.pairs]).mean()
    curve = [(step, nll + offset) for step, nll in candidate.trained.curve]
    best_step, nll = min(curve, key=lambda point: point[1], default=(0, None))
    return SettingReport(
        name=candidate.name,
        objective=candidate.setting.objective,
        uses_unpaired=candidate.setting.uses_unpaired,
        weight=weight,
        nll=nll,
        steps=best_step,
        curve=curve,
    )
