import numpy as np

from fewpair.training.regression.network import kernels


def test_the_kernels_are_those_of_a_very_wide_network():
    rng = np.random.default_rng(0)
    x, weights = rng.standard_normal((4, 3)), rng.standard_normal((4, 400_000))
    inputs = np.c_[x / np.sqrt(3), np.full(4, np.sqrt(0.3))]
    hidden = np.maximum(inputs @ weights, 0)
    last = 2 * hidden @ hidden.T / 400_000
    first = 2 * np.sign(hidden) @ np.sign(hidden).T / 400_000 * (inputs @ inputs.T)
    np.testing.assert_allclose(kernels(x, x)[:2] - 1, [last, (last + first) / 2], atol=0.02)
