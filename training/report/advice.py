"""Which x columns the served model relies on, and what more pairs would gain."""

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.inputs.encoding import Given
from fewpair.model.mixture.distribution import MixtureDistribution
from fewpair.model.model import Model
from fewpair.training.preprocess.problem import Problem
from fewpair.training.report.contents import Importance
from fewpair.training.stats.scores import column_scale, energy_by_row

_ROWS, _DRAWS, _MAX_SHUFFLED, _LISTED = 200, 12, 60, 20
BLOCK = "the wide block"


def importance(model: Model, problem: Problem) -> list[Importance]:
    """How much worse its draws score with one column shuffled, if y were as the model has it."""
    rng, y, distribution = np.random.default_rng(0), problem.y, model.distribution
    assert isinstance(distribution, MixtureDistribution)
    x = problem.features[np.resize(rng.permutation(problem.pairs), _ROWS)]
    plain = Given(x, np.zeros(_ROWS), model.posterior.variance(x))
    truth = y.decode(distribution.at(plain).sample(1, rng)[:, 0])
    scale = column_scale(truth, y.is_label)

    def energies(features: Floats) -> Floats:
        # The same random numbers each time, so that differences are not noise.
        mixture = distribution.at(Given(features, plain.fade, plain.variance))
        return energy_by_row(
            y.decode(mixture.sample(_DRAWS, np.random.default_rng(1))), truth, scale
        )

    columns = problem.x.columns
    components = len(problem.data.x.scales) + int(problem.from_line.sum())
    names = [each.name for each in columns[: len(columns) - components]] + [BLOCK] * components
    owners = np.array(names, object)[problem.x.owners]
    # Of very many columns, those whose features go most with y.
    links = abs((x - x.mean(axis=0)).T @ (y.encode(truth) - y.encode(truth).mean(axis=0)))
    shuffled = list(dict.fromkeys(owners[np.argsort(-links.max(axis=1))]))[:_MAX_SHUFFLED]
    if problem.followed is not None:
        # Shuffling would reach only the correction, and not the block that it is added to.
        shuffled = [name for name in shuffled if name != BLOCK]
    usual, found = energies(x), []
    for name in shuffled:
        rises = energies(np.where(owners == name, rng.permutation(x), x)) - usual
        rises /= usual.mean() or 1.0
        found.append(Importance(column=name, rise=rises.mean(), error=rises.std() / _ROWS**0.5))
    return sorted(found, key=lambda each: -each.rise)[:_LISTED]


def doubling_gain(model: Model, problem: Problem) -> float:
    """Twice the pairs would halve the posterior variance, and leave the noise as it is."""
    variance = float(np.median(model.posterior.variance(problem.sampled_x.astype(np.float32))))
    return 1 - np.sqrt((1 + variance / 2) / (1 + variance))
