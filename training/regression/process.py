"""The Gaussian process as a regressor."""

from dataclasses import dataclass, replace

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.training.regression.linear import Ridge, imputed
from fewpair.training.regression.regressor import Regressor
from fewpair.training.stats.pca import principal_axes
from fewpair.training.stats.process import Kernels, Process, condition, tune
from fewpair.training.stats.ridge import Line

_MAX_OUTPUTS, _TUNING_ROWS, _MAX_ROWS = 12, 200, 1200


@dataclass(frozen=True)
class GaussianProcess(Regressor):
    seed: int
    freedom: float  # widens the prior on length scales
    starts: tuple[float, ...]  # the logs of the length scales that the search starts from
    kernels: Kernels | None = None
    axes: Floats | None = None  # [output, y]

    def tuned(self, x: Floats, y: Floats) -> "GaussianProcess":
        """A wide y has processes for its leading components, and a ridge for the rest."""
        rows = np.random.default_rng(self.seed).permutation(len(x))[:_TUNING_ROWS]
        axes = principal_axes(imputed(x, y))[:_MAX_OUTPUTS] if y.shape[1] > _MAX_OUTPUTS else None
        outputs, _, _ = _outputs(x, y, axes)
        kernels = tune((x - x.mean(axis=0))[rows], outputs[rows], self.freedom, self.starts)
        return replace(self, kernels=kernels, axes=axes)

    def fit(self, x: Floats, y: Floats) -> "FittedProcess":
        if self.kernels is None:
            return self.tuned(x, y).fit(x, y)
        rows = np.random.default_rng(self.seed).permutation(len(x))[:_MAX_ROWS]
        (outputs, loadings, mean), middle = _outputs(x, y, self.axes), x.mean(axis=0)
        rest = None if self.axes is None else Ridge().fit(x, y - mean - outputs @ loadings)
        process = condition(self.kernels, (x - middle)[rows], outputs[rows])
        return FittedProcess(process, middle, loadings, mean, rest)


def _outputs(x: Floats, y: Floats, axes: Floats | None) -> tuple[Floats, Floats, Floats]:
    """Standardised outputs, and the loadings and mean that give y back.

    A column that is an output of its own is fitted to its filled cells alone.
    """
    counts = np.isfinite(y).sum(axis=0)
    mean = np.nansum(y, axis=0) / counts.clip(min=1)
    if axes is None:
        outputs, axes = np.where(counts > 1, y - mean, 0.0), np.eye(y.shape[1])
    else:
        outputs = (imputed(x, y) - mean) @ axes.T
    units = np.nanstd(outputs, axis=0) + 1e-12
    return outputs / units, units[:, None] * axes, mean


@dataclass(frozen=True)
class FittedProcess:
    process: Process
    middle: Floats  # [feature]
    loadings: Floats  # [output, y]
    mean: Floats  # [y]
    rest: Line | None

    def predict(self, x: Floats) -> Floats:
        predicted = self.process.predict(x - self.middle) @ self.loadings + self.mean
        return predicted + self.rest.predict(x) if self.rest else predicted
