"""An infinitely wide ReLU network, as a Gaussian process. It suits relations with kinks."""

import numpy as np
from scipy.special import softmax

from fewpair.model.arrays import Floats
from fewpair.training.regression.start import Examples, Predictor, Start, cross_fit
from fewpair.training.runtime.stages import Stage

MAX_PAIRS = 400
_BIASES = (0.3, 2.0)  # the variance of the hidden layer's biases, where an input's is 1
_NOISES = np.logspace(-4, 1.5, 12)[:, None]


def network_start(examples: Examples, stage: Stage) -> Start:
    return cross_fit(_fit, examples, stage)


def kernels(rows: Floats, others: Floats) -> Floats:
    """[kernel, row, other]: for each bias, with only the last layer trained, and with both."""
    products, found = rows @ others.T / rows.shape[1], []
    for bias in _BIASES:
        sizes = np.outer(*(np.sqrt((each**2).mean(axis=1) + bias) for each in (rows, others)))
        cosines = ((products + bias) / sizes).clip(-1, 1)
        both_active = np.arccos(-cosines) / np.pi * cosines * sizes
        last = sizes * np.sqrt(1 - cosines**2) / np.pi + both_active
        found += [1 + last, 1 + (last + both_active) / 2]
    return np.array(found)


def _fit(x: Floats, y: Floats, block: int | None) -> Predictor:
    """Each column averages the kernels and noises by their marginal likelihood."""
    mean = y.mean(axis=0)
    values, axes = np.linalg.eigh(kernels(x, x))
    variances = values.clip(min=0)[:, None] + _NOISES  # [kernel, noise, axis]
    along = axes.mT @ (y - mean)  # [kernel, axis, y]
    misfits = len(x) * np.log(1 / variances @ along**2 + 1e-300)
    belief = softmax(-(misfits + np.log(variances).sum(axis=2, keepdims=True)) / 2, axis=(0, 1))
    weights = axes @ ((1 / variances).mT @ belief * along)

    def predict(asked: Floats) -> Floats:
        chunks = np.array_split(asked, 1 + len(asked) * len(x) // 2**15)
        return mean + np.concatenate([(kernels(each, x) @ weights).sum(axis=0) for each in chunks])

    return predict
