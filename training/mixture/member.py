"""One member of the ensemble: a configuration, trained in every fold and calibrated."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from fewpair.model.arrays import Floats, Integers, log_sum_exp
from fewpair.model.file.manifest import Spread
from fewpair.model.mixture.conditioned import log_density
from fewpair.model.mixture.mixture import Mixture, Part, Stretch
from fewpair.training.mixture.calibration import FACTORS, scale_mixtures, spreads_of
from fewpair.training.mixture.completion import Completed
from fewpair.training.mixture.configurations import Configuration
from fewpair.training.mixture.coordinates import fit_coordinates
from fewpair.training.mixture.descent import train
from fewpair.training.mixture.fold_models import FoldModels
from fewpair.training.preprocess.problem import Problem, indicated
from fewpair.training.runtime.stages import Stage
from fewpair.training.scale.scale import Scale

_MAX_SCORED_PAIRS = 2000
_DRAW_NUMBERS, _DRAWS = 500_000, (24, 200)
_FULL_STEPS_UP_TO = 60  # gates times columns


@dataclass(frozen=True)
class Context:
    """What all the members are fitted to."""

    problem: Problem
    completed: Completed
    # [row of x, feature + y + label]: the features, the mean and the labels' log odds. A pair's
    # are out of fold, so that a member learns the errors that new rows will get.
    inputs: Floats
    scale: Scale
    device: torch.device

    @property
    def out_of_fold_mean(self) -> Floats:
        problem = self.problem
        return self.inputs[: problem.pairs, problem.x.width :][:, : problem.y.width]

    @property
    def scored_pairs(self) -> Integers:
        return np.sort(np.random.default_rng(0).permutation(self.problem.pairs)[:_MAX_SCORED_PAIRS])


@dataclass(frozen=True)
class Member:
    models: FoldModels
    scale: Scale
    spreads: tuple[Spread, ...]
    curve: list[tuple[int, float]]  # step, and out-of-fold NLL of the transformed y
    # For each scored pair, by the fold model that never saw it:
    log_prob: Floats  # of its completed u, whose ties are spread so that a spike on one can't pay
    observed_log_prob: Floats  # of its filled cells, in the user's units
    draws: Floats  # [pair, draw, point]
    probabilities: Floats  # [pair, label]

    @property
    def configuration(self) -> Configuration:
        return self.models.configuration

    def parts(self, inputs: Floats, stretch: Stretch) -> list[Part]:
        """Each fold model's mixture at these rows."""
        return [_with(part, self.spreads, stretch) for part in self.models.parts(inputs)]


def fit_member(context: Context, configuration: Configuration, stage: Stage) -> Member:
    problem, mean = context.problem, context.out_of_fold_mean
    pairs, width = problem.pairs, problem.y.width
    scale = context.scale if configuration.rescales else context.scale.even()
    stretch = Stretch(mean * (1 - scale.out_of_fold), scale.out_of_fold)
    points = context.completed.points[: None if configuration.uses_unpaired else pairs].copy()
    points[:pairs, :width] = stretch.undo(points[:pairs, :width])
    if not problem.options.steps:
        # Work grows with the columns, while each step tells more.
        work = configuration.gates * (width + 2 * len(problem.y.sizes))
        steps = int(configuration.steps * min(1, _FULL_STEPS_UP_TO / work))
        configuration = replace(configuration, steps=steps)
    models, curve = train(
        configuration,
        problem,
        context.inputs[: None if configuration.uses_unpaired else pairs],
        indicated(points, problem.y),
        fit_coordinates(points[:, :width], points[:pairs, :width] - mean, problem.folds),
        context.device,
        stage,
    )
    volume = np.log(stretch.scales).sum(axis=1).mean()
    return _scored(context, models, scale, stretch, [(step, nll + volume) for step, nll in curve])


def _scored(
    context: Context,
    models: FoldModels,
    scale: Scale,
    stretch: Stretch,
    curve: list[tuple[int, float]],
) -> Member:
    problem, pairs = context.problem, context.scored_pairs
    y, points, observed = problem.y, context.completed.points[pairs], problem.observed[pairs]
    grid = tuple(Spread(factor=factor, weight=1) for factor in FACTORS)
    folds, by_factor = [], np.empty((len(pairs), len(FACTORS)))
    for fold, part in enumerate(models.parts(context.inputs[pairs])):
        if len(held := np.flatnonzero(problem.folds.of_pair[pairs] == fold)):
            folds.append((fold, held, _with(part, grid, stretch[pairs]).take(held)))
            by_factor[held] = folds[-1][2].log_densities(points[held]).T
    errors = context.completed.points[: problem.pairs, : y.width] - context.out_of_fold_mean
    share = problem.folds.effective_share(errors)
    mixtures = scale_mixtures(by_factor, share * problem.folds.training[:, pairs])

    # Every member draws the same random numbers, so that their differences are not noise.
    rng, count = np.random.default_rng(0), int(np.clip(_DRAW_NUMBERS // observed.size, *_DRAWS))
    draws = np.empty((len(pairs), count, points.shape[1]))
    filled = np.where(np.isnan(y.encode(observed)), np.nan, points)
    observed_log_prob, probabilities = (
        y.log_jacobian(observed),
        np.empty((len(pairs), sum(y.sizes))),
    )
    for fold, held, part in folds:
        mixture = Mixture((_with(part, spreads_of(mixtures[fold]), part.stretch),))
        draws[held] = mixture.sample(count, rng)
        observed_log_prob[held] += log_density(mixture, filled[held])
        if y.sizes:
            probabilities[held] = mixture.probabilities().T
    log_prob = log_sum_exp(by_factor + np.log(mixtures[problem.folds.of_pair[pairs]] + 1e-300))
    # The same pairs stopped the training, so new errors are larger (Akaike's correction).
    effective = share * problem.pairs
    spreads = spreads_of(mixtures[-1], (effective + 1) / (effective - 1))
    return Member(models, scale, spreads, curve, log_prob, observed_log_prob, draws, probabilities)


def _with(part: Part, spreads: tuple[Spread, ...], stretch: Stretch | None) -> Part:
    return replace(part, potential=replace(part.potential, spreads=spreads), stretch=stretch)
