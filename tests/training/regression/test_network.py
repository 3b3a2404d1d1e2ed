import numpy as np

from fewpair.training.regression.network import tangent_kernel


def test_the_kernel_is_that_of_a_very_wide_network():
    rng = np.random.default_rng(0)
    x, weights = rng.standard_normal((4, 3)), rng.standard_normal((4, 400_000))
    inputs = np.c_[x / np.sqrt(3), np.ones(4)]
    hidden = np.maximum(inputs @ weights, 0)
    last = 2 * hidden @ hidden.T / 400_000
    first = 2 * np.sign(hidden) @ np.sign(hidden).T / 400_000 * (inputs @ inputs.T)
    np.testing.assert_allclose(tangent_kernel(x, x), last + first, atol=0.02)
