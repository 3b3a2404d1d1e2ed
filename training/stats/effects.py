"""Whether labels make a difference."""

import numpy as np
from scipy.special import fdtrc

from fewpair.model.arrays import Floats, Integers

FALSE_ALARM = 0.001  # the level of significance for adding to the model


def has_effect(codes: Integers, errors: Floats) -> bool:
    """An F test, for each y column, that the errors differ between the labels."""
    _, label, counts = np.unique(codes, return_inverse=True, return_counts=True)
    if not 1 < len(counts) < len(codes):
        return False
    means = np.array([np.bincount(label, column) / counts for column in errors.T]).T
    within = ((errors - means[label]) ** 2).sum(axis=0) + 1e-300
    between = counts @ (means - errors.mean(axis=0)) ** 2
    freedom = len(counts) - 1, len(codes) - len(counts)
    p_values = fdtrc(*freedom, between / freedom[0] / (within / freedom[1]))
    return bool(p_values.min() < FALSE_ALARM / errors.shape[1])
