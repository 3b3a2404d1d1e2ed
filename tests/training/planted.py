"""Two sides that are noisy rotations of one space, as two encoders' vectors are."""

import numpy as np


def rotations(rows, widths, rank=40, seed=0):
    """x and y of length 1, from clusters that give the space a shape to match."""
    rng = np.random.default_rng(seed)
    latent = rng.standard_normal((60, rank))[rng.integers(60, size=rows)]
    latent = (latent + 0.6 * rng.standard_normal(latent.shape)) / np.sqrt(np.arange(rank) + 5)
    sides = [latent @ np.linalg.qr(rng.standard_normal((each, rank))).Q.T for each in widths]
    sides = [each + 0.02 * rng.standard_normal(each.shape) for each in sides]
    return [each / np.linalg.norm(each, axis=1, keepdims=True) for each in sides]


def top1(predicted, y):
    centred = y - y.mean(axis=0)
    scores = (predicted - y.mean(axis=0)) @ centred.T / np.linalg.norm(centred, axis=1)
    return np.mean(scores.argmax(axis=1) == np.arange(len(y)))
