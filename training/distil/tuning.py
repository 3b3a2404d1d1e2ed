"""Moves and reshapes a mean's bumps, with their weights always at the best that they allow."""

import numpy as np
from scipy.optimize import minimize

from fewpair.model.arrays import Floats
from fewpair.training.distil.mean import Bumps

_ITERATIONS = 25
_PENALTY = 1e-6


def tuned(bumps: Bumps, x: Floats, targets: Floats, care: Floats) -> Bumps:
    """Least squares of `targets` [row, y] on a line and the bumps, with rows times `care`."""
    line = np.linalg.qr(care * np.c_[np.ones(len(x)), x])[0].astype(np.float32)
    powers, care = np.c_[x * x, x].astype(np.float32), care.astype(np.float32)
    left = (care * targets).astype(np.float32)
    left -= line @ (line.T @ left)
    # A bump is exp(−|root · x − offset|²), in which steps of one size suit all.
    roots = np.sqrt(bumps.precisions)
    unit = np.sqrt(bumps.precisions.mean(axis=1, keepdims=True))

    def unpacked(vector: Floats) -> tuple[Floats, Floats]:
        own, offsets = vector.reshape(2, *roots.shape)
        return own * unit, offsets * np.minimum(unit, 1)

    def loss(vector: Floats) -> tuple[float, Floats]:
        root, offset = unpacked(vector)
        exponents = powers @ np.c_[-(root**2), 2 * root * offset].T.astype(np.float32)
        exponents -= np.vecdot(offset, offset).astype(np.float32)
        heights = care * np.exp(np.maximum(exponents, -20))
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

    first = np.stack([roots / unit, roots * bumps.centres / np.minimum(unit, 1)]).ravel()
    options = {"maxfun": _ITERATIONS, "maxcor": 8}
    root, offset = unpacked(minimize(loss, first, jac=True, method="L-BFGS-B", options=options).x)
    root = np.where(abs(root) < 1e-6, 1e-6, root)
    return Bumps(offset / root, root**2)
