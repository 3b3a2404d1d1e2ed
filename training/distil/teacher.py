"""The ensemble at the distillation rows, and the examples that it gives the student."""

from dataclasses import dataclass

import numpy as np
import torch

from fewpair.model.arrays import Floats, Integers
from fewpair.model.mixture.mixture import Mixture, Stretch
from fewpair.training.distil.descent import Examples
from fewpair.training.distil.terms import Terms
from fewpair.training.mixture.ensemble import Ensemble
from fewpair.training.preprocess.problem import Problem, indicated
from fewpair.training.runtime.device import choose_device

VALIDATION_DRAWS = 3
_DRAWS, _DRAW_NUMBERS, _CHUNK_NUMBERS = 10, 3_000_000, 100_000


@dataclass(frozen=True)
class Teacher:
    ensemble: Ensemble
    problem: Problem
    x: Floats
    mean: Floats
    log_odds: Floats

    @staticmethod
    def of(ensemble: Ensemble, problem: Problem, x: Floats) -> "Teacher":
        mean = ensemble.mean
        return Teacher(ensemble, problem, x, mean.predict(x), mean.log_odds(mean.probabilities(x)))

    def at(self, rows: Integers) -> Mixture:
        return self.ensemble.at(self.x[rows], self.mean[rows], self.log_odds[rows])

    def _served_stretch(self, rows: Integers, terms: Terms) -> Stretch:
        return self.ensemble.stretch(self.ensemble.scale, self.x[rows], terms.mean(self.x[rows]))

    def examples(
        self, rows: Integers, terms: Terms, rng: np.random.Generator, draws: int = _DRAWS
    ) -> Examples:
        """With fewer `draws` for each row if y is wide."""
        y, device = self.problem.y, choose_device(self.problem.options.device)
        numbers = len(rows) * (y.width + sum(y.sizes))
        draws = int(np.clip(_DRAW_NUMBERS // numbers, 2, draws))
        points = np.empty((len(rows), draws, y.width + len(y.sizes)))
        probabilities = np.empty((len(rows), sum(y.sizes)))
        for chunk in np.array_split(np.arange(len(rows)), 1 + numbers // _CHUNK_NUMBERS):
            mixture = self.at(rows[chunk])
            points[chunk] = mixture.sample(draws, rng)
            if y.sizes:
                probabilities[chunk] = mixture.probabilities().T
        u = points[..., : y.width]
        u[:] = self._served_stretch(rows, terms)[:, None].undo(u)
        arrays = (
            torch.tensor(each, device=device) for each in (indicated(points, y), probabilities)
        )
        return Examples(terms.inputs(self.x[rows], device), *arrays)

    def own_score(self, rows: Integers, terms: Terms, rng: np.random.Generator) -> float:
        """What a perfect student would score: the ensemble's mean log-density of its own draws."""
        mixture, scales = self.at(rows), self._served_stretch(rows, terms).scales
        draws = mixture.sample(VALIDATION_DRAWS, rng).swapaxes(0, 1)
        return float(
            np.mean([mixture.log_prob(each) for each in draws]) + np.log(scales).sum(1).mean()
        )
