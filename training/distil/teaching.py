"""Trains the compact model on the stack's draws, and checks it against the stack on fresh ones."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from fewpair.model.arrays import Floats, Integers
from fewpair.model.mixture.mixture import Mixture, Part
from fewpair.training.data.options import Options
from fewpair.training.distil.mean import Mean
from fewpair.training.distil.student import Inputs, Student
from fewpair.training.distil.terms import Terms
from fewpair.training.export.summaries import Compact
from fewpair.training.mixture.stacking import Stack, inputs_at, ranges_of
from fewpair.training.preprocess.problem import Problem, indicated
from fewpair.training.regression.choice import Starts
from fewpair.training.runtime.adam import Adam
from fewpair.training.runtime.stages import Stage
from fewpair.training.stats.scores import column_scale, covered, energy_by_row

_MAX_ROWS, _DRAWS, _NUMBERS = 6000, 16, 3_000_000
_CHECKED_ROWS, _CHECKED_DRAWS = 400, 4
_BATCH_ROWS, _BATCH_DRAWS = 160, 3
_STEPS, _MORE_STEPS, _CHECK_EVERY = 100, 150, 25
_RATE = 0.04
_LABEL_WEIGHT = 3.0
# In nats: the loss that is let pass. A larger model is kept if it gains a share of that.
_CLOSE, _CLOSE_BY_COLUMN, _WORTH = 0.02, 0.012, 0.4
_MAX_FULL_COLUMNS = 16
# In a bent column, a draw that lies this far beyond all the data is left out.
_TAIL = 0.5


@dataclass(frozen=True)
class Taught:
    student: Student
    terms: Terms
    report: Compact


@dataclass(frozen=True)
class _Lessons:
    inputs: Inputs
    draws: torch.Tensor  # [row, draw, y + label]
    chances: torch.Tensor  # [row, label]

    def fit(self, student: Student) -> torch.Tensor:
        """The draws' log-density, less how far the labels' chances are from what they should be."""
        log_prob, chances = student.assess(self.inputs, self.draws)
        misses = self.chances * ((self.chances + 1e-9) / (chances + 1e-9)).log()
        return log_prob.mean() - _LABEL_WEIGHT * misses.sum(dim=1).mean()


def teach(
    stack: Stack,
    starts: Starts,
    means: tuple[Mean, Mean | None],
    problem: Problem,
    options: Options,
    device: torch.device,
    stage: Stage,
) -> Taught:
    rng, width = np.random.default_rng([options.seed, 4]), problem.y.width
    generator = torch.Generator().manual_seed(options.seed)
    order = rng.permutation(len(starts.rows))[: min(_MAX_ROWS, _NUMBERS // (2 * width))]
    checked, taught = np.split(order, [min(_CHECKED_ROWS, len(order) // 5)])

    # One component alone would leave the labels unrelated to the rest of y.
    relates = [each.candidate.components > 1 and bool(problem.y.sizes) for each in stack.scored]
    best = stack.scored[int((stack.weights + relates).argmax())].candidate
    terms = Terms.of(*means, best.trained.members.network, starts.rows[taught], problem)
    inputs = terms.inputs(starts.rows[taught])
    student = Student(best, inputs_at(starts, best, taught, problem), inputs).to(device)
    count = int(np.clip(_NUMBERS // (len(taught) * (width + sum(problem.y.sizes))), 2, _DRAWS))
    chunks = np.array_split(taught, 1 + len(taught) * (width + sum(problem.y.sizes)) // 100_000)

    def lesson(rows: Integers, count: int) -> tuple[Floats, Floats]:
        mixture, chances = stack.at(starts, rows, problem), starts.chances.predicted[rows]
        if problem.y.sizes:
            chances = chances + stack.trust * (mixture.probabilities().T - chances)
        return _draws(mixture, count, problem, rng), chances

    doubts = starts.doubts(problem)

    def excused(rows: Integers) -> Floats:
        """[row, 1, point]: the part of the mean's error that the stretch or the doubt covers."""
        x, theirs = starts.rows[rows], starts.blend.predicted[rows]
        scales = stack.noise.scales(np.c_[x, theirs], problem.encoder.from_pairs(x)[0])
        errors = terms.mean(x).clip(*terms.ends) - theirs.clip(*terms.ends)
        shifts = errors * (1 - 1 / np.sqrt(scales.clip(min=1) ** 2 + doubts[rows]))
        return np.pad(shifts, ((0, 0), (0, len(problem.y.sizes))))[:, None]

    def prepared(rows: Integers, draws: Floats, chances: Floats) -> _Lessons:
        draws = draws + excused(rows)
        own = (torch.tensor(each, device=device) for each in (indicated(draws, problem.y), chances))
        return _Lessons(terms.inputs(starts.rows[rows], device), *own)

    parts = zip(*(lesson(rows, count) for rows in chunks), strict=True)
    lessons = prepared(taught, *map(np.concatenate, parts))
    truth, (fresh, chances) = stack.at(starts, checked, problem), lesson(checked, _CHECKED_DRAWS)
    exam = prepared(checked, fresh, chances)
    ideal = float(np.mean([truth.log_prob(fresh[:, draw]) for draw in range(_CHECKED_DRAWS)]))

    def trained(student: Student, steps: int, done: float) -> tuple[float, Student]:
        steps = min(steps, 3 * (options.steps or steps))
        for fraction in _descend(student, lessons, exam, steps, generator):
            stage.report(done + fraction / 2)
        return ideal - _score(student, exam), student

    if options.covariance == "full":
        student = student.grown(1, True, generator)
    lost, student = trained(student, _STEPS, 0.0)
    close = _CLOSE + _CLOSE_BY_COLUMN * width
    if lost > close and options.preset == "default":
        full = options.covariance == "auto" and 1 < width <= _MAX_FULL_COLUMNS
        most = max(each.candidate.components for each in stack.scored)
        found, bigger = trained(student.grown(most, full, generator), _MORE_STEPS, 0.5)
        free = not full and most == len(student.logits)
        if found < lost - (0 if free else _WORTH * close):
            lost, student = found, bigger
    student = student.cpu().requires_grad_(False)
    inputs = terms.inputs(starts.rows[checked])
    lost = ideal - float(student.log_prob(inputs, exam.draws.cpu()).mean())
    report = _compared(student, inputs, truth, fresh, excused(checked), lost, problem)
    return Taught(student, terms, report)


def _draws(mixture: Mixture, count: int, problem: Problem, rng: np.random.Generator) -> Floats:
    """A Gaussian's far tail, once unbent, would be most of a column's variance."""
    draws, bent = mixture.sample(count, rng), problem.y.numbers.transforms.bent
    low, high = ranges_of(problem)[:, bent]
    beyond = (draws[..., bent] < low - _TAIL) | (draws[..., bent] > high + _TAIL)
    return np.where(beyond.any(axis=2, keepdims=True), np.roll(draws, 1, axis=1), draws)


@torch.no_grad()
def _score(student: Student, exam: _Lessons) -> float:
    return float(exam.fit(student))


def _descend(
    student: Student, lessons: _Lessons, exam: _Lessons, steps: int, generator: torch.Generator
) -> Iterator[float]:
    """Leaves the student at its best, and yields the fraction done."""
    (rows, count, _), width = lessons.draws.shape, len(student.turn)
    # Each output sums many weights, which must not all move at once by the full rate.
    slower = {"head": student.head.shape[1] ** -0.5, "turn": 0.3 / math.sqrt(width), "leans": 0.5}
    adam = Adam(
        [([p], _RATE * slower.get(name, 1.0)) for name, p in student.named_parameters()],
        (0.8, 0.98),
    )
    rates, best, kept = adam.rates.clone(), _score(student, exam), adam.weights.clone()
    for step in range(1, steps + 1):
        adam.rates = rates * min(step / 5, 1.0, 1.3 * (1.03 - step / steps))
        some = torch.randint(rows, (_BATCH_ROWS,), generator=generator)
        drawn = torch.randint(count, (_BATCH_ROWS, _BATCH_DRAWS), generator=generator)
        draws = lessons.draws[some[:, None], drawn]
        adam.descend(-_Lessons(lessons.inputs[some], draws, lessons.chances[some]).fit(student))
        if step % _CHECK_EVERY == 0 or step == steps:
            with adam.averaged():
                if (score := _score(student, exam)) > best:
                    best, kept = score, adam.average.clone()
            yield step / steps
    adam.weights.copy_(kept)


def _compared(
    student: Student,
    inputs: Inputs,
    truth: Mixture,
    fresh: Floats,
    excused: Floats,
    lost: float,
    problem: Problem,
) -> Compact:
    """What is lost by serving the student, if y were as the stack has it."""
    rng, potential = np.random.default_rng(0), student.served()
    gates, slopes = student.shares_and_slopes(inputs, student.rotation())
    ours = Mixture((Part(potential, gates.numpy(), slopes.mT.contiguous().numpy()),))
    count = int(np.clip(300_000 // fresh[:, 0].size, 20, 64))
    y, scores = problem.y.decode(fresh), []
    scale = column_scale(y[:, 0], problem.y.is_label)
    for mixture, shift in ((ours, excused), (truth, 0.0)):
        draws = problem.y.decode(_draws(mixture, count, problem, rng) - shift)
        energies = [energy_by_row(draws, each, scale) for each in y.swapaxes(0, 1)]
        inside = covered(draws, y.swapaxes(0, 1))[..., ~problem.y.is_label]
        scores.append((np.mean(energies) + 1e-300, inside.mean() if inside.size else 0.0))
    return Compact(
        gates=student.gates,
        components=len(student.logits),
        covariance="diagonal" if student.leans is None else "full",
        nll_lost=lost,
        energy_ratio=scores[0][0] / scores[1][0],
        coverage_change=scores[0][1] - scores[1][1],
    )
