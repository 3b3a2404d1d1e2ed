"""Trains the student on the ensemble's draws, and keeps its best on fresh ones."""

import math
from dataclasses import dataclass

import torch

from fewpair.training.distil.student import Inputs, Student
from fewpair.training.runtime.adam import Adam
from fewpair.training.runtime.stages import Stage

_BATCH_ROWS, _BATCH_DRAWS = 160, 3
_RATE, _BETAS, _WARM_UP, _CHECK_EVERY = 0.04, (0.8, 0.98), 5, 25
_LABEL_WEIGHT = 3.0


@dataclass(frozen=True)
class Examples:
    inputs: Inputs
    draws: torch.Tensor  # [row, draw, y + label], with the student's stretch taken out
    probabilities: torch.Tensor  # [row, label]

    def score(self, student: Student) -> torch.Tensor:
        """The draws' log-density, less the divergence of the labels' probabilities."""
        log_prob, found = student.assess(self.inputs, self.draws)
        divergences = self.probabilities * ((self.probabilities + 1e-9) / (found + 1e-9)).log()
        return log_prob.mean() - _LABEL_WEIGHT * divergences.sum(dim=1).mean()


def descend(
    student: Student,
    training: Examples,
    validation: Examples,
    steps: int,
    generator: torch.Generator,
    stage: Stage,
) -> float:
    """Leaves the student at its best, and gives its score there."""
    rows, count, _ = training.draws.shape
    # An output that sums many weights must not have them all move by the full rate.
    summed = {"head": student.head.shape[1], "rotation_change": 10 * len(student.first_rotation)}
    summed["off_diagonals"] = len(student.first_rotation)
    rates = [
        ([p], _RATE / math.sqrt(summed.get(name, 1))) for name, p in student.named_parameters()
    ]
    adam = Adam(rates, _BETAS)

    @torch.no_grad()
    def validated() -> float:
        return float(validation.score(student))

    full_rates, best, kept = adam.rates.clone(), validated(), adam.weights.clone()
    for step in range(1, steps + 1):
        adam.rates = full_rates * min(step / _WARM_UP, 1 - (step - 1) / steps)
        some = torch.randint(rows, (_BATCH_ROWS,), generator=generator)
        drawn = torch.randint(count, (_BATCH_ROWS, _BATCH_DRAWS), generator=generator)
        draws = training.draws[some[:, None], drawn]
        adam.descend(
            -Examples(training.inputs[some], draws, training.probabilities[some]).score(student)
        )
        if step % _CHECK_EVERY == 0 or step == steps:
            with adam.averaged():
                if (score := validated()) > best:
                    best, kept = score, adam.average.clone()
            stage.report(step / steps)
    adam.weights.copy_(kept)
    return best
