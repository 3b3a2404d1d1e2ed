"""From the ensemble to the served model: first its mean, then the mixture about that."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from fewpair.model.arrays import Floats
from fewpair.model.mixture.entries import mixture_entries
from fewpair.model.model import Model
from fewpair.training.data.options import Options
from fewpair.training.distil.comparison import compared
from fewpair.training.distil.descent import Examples, descend
from fewpair.training.distil.imitation import Target, imitate
from fewpair.training.distil.rows import distillation_rows
from fewpair.training.distil.served_mean import ServedMean
from fewpair.training.distil.student import Student
from fewpair.training.distil.teacher import VALIDATION_DRAWS, Teacher
from fewpair.training.distil.terms import Terms
from fewpair.training.export.model_file import assemble
from fewpair.training.export.solution import Solution
from fewpair.training.mixture.ensemble import Ensemble
from fewpair.training.mixture.export import marginal, verify
from fewpair.training.preprocess.problem import LEAST_VARIANCE, Problem
from fewpair.training.regression.raw_scale import RawScale
from fewpair.training.runtime.stages import UNWATCHED, Stage
from fewpair.training.runtime.tasks import Task, run_tasks, torch_workers

_VALIDATION_ROWS = 400
_STEPS = 100
# In nats: the loss that is let pass. A larger model must win back half as much.
_CLOSE, _CLOSE_BY_COLUMN = 0.02, 0.012
_MAX_FULL_COLUMNS = 16


def distil(ensemble: Ensemble, problem: Problem, stage: Stage = UNWATCHED) -> Solution:
    rows, rng = distillation_rows(problem), problem.rng("distillation")
    teacher = Teacher.of(ensemble, problem, rows.x)
    served_mean, odds = _imitated(teacher, problem, stage.part(0, 0.5))

    # Validation rows stand for new ones: real ones if possible, and none that would be flagged.
    posterior, order = ensemble.scale.posterior, rng.permutation(rows.like_data)
    unfit = (order < problem.pairs) | (posterior.variance(rows.x[order]) > posterior.limit)
    order = order[np.lexsort([order >= len(problem.sampled_x), unfit])]
    validation, training = np.split(order, [_VALIDATION_ROWS])

    # One component alone would leave the labels unrelated to the rest of y.
    relates = [bool(problem.y.sizes) and each.models.components > 1 for each in ensemble.members]
    heaviest = ensemble.members[int((ensemble.weights + relates).argmax())]
    x = rows.x[training]
    terms = Terms.of(served_mean, odds, heaviest.models.network, x, ensemble.completed.ends)
    inputs = ensemble.inputs(x, teacher.mean[training], teacher.log_odds[training])
    student = _trained(
        Student(heaviest, inputs, terms.inputs(x)),
        teacher.examples(training, terms, rng),
        # The same draws for both, so that their difference is not noise.
        teacher.examples(validation, terms, problem.rng("validation"), VALIDATION_DRAWS),
        partial(teacher.own_score, validation, terms, problem.rng("validation")),
        ensemble,
        problem.options,
        stage.part(0.5, 1),
    )

    model = _exported(student, terms, ensemble, problem)
    compact = compared(model, teacher.at(validation), rows.x[validation], problem)
    held_out = ensemble.held_out, ensemble.held_out_pairs_alone
    means = ensemble.mean.out_of_fold, ensemble.mean.pairs_alone
    drift = ensemble.scale.drift
    return Solution(model, ensemble.summaries, *held_out, compact, means, posterior, drift)


def _imitated(
    teacher: Teacher, problem: Problem, stage: Stage
) -> tuple[ServedMean, ServedMean | None]:
    """The mean of u, and the labels' log odds."""
    mean, scale = teacher.ensemble.mean, teacher.ensemble.scale
    # An error matters less where the answer is wider.
    weights = np.exp(-np.log(scale.at(teacher.x, teacher.mean)).mean(axis=1, keepdims=True))
    errors = (
        teacher.ensemble.completed.points[: problem.pairs, : problem.y.width] - mean.out_of_fold
    )
    noise = abs(errors / scale.out_of_fold).mean(axis=0) + np.sqrt(LEAST_VARIANCE)
    raw = RawScale.of(problem.x, problem.features), RawScale.of(problem.y, problem.transformed)
    scales: list[tuple[RawScale, RawScale] | None] = [None]
    scales += [raw] * any(each.differs for each in raw)
    layers = mean.layers
    rest = teacher.mean - layers.predict(teacher.x) if layers else teacher.mean
    wanted = {"mean": (Target(teacher.x, rest, weights, noise), scales)}
    if problem.y.sizes:
        # An error in a label's log odds costs its square, times about the label's variance.
        noise = np.sqrt(2 * len(problem.y.sizes) / len(mean.frequencies) / mean.frequencies)
        wanted["odds"] = Target(teacher.x, teacher.log_odds, np.ones_like(weights), noise), [None]
    # Centres go where the pairs reach, but take no notice of which rows those are.
    real = problem.sampled_x
    anchors = real[scale.posterior.variance(real) <= scale.posterior.limit]

    def run(name: str, _: Stage) -> ServedMean:
        return imitate(*wanted[name], anchors, mean.relevance, problem.rng(name))

    found = run_tasks(
        [Task(name, 1, partial(run, name)) for name in wanted], stage, torch_workers()
    )
    return replace(found[0], layers=layers), found[1] if problem.y.sizes else None


def _trained(
    student: Student,
    training: Examples,
    validation: Examples,
    ideal: Callable[[], float],
    ensemble: Ensemble,
    options: Options,
    stage: Stage,
) -> Student:
    """The student as it starts, or a larger one if that comes clearly closer to `ideal`."""
    generator, width = torch.Generator().manual_seed(options.seed), len(student.first_rotation)
    steps = min(_STEPS, 3 * (options.steps or _STEPS))
    student = student.to(training.draws.device)
    if options.covariance == "full":
        student = student.grown(1, True, generator)
    score = descend(student, training, validation, steps, generator, stage.part(0, 0.5))
    close = _CLOSE + _CLOSE_BY_COLUMN * width
    if options.preset == "default" and score < ideal() - close:
        full = options.covariance == "auto" and 1 < width <= _MAX_FULL_COLUMNS
        most = max(each.models.components for each in ensemble.members)
        larger = student.grown(most, full, generator)
        gain = descend(larger, training, validation, steps, generator, stage.part(0.5, 1)) - score
        is_as_small = not full and most == len(student.logits)
        student = larger if is_as_small or gain > close / 2 else student
    return student.cpu().requires_grad_(False)


def _exported(student: Student, terms: Terms, ensemble: Ensemble, problem: Problem) -> Model:
    scale, epsilon, potential = ensemble.scale, problem.options.epsilon, student.served()
    spec, entries = mixture_entries(
        terms.network(student, scale, problem.x.width, epsilon),
        [(potential, student.gates)],
        marginal(ensemble.completed.points, potential, problem),
        epsilon,
        stretched=True,
    )
    model = assemble(problem, spec, entries, scale.spec, scale.posterior.network())

    def log_prob(x: Floats, y: Floats) -> Floats:
        stretch, (u, labels) = (
            ensemble.stretch(scale, x, terms.mean(x)),
            np.hsplit(y, [problem.y.width]),
        )
        plain = student.log_prob(
            terms.inputs(x), torch.tensor(np.c_[stretch.undo(u), labels][:, None])
        )
        return plain[:, 0].numpy() - np.log(stretch.scales).sum(axis=1)

    verify(model, problem, log_prob)
    return model
