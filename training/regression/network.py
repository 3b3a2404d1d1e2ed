"""Neural networks, for relations with kinks and ridges.

Few pairs get an infinitely wide one, which is kernel ridge regression. Many can train a finite one.
"""

import warnings
from dataclasses import dataclass, replace

import numpy as np

from fewpair.model.arrays import Floats
from fewpair.training.regression.linear import Ridge, imputed
from fewpair.training.regression.regressor import Predictor, Regressor
from fewpair.training.stats.layers import Layers
from fewpair.training.stats.ridge import Line

MAX_PAIRS = 400
_HIDDEN, _ITERATIONS, _PENALTY, _MAX_ROWS = (32, 32), 400, 0.1, 4000
_CHUNK_NUMBERS = 2**15


def tangent_kernel(rows: Floats, others: Floats) -> Floats:
    """[row, other]: the neural tangent kernel of one hidden layer, whose biases have variance 1."""
    products = rows @ others.T / rows.shape[1] + 1
    sizes = np.outer(*(np.sqrt((each**2).mean(axis=1) + 1) for each in (rows, others)))
    cosines = (products / sizes).clip(-1, 1)
    return (sizes * np.sqrt(1 - cosines**2) + 2 * np.arccos(-cosines) * products) / np.pi


class WideNetwork(Regressor):
    def fit(self, x: Floats, y: Floats) -> Predictor:
        values, axes = np.linalg.eigh(tangent_kernel(x, x))
        kept = values > 1e-10 * values.max()
        # Features whose inner products are the kernel.
        roots, axes = np.sqrt(values[kept]), axes[:, kept]
        line = Ridge().fit(axes * roots, y)
        return _Fitted(x, replace(line, weights=axes / roots @ line.weights))


@dataclass(frozen=True)
class _Fitted:
    x: Floats
    line: Line  # on the kernel between a row and each of `x`

    def predict(self, x: Floats) -> Floats:
        chunks = np.array_split(x, 1 + len(x) * len(self.x) // _CHUNK_NUMBERS)
        return np.concatenate([self.line.predict(tangent_kernel(each, self.x)) for each in chunks])


@dataclass(frozen=True)
class TrainedNetwork(Regressor):
    seed: int

    def fit(self, x: Floats, y: Floats) -> Predictor:
        # Imported here, as it takes as long as a whole quick fit.
        from sklearn.neural_network import MLPRegressor

        rows = np.random.default_rng(self.seed).permutation(len(x))[:_MAX_ROWS]
        x, y = x[rows], imputed(x[rows], y[rows])
        unit = y.std(axis=0) + 1e-12
        network = MLPRegressor(
            hidden_layer_sizes=_HIDDEN,
            activation="tanh",
            solver="lbfgs",
            alpha=_PENALTY,
            max_iter=_ITERATIONS,
            random_state=self.seed,
        )
        # It warns of stopping early, and of a y of one column. Held-out pairs judge it.
        with warnings.catch_warnings(action="ignore"):
            network.fit(x.astype(np.float32), (y / unit).astype(np.float32))
        return Layers(network.coefs_, network.intercepts_).times(np.diag(unit))
