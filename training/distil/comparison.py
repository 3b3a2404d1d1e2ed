"""What is lost by serving the distilled model, if y were as the ensemble has it."""

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.file.manifest import MixtureSpec
from fewpair.model.mixture.mixture import Mixture
from fewpair.model.model import Model
from fewpair.training.export.summaries import Compact
from fewpair.training.mixture.export import served_at
from fewpair.training.preprocess.problem import Problem
from fewpair.training.stats.scores import column_scale, covered, energy_by_row

_TRUTHS, _DRAW_NUMBERS, _DRAWS = 2, 200_000, (20, 64)


def compared(model: Model, ensemble: Mixture, x: Floats, problem: Problem) -> Compact:
    """`ensemble` is at the rows `x`."""
    rng, y = np.random.default_rng(0), problem.y
    served = served_at(model, x, model.posterior.variance(x.astype(np.float32)))
    points = ensemble.sample(_TRUTHS, rng).swapaxes(0, 1)
    truths, count = y.decode(points), int(np.clip(_DRAW_NUMBERS // points[0].size, *_DRAWS))
    scale = column_scale(problem.observed[: problem.pairs], y.is_label)

    def scores(mixture: Mixture) -> Floats:
        draws = y.decode(mixture.sample(count, rng))
        inside = covered(draws, truths)[..., ~y.is_label]
        energy = np.mean([energy_by_row(draws, each, scale) for each in truths]) + 1e-300
        nll = -np.mean([mixture.log_prob(each) for each in points])
        return np.array([nll, np.log(energy), inside.mean() if inside.size else 0.0])

    nll, log_energy, coverage = scores(served) - scores(ensemble)
    assert isinstance(model.manifest.distribution, MixtureSpec)
    [potential] = model.manifest.distribution.potentials
    return Compact(
        gates=potential.gates,
        components=potential.components,
        covariance=potential.covariance,
        nll_lost=nll,
        energy_ratio=np.exp(log_energy),
        coverage_change=coverage,
    )
