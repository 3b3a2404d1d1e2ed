"""The one model of how wide each row's answer is, beside an ordinary row's.

    scale² = noise(x)² · (1 + v(x))

v is the posterior variance. Not knowing the mean can't cost more than y's own variance, so
for each column v levels off there.
"""

from dataclasses import dataclass, replace

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.model.file.graph import Graph
from fewpair.model.file.manifest import PosteriorSpec
from fewpair.training.preprocess.problem import Problem
from fewpair.training.regression.mean import Mean
from fewpair.training.scale.noise import Noise, fit_noise
from fewpair.training.scale.posterior import Posterior, fit_posterior

# In a time series the relation drifts. A held-out period has pairs on both sides, or close by, and
# later rows have neither, so their v counts this many times.
_DRIFT = 5.0


@dataclass(frozen=True)
class Scale:
    posterior: Posterior
    ignorance: Floats  # [y]: the v at which the column's mean is a mere guess
    drift: float  # the factor on a new row's v
    floor: float = 0.0  # on v
    noise: Noise | None = None
    out_of_fold_noise: Floats | float = 0.0  # log size [pair, y]

    def even(self) -> "Scale":
        """1 for all rows that are not flagged. It leaves y's own clusters where they are."""
        return Scale(self.posterior, self.ignorance, self.drift, self.posterior.limit)

    @property
    def out_of_fold(self) -> Floats:
        """[pair, y]"""
        return np.exp(self.out_of_fold_noise) * self._widening(self.posterior.out_of_fold)

    def at(self, features: Floats, mean: Floats) -> Floats:
        """[row, y]"""
        widening = self._widening(self.drift * self.posterior.variance(features))
        if self.noise is None:
            return widening
        return np.exp(self.noise.log_sizes(np.c_[features, mean])) * widening

    def _total(self, variance: Floats | float) -> Floats:
        held = np.maximum(variance, self.floor)
        return 1 + held / (1 + held / self.ignorance)

    @property
    def _typical(self) -> Floats:
        return self._total(float(np.median(self.posterior.out_of_fold)))

    def _widening(self, variance: Floats) -> Floats:
        return np.sqrt(self._total(variance[:, None]) / self._typical)

    def emit(self, graph: Graph, features: str, mean: str, variance: str) -> str:
        """The same as `at`, with the variance as [row, 1]."""
        held = graph("Max", graph("Mul", variance, self.drift), self.floor)
        levelled = graph("Div", held, graph.affine(held, 1 / self.ignorance[None], 1.0))
        widening = graph("Sqrt", graph("Mul", graph("Add", levelled, 1.0), 1 / self._typical))
        if self.noise is None:
            return widening
        log_sizes = self.noise.emit(graph, graph("Concat", features, mean, axis=1))
        return graph("Mul", graph("Exp", log_sizes), widening)

    @property
    def spec(self) -> PosteriorSpec:
        """A flagged row has faded wholly once even the best-predicted column is a mere guess."""
        return self.posterior.spec(1 / self.posterior.noise.min())


def fit_scale(problem: Problem, mean: Mean) -> Scale:
    folds, y = problem.folds, problem.y
    posterior = fit_posterior(
        problem.sampled_x,
        problem.targets,
        folds,
        problem.rng("posterior"),
        mean.errors(problem),
        mean.relevance.mean(axis=0),
    )
    # A wide y's components share one scale, as its noise in all other directions does.
    shared, shares = problem.wide_y is not None, posterior.noise[: y.width]
    ignorance = 1 / (np.full(y.width, shares.mean()) if shared else shares)
    plain = Scale(posterior, ignorance, _DRIFT if folds.time_ordered else 1.0)

    covariates = np.c_[problem.sampled_x[: problem.pairs], mean.out_of_fold]
    # With ties spread out, since a pile of zeros would pass for a noise of none.
    u = np.where(np.isnan(problem.expected), np.nan, problem.transformed[: problem.pairs])
    errors = (u - mean.out_of_fold) / plain.out_of_fold
    share, out_of_fold = folds.effective_share(abs(errors)), np.empty_like(errors)
    for kept in folds.training:
        noise = fit_noise(covariates[kept], errors[kept], share, shared)
        out_of_fold[~kept] = noise.log_sizes(covariates[~kept])
    return replace(plain, noise=noise, out_of_fold_noise=out_of_fold)
