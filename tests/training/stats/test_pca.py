import numpy as np

from fewpair.training.stats.pca import principal_axes


def test_axes_are_about_the_mean_and_widest_first():
    rng = np.random.default_rng(0)
    rotation = np.linalg.qr(rng.normal(size=(3, 3))).Q
    rows = rng.normal(size=(5000, 3)) * [1, 9, 3] @ rotation + 100
    np.testing.assert_allclose(
        abs(principal_axes(rows) @ rotation[[1, 2, 0]].T), np.eye(3), atol=0.02
    )
