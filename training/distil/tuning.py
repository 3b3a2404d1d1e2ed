"""Moves and reshapes a mean's RBFs, with their weights always at the best that they allow."""

import numpy as np
from scipy.optimize import minimize

from fewpair.model.arrays import Floats
from fewpair.training.stats.rbfs import Rbfs

_ITERATIONS = 25
_PENALTY = 1e-6


def tuned(rbfs: Rbfs, x: Floats, targets: Floats, row_weights: Floats) -> Rbfs:
    """Least squares of `targets` [row, y] on a line and the RBFs, with rows times `row_weights`."""
    line = np.linalg.qr(row_weights * np.c_[np.ones(len(x)), x])[0].astype(np.float32)
    powers, row_weights = np.c_[x * x, x].astype(np.float32), row_weights.astype(np.float32)
    left = (row_weights * targets).astype(np.float32)
    left -= line @ (line.T @ left)
    # An RBF is exp(−|root · x − offset|²), in which steps of one size suit all.
    roots = np.sqrt(rbfs.precisions)
    unit = np.sqrt(rbfs.precisions.mean(axis=1, keepdims=True))

    def unpacked(vector: Floats) -> tuple[Floats, Floats]:
        scaled_roots, offsets = vector.reshape(2, *roots.shape)
        return scaled_roots * unit, offsets * np.minimum(unit, 1)

    def loss(vector: Floats) -> tuple[float, Floats]:
        root, offset = unpacked(vector)
        exponents = powers @ np.c_[-(root**2), 2 * root * offset].T.astype(np.float32)
        exponents -= np.vecdot(offset, offset).astype(np.float32)
        heights = row_weights * np.exp(np.maximum(exponents, -20))
        terms = heights - line @ (line.T @ heights)
        gram = (terms.T @ terms).astype(float) + _PENALTY * len(x) * np.eye(len(root))
        weights = np.linalg.solve(gram, terms.T @ left).astype(np.float32)
        errors = terms @ weights - left
        total = float(np.vdot(errors, errors) + _PENALTY * len(x) * np.vdot(weights, weights))
        by_exponents = errors @ weights.T * heights
        by_squares, by_x = np.split(by_exponents.T @ powers, 2, axis=1)
        by_root = offset * by_x - root * by_squares
        by_offset = root * by_x - offset * by_exponents.sum(axis=0)[:, None]
        gradient = np.stack([by_root * unit, by_offset * np.minimum(unit, 1)])
        return np.log(total), 4 * gradient.ravel() / total

    first = np.stack([roots / unit, roots * rbfs.centres / np.minimum(unit, 1)]).ravel()
    options = {"maxfun": _ITERATIONS, "maxcor": 8}
    root, offset = unpacked(minimize(loss, first, jac=True, method="L-BFGS-B", options=options).x)
    root = np.where(abs(root) < 1e-6, 1e-6, root)
    return Rbfs(offset / root, root**2)
